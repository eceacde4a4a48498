import re
from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor.matching import edits, runs
from afterdelete.connectors import Location, Table
from afterdelete.connectors.formats import cells

TEXTS = st.text("aAfFgGzZ09/+-_ :@`[{\n", max_size=200).map(str.encode) | st.binary(max_size=50)


@given(
    TEXTS | st.lists(st.integers(20, 70)).map(lambda sizes: b" ".join(b"1" * n for n in sizes)),
    st.integers(1, 64),
    st.integers(1, 64),
)
def test_runs_are_those_that_a_regular_expression_finds(data, shortest, shortest_unmarked):
    for letters, letter, marks in (
        (runs.HEX_DIGITS, rb"[0-9a-fA-F]", rb"[a-fA-F]"),
        (runs.BASE64_LETTERS, rb"[\w+/-]", rb"[A-Z].*[A-Z]"),
    ):
        expected = [
            (*run.span(), is_marked)
            for run in re.finditer(letter + b"{%d,}" % shortest, data)
            if (is_marked := bool(re.search(marks, run[0]))) or len(run[0]) >= shortest_unmarked
        ]
        with mock.patch.object(runs, "BLOCK", 16):
            assert list(zip(*letters.runs(data, shortest, shortest_unmarked), strict=True)) == expected


@given(st.integers(0, 999), st.integers(1, 5000), st.floats(0.01, 1), st.integers(1, 9))
def test_the_nth_flag_is_found(seed, size, density, count):
    random = np.random.default_rng(seed)
    flags = np.append(random.random(size) < density, True)
    ranks = random.integers(0, flags.sum(), count)
    assert (
        runs.Ranked(flags.tobytes(), lambda block: block == 1).offsets(ranks).tolist()
        == np.flatnonzero(flags)[ranks].tolist()
    )


@given(
    st.lists(
        st.tuples(st.binary(max_size=4), st.binary(min_size=1, max_size=6), st.binary(max_size=4)), min_size=1
    )
)
def test_both_ways_to_apply_edits_agree(pieces):
    lengths = np.array([[len(part) for part in piece] for piece in pieces])
    output = np.array([list(new.ljust(4)) for _, _, new in pieces], np.uint8)
    changes = edits.Edits(
        np.cumsum(lengths[:, :2].sum(1)) - lengths[:, 1], lengths[:, 1], output, lengths[:, 2]
    )
    data, expected = (b"".join(piece[0] + piece[n] for piece in pieces) + b"end" for n in (1, 2))
    assert edits._apply_few(data, changes) == edits._apply_many(data, changes) == expected


CELLS = st.sampled_from(
    [b"", b"a", b"From", b"x^", "é".encode(), b"\x1e\x1f", b"a\tb", b"a" * 4096, b"\x82a"]
)


@given(st.lists(st.tuples(CELLS, CELLS | st.binary(max_size=6)), min_size=1, max_size=3))
def test_a_look_at_a_whole_batch_picks_every_cell_that_a_look_at_its_column_does(rows):
    table = Table.from_rows(Location("t"), ["a", "b"], rows)
    picked = cells.looked_over(table)
    for number, column in enumerate(table.columns):
        assert picked.get(number, ([], set())) == cells.worth_a_look(column)
    assert not cells.looked_over(Table.from_rows(Location("t"), ["a", "b"], [("é\n", None)]))
