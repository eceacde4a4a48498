"""What has to happen: one message for each store's owner, which makes sense without the page around it."""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from itertools import starmap
from string import Formatter
from typing import NamedTuple

from afterdelete.reports import deadlines, places, wording
from afterdelete.reports.model import Finding, Gap, Loss, Refusal, Report, RequestResult, Status, StoreResult
from afterdelete.reports.sections import Group, Section, grouped
from afterdelete.reports.vocabulary import (
    GAPS,
    counted,
    day,
    holdings,
    in_a_sentence,
    listed,
    name_of,
    shortened,
    where,
)

_MOST_NAMED = 3
#: Of the names in one sentence together.
_MOST_LETTERS = 48
_LONGEST_NOTE = 60
_MOST_RULES = 2
_MOST_COPIED = 200


class Abridged(NamedTuple):
    """The page shows `text`, to fit a screen. What is copied from it has `whole`."""

    text: str
    whole: str
    #: It comes from a store or the config, and is set as code.
    is_name: bool = False


Words = list[str | Abridged]


class Action(Enum):
    """In the order in which to do them. The first word of each is its verb."""

    ERASE = "Erase {data} from {places}{what}."
    EDIT = "Remove {data} from {places}, and keep what is other people's."
    UNEXEMPT = "Erase {data} from {places}, where the exemption has ended."
    UNEXCUSED = "Erase {data} from {places}: a strict audit allows no exemption or expiry."
    OLD_VERSIONS = "Delete the old versions of {places} for good: they still hold {data}."
    UNDATED_VERSIONS = "Delete the old versions of {places}, or give them an expiry: they hold {data}."
    PURGE = "Purge what is left of deleted records in {places}: the store's {depths} still hold {data}."
    LATE_BACKUP = "Delete {places}, which should have expired by now."
    NEW_BACKUP = "Replace {places}, backed up after the erasure, and find what still held {data}."
    UNDATED_BACKUP = "Declare how long backups are kept here, or remove {data} from {places}."
    BACKUP = "Replace {places} with a backup without {data}, or delete it."
    UNREAD_BACKUP = "Search or delete {places}, made before the erasure and not read."
    LOCKED = "Wait for the lock on {places} to end and then remove {data}, or record an exemption."
    DATE = "Record the date of the erasure: without it, {places} cannot count as expiring."
    EXTEND = "Extend the deletion routine: it left {data} in {places}."
    EXTEND_TO_VERSIONS = "Make the deletion routine delete the old versions of {places} too."
    SCHEDULE = (
        "Schedule a purge for {places}: the store's {depths} keep deleted data, which fails a real audit."
    )
    REVIEW = "Check whether the matches in {places} are {theirs}, then erase or dismiss them."


_BY_SCRIPT = {
    Action.ERASE,
    Action.EDIT,
    Action.UNEXEMPT,
    Action.OLD_VERSIONS,
    Action.UNDATED_VERSIONS,
    Action.PURGE,
}
_STATES = ["fail", "incomplete", "review", "tolerated"]


class Task(NamedTuple):
    verb: str
    rest: Words
    #: The part of the page that has the detail: `found`, `gaps`, `lost`, `rules` or none.
    detail: str


class Message(NamedTuple):
    store: StoreResult
    #: A status or a verdict.
    state: str
    opening: Words
    tasks: Sequence[Task]
    closing: str


def messages(report: Report, section: Section, requests: Sequence[RequestResult]) -> list[Message]:
    """The most urgent first. `requests` are those that the section is about."""
    each = []
    for store, own in section.by_store():
        findings = [finding for finding in own.findings if _needs_work(report, finding)]
        work = Section([store], findings, [gap for gap in own.gaps if gap.accepted is None], own.losses)
        if work.findings or work.gaps or work.losses:
            each.append(_message(report, work, requests))
    return sorted(each, key=lambda message: _STATES.index(message.state))


def _message(report: Report, work: Section, requests: Sequence[RequestResult]) -> Message:
    (store,) = work.stores
    by_action = {} if report.rules else _by_action(report, store, work.findings)
    tasks = [_for_losses(work.losses)] if work.losses else []
    tasks += _for_rules(work.findings) if report.rules else starmap(_task, by_action.items())
    if work.gaps:
        tasks.append(_for_gaps(work.gaps, with_fix=not tasks))
    if report.job == "scan":
        concerned = _concerned(requests, work)
        script = "`afterdelete remedy` writes a script for what fails. " * bool(_BY_SCRIPT & by_action.keys())
        title = [
            "Erasure requests " if concerned[1:] else "Erasure request ",
            *_listing([r.id for r in concerned]),
        ]
        closing = (script + _due(report, concerned)).strip()
    else:
        title, closing = [f"{'Erasure drill' if report.drill else 'Check'} of {day(report.started_at)}"], ""
    return Message(store, _state(report, work), [*title, f", store {store.name}:"], tasks, closing)


def _state(report: Report, work: Section) -> str:
    holds = work.losses or work.failing_under(report), work.gaps, work.statuses[Status.REVIEW], True
    return next(state for state, applies in zip(_STATES, holds, strict=True) if applies)


def _needs_work(report: Report, finding: Finding) -> bool:
    is_left = report.job == "drill" and finding.is_left_over
    return finding.fails(report.strict) or finding.status is Status.REVIEW or is_left


def _by_action(report: Report, store: StoreResult, findings: Sequence[Finding]) -> dict[Action, Group]:
    def action(finding: Finding) -> Action:
        return _in_a_drill(finding) if report.drill else _action(finding, has_files=bool(store.read.files))

    groups = {action(group.first): group for group in grouped(findings, action)}
    return {own: groups[own] for own in Action if own in groups}


def _action(finding: Finding, has_files: bool) -> Action:
    if finding.status is Status.REVIEW:
        return Action.REVIEW
    if finding.refusals == [Refusal.ERASURE_DATE_UNKNOWN] and (finding.expiry or not finding.made):
        return Action.DATE
    if finding.legal_hold or finding.locked_until:
        return Action.LOCKED
    if finding.kind == "not_read":
        return Action.UNREAD_BACKUP
    if places.is_old_version(finding):
        return Action.UNDATED_VERSIONS if Refusal.EXPIRY_UNKNOWN in finding.refusals else Action.OLD_VERSIONS
    if finding.made or {Refusal.BACKUP_DATE_UNKNOWN, Refusal.EXPIRY_UNKNOWN} & {*finding.refusals}:
        return _for_a_backup(finding)
    if finding.depth != "live":
        return Action.PURGE
    if finding.status is not Status.FAIL:
        return Action.UNEXCUSED
    if Refusal.EXEMPTION_ENDED in finding.refusals:
        return Action.UNEXEMPT
    return Action.EDIT if has_files else Action.ERASE


def _for_a_backup(finding: Finding) -> Action:
    if Refusal.MADE_AFTER_ERASURE in finding.refusals:
        return Action.NEW_BACKUP
    if Refusal.OVERDUE in finding.refusals:
        return Action.LATE_BACKUP
    return Action.UNDATED_BACKUP if Refusal.EXPIRY_UNKNOWN in finding.refusals else Action.BACKUP


def _in_a_drill(finding: Finding) -> Action:
    if finding.status is Status.REVIEW:
        return Action.REVIEW
    if places.is_old_version(finding):
        return Action.EXTEND_TO_VERSIONS
    return Action.EXTEND if finding.depth == "live" else Action.SCHEDULE


def _task(action: Action, group: Group) -> Task:
    is_batch, depths = bool(group.distinct("request")[1:]), group.distinct("depth")
    values: dict[str, Words] = {
        "data": ["their data" if is_batch else "the person's data", _kinds(group)],
        "theirs": ["theirs" if is_batch else "the person's"],
        "places": _places(group),
        "depths": [listed(["logs"] * ("history" in depths) + ["files"] * ("remnant" in depths))],
        "what": [_note(group)],
    }
    verb, space, template = action.value.partition(" ")
    rest: Words = []
    for text, key, _, _ in Formatter().parse(space + template):
        rest += [text, *values[key]] if key else [text]
    is_listed = group.first.status not in (Status.RETAINED, Status.EXPIRING)
    return Task(verb, rest, "found" * is_listed)


def _kinds(group: Group) -> Abridged:
    kinds = f" ({holdings(group.distinct('kind'))})"
    return Abridged(kinds if len(kinds) <= _MOST_LETTERS else "", kinds)


def _note(group: Group) -> str:
    """The start of `what`, such as "a materialized view", if it holds for all."""
    what = group.first.what if len(group.distinct("what")) == 1 else None
    start = (what or "").partition(",")[0].partition(". ")[0].rstrip(".").replace("`", "")
    return f" ({start[0].lower()}{start[1:]})" if 0 < len(start) <= _LONGEST_NOTE else ""


def _for_rules(findings: Sequence[Finding]) -> Iterator[Task]:
    groups = grouped(findings, lambda finding: (finding.request, finding.kind))
    for group in groups[:_MOST_RULES]:
        records = counted(sum(finding.count for finding in group.findings), "record")
        rule = [" what breaks the rule ", *_names([group.first.request]), f": {records} in "]
        remedy = f" ({in_a_sentence(group.first.kind)}). {group.first.remedy}".replace("`", "")
        yield Task("Fix", [*rule, *_places(group), remedy], "rules")
    if rest := groups[_MOST_RULES:]:
        yield Task("Fix", [" what breaks ", *_names(group.first.request for group in rest), "."], "rules")


def _for_losses(losses: Sequence[Loss]) -> Task:
    lost = _names(name_of(loss.location) for loss in losses)
    return Task(
        "Stop", [" the deletion routine from deleting other people's data, as it did in ", *lost, "."], "lost"
    )


def _for_gaps(gaps: Sequence[Gap], with_fix: bool) -> Task:
    reasons = wording.some(list(dict.fromkeys(GAPS[gap.reason].lower() for gap in gaps)), _MOST_NAMED)
    fixes = {gap.fix.replace("`", "") for gap in gaps}
    fix = f" {min(fixes)}" if with_fix and len(fixes) == 1 else ""
    unchecked = _names(gap.location for gap in gaps)
    return Task(
        "Close",
        [
            f" {counted(len(gaps), 'gap')}: the audit could not check all of ",
            *unchecked,
            f" ({reasons}).{fix}",
        ],
        "gaps",
    )


def _places(group: Group) -> Words:
    return _names(map(name_of, group.distinct("location")))


def _names(names: Iterable[str]) -> Words:
    plain = (where(name.removesuffix("*") if name.endswith("/*") else name) for name in names)
    return _listing(list(dict.fromkeys(plain)), are_names=True)


def _listing(items: Sequence[str], are_names: bool = False) -> Words:
    """As many as fit half a line, and the number of the rest."""
    shown = [Abridged(shortened(item, _MOST_LETTERS), item, are_names) for item in items[:_MOST_NAMED]]
    while shown[1:] and sum(len(item.text) for item in shown) > _MOST_LETTERS:
        shown.pop()
    words: Words = [part for item in shown for part in (", ", item)][1:]
    if rest := items[len(shown) :]:
        whole = (", " if rest[1:] else " and ") + wording.some(rest, _MOST_COPIED)
        return [*words, Abridged(f" and {len(rest):,} more", whole)]
    return [*words[:-2], " and ", words[-1]] if shown[1:] else words


def _concerned(requests: Sequence[RequestResult], work: Section) -> Sequence[RequestResult]:
    if not work.findings and any(gap.requests is None for gap in work.gaps):
        return requests
    ids = {f.request for f in work.findings} | {id for gap in work.gaps for id in gap.requests or ()}
    return [request for request in requests if request.id in ids]


def _due(report: Report, requests: Sequence[RequestResult]) -> str:
    late = [r.deadline for r in requests if r.deadline and deadlines.is_overdue(report, r)]
    ahead = list(filter(None, map(deadlines.ahead, requests)))
    first = "The first deadline" if requests[1:] else "The deadline"
    if late:
        return f"{first} passed on {day(min(late))}."
    return f"{first} is {day(min(ahead))}." if ahead else ""
