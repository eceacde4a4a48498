"""Adds the spellings that a row's identifiers have in the file's other plausible encodings."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.request_layout import NAME_PARTS, ColumnRole
from afterdelete.auditor.requests.files.cells import Pair, identifiers_in
from afterdelete.auditor.requests.files.columns import RequestColumn
from afterdelete.auditor.requests.files.garbled_words import garbled_words, is_all_garbled
from afterdelete.auditor.requests.files.table import Remarks, RequestTable
from afterdelete.auditor.requests.files.text import LEGACY, MENDING, DecodedFile, Respelling


class Spellings:
    def __init__(self, decoded: DecodedFile) -> None:
        self._decoded = decoded
        self._also: dict[str, None] = {}

    def identifiers_in(
        self, table: RequestTable, number: int, cells: list[str], columns: Sequence[RequestColumn]
    ) -> list[Pair]:
        foreign = [column.index for column in columns if not cells[column.index].isascii()]
        try:
            pairs, refusal = identifiers_in(table, number, cells, columns), None
        except InputError as error:
            # The second byte of a Japanese character may be a bracket in another encoding.
            pairs, refusal = [], error
        if foreign:
            # Where the encoding is known, only a flawless spelling is worth adding.
            flaws = (garbled_words(cells[index], self._decoded.encoding) for index in foreign)
            tolerated = max(flaws) if self._decoded.guessed else 0
            again = [
                c
                for c in columns
                if refusal or c.index in foreign or c.role in (ColumnRole.NAME, *NAME_PARTS)
            ]
            for respell, respelt in self._respelt(cells, foreign, tolerated):
                with suppress(InputError):  # What is no identifier in that encoding is no plausible spelling.
                    found = identifiers_in(table, number, respelt, again)
                    fitting = [
                        p
                        for p in found
                        if respell is MENDING or garbled_words(p[1], respell.meant) <= tolerated
                    ]
                    if fitting == found:
                        refusal = None
                    if added := [pair for pair in fitting if pair not in pairs]:
                        pairs += added
                        self._also[respell.meant] = None
        if refusal:
            raise refusal
        return pairs

    def _respelt(
        self, cells: list[str], foreign: list[int], tolerated: int
    ) -> Iterator[tuple[Respelling, list[str]]]:
        seen = {tuple(cells[index] for index in foreign)}
        for respell in self._decoded.respellings:
            changed = tuple([respell(cells[index]) for index in foreign])
            if changed in seen:
                continue
            if tolerated or respell is MENDING or not is_all_garbled(" ".join(changed), respell.meant):
                seen.add(changed)
                respelt = list(cells)
                for index, cell in zip(foreign, changed, strict=True):
                    respelt[index] = cell
                yield respell, respelt

    def tell(self, remarks: Remarks) -> None:
        if self._decoded.guessed:
            remarks.assume(
                f"The requests file is not UTF-8, and was read as {LEGACY[self._decoded.encoding]}. "
                "Set `encoding` in the config's [requests] to be sure."
            )
        if self._also:
            names = ", ".join(LEGACY.get(encoding, encoding.upper()) for encoding in self._also)
            remarks.assume(
                f"Some identifiers read differently as {names}, and were searched for that way too."
            )
