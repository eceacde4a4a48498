"""Containers that hold more or less than they say."""

import struct

import pyarrow
import pytest

from support.containers import in_arrow, in_avro, in_parquet, zipped
from support.inspecting import in_file
from support.people import EMAIL


def test_an_avro_block_with_more_rows_than_it_counts_is_a_gap_and_is_searched():
    data = bytearray(in_avro("string", ["plain", f" {EMAIL}"]))
    count = data.index(bytes(range(16))) + 16
    assert data[count] == 2 * 2
    data[count] = 2 * 1
    assert in_file(bytes(data)) == ({"f"}, {"damaged"})


@pytest.mark.parametrize("stated", [10, 60])
def test_a_parquet_group_with_other_rows_than_it_counts_is_a_gap(stated):
    data = in_parquet(pyarrow.table({"who": ["plain"] * 40 + [EMAIL]}), write_statistics=False)
    # In the footer, the file's count comes first, then the column's, then the group's.
    file, column, group = (at for at in range(len(data)) if data.startswith(b"\x16\x52", at))
    data = bytearray(data)
    data[file + 1] = data[group + 1] = 2 * stated
    assert file < column < group
    assert "damaged" in in_file(bytes(data))[1]


def test_an_arrow_file_that_ends_before_its_last_listed_batch_is_a_gap():
    batches = pyarrow.table({"who": ["plain", EMAIL]}).to_batches(1)
    data = in_arrow(pyarrow.Table.from_batches(batches))
    last = data.rindex(b"\xff" * 4, 0, data.rindex(b"\xff" * 4 + bytes(4)))
    assert "damaged" in in_file(data[: last + 4] + bytes(4) + data[last + 8 :])[1]


def test_a_zip_member_of_another_size_than_is_listed_is_a_gap():
    data = bytearray(zipped({"a": b"plain"}))
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, 500)
    assert in_file(bytes(data))[1] == {"damaged"}


def test_a_zip_member_whose_listed_bytes_swallow_the_next_is_a_gap():
    data = bytearray(zipped({"a": b"plain", "b": EMAIL * 9}))
    first, second, end = data.index(b"PK\1\2"), data.rindex(b"PK\1\2"), data.index(b"PK\5\6")
    struct.pack_into("<I", data, first + 20, first - 31)
    struct.pack_into("<HHI", data, end + 8, 1, 1, second - first)
    assert in_file(bytes(data[:second] + data[end:]))[1] == {"damaged"}
