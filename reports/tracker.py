"""Renders one CSV row for each request, for the spreadsheet in which an officer tracks them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Mapping

from afterdelete.reports import deadlines, wording
from afterdelete.reports.model import Report, Status
from afterdelete.reports.sections import by_request

# Also after a separator that another region's spreadsheet would split the row at.
_FORMULA_START = re.compile(r"""(^|[,;|])(?=[\s"']*[=+\-@＝＋－＠])""")


def render(report: Report, pages: Mapping[str, str]) -> str:
    came_back = set(report.history.came_back if report.history else ())
    owners = {store.name: store.owner for store in report.stores}
    outside, rows = " ".join([*wording.picture_notes(report), *wording.scope_notes(report)]), []
    for request, section in by_request(report):
        failing = list(dict.fromkeys(finding.store for finding in section.failing_under(report)))
        days = request.days_left
        rows.append(
            {
                "request_id": request.id,
                "verdict": request.verdict,
                "came_back": "yes" if request.id in came_back else "no",
                "regime": request.regime,
                "received": request.received,
                "erased": request.erased,
                "deadline": request.deadline,
                # Two columns, since a cell that starts with a minus sign is a formula too.
                "days_left": days if days is not None and days >= 0 else None,
                "days_past_deadline": -days if days is not None and days < 0 else None,
                "overdue": "yes" if deadlines.is_overdue(report, request) else "no",
                **{f"layer_{layer}": request.layers.get(layer) for layer in report.layers},
                **{
                    f"findings_{status}": section.statuses[status]
                    for status in Status
                    if status is not Status.TOLERATED
                },
                "open_gaps": section.open_gaps,
                "accepted_gaps": len(section.gaps) - section.open_gaps,
                "failing_stores": ", ".join(failing),
                "owners": ", ".join(dict.fromkeys(filter(None, map(owners.get, failing)))),
                "last_expiry": max(
                    (f.last_day for f in section.having(Status.EXPIRING) if f.last_day), default=None
                ),
                "signed_up_again": request.returned,
                "outside_the_audit": outside,
                "audited": report.started_at.date(),
                "page": pages[request.id],
            }
        )
    return as_csv([*(list(row) for row in rows[:1]), *(row.values() for row in rows)])


def as_csv(table: Iterable[Iterable[object]]) -> str:
    """A spreadsheet takes none of its cells for a formula."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for row in table)
    return "\ufeff" + text.getvalue()  # Without the mark, Excel does not read it as UTF-8.


def _as_text(value: object) -> str:
    text = str("" if value is None else value)
    if not text.isprintable():
        text = "".join(c for c in text if unicodedata.category(c) not in ("Cc", "Cf"))
    return _FORMULA_START.sub(r"\1'", text)
