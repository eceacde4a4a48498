"""Drafts the reply to the person. What the audit cannot know stands in square brackets."""

from collections.abc import Iterator

from afterdelete.reports.model import Report, RequestResult, Status, Verdict
from afterdelete.reports.sections import Section, by_exemption
from afterdelete.reports.vocabulary import day, kinds, listed


def is_final(report: Report, request: RequestResult, section: Section) -> bool:
    """Only a pass of every store, with nothing left to review, supports saying that it is done."""
    return request.verdict is Verdict.PASS and not (
        section.statuses[Status.REVIEW] or report.stores_left_out or request.returned
    )


def draft(report: Report, request: RequestResult, section: Section) -> list[str]:
    """Its paragraphs."""
    received = day(request.received) if request.received else "[date]"
    body = _outcome(report, request, section) if is_final(report, request, section) else _delay(request)
    complaint = (
        " You may also complain to a data protection supervisory authority, or seek a remedy in court."
        * (request.regime == "gdpr")
    )
    return [
        "Dear [name],",
        f"We received your request to erase your personal data on {received}.",
        *body,
        f"If you have questions, contact {report.contact or '[contact]'}.{complaint}",
        report.controller or "[company]",
    ]


def _delay(request: RequestResult) -> Iterator[str]:
    is_ahead = request.deadline and (request.days_left or 0) >= 0
    due = day(request.deadline) if request.deadline and is_ahead else "[date]"
    yield "We cannot yet confirm that the erasure is complete, because [reason]."
    yield f"We will write to you again by {due}."


def _outcome(report: Report, request: RequestResult, section: Section) -> Iterator[str]:
    retained = by_exemption(section.findings)
    expiries = [finding.last_day for finding in section.having(Status.EXPIRING) if finding.last_day]
    yield (
        f"We carried out the erasure on {day(request.erased) if request.erased else '[date]'}. On "
        f"{day(report.started_at)} we searched our systems for your {kinds(request.identifier_kinds)}, "
        f"and found no record{' other than the following' if retained or expiries else ''}."
    )
    for group in retained:
        if exemption := group.first.exemption:
            end = f"until {day(exemption.until)}" if exemption.until else "for as long as that reason holds"
            what = exemption.description or "[describe the data]"
            yield f"We keep: {what}. The ground is {exemption.basis.rstrip('.')}. We keep this {end}."
    if expiries:
        yield f"Copies remain in backups or technical logs. The last is due to go by {day(max(expiries))}."
    if any(finding.is_doubtful for finding in section.having(Status.RETAINED, Status.EXPIRING)):
        yield "[Confirm before sending: some of that matched only a short or shared identifier.]"
    if request.snapshot and request.snapshot.found_nothing:
        yield "[Confirm before sending: nothing was found before the erasure either. Is the request right?]"
    if excluding := [store.name for store in report.stores if any(e.count for e in store.excluded)]:
        yield f"[Confirm before sending: the config excludes parts of {listed(excluding)} from the search.]"
    if accepted := len(section.gaps):
        yield f"[Confirm before sending: the audit did not read everything. Accepted gaps: {accepted:,}.]"
    if replicas := [replica for store in report.stores for replica in store.unaudited_replicas]:
        yield f"[Confirm before sending: the audit did not read {listed(replicas)}.]"
    if own := [system.name for system in report.systems if system.role == "system"]:
        yield f"[Confirm before sending: the person was also erased from {listed(own)}.]"
    if others := [system.name for system in report.systems if system.role != "system"]:
        yield f"[Confirm before sending: We have passed your request on to {listed(others)}.]"
