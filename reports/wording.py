"""The sentences that all renderers share."""

from collections.abc import Iterator, Sequence
from datetime import date

from afterdelete.reports import figures
from afterdelete.reports.model import (
    DrillStore,
    Exemption,
    Expiry,
    Finding,
    Refusal,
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


def verdict_line(report: Report) -> str:
    summary = ", ".join([report.verdict, *whole(report).counts])
    return " ".join([f"Verdict: {summary}.", headline(report), *gate_notes(report)])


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


def to_ask_for(findings: Sequence[Finding]) -> list[str]:
    """For failing findings, in words for someone who will not do it themselves."""
    return list(dict.fromkeys(map(_demand, findings)))


def _demand(finding: Finding) -> str:
    if finding.refusals == [Refusal.ERASURE_DATE_UNKNOWN] and (finding.expiry or not finding.made):
        return "Give the request its date of erasure"
    if finding.legal_hold or finding.locked_until:
        return "Erase it once its lock ends, or record an exemption"
    if finding.refusals == [Refusal.EXPIRY_UNKNOWN]:
        return "Erase it, or declare how long these backups are kept"
    return "Erase it"


def headline_of(verdict: Verdict, section: Section, whose: str = "") -> str:
    if verdict is Verdict.FAIL:
        certain = any(
            f.kind != "not_read" for f in section.having(Status.FAIL, Status.EXPIRING, Status.RETAINED)
        )
        subject = whose or "The person's data"
        return f"{subject} {'is' if certain else 'may be'} still stored."
    if verdict is Verdict.INCOMPLETE:
        return "Erasure is not shown: some of the data could not be checked."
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
    besides = ", besides remnants" * any(f.depth == "remnant" for f in section.layer(layer).findings)
    return f"{counted(before, 'record')} before, {after:,} after{besides}" if known else ""


def learned_count(request: RequestResult) -> str:
    learned = request.snapshot.learned if request.snapshot else []
    return counted(sum(own.count for own in learned), "learned identifier")


def last_link(finding: Finding) -> str:
    return TIES.get(finding.kind) or f"same {in_a_sentence(finding.kind)}"


def chain_in_words(finding: Finding) -> str:
    places = (f"{link.store}: {link.location} ({link.via})" for link in finding.chain)
    return " → ".join(["the person", *places, f"here ({last_link(finding)})"]) if finding.chain else ""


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
    came_back = [f"Came back after a pass: {some(history.came_back)}."] if history.came_back else []
    changes = f"{counted(len(history.new), 'new finding')}, {len(history.fixed):,} fixed"
    return [*came_back, f"Since the run of {day(history.previous_run_at)}: {changes}."]


def some(items: list[str]) -> str:
    more = len(items) - _MOST_NAMED
    return listed([*items[:_MOST_NAMED], f"{more:,} more"] if more > 0 else items)


def time_left(request: RequestResult) -> str:
    days = request.days_left
    if days is None:
        return ""
    return f"{counted(days, 'day')} left" if days > 0 else f"{counted(-days, 'day')} ago" if days else "today"


def is_late(request: RequestResult) -> bool:
    """A deadline that has passed is no news if the erasure came before it and has held."""
    in_time = request.erased and request.deadline and request.erased <= request.deadline
    return (request.days_left or 0) < 0 and not (in_time and request.verdict is Verdict.PASS)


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
    if finding.expiry:
        yield f"Due to go by {day(finding.expiry.date)}, under {source_of(finding.expiry)}."
    if finding.expiry and finding.expiry.lifecycle_date:
        yield f"The bucket's lifecycle rule would remove it only on {day(finding.expiry.lifecycle_date)}."
    if finding.exemption:
        yield f"Exemption: {finding.exemption.basis}, {term_of(finding.exemption, today)}."
    if finding.locked_until:
        yield f"An object lock prevents deleting it until {day(finding.locked_until)}."
    if finding.legal_hold:
        yield "A legal hold on the object prevents deleting it."
    yield from (REFUSALS[refusal] for refusal in finding.refusals)
    if finding.known:
        yield "The baseline has it too."
    if finding.dismissal:
        yield f"Dismissed until {day(finding.dismissal.expires)}: {finding.dismissal.reason}"
    if finding.more_excused:
        yield f"Retained or expiring in the same place: {counted(finding.more_excused, 'more record')}."
    if finding.suggest_shared:
        yield (
            f"This {KINDS[finding.kind].lower()} is in the records of several people. If they share it, "
            f"write `{finding.kind}` in the request's `shared` column."
        )
