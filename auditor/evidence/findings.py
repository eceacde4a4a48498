"""Turns a store's matches into findings: one for each request, place, depth and kind of identifier."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple, cast

from afterdelete.auditor.config.policy import DismissalKeys
from afterdelete.auditor.evidence.policy import Ruling, StorePolicy, dismissed
from afterdelete.auditor.matching.spelling import How
from afterdelete.auditor.requests.subjects import Subjects
from afterdelete.auditor.search.marks import with_status
from afterdelete.auditor.search.results import FindingKey, Matched, Matches, first_keys
from afterdelete.connectors import Advice, Depth
from afterdelete.connectors.batches import ROW_KEYS
from afterdelete.reports.model import Finding, FindingKind, Link, Status, derived_id

REMEDY_COMMAND = "afterdelete remedy --out remedies  # with this scan's options for stores and people"


class _AlikeMatches(NamedTuple):
    """Matches that the policy treats alike. One masked location may stand for several files."""

    key: FindingKey
    matches: Matches
    ruling: Ruling

    @property
    def status(self) -> Status:
        return self.ruling.excuse or (Status.FAIL if self.matches.failing else Status.REVIEW)

    @property
    def last_day(self) -> date:
        expiry, exemption = self.ruling.expiry, self.ruling.exemption
        return (expiry.date if expiry else exemption and exemption.until) or date.max


@dataclass
class Findings:
    subjects: Subjects
    request_ids: Sequence[str]
    dismissals: Sequence[DismissalKeys]
    #: Takes a request and steps of its snapshot.
    chain: Callable[[int, set[int]], list[Link]]
    #: Those of all stores, since one store's table of people shows whose another store's records are.
    namesakes: Container[tuple[int, int | None]]

    def __post_init__(self) -> None:
        self._dismissals = defaultdict(list)
        for entry in self.dismissals:
            self._dismissals[entry.finding].append(entry)

    def of(self, matched: Matched, store: str, policy: StorePolicy) -> Iterator[tuple[Finding, Matches]]:
        groups = defaultdict(list)
        for key, matches in matched.settled().items():
            ruling = policy.ruling(key, self.request_ids[key.request], self.subjects.each[key.request].erased)
            if (key.request, key.owner) in self.namesakes:
                ruling = Ruling(Status.DISMISSED)
            groups[key.request, key.location, key.depth, key.kind].append(_AlikeMatches(key, matches, ruling))
        for _, parts in sorted(groups.items(), key=lambda item: item[0]):
            finding, matches = self._finding(parts, store, policy)
            yield (
                dismissed(finding, self._dismissals.get(finding.id, ()), policy.masker, policy.today),
                matches,
            )

    def _finding(
        self, parts: list[_AlikeMatches], store: str, policy: StorePolicy
    ) -> tuple[Finding, Matches]:
        """The gravest part decides. Excused records are only counted, so that nobody deletes them."""
        status = min((part.status for part in parts), key=list(Status).index)
        deciding = [part for part in parts if part.status is status]
        lead = max(deciding, key=lambda part: (part.last_day, repr(part.key.lifetime), repr(part.key.advice)))
        matches, excused = Matches(), 0
        for part in parts:
            excuse, own = part.ruling.excuse, part.matches
            exact = with_status(own.exact, excuse) if excuse else own.exact
            matches.add(replace(own, exact=exact) if excuse in (None, status) else Matches(exact=exact))
            if excuse not in (None, status, Status.DISMISSED):
                excused += own.failing + own.doubtful
        key, lifetimes = lead.key, [part.key.lifetime for part in deciding]
        request = self.request_ids[key.request]
        locked = max((lifetime.locked_until or date.min) for lifetime in lifetimes)
        is_held = any(lifetime.legal_hold for lifetime in lifetimes)
        is_to_remove = status not in (Status.RETAINED, Status.EXPIRING, Status.DISMISSED)
        finding = Finding(
            id=finding_id(request, store, key.location, key.depth, key.kind),
            request=request,
            store=store,
            location=key.location,
            depth=key.depth.value,
            status=status,
            count=matches.failing or matches.doubtful,
            more_to_review=matches.doubtful if matches.failing else 0,
            more_excused=excused,
            kind=cast(FindingKind, key.kind.value),
            matched=sorted(map(str, matches.hows)),
            doubts=sorted(map(str, matches.doubts)) if matches.doubtful else [],
            row_keys=first_keys(matches.rows),
            lines=sorted(matches.lines),
            remedy=_remedy(status, key.depth, key.advice, policy, is_held or locked >= policy.today),
            what=key.advice.what or None,
            steps=_steps(status, key.advice, matches, excused) if is_to_remove else [],
            warning=(key.advice.warning or None) if is_to_remove else None,
            made=key.lifetime.made if policy.store.is_backup else None,
            exemption=lead.ruling.exemption,
            expiry=lead.ruling.expiry,
            locked_until=locked if locked >= policy.today else None,
            legal_hold=is_held,
            chain=self.chain(key.request, matches.steps),
            kept_columns=sorted(matches.kept),
            refusals=sorted({refusal for part in deciding for refusal in part.ruling.refusals}),
            suggest_shared=status in (Status.FAIL, Status.REVIEW)
            and len(matches.owners) > 1
            and How.LEARNED not in matches.hows
            and self._is_not_shared(key.request, key.kind),
        )
        return finding, matches

    def _is_not_shared(self, request: int, kind: str) -> bool:
        return any(i.kind.reported is kind and not i.weak for i in self.subjects.each[request].identifiers)


def finding_id(request: str, store: str, location: str, depth: Depth, kind: str) -> str:
    """Users' dismissals, baselines and histories hold these ids, so they must never change."""
    return derived_id(request, store, location, depth, kind)


def _steps(status: Status, advice: Advice, matches: Matches, excused: int) -> list[str]:
    """The store's own, if they can be run as printed. Rows are named only if all are certainly to go."""
    is_exact = len(matches.rows) == matches.failing > 0 and not (matches.doubtful or excused)
    keys = ", ".join(f"'{key}'" for key in first_keys(matches.rows)) if is_exact else ROW_KEYS
    steps = [step.replace(ROW_KEYS, keys) for step in advice.steps]
    if steps and not re.search("[‹…]", "".join(steps)):
        return steps
    return [REMEDY_COMMAND] if status is Status.FAIL else []


def _remedy(status: Status, depth: Depth, advice: Advice, policy: StorePolicy, is_locked: bool) -> str:
    remedies = policy.store.connector.remedies
    removal = advice.remedy or remedies.get(depth) or remedies[Depth.LIVE]
    if is_locked:
        removal = f"It cannot be deleted while it is locked. Afterwards: {removal}"
    return {
        Status.FAIL: removal,
        Status.REVIEW: f"Check whether this is the person. If so: {removal}",
        Status.EXPIRING: "Keep it out of use until it goes, and erase the person again after any restore.",
        Status.TOLERATED: f"The engine left this. It fails only with --depth {depth}. {removal}",
        Status.RETAINED: "Use it only for the exemption's purpose, and erase it when the exemption ends.",
        Status.DISMISSED: "Nothing. Their own id and email address show this to be someone else with the "
        "same name.",
    }[status]
