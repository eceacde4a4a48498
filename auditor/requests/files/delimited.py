"""Reads CSV, TSV and their relatives."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.request_layout import RequestLayout
from afterdelete.auditor.requests.files.header import HeaderRow, find_header, no_header
from afterdelete.auditor.requests.files.table import RequestTable, filled, under_header

_SEPARATORS = ",;\t|"
_RARE_SEPARATORS = ":~^!#$¦§，；\x01\x1f"
_SAMPLE = 500_000


def sniff(text: str, layout: RequestLayout) -> tuple[HeaderRow, str] | None:
    """The separator is the one that yields the most known titles."""
    sample = text[:_SAMPLE]
    for separators in (_SEPARATORS, filter(sample.__contains__, _RARE_SEPARATORS)):
        found = [(header, s) for s in separators if (header := find_header(_leniently(sample, s), layout))]
        if found:
            found.sort(key=lambda pair: (pair[0].index, -pair[0].known))
            return reduce(lambda best, later: later if later[0].outranks(best[0]) else best, found)
    return None


def read_delimited(file: str, text: str, layout: RequestLayout) -> RequestTable:
    # Exports that were joined keep their byte order marks, and DOS ends a file with Ctrl-Z.
    text = re.sub(r"(?m)^\ufeff+", "", re.sub(r"\r\n?", "\n", text)).removesuffix("\x1a")
    if not (found := sniff(text, layout)):
        raise no_header(file)
    header, separator = found
    rows = _checked_rows(file, text, separator, header.index)
    width = max(map(len, rows))
    return under_header(file, [cells + [""] * (width - len(cells)) for cells in rows], header.index)


def _leniently(text: str, separator: str) -> Iterator[list[str]]:
    with suppress(csv.Error):
        yield from csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)


def _checked_rows(file: str, text: str, separator: str, header: int) -> list[list[str]]:
    """Not pandas, which cuts or shifts an over-long row, and takes half a second to import."""
    grid: list[list[str]] = []
    number = titles = 0
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for number, cells in enumerate(rows, 1):
            grid.append(cells)
            if number <= header + 1:
                titles = len(cells)
            elif len(cells) > titles and filled(cells[titles:]):
                raise InputError(
                    f"{file}, row {number}: it has more cells than the header. Put quotes around a value "
                    "that holds the separator."
                )
    except csv.Error as error:
        raise InputError(
            f"{file}, row {number + 1}: this is not valid CSV ({error}). Check its quotes."
        ) from None
    return grid
