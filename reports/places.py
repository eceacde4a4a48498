"""Findings by place, as an officer counts them: a table, a series of files, or what an engine left behind."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple, TypeVar

from afterdelete.reports.model import VERSION, Finding, Loss, Status, StoreResult, Trace, series_of
from afterdelete.reports.sections import Group, Section, grouped
from afterdelete.reports.vocabulary import DEPTHS, STEP, counted, day, name_of

_Entry = TypeVar("_Entry", Trace, Loss)
_GRAVITY = {status: position for position, status in enumerate(Status)}


def is_old_version(finding: Finding) -> bool:
    return finding.depth == "history" and not finding.what and bool(VERSION.search(finding.location))


@dataclass(frozen=True)
class Place(Group):
    """Its findings stand with the gravest first."""

    is_file: bool

    @cached_property
    def names(self) -> list[str]:
        return sorted({name_of(finding.location) for finding in self.findings})

    @cached_property
    def deciding(self) -> Group:
        return Group([finding for finding in self.findings if finding.status is self.first.status])

    @cached_property
    def besides(self) -> list[Status]:
        """The lesser statuses, which the place's own would hide."""
        has_doubtful = any(finding.more_to_review for finding in self.findings)
        statuses = {finding.status for finding in self.findings} | (
            {Status.REVIEW} if has_doubtful else set()
        )
        return sorted(statuses - {self.first.status}, key=_GRAVITY.__getitem__)

    @property
    def records(self) -> str:
        """One record can be in several findings, and only its key shows that."""
        tables = grouped(self.deciding.findings, lambda f: (f.request, f.location.rsplit(STEP, 1)[0]))
        counts = [_records(table.findings) for table in tables]
        is_exact = all(exact for _, exact in counts)
        return f"{'' if is_exact else 'at least '}{sum(count for count, _ in counts):,}"

    @property
    def last_day(self) -> date | None:
        return max(filter(None, (finding.last_day for finding in self.findings)), default=None)

    @cached_property
    def description(self) -> list[str]:
        """What sort of place it is, where its name does not say."""
        if self.is_file:
            return self._of_files()
        unusual = [f.what or DEPTHS[f.depth] for f in self.findings if f.what or f.depth != "live"]
        return unusual[:1]

    def _of_files(self) -> list[str]:
        sentences = []
        if days := sorted({finding.made for finding in self.findings if finding.made}):
            span = f"Backups of {day(days[0])} to" if days[1:] else "Backup of"
            sentences.append(f"{span} {day(days[-1])}.")
        if old := {f.location.partition(STEP)[0] for f in self.findings if is_old_version(f)}:
            is_only = all(map(is_old_version, self.findings))
            sentences.append(f"{'Only' if is_only else 'Also'} in {counted(len(old), 'old version')}.")
        if self.first.what and len(self.distinct("what")) == 1:
            sentences.append(self.first.what)
        return sentences


def _records(findings: Sequence[Finding]) -> tuple[int, bool]:
    """Of one table or file: at least so many, and whether exactly."""
    if len(findings) == 1:
        return findings[0].count, True
    keys = [set(map(str, f.row_keys or f.lines)) for f in findings]
    known = [
        own for own, f in zip(keys, findings, strict=True) if len(own) == f.count and not f.more_to_review
    ]
    return max(len(set().union(*known)), *(f.count for f in findings)), len(known) == len(findings)


def places_of(findings: Iterable[Finding], stores: Iterable[StoreResult]) -> list[Place]:
    """The gravest first, and among those what an ordinary read returns."""
    with_files = {store.name for store in stores if store.read.files}

    def is_file(finding: Finding) -> bool:
        return finding.store in with_files or finding.made is not None

    def identity(finding: Finding) -> Hashable:
        name = name_of(finding.location)
        if is_file(finding):
            return finding.store, "files", series_of(name)
        # A log or the dead space of a file is purged as a whole, whichever tables it has copies of.
        return finding.store, finding.depth, name if finding.depth == "live" else finding.what or name

    ordered = sorted(findings, key=lambda f: (_GRAVITY[f.status], f.depth != "live"))
    return [Place(group.findings, is_file(group.first)) for group in grouped(ordered, identity)]


def counts(section: Section) -> list[str]:
    """Like the section's own, in places."""
    by_status = grouped(section.findings, lambda finding: finding.status)
    numbers = {group.first.status: len(places_of(group.findings, section.stores)) for group in by_status}
    return section.counts_of(Counter[str](numbers), "failing place")


def by_expiry(section: Section) -> list[Place]:
    """The last to go comes first."""
    expiring = places_of(section.having(Status.EXPIRING), section.stores)
    return sorted(expiring, key=lambda place: place.last_day or date.min, reverse=True)


def by_name(entries: Iterable[_Entry]) -> list[list[_Entry]]:
    """For what has a location and no depth."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.store, name_of(entry.location)].append(entry)
    return list(groups.values())


class Remedy(NamedTuple):
    text: str
    warning: str | None
    names: list[str]
    #: Each is a run of commands, in order.
    commands: list[tuple[str, ...]]


class Remedies(NamedTuple):
    each: list[Remedy]
    #: The commands, if they are the same for all.
    commands: tuple[str, ...]


def remedies_of(findings: Sequence[Finding]) -> Remedies:
    """Each sentence and each run of commands once."""
    open_findings = [finding for finding in findings if finding.status is not Status.DISMISSED]
    runs = _runs(open_findings)
    each = [
        Remedy(
            group.first.remedy,
            group.first.warning,
            sorted(set(map(name_of, group.distinct("location")))),
            _runs(group.findings) if runs[1:] else [],
        )
        for group in grouped(open_findings, lambda finding: (finding.remedy, finding.warning))
    ]
    return Remedies(each, runs[0] if len(runs) == 1 else ())


def _runs(findings: Sequence[Finding]) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(tuple(finding.steps) for finding in findings if finding.steps))
