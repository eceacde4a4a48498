"""Finds the header among the first rows of a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.request_layout import ColumnRole, RequestLayout, key_of
from afterdelete.auditor.requests.files.table import is_email
from afterdelete.auditor.requests.files.titles import role_of

ROWS_SEARCHED = 50
_LONGEST_TITLE = 200
PLAIN_TITLES = {
    key_of(name): name for name in ("request_id", "email", "name", "phone", "id", "text", "shared")
}


@dataclass(frozen=True)
class HeaderRow:
    index: int
    width: int
    known: int
    plain: int
    #: A row such as "Name:, March list", which may only be the file's title.
    is_label: bool

    def outranks(self, earlier: "HeaderRow") -> bool:
        """Words such as "mail" in a row of data must not turn that row into the header."""
        if self.known == earlier.known:
            return earlier.is_label > self.is_label or (earlier.width == 1 and self.plain > earlier.plain)
        return self.known > earlier.known and (
            self.width > earlier.width or self.plain > earlier.known or earlier.is_label
        )


def mapping_of(layout: RequestLayout) -> dict[str, ColumnRole]:
    return {key_of(title): role for title, role in layout.columns.items()}


def find_header(rows: Iterable[Sequence[str]], layout: RequestLayout) -> HeaderRow | None:
    mapped = mapping_of(layout)
    best: HeaderRow | None = None
    for index, cells in zip(range(ROWS_SEARCHED), rows, strict=False):
        titles = [cell.strip() for cell in cells if cell.strip() and len(cell) <= _LONGEST_TITLE]
        if any(map(is_email, titles)):
            continue
        known = [t for t in titles if key_of(t) in mapped or role_of(t) not in (None, ColumnRole.IGNORE)]
        plain = sum(key_of(title) in PLAIN_TITLES for title in known)
        is_label = len(known) == 1 and known[0].endswith(":") and not titles[-1].endswith(":")
        header = HeaderRow(index, len(titles), len(known), plain, is_label)
        if known and (best is None or header.outranks(best)):
            best = header
    return best


def no_header(where: str) -> InputError:
    return InputError(
        f"{where}: no header row was found. Name the columns ({', '.join(PLAIN_TITLES.values())}), "
        "or map their titles in the config's [requests.columns]."
    )
