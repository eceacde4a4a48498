"""A report as a flat list of what an engineer has to look at. The CI formats all render this list."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from afterdelete.reports import wording
from afterdelete.reports.model import Finding, Gap, Loss, Report, Status, series_of
from afterdelete.reports.vocabulary import GAPS, KINDS, counted, in_a_sentence, where

_MOST_EXPLAINED = 12
RESTORE = "Make the routine delete only the rows, records and files of the person that it is given."


class Sort(Enum):
    """The gravest first. The value says what it means."""

    RESIDUE = "The person's data is still stored"
    BREACH = "A rule is broken"
    LOSS = "The erasure deleted a bystander's data"
    GAP = "Something in scope was not checked"
    KNOWN = "The person's data is still stored, as the baseline knows"
    KNOWN_BREACH = "A rule is broken, as the baseline knows"
    REVIEW = "A match needs a person's review"
    EXCUSED = "Data is retained, expiring, dismissed or tolerated, or a gap is accepted"

    @property
    def fails_gate(self) -> bool:
        return self in (Sort.RESIDUE, Sort.BREACH, Sort.LOSS)


class Problem(NamedTuple):
    sort: Sort
    #: The same in every run that has this problem.
    id: str
    store: str
    location: str
    #: A status, `gap`, `accepted`, `known` or `lost`.
    label: str
    request: str | None
    what: str
    remedy: str
    #: The command that dismisses or accepts it, if one can.
    excuse: str = ""

    @property
    def line(self) -> str:
        return ": ".join(filter(None, [self.request, self.store, where(self.location), self.what]))


def problems_of(report: Report) -> list[Problem]:
    each = [
        *_findings(report),
        *map(_loss, report.drill.losses if report.drill else ()),
        *map(_gap, report.gaps),
    ]
    order = {sort: position for position, sort in enumerate(Sort)}
    return sorted(each, key=lambda problem: order[problem.sort])


def explained(report: Report) -> list[str]:
    """A few plain lines that say why a run did not pass."""
    grave = [
        problem for problem in problems_of(report) if problem.sort.fails_gate or problem.sort is Sort.GAP
    ]
    shown = grave[:_MOST_EXPLAINED]
    return [
        wording.verdict_line(report),
        *(f"  {problem.label:<5} {problem.line}" for problem in shown),
        *([f"  and {len(grave) - len(shown):,} more"] if grave[len(shown) :] else []),
        "What to do:",
        *(f"  - {remedy}" for remedy in dict.fromkeys(problem.remedy for problem in shown)),
    ]


def _findings(report: Report) -> Iterator[Problem]:
    repeats: Counter[str] = Counter()
    for finding in report.findings:
        identity = finding.id
        if report.drill:  # Its S3 versions are new each time.
            repeats[finding.place_id] += 1
            identity = _digest(finding.place_id, str(repeats[finding.place_id]))
        yield Problem(
            _sort_of(finding, report),
            identity,
            finding.store,
            finding.location,
            "known" if finding.known else finding.status,
            None if report.drill else finding.request,
            f"{in_a_sentence(finding.kind)}{':' if report.rules else ' in'} "
            + f"{counted(finding.count, 'record')} ({finding.depth})"
            + (f". {finding.what}" if finding.what else ""),
            " ".join(
                [
                    *wording.explanation(finding, report.started_at.date()),
                    *([f"Chain: {wording.chain_in_words(finding)}."] if finding.chain else []),
                    *(
                        [f"Still as before: {', '.join(finding.kept_columns)}."]
                        if finding.kept_columns
                        else []
                    ),
                    *["A real audit would fail on it."] * (report.job == "drill" and finding.is_left_over),
                    wording.whole_remedy(finding),
                ]
            ),
            wording.dismiss_command([finding]),
        )


def _sort_of(finding: Finding, report: Report) -> Sort:
    if finding.fails(report.strict) and report.rules:
        return Sort.KNOWN_BREACH if finding.known else Sort.BREACH
    if finding.fails(report.strict):
        return Sort.KNOWN if finding.known else Sort.RESIDUE
    return Sort.REVIEW if finding.status is Status.REVIEW else Sort.EXCUSED


def _loss(loss: Loss) -> Problem:
    kind, before = KINDS[loss.kind].lower(), counted(loss.before, "record")
    what = f"the bystander's {kind} was in {before}, and is now in {loss.after:,}"
    identity = _digest("loss", loss.store, series_of(loss.location), loss.kind)
    return Problem(Sort.LOSS, identity, loss.store, loss.location, "lost", None, what, RESTORE)


def _gap(gap: Gap) -> Problem:
    sort, label = (Sort.EXCUSED, "accepted") if gap.accepted else (Sort.GAP, "gap")
    what = f"{GAPS[gap.reason]}. {gap.detail}" + (f" ({gap.count:,} times)" if gap.count > 1 else "")
    identity = _digest("gap", gap.store, gap.location, gap.reason)
    remedy, excuse = gap.accepted or gap.fix, wording.accept_command([gap])
    return Problem(sort, identity, gap.store, gap.location, label, None, what, remedy, excuse)


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode("utf-8", "surrogatepass")).hexdigest()[:16]
