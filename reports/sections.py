"""Slices of a report: a request, a layer, a store or a rule, each with its findings and gaps."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from afterdelete.reports.model import (
    Finding,
    Gap,
    Loss,
    Report,
    RequestResult,
    RuleResult,
    Status,
    StoreResult,
    Verdict,
)
from afterdelete.reports.vocabulary import counted, name_of, size


@dataclass(frozen=True)
class Section:
    """Some stores, with their findings and gaps for all requests or for one."""

    stores: Sequence[StoreResult]
    findings: Sequence[Finding]
    gaps: Sequence[Gap]
    losses: Sequence[Loss] = ()

    def within(self, stores: Sequence[StoreResult]) -> "Section":
        names = {store.name for store in stores}
        findings = [finding for finding in self.findings if finding.store in names]
        return Section(
            stores,
            findings,
            [gap for gap in self.gaps if gap.store in names],
            [loss for loss in self.losses if loss.store in names],
        )

    def layer(self, name: str) -> "Section":
        return self.within([store for store in self.stores if store.layer == name])

    def by_store(self) -> list[tuple[StoreResult, "Section"]]:
        """The most urgent first."""
        each = [(store, self.within([store])) for store in self.stores]
        return sorted(each, key=lambda pair: 0 if pair[1].failing else 1 if pair[1].open_gaps else 2)

    def having(self, *statuses: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.status in statuses]

    def failing_under(self, report: Report) -> list[Finding]:
        """A strict audit fails on more than the status `fail`."""
        return [finding for finding in self.findings if finding.fails(report.strict)]

    @cached_property
    def statuses(self) -> Counter[str]:
        return Counter(finding.status for finding in self.findings)

    @property
    def failing(self) -> int:
        return self.statuses[Status.FAIL]

    @cached_property
    def open_gaps(self) -> int:
        return sum(gap.accepted is None for gap in self.gaps)

    @property
    def counts(self) -> list[str]:
        """What stays in plain sight beside the verdict."""
        return self.counts_of(self.statuses, "finding")

    def counts_of(self, statuses: Counter[str], failing: str) -> list[str]:
        accepted = len(self.gaps) - self.open_gaps
        lost = len({(loss.store, name_of(loss.location)) for loss in self.losses})
        parts = [
            statuses[Status.FAIL] and counted(statuses[Status.FAIL], failing),
            lost and f"bystander lost in {counted(lost, 'place')}",
            *(
                f"{statuses[status]:,} {'to review' if status is Status.REVIEW else status}"
                for status in (Status if self.findings else ())
                if statuses[status] and status is not Status.FAIL
            ),
            self.open_gaps and counted(self.open_gaps, "gap"),
            accepted and counted(accepted, "accepted gap"),
        ]
        return [part for part in parts if part]

    @property
    def depth(self) -> str:
        """The depth that all of the stores that were read have reached."""
        reached = [set(store.depths) for store in self.stores if store.depths]
        if not reached:
            return "not read"
        common = set.intersection(*reached)
        if "remnant" in common:
            return "current and deleted data"
        if "history" in common:
            return "current data and old versions"
        is_all = all(depths == common for depths in reached)
        return "current data only" if is_all else "current data, and older data in some stores"

    @property
    def pictures(self) -> int:
        return sum(store.read.pictures for store in self.stores)

    @property
    def amount(self) -> str:
        rows, files = (sum(getattr(s.read, what) for s in self.stores) for what in ("rows", "files"))
        parts = [rows and counted(rows, "record"), files and counted(files, "file")]
        return ", ".join([*(part for part in parts if part), size(sum(s.read.bytes for s in self.stores))])


def whole(report: Report) -> Section:
    return Section(report.stores, report.findings, report.gaps, report.drill.losses if report.drill else ())


def by_request(report: Report) -> Iterator[tuple[RequestResult, Section]]:
    """No section holds another request's id."""
    findings, own_gaps = defaultdict(list), defaultdict(list)
    for finding in report.findings:
        findings[finding.request].append(finding)
    for gap in report.gaps:
        for request_id in gap.requests or ():
            own_gaps[request_id].append(gap.model_copy(update={"requests": [request_id], "count": 1}))
    common = [gap for gap in report.gaps if gap.requests is None]
    usual = Section(report.stores, [], common)
    for request in report.requests:
        if request.id in findings or request.id in own_gaps:
            yield request, Section(report.stores, findings[request.id], own_gaps[request.id] + common)
        else:
            yield request, usual


def by_rule(report: Report) -> list[tuple[RuleResult, Section]]:
    """The most urgent first."""
    return [
        (
            rule,
            Section(
                report.stores,
                [finding for finding in report.findings if finding.request == rule.name],
                [gap for gap in report.gaps if rule.name in (gap.rules or ())],
            ),
        )
        for rule in sorted(report.rules, key=lambda rule: urgency(rule.verdict))
    ]


def urgency(verdict: Verdict) -> int:
    return [Verdict.FAIL, Verdict.INCOMPLETE, Verdict.PASS].index(verdict)


@dataclass(frozen=True)
class Group:
    """Findings that one line stands for."""

    findings: Sequence[Finding]

    @property
    def first(self) -> Finding:
        return self.findings[0]

    def distinct(self, field: str) -> list[str]:
        return list(dict.fromkeys(getattr(finding, field) for finding in self.findings))


def grouped(findings: Iterable[Finding], key: Callable[[Finding], Hashable]) -> list[Group]:
    groups = defaultdict(list)
    for finding in findings:
        groups[key(finding)].append(finding)
    return list(map(Group, groups.values()))


def by_exemption(findings: Iterable[Finding]) -> list[Group]:
    return grouped((f for f in findings if f.status is Status.RETAINED), lambda f: (f.store, f.exemption))
