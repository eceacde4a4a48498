"""The sentences that all renderers share."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime

from afterdelete.reports import deadlines, figures
from afterdelete.reports.model import (
    Dismissal,
    DrillStore,
    Exemption,
    Expiry,
    Finding,
    Gap,
    History,
    Report,
    RequestResult,
    Status,
    Verdict,
    is_stand_in,
)
from afterdelete.reports.sections import Section, whole
from afterdelete.reports.vocabulary import (
    DOUBTS,
    KINDS,
    REFUSALS,
    TIES,
    counted,
    day,
    in_a_sentence,
    listed,
    size,
)

_MOST_NAMED = 5
_MOST_REASONS = 3


def verdict_line(report: Report) -> str:
    summary = ", ".join([report.verdict, *whole(report).counts])
    return " ".join([f"Verdict: {summary}.", headline(report), *gate_notes(report), *picture_notes(report)])


def before_and_after(store: DrillStore) -> tuple[str, str]:
    """Of the subject, and of the bystander."""
    return (
        f"{store.subject_before} → {store.subject_after}",
        f"{store.bystander_before} → {store.bystander_after}",
    )


def gate_notes(report: Report) -> list[str]:
    if report.gate is None:
        return []
    failing = [finding for finding in report.findings if finding.fails(report.strict)]
    known = sum(finding.known for finding in failing)
    return [f"Against the baseline: {known:,} known, {len(failing) - known:,} new. Gate: {report.gate}."] + [
        "A baseline covers only requests that have an id of their own."
    ] * any(is_stand_in(finding.request) for finding in failing)


def _drill_headline(report: Report, section: Section) -> str:
    faults = ["left the subject behind"] * bool(section.failing) + ["deleted the bystander's data"] * bool(
        section.losses
    )
    if faults:
        return f"The deletion routine {', and '.join(faults)}."
    if report.verdict is Verdict.INCOMPLETE:
        return "The drill does not show that the deletion routine works."
    if any(finding.is_left_over for finding in section.findings):
        return (
            "The routine erased the subject and kept the bystander, but a store keeps deleted copies. "
            "The drill tolerates them. A real audit would fail on them."
        )
    if section.findings:
        return "The routine kept the bystander. What is left of the subject does not fail the drill."
    return "The routine kept the bystander, and no identifier of the subject was found after it."


def headline(report: Report) -> str:
    if report.drill:
        return _drill_headline(report, whole(report))
    if report.rules:
        return figures.headline(report)
    failed = sum(request.verdict is Verdict.FAIL for request in report.requests)
    whose = f"Data for {failed:,} of {counted(len(report.requests), 'request')}"
    if len(report.requests) == 1:
        return request_headline(report.requests[0], whole(report))
    return headline_of(report.verdict, whole(report), whose)


def request_headline(request: RequestResult, section: Section) -> str:
    if request.returned and request.verdict is Verdict.PASS and not section.findings:
        return "The person has signed up again, so this audit cannot show that all of their old data is gone."
    return headline_of(request.verdict, section)


def headline_of(verdict: Verdict, section: Section, whose: str = "") -> str:
    if verdict is Verdict.FAIL:
        certain = any(
            f.kind != "not_read" for f in section.having(Status.FAIL, Status.EXPIRING, Status.RETAINED)
        )
        subject = whose or "The person's data"
        return f"{subject} {'is' if certain else 'may be'} still stored."
    if verdict is Verdict.INCOMPLETE:
        return "The erasure cannot be confirmed: some of the data could not be checked."
    staying = [
        words
        for status, words in (
            (Status.RETAINED, "is kept under an exemption"),
            (Status.EXPIRING, "waits to expire"),
        )
        if section.statuses[status]
    ]
    stays = f"Some data {', and some '.join(staying)}. " if staying else ""
    if section.statuses[Status.REVIEW]:
        other = "other " if stays else ""
        return f"{stays}No {other}certain match was found, but some matches need a person's review."
    if stays:
        return f"{stays}Nothing else of the person was found in what was read."
    if section.findings:
        return "The only matches were dismissed as someone else's."
    return "No identifier was found in what was read."


def snapshot_scope(requests: Sequence[RequestResult]) -> str:
    days = sorted(request.snapshot.taken_at for request in requests if request.snapshot)
    if not days:
        return "Records without an identifier were not checked."
    if missing := len(requests) - len(days):
        return f"Records without an identifier were not checked for {counted(missing, 'request')}."
    when = f"the snapshot of {day(days[0])}" if days[0].date() == days[-1].date() else "snapshots"
    return f"Records without an identifier were checked against {when}."


def snapshot_warnings(requests: Sequence[RequestResult]) -> list[str]:
    empty = [request.id for request in requests if request.snapshot and request.snapshot.found_nothing]
    return [
        f"Warning: before the deletion, the snapshot found nothing for {some(empty)}. That is what a "
        "mistyped identifier looks like, and then a pass proves nothing. Check the request."
    ] * bool(empty)


def records_before_and_after(requests: Sequence[RequestResult], layer: str, section: Section) -> str:
    known = [r.snapshot for r in requests if r.snapshot and layer in r.snapshot.before]
    before, after = sum(s.before[layer] for s in known), sum(s.after[layer] for s in known)
    depths = {finding.depth for finding in section.layer(layer).findings}
    besides = " (counting old versions and logs)" * ("history" in depths)
    besides += ", and traces of deleted ones" * ("remnant" in depths)
    return f"{counted(before, 'record')} before, {after:,} after{besides}" if known else ""


def learned_count(request: RequestResult) -> str:
    learned = request.snapshot.learned if request.snapshot else []
    return counted(sum(own.count for own in learned), "learned identifier")


def last_link(finding: Finding) -> str:
    return TIES.get(finding.kind) or f"same {in_a_sentence(finding.kind)}"


def chain_in_words(finding: Finding) -> str:
    places = (f"{link.store}: {link.location} ({link.via})" for link in finding.chain)
    return " → ".join(["the person", *places, f"here ({last_link(finding)})"]) if finding.chain else ""


def picture_notes(report: Report) -> list[str]:
    pictures = whole(report).pictures
    read = f"{counted(pictures, 'picture')} {'was' if pictures == 1 else 'were'} read for text only."
    return [f"{read} Faces are not recognised."] * bool(pictures)


def scope_notes(report: Report) -> list[str]:
    """How far the audit reached, whichever request one looks at."""
    notes = []
    if report.stores_left_out:
        notes.append(f"Stores left out of this run: {', '.join(report.stores_left_out)}.")
    for store in report.stores:
        if store.excluded:
            parts = [
                f"{e.pattern or 'all but ' + ', '.join(store.include)} ({e.count:,})" for e in store.excluded
            ]
            notes.append(f"Excluded from {store.name}: {'; '.join(parts)}.")
        if store.deleted_vectors:
            notes.append(
                f"In {store.name}, {counted(store.deleted_vectors, 'deleted vector')} can still be "
                "recovered. Whose they are is not known. `afterdelete scrub` removes them."
            )
        if carried := store.carried:
            notes.append(
                f"In {store.name}, the results for {counted(carried.files, 'unchanged object')} "
                f"({size(carried.bytes)}) are carried over from scans since {day(carried.since)}."
            )
        if store.unaudited_replicas:
            notes.append(
                f"Replicas of {store.name} that were not audited: {', '.join(store.unaudited_replicas)}."
            )
    if controlled := [store.name for store in report.stores if store.control_found]:
        notes.append(
            f"The search found the control, a value that is known to be stored, in: {', '.join(controlled)}."
        )
    if untested := report.drill and report.drill.untested:
        notes.append(f"Not tested, since the subject was never there: {', '.join(untested)}.")
    if report.drill and report.drill.unplaced_id:
        notes.append(
            f"The id that `plant` printed is short, and decides nothing without `id_fields` in: "
            f"{', '.join(report.drill.unplaced_id)}."
        )
    if report.systems:
        notes.append(f"Declared, and not scanned: {', '.join(system.name for system in report.systems)}.")
    return notes


def intake_notes(report: Report) -> list[str]:
    """What became of the requests file or the register."""
    notes = []
    if report.ignored_columns:
        notes.append(f"Columns of the requests file that were ignored: {', '.join(report.ignored_columns)}.")
    if report.requests_left_out:
        entries = [f"{entry.where} ({entry.reason})" for entry in report.requests_left_out]
        notes.append(f"Left out, and not audited: {some(entries)}.")
    if returned := [request.id for request in report.requests if request.returned]:
        notes.append(f"Signed up again, so only old ids and earlier files count: {some(returned)}.")
    return notes + report.assumptions


def history_notes(report: Report) -> list[str]:
    history = report.history
    if history is None or history.previous_run_at is None:
        return []
    came_back = [f"Data came back between two runs, after a pass: {some(history.came_back)}."]
    return [*came_back * bool(history.came_back), changes(history)]


def changes(history: History) -> str:
    if history.previous_run_at is None:
        return ""
    counts = f"{counted(len(history.new), 'new finding')}, {len(history.fixed):,} fixed"
    return f"Since the run of {day(history.previous_run_at)}: {counts}."


def came_back_when(history: History, request: str) -> str:
    """An audit knows when it looked, and not when the data was written."""
    events = history.timelines.get(request, [])
    found = next((event for event in reversed(events) if event.came_back), None)
    passes = [e.at for e in events if found and e.run < found.run and e.verdict is Verdict.PASS]
    if not (found and passes):
        return "between two audits"
    gone = history.previous_run_at if found.run == history.run and history.previous_run_at else passes[-1]
    if gone.date() == found.at.date():
        return f"between two audits on {day(gone)}"
    return f"between the audits of {day(gone)} and {day(found.at)}"


def moment(at: datetime) -> str:
    return f"{day(at)}, {at:%H:%M} UTC"


def overdue_notes(report: Report) -> list[str]:
    late = [f"{r.id} ({counted(-(r.days_left or 0), 'day')})" for r in deadlines.overdue(report)]
    return [f"{counted(len(late), 'request')} overdue: {some(late)}."] if late else []


def some(items: Sequence[str], most: int = _MOST_NAMED) -> str:
    more = len(items) - most
    return listed([*items[:most], f"{more:,} more"] if more > 0 else items)


def dismiss_command(findings: Iterable[Finding]) -> str:
    """Empty if none of them can be dismissed."""
    return _with_reason("dismiss", [finding.id for finding in findings if finding.dismiss_with])


def accept_command(gaps: Iterable[Gap]) -> str:
    """Empty if none of them is open and can be accepted."""
    return _with_reason("accept", [gap.id for gap in gaps if gap.accept_with and gap.accepted is None])


def _with_reason(command: str, ids: Sequence[str]) -> str:
    return f'afterdelete {command} {shlex.join(ids)} --reason "..."' if ids else ""


def source_of(expiry: Expiry) -> str:
    if expiry.source == "lifecycle":
        return "the bucket's lifecycle rule" + (f" “{expiry.rule}”" if expiry.rule else "")
    period = "retention" if expiry.source == "retention" else "grace period"
    return f"the declared {period} of {counted(expiry.days or 0, 'day')}"


def term_of(exemption: Exemption, today: date) -> str:
    parts = [f"until {day(exemption.until)}"] if exemption.until else []
    if exemption.review:
        parts.append(
            f"review {'overdue since' if exemption.review < today else 'due on'} {day(exemption.review)}"
        )
    return ", ".join(parts)


def term_of_expiry(finding: Finding) -> Iterator[str]:
    """What sets the day on which it goes."""
    if finding.expiry:
        yield f"Due to go by {day(finding.expiry.date)}, under {source_of(finding.expiry)}."
    if finding.expiry and finding.expiry.lifecycle_date:
        yield f"The bucket's lifecycle rule would remove it only on {day(finding.expiry.lifecycle_date)}."
    if finding.locked_until:
        yield f"An object lock prevents deleting it until {day(finding.locked_until)}."


def reasons(findings: Sequence[Finding]) -> list[str]:
    """The few sentences of `explanation` that an officer needs for a whole place."""
    return list(dict.fromkeys(reason for finding in findings for reason in _reasons(finding)))[:_MOST_REASONS]


def _reasons(finding: Finding) -> Iterator[str]:
    if finding.status is Status.DISMISSED:
        yield _dismissal(finding.dismissal) if finding.dismissal else finding.remedy
        return
    if finding.is_doubtful:
        yield from (DOUBTS.get(doubt, doubt) for doubt in finding.doubts)
    if finding.locked_until or finding.legal_hold:
        yield "It is locked against deletion."
    yield from (REFUSALS[refusal] for refusal in finding.refusals)
    if finding.suggest_shared:
        yield f"The {in_a_sentence(finding.kind)} is in the records of several people."
    if finding.known:
        yield "The baseline has it too."


def _dismissal(dismissal: Dismissal) -> str:
    return f"Dismissed until {day(dismissal.expires)}: {dismissal.reason}"


def whole_remedy(finding: Finding) -> str:
    """On one line."""
    steps = (f"({number}) {step}" for number, step in enumerate(finding.steps, 1))
    return " ".join([finding.remedy, *([f"Warning: {finding.warning}"] if finding.warning else []), *steps])


def explanation(finding: Finding, today: date) -> Iterator[str]:
    """Why the finding has its status."""
    if finding.is_doubtful:
        yield from (DOUBTS.get(doubt, doubt) for doubt in finding.doubts)
    if finding.made:
        yield f"Backup of {day(finding.made)}."
    yield from term_of_expiry(finding)
    if finding.exemption:
        yield f"Exemption: {finding.exemption.basis}, {term_of(finding.exemption, today)}."
    if finding.legal_hold:
        yield "A legal hold on the object prevents deleting it."
    yield from (REFUSALS[refusal] for refusal in finding.refusals)
    if finding.known:
        yield "The baseline has it too."
    if finding.dismissal:
        yield _dismissal(finding.dismissal)
    if finding.more_excused:
        yield f"Retained or expiring in the same place: {counted(finding.more_excused, 'more record')}."
    if finding.suggest_shared:
        yield (
            f"This {KINDS[finding.kind].lower()} is in the records of several people. If they share it, "
            f"write `{finding.kind}` in the request's `shared` column."
        )
