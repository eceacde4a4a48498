"""Renders one CSV row for each request, for the spreadsheet in which an officer tracks them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Mapping

from afterdelete.reports import deadlines, wording
from afterdelete.reports.alike_requests import AlikeRequests
from afterdelete.reports.model import Report, RequestResult, Status
from afterdelete.reports.sections import Section

# Also after a separator that another region's spreadsheet would split the row at.
_FORMULA_START = re.compile(r"""(^|[,;|])(?=[\s"']*[=+\-@＝＋－＠])""")


def render(report: Report, pages: Mapping[str, str], alike: AlikeRequests | None = None) -> str:
    came_back = set(report.history.came_back if report.history else ())
    owners = {store.name: store.owner for store in report.stores}
    outside = " ".join([*wording.picture_notes(report), *wording.scope_notes(report)])

    def cells(request: RequestResult, section: Section) -> dict[str, object]:
        failing = list(dict.fromkeys(finding.store for finding in section.failing_under(report)))
        days = request.days_left
        return {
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
        }

    alike = alike or AlikeRequests(report)
    titles = [["request_id", *cells(*first), "page"] for first in alike.rows[:1]]
    each = alike.each(lambda *row: [_as_text(value) for value in cells(*row).values()])
    return _written(
        [
            *(list(map(_as_text, row)) for row in titles),
            *([_as_text(id), *own, _as_text(pages[id])] for id, own in each),
        ]
    )


def as_csv(table: Iterable[Iterable[object]]) -> str:
    """A spreadsheet takes none of its cells for a formula."""
    return _written(map(_as_text, row) for row in table)


def _written(table: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(table)
    return "\ufeff" + text.getvalue()  # Without the mark, Excel does not read it as UTF-8.


def _as_text(value: object) -> str:
    text = str("" if value is None else value)
    if not text.isprintable():
        text = "".join(c for c in text if unicodedata.category(c) not in ("Cc", "Cf"))
    return _FORMULA_START.sub(r"\1'", text) if _FORMULA_START.search(text) else text
