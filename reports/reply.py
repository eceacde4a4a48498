"""Drafts the reply to the person. What the audit cannot know stands in square brackets."""

from collections.abc import Iterator

from afterdelete.reports import deadlines
from afterdelete.reports.model import Report, RequestResult, Status, Verdict, is_stand_in
from afterdelete.reports.sections import Section, grouped
from afterdelete.reports.vocabulary import counted, day, holdings, kinds, listed


def is_final(report: Report, request: RequestResult, section: Section) -> bool:
    """Only a pass of every store, with nothing left to review, supports saying that it is done."""
    return request.verdict is Verdict.PASS and not (
        section.statuses[Status.REVIEW] or report.stores_left_out or request.returned
    )


def draft(report: Report, request: RequestResult, section: Section) -> list[str]:
    """Its paragraphs, the first of which is the subject line."""
    received = day(request.received) if request.received else "[date]"
    reference = "" if is_stand_in(request.id) else f" (reference {request.id})"
    body = _outcome if is_final(report, request, section) else _interim
    complaint = (
        " You also have the right to complain to a data protection supervisory authority, or to go to court."
        * (request.regime == "gdpr")
    )
    return [
        f"Subject: Your request to erase your data{reference}",
        "Dear [name],",
        f"Thank you for your request to erase your personal data, which reached us on {received}."
        + _apology(report, request),
        *body(report, request, section),
        f"If you have any questions, please write to {report.contact or '[contact]'}.{complaint}",
        "Kind regards,",
        report.controller or "[company]",
    ]


def checks(report: Report, request: RequestResult, section: Section) -> Iterator[str]:
    """What the sender has to know before they confirm the erasure. It is no part of the letter."""
    if not is_final(report, request, section):
        return
    if any(finding.is_doubtful for finding in section.having(Status.RETAINED, Status.EXPIRING)):
        yield "Some of what is kept matched only a short or shared identifier, and may be someone else's."
    if request.snapshot and request.snapshot.found_nothing:
        yield "Nothing was found before the erasure either. Is the request right?"
    if excluding := [store.name for store in report.stores if any(e.count for e in store.excluded)]:
        yield f"The config excludes parts of {listed(excluding)} from the search."
    if section.gaps:
        yield f"The audit did not read everything: it has {counted(len(section.gaps), 'accepted gap')}."
    if section.pictures:
        yield "Pictures were read for text only. A photo of the person would not have been recognised."
    if replicas := [replica for store in report.stores for replica in store.unaudited_replicas]:
        yield f"The audit did not read {listed(replicas)}."
    if own := [system.name for system in report.systems if system.role == "system"]:
        yield f"Was the person also erased from {listed(own)}? That was not scanned."


def _apology(report: Report, request: RequestResult) -> str:
    if not (deadline := deadlines.behind(request)):
        return ""
    due = day(deadline)
    if deadlines.is_overdue(report, request):
        return f" We should have dealt with it by {due}, and we are sorry for the delay."
    return f" [If this is your first reply: We should have answered by {due}, and we are sorry.]"


def _interim(report: Report, request: RequestResult, section: Section) -> Iterator[str]:
    due = day(deadline) if (deadline := deadlines.ahead(request)) else "[date]"
    yield (
        "We cannot yet confirm that the erasure is complete, because [reason]. We are working on it, "
        f"and will write to you again by {due}."
    )
    yield from _retained(section)


def _outcome(report: Report, request: RequestResult, section: Section) -> Iterator[str]:
    expiring = section.having(Status.EXPIRING)
    apart = " apart from what we explain below" * bool(expiring or section.statuses[Status.RETAINED])
    yield (
        f"We erased your data on {day(request.erased) if request.erased else '[date]'}. To make sure, we "
        f"searched our systems for your {kinds(request.identifier_kinds)} on {day(report.started_at)}, and "
        f"found no record of you{apart}."
    )
    yield from _retained(section)
    if days := [finding.last_day for finding in expiring if finding.last_day]:
        seen = holdings(finding.kind for finding in expiring if finding.kind != "not_read")
        such_as = f", such as your {seen}" * bool(seen)
        yield (
            f"Our backups or technical logs still hold copies of your data{such_as}. "
            f"The last of them is due to be deleted by {day(max(days))}."
        )
    if others := [system.name for system in report.systems if system.role != "system"]:
        yield f"[If this was done: We have passed your request on to {listed(others)}.]"


def _retained(section: Section) -> Iterator[str]:
    """Once for an exemption, also if backups hold the same records."""
    for group in grouped(section.having(Status.RETAINED), lambda finding: finding.exemption):
        if exemption := group.first.exemption:
            end = f"until {day(exemption.until)}" if exemption.until else "for as long as that ground holds"
            held = holdings(group.distinct("kind")) + " as a hash" * (exemption.form == "hash")
            records = (exemption.description or "[describe the records]").rstrip(".")
            yield (
                f"We are keeping these records, which hold your {held}: {records}. "
                f"Our ground is {exemption.basis.rstrip('.')}. We will keep them {end}."
            )
