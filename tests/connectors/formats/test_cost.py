"""The work that small files may cause. benchmarks/small_files.py has its time and memory."""

import itertools
import sqlite3

import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import orc

from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.search import screen
from afterdelete.connectors import Context, Unit
from afterdelete.connectors.formats import arrow_arrays, limits, parquet_batches
from afterdelete.connectors.formats.sqlite import tables

from support.containers import CONTAINERS, ENCODINGS, ESCAPES, in_arrow, in_parquet, in_sqlite, tarred, zipped
from support.inspecting import as_file, findings_of, in_file, tally_of
from support.people import CHINESE_NAME, EMAIL, ID, NAME, PHONE
from support.stores import sqlite_store

LONG = f"{EMAIL} ".ljust(100_000, ".")


def calls_of(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(result := original(*a, **k)) or result)
    return calls


def test_many_tables_share_a_connection_that_ends_with_the_context(tmp_path, monkeypatch):
    script = ";".join(f"create table t{n}(a); insert into t{n} values (1)" for n in range(150))
    sqlite_store(tmp_path / "a.db", script)
    context = Context(tmp_path)
    units = [unit for unit in tables.plan(tmp_path / "a.db", context) if isinstance(unit, Unit)]
    opened = calls_of(monkeypatch, sqlite3, "connect")
    assert (sum(len(table) for unit in units for table in tables.read(unit, context)), len(opened)) == (
        150,
        1,
    )
    context = None
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        opened[0].execute("select 1")


def packed(pack):
    return lambda members: CONTAINERS["gzip"](pack({str(n): data for n, data in enumerate(members)}))


@pytest.mark.parametrize(
    "packers",
    [[packed(zipped)], [packed(tarred)], [packed(zipped), lambda rows: in_sqlite(*rows), packed(tarred)]],
    ids=["zip", "tar", "mixed"],
)
def test_nested_archives_end_as_a_gap_and_what_came_first_is_found(packers, monkeypatch):
    monkeypatch.setattr(limits, "INNER_MEMBERS", 500)
    data = EMAIL.encode()
    for pack in itertools.islice(itertools.cycle(packers), 4):
        data = pack([data + b" %d" % number for number in range(10)])
    found, gaps = in_file(data)
    assert (0 < len(found) < 2000, gaps) == (True, {"limit"})


def test_the_members_of_one_archive_are_not_held_to_that_limit(monkeypatch):
    monkeypatch.setattr(limits, "INNER_MEMBERS", 0)
    assert in_file(CONTAINERS["xz or LZMA"](tarred(dict.fromkeys(map(str, range(500)), b"")))) == (
        set(),
        set(),
    )


def test_small_members_are_searched_together(monkeypatch):
    members = {f"member{n}": b"plain %d" % n for n in range(400)} | {"last": EMAIL}
    searches = calls_of(monkeypatch, Matcher, "search")
    assert (in_file(zipped(members)), len(searches) < 10) == (({"f › last"}, set()), True)


TEXTS = st.builds(
    lambda escape, wrap, before, value, cut, after: wrap(before + escape(value[cut]) + after),
    st.sampled_from(list(ESCAPES.values())),
    st.sampled_from([bytes, bytes, CONTAINERS["gzip"], *ENCODINGS.values()]),
    st.sampled_from([b"", b"\\", b"%4", b"=", b"<a ", b"\xe9", b"\0\1", b"jo"]),
    st.sampled_from([EMAIL, NAME, PHONE, CHINESE_NAME, ID, "plain"]),
    st.sampled_from([slice(None), slice(None), slice(6), slice(6, None)]),
    st.sampled_from([b"", b"\\", b"<!--", b"&#", b"=\n", b"\xd5", b">", b"7"]),
)


@settings(max_examples=settings().max_examples // 2)
@given(st.lists(TEXTS, min_size=4, max_size=8))
def test_searching_members_together_changes_no_finding(texts):
    data = zipped({f"m{n}": text for n, text in enumerate(texts)})
    together = tally_of(as_file(data))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(screen, "_FEWEST", 10**9)
        alone = tally_of(as_file(data))
    assert (findings_of(together), together.gaps) == (findings_of(alone), alone.gaps)


def repeated(count):
    return pyarrow.DictionaryArray.from_arrays([0] * count, [LONG])


SHAPES = {
    "flat": repeated(2000),
    "after nulls": pyarrow.DictionaryArray.from_arrays([None] * 600 + [0] * 2000, [LONG]),
    "in records": pyarrow.StructArray.from_arrays([repeated(2000)], ["note"]),
    "in a few lists": pyarrow.ListArray.from_arrays([0] * 5000 + [*range(0, 2001, 20)], repeated(2000)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_repeated_value_is_unfolded_a_little_at_a_time(tmp_path, shape):
    (file := tmp_path / "f").write_bytes(in_parquet(pyarrow.table({"a": SHAPES[shape]}), store_schema=False))
    rows = 0
    with parquet_batches.opened(file) as stored:
        for batch in parquet_batches.RowGroups(file, stored).batches(0):
            assert batch.nbytes < 40e6
            for part in arrow_arrays.slices(batch):
                rows += part.num_rows
                assert len(str(part.to_pylist())) < 5e6
    assert rows == len(SHAPES[shape])


def test_so_is_one_in_a_small_orc_file(monkeypatch):
    table, sink = pyarrow.table({"a": pyarrow.repeat("plain " * 5000, 600)}), pyarrow.BufferOutputStream()
    orc.write_table(table, sink, compression="zstd", dictionary_key_size_threshold=1.0)
    sizes = []
    monkeypatch.setattr(arrow_arrays, "validate", lambda column: sizes.append(column.nbytes))
    assert in_file(sink.getvalue().to_pybytes()) == (set(), set())
    assert max(sizes) < table.nbytes / 5 < sum(sizes)


@pytest.mark.parametrize("write", [in_arrow, lambda table: in_parquet(table, store_schema=False)])
def test_one_row_that_unfolds_past_the_limit_is_a_gap(write):
    column = pyarrow.ListArray.from_arrays([0, 5000], repeated(5000))
    assert in_file(write(pyarrow.table({"a": column})))[1] == {"limit"}
