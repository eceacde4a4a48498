import random

import pytest

from afterdelete.connectors.formats.copied_rows import CopiedRows, ends_of_cells

CELLS = {
    b"": b"",
    b"\\N": b"",
    b"Test": b"Test",
    b"a\\tb\\n": b"a\tb\n",
    b"\\\\N": b"\\N",
    b"\xc3\xa9": b"\xc3\xa9",
}


@pytest.mark.parametrize("seed", range(30))
def test_single_cells_and_last_rows_are_those_that_were_written(seed):
    pick = random.Random(seed)
    count, width = pick.randint(1, 40), pick.randint(1, 4)
    rows = [pick.choices(list(CELLS), k=width) for _ in range(count)]
    data = b"".join(b"\t".join(row) + b"\n" for row in rows)
    assert ends_of_cells(data) == (b"\t" * (width - 1) + b"\n") * count
    for position, column in enumerate(CopiedRows(data, count, width).columns):
        expected = [CELLS[row[position]] for row in rows]
        assert [column[row] for row in range(-count, count)] == expected * 2
        assert all(column[-last:] == expected[-last:] for last in range(1, count + 2))
