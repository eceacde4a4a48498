"""Which requests are overdue, and the words for the time that one has left."""

from datetime import date

from afterdelete.reports.model import Report, RequestResult, Verdict
from afterdelete.reports.vocabulary import counted


def behind(request: RequestResult) -> date | None:
    """Its deadline, if that has passed."""
    return request.deadline if (request.days_left or 0) < 0 else None


def ahead(request: RequestResult) -> date | None:
    """Its deadline, if that is today or later."""
    return None if behind(request) else request.deadline


def is_overdue(report: Report, request: RequestResult) -> bool:
    """A deadline that has passed is no news if the erasure was in time or is long confirmed, and has held."""
    if not (deadline := behind(request)):
        return False
    if request.erased is None or request.verdict is Verdict.FAIL:
        return True
    in_time = request.erased <= deadline and request.verdict is Verdict.PASS
    return not (in_time or _had_passed(report, request))


def _had_passed(report: Report, request: RequestResult) -> bool:
    """In a run before this one, and without failing since."""
    if report.history is None:
        return False
    earlier = [e for e in report.history.timelines.get(request.id, ()) if e.run < report.history.run]
    telling = [event.verdict for event in earlier if event.verdict is not Verdict.INCOMPLETE]
    return telling[-1:] == [Verdict.PASS]


def overdue(report: Report) -> list[RequestResult]:
    """The longest overdue first."""
    late = (request for request in report.requests if is_overdue(report, request))
    return sorted(late, key=lambda request: request.days_left or 0)


def cause(request: RequestResult) -> str:
    """Why an overdue request is so, if it has passed."""
    if request.verdict is not Verdict.PASS:
        return ""
    return "Erased after the deadline." if request.erased else "No erasure is recorded."


def time_left(report: Report, request: RequestResult) -> str:
    days = request.days_left
    if days is None:
        return ""
    if days >= 0:
        return f"{counted(days, 'day')} left" if days else "today"
    return f"{counted(-days, 'day')} {'overdue' if is_overdue(report, request) else 'ago'}"
