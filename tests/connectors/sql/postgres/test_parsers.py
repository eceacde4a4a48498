"""The parsers of pages, values and log records, against the server's own output and against any bytes."""

import json
import struct

import lz4.block
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterdelete.connectors.sql.postgres import compression, pages, tuples, wal_records
from afterdelete.connectors.sql.postgres.datums import Datum, Renderer, Type
from afterdelete.connectors.sql.postgres.wal_rows import LoggedRows

TYPES = {25: Type(Datum.TEXT), 20: Type(Datum.INTEGER, 8, 8)}
RENDERER = Renderer(TYPES)
PAGE = 1024

texts = st.text(st.characters(codec="utf-8", min_codepoint=32), max_size=40)
repetitive = st.lists(st.sampled_from(["parcel ", "a", "ab" * 200, "é", "0123456789"]), max_size=60).map(
    "".join
)
documents = st.recursive(
    st.none() | st.booleans() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=40) | st.dictionaries(texts, inner, max_size=5),
    max_leaves=40,
)
#: Small numbers and flags get further into a parser than uniform noise does.
noise = st.lists(
    st.sampled_from([0, 0, 0, 1, 2, 3, 18, 24, 25, 32, 64, 128, 255]) | st.integers(0, 255), max_size=200
).map(bytes)


@pytest.fixture(scope="module")
def stored(postgres):
    database = postgres.database(
        "create extension pageinspect",
        "create unlogged table t(flag bool, j jsonb, n numeric, a text[], big bigint, body text)",
        "alter table t alter body set storage main, alter j set storage main, alter a set storage main",
    )
    with postgres.connect(database) as connection:
        yield connection


@settings(max_examples=60)
@given(
    documents,
    st.decimals(allow_nan=False, allow_infinity=False, places=3),
    st.lists(texts, max_size=4),
    repetitive,
)
def test_a_stored_row_decodes_to_what_was_inserted(stored, document, number, array, body):
    stored.execute("truncate t")
    stored.execute(
        "insert into t values (true, %s, %s, %s, null, %s)", [json.dumps(document), number, array, body * 3]
    )
    page, *shown = stored.execute("select get_raw_page('t', 0), j::text, n::text, body from t").fetchone()
    types = [
        Type(Datum.NOTHING, 1, 1),
        Type(Datum.JSONB),
        Type(Datum.NUMERIC),
        Type(Datum.ARRAY),
        TYPES[20],
        TYPES[25],
    ]
    (row,) = pages.PageBatch(page, len(page)).items()
    (_, j, n, a, big, text), end, is_whole = tuples.split_row(row, types)
    assert (end, is_whole, big, pages.items_of(page)) == (len(row), True, None, {1: row})
    assert [RENDERER.text(Datum.JSONB, j), RENDERER.text(Datum.NUMERIC, n), text] == [
        s.encode() for s in shown
    ]
    assert [element.decode() for _, element in RENDERER.elements(a)] == array
    assert tuples.carved(b"\xff" * 16 + row + bytes(8))[0] == b"\xff" * 16


@given(repetitive, st.integers(0, 40))
def test_a_cut_lz4_block_gives_the_start_of_its_value(text, lost):
    plain = text.encode()
    packed = lz4.block.compress(plain, store_size=False)
    start = compression.unpacked(compression.LZ4, packed[: max(len(packed) - lost, 0)], len(plain))
    assert plain.startswith(start)
    assert lost or start == plain


@given(noise, st.integers(0, 2), st.integers(0, 5000))
def test_unpacking_any_bytes_keeps_to_the_stated_size(data, method, size):
    assert len(compression.unpacked(method, data, size)) <= size


@given(noise, st.sampled_from(Datum))
def test_any_bytes_are_rendered_or_refused(data, form):
    assert isinstance(RENDERER.text(form, data), bytes | None)


@given(noise, st.lists(st.sampled_from([*TYPES.values(), Type(Datum.TEXT, -2, 1)]), max_size=5))
def test_splitting_and_carving_stay_inside_their_bytes(data, types):
    row = bytes(18) + struct.pack("<HHBx", len(types), 0, 24) + data
    assert tuples.split_row(row, types).end <= len(row)
    assert len(tuples.split_entry(data, types).values) <= len(types)
    before, rows = tuples.carved(data + row)
    assert before + b"".join(rows) == data + row


@given(st.integers(0, 80), st.integers(0, PAGE), noise, noise)
def test_a_damaged_pages_last_bytes_are_never_lost(lower, upper, pointers, body):
    head = bytes(12) + struct.pack("<HHH", lower, upper & ~7, PAGE) + bytes(6) + pointers
    page = head + (body + b"MARK" + bytes(4)).rjust(PAGE - len(head), b"\0")
    batch = pages.PageBatch(page, PAGE)
    is_dead, is_divider = batch.btree_entries(np.zeros((0, 8), np.uint8))
    assert (is_dead ^ is_divider).all()
    assert batch.items() or any(b"MARK" in space for space in batch.unused_space())


def log_of(records, address=PAGE):
    """Lays records out over pages, as the server does."""
    made, page = [], b""
    for record in records:
        left = record
        while left:
            if not page:
                rest = len(left) if len(left) < len(record) else 0
                page = struct.pack("<HHIQI4x", 0xD110, bool(rest), 1, address + PAGE * len(made), rest)
            room = PAGE - len(page)
            page, left = page + left[:room], left[room:]
            page += bytes(-len(page) % 8)
            if len(page) == PAGE:
                made, page = [*made, page], b""
    return [*made, page.ljust(PAGE, b"\0")]


@given(st.lists(st.integers(24, 3000), min_size=1, max_size=12), st.integers(0, 5))
def test_records_are_joined_across_pages_and_none_is_lost_with_the_first_pages(lengths, lost):
    records = [struct.pack("<I", length).ljust(length, bytes([65 + n])) for n, length in enumerate(lengths)]
    log = log_of(records)
    read = list(wal_records.records_in(log[lost:]))
    whole = [record for record in read if not isinstance(record, wal_records.Stray)]
    assert whole == records[len(records) - len(whole) :]
    assert lost or whole == records
    last = records[-1][-1:]
    assert sum(part.count(last) for part in read) == sum(page[24:].count(last) for page in log[lost:])


@given(st.sampled_from([0, 9, 10, 11]), st.integers(0, 15), noise, noise, noise, st.integers(0, 31))
def test_any_record_gives_pieces_of_its_own_file(manager, operation, data, image, main, image_flags):
    block = wal_records.WalBlock(1, 7, 0, 0, data, image, image_flags, 24, 100)
    record = wal_records.WalRecord(manager, operation << 4, [block], main)
    assert {piece.file for piece in LoggedRows(PAGE, 15).of(record)} <= {7}
    assert isinstance(wal_records.parsed(data + main, 15), wal_records.WalRecord | None)
