"""Nested documents as tables, and redacted cells as documents again."""

import gzip
from array import array
from datetime import UTC, datetime
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.connectors import Document, Location, as_tables
from afterdelete.connectors.document_cells import cells_of, is_unchanged, redacted

from support.inspecting import findings_of, tally_of
from support.people import EMAIL

MOMENT = datetime(2026, 1, 2, tzinfo=UTC)
SCALARS = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False), st.text(), st.binary(), st.uuids()
)
NAMES = st.text("abc", min_size=1, max_size=2)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(NAMES, inner), max_leaves=6)
FIELDS = st.dictionaries(NAMES, VALUES, min_size=1, max_size=4)


def tables_of(*each, **options):
    return list(as_tables(Location("t"), [Document(*pair) for pair in enumerate(each)], **options))


def filled(pairs):
    return {name: cell for name, cell in pairs if cell}


def rows_of(tables):
    rows = ((table.names, row) for table in tables for row in zip(*table.columns, strict=True))
    return [filled(zip(names, row, strict=True)) for names, row in rows]


@given(st.lists(FIELDS, max_size=5))
def test_a_script_sees_the_same_cells_in_one_document_as_a_scan_in_a_page(each):
    assert rows_of(tables_of(*each)) == [filled(cells_of(fields).items()) for fields in each]


@given(st.dictionaries(NAMES, st.lists(VALUES) | st.dictionaries(NAMES, VALUES) | st.text() | st.binary()))
def test_cells_that_are_written_back_give_the_same_values(fields):
    assert redacted(fields, cells_of(fields)) == fields


def test_documents_with_fields_of_their_own_are_split_into_small_tables_in_order():
    each = [{f"field{n}": "x"} for n in range(2000)]
    tables = tables_of(*each)
    assert max(len(table) * len(table.names) for table in tables) <= 200_000
    assert [key for table in tables for key in table.keys] == list(range(2000))
    assert rows_of(tables) == [{f"field{n}": b"x"} for n in range(2000)]


def test_a_document_without_fields_is_still_a_row():
    assert rows_of(tables_of({}, {})) == [{"key": b"0"}, {"key": b"1"}]


def test_compressed_bytes_deep_in_a_document_are_opened():
    (table,) = tables_of({"files": [{"body": gzip.compress(f"to {EMAIL}".encode() * 9)}]})
    assert rows_of([table])[0]["files"] == b'[{"body": "files.binary1"}]'
    tally = tally_of(table)
    assert not tally.gaps
    assert [key.location for key in findings_of(tally)] == ["t › files.binary1"]


def test_an_embedding_is_the_vector_and_no_text():
    (table,) = tables_of({"text": "a", "embedding": [0.5] * 32}, {"text": "b"})
    assert rows_of([table]) == [{"text": b"a"}, {"text": b"b"}]
    assert table.vectors() == [array("f", [0.5] * 32).tobytes(), b""]


@pytest.mark.parametrize("numbers", [[41.0] * 32, [0.5] * 31 + [442079460123.0], [0.5] * 31 + [EMAIL]])
def test_a_list_that_may_hold_an_identifier_is_no_embedding(numbers):
    assert str(numbers[-1]).encode() in rows_of(tables_of({"list": numbers}))[0]["list"]


def test_a_redaction_keeps_the_types_of_all_else():
    fields = {
        "log": [{"at": MOMENT, "id": UUID(int=7), "to": EMAIL, "raw": b"\0a"}],
        "by": {EMAIL: MOMENT},
        "n": 7,
    }
    cells = cells_of(fields)
    new = {name: cells[name].replace(EMAIL.encode(), b"(erased)") for name in ("log", "by")}
    assert redacted(fields, {**new, "n": None}) == {
        "log": [{"at": MOMENT, "id": UUID(int=7), "to": "(erased)", "raw": b"\0a"}],
        "by": {"(erased)": MOMENT},
        "n": None,
    }
    assert redacted(fields, {"log.binary1": b"\0x"})["log"][0]["raw"] == b"\0x"


def test_a_document_that_was_edited_is_not_unchanged():
    expected = cells_of({"user": {"id": 7}, "note": "a"})
    assert is_unchanged({"user": {"id": 7}, "note": "a", "seen": True}, expected)
    assert not is_unchanged({"user": {"id": 8}, "note": "a"}, expected)
    assert not is_unchanged({"note": "a"}, expected)
