"""What a scan has found in one store, match by match and unmasked, and what a person is left to do."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from afterdelete.auditor.search.marks import Mark
from afterdelete.connectors import Change
from afterdelete.reports.model import Finding, Status

NAMESAKE = (
    "The record may be someone else's who has the same name or address. If so, dismiss it. Giving the "
    "request the person's id settles most namesakes."
)


class Match(NamedTuple):
    request: str
    kind: str
    status: Status
    mark: Mark
    #: None for a further tie of a record that has a finding under another.
    finding: Finding | None = None

    @property
    def fails(self) -> bool:
        return self.status is Status.FAIL and self.finding is not None

    @property
    def columns(self) -> list[str]:
        """Those of its row that it stands in."""
        if self.mark.stretches:
            return [stretch.column for stretch in self.mark.stretches]
        cells = dict(self.mark.cells)
        return [name for name in self.mark.location.inner if name in cells][:1]


class Chore(NamedTuple):
    """Failing matches that no script removes, and what to do about them."""

    matches: Sequence[Match]
    advice: str
    #: Commands that may serve, for a person to complete and to weigh.
    steps: Sequence[str] = ()


@dataclass
class Plan:
    #: In order, each with the failing matches that it removes.
    changes: list[tuple[Change, Sequence[Match]]] = field(default_factory=list)
    chores: list[Chore] = field(default_factory=list)

    def add(self, other: "Plan") -> None:
        self.changes += other.changes
        self.chores += other.chores

    def leave(self, matches: Iterable[Match], advice: str) -> None:
        if own := failing(matches):
            self.chores.append(Chore(own, advice))


def failing(matches: Iterable[Match]) -> list[Match]:
    return [match for match in matches if match.fails]


def findings_of(matches: Iterable[Match]) -> Iterator[Finding]:
    return iter({match.finding.id: match.finding for match in matches if match.finding}.values())


def note(deed: str, requests: Iterable[str], matches: Iterable[Match] = ()) -> str:
    """For a script's comment. Requests and findings are masked, so it holds no identifier."""
    found = "; ".join(f"{finding.kind} in {finding.location}" for finding in findings_of(failing(matches)))
    text = f"{', '.join(sorted(set(requests)))}: {deed}" + f" Found: {found}." * bool(found)
    return "".join(c if c.isprintable() and c != "\\" else "\ufffd" for c in text)
