"""Applies the config's exemptions, retention, grace periods and dismissals to a request's matches."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from afterdelete.auditor.config.file import Store
from afterdelete.auditor.config.policy import DismissalKeys, ExemptionKeys
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.search.exemptions import Cover, cover_of
from afterdelete.auditor.search.results import FindingKey
from afterdelete.connectors import Depth, Lifetime
from afterdelete.connectors.patterns import regex
from afterdelete.reports import model
from afterdelete.reports.model import Expiry, Finding, Refusal, Status, is_stand_in

_ARTICLE = regex(r"(?:gdpr)?(?:art(?:icle)?)?(?:173([a-e])|(18))(?:gdpr|hold)?")
_GROUNDS = {
    "a": "freedom of expression and information",
    "b": "a legal obligation or a public task",
    "c": "public health",
    "d": "archiving, research or statistics",
    "e": "legal claims",
}
#: The date by which the data goes, if one is known, and why that is no excuse, if it is none.
Waiting = tuple[Expiry | None, Refusal | None]
_PROPOSED_DAYS = 180


class Ruling(NamedTuple):
    #: `retained`, `expiring` or `tolerated`. Without one, the matches fail or ask for review.
    excuse: Status | None = None
    exemption: model.Exemption | None = None
    expiry: Expiry | None = None
    refusals: tuple[Refusal, ...] = ()


class StorePolicy(NamedTuple):
    store: Store
    masker: Masker
    today: date

    def ruling(self, key: FindingKey, request_id: str, erased: date | None) -> Ruling:
        exemption = min(self._exemptions(key.cover, request_id), key=_end, default=None)
        if exemption and self.today <= _end(exemption):
            return Ruling(Status.RETAINED, self._shown(exemption))
        if key.depth in self.store.tolerated:
            return Ruling(Status.TOLERATED)
        keys, (end, refusal) = self.store.keys, (None, None)
        if self.store.is_backup:
            end, refusal = _in_backup(key.lifetime, keys.retention, erased, self.today)
        elif keys.grace is not None and key.depth is not Depth.LIVE:
            end, refusal = _in_grace(key.lifetime, keys.grace, erased, self.today)
        if end and end.rule:
            end = end.model_copy(update={"rule": self.masker.name(end.rule)})
        if end and not refusal:
            return Ruling(Status.EXPIRING, expiry=end)
        refusals = (refusal,) if refusal else ()
        if exemption:
            return Ruling(None, self._shown(exemption), end, (Refusal.EXEMPTION_ENDED, *refusals))
        return Ruling(None, None, end, refusals)

    def retains(self, request_id: str, table: str, column: str) -> bool:
        """Whether an exemption keeps this column, whatever it holds."""
        cover = cover_of(self.store.exemptions, None, None, [table, table.rpartition(".")[2]], [column])
        return any(self.today <= _end(exemption) for exemption in self._exemptions(cover, request_id))

    def _exemptions(self, cover: Cover, request_id: str) -> Iterator[ExemptionKeys]:
        """For each column the one that lasts longest, or none at all if a column has none."""
        columns = [
            [
                e
                for e in map(self.store.exemptions.__getitem__, column)
                if request_id in (e.requests or [request_id])
            ]
            for column in cover
        ]
        return (max(column, key=_end) for column in (columns if all(columns) else ()))

    def _shown(self, exemption: ExemptionKeys) -> model.Exemption:
        remark = self.masker.remark
        return model.Exemption(
            description=exemption.description and remark(exemption.description),
            basis=remark(_spelled_basis(exemption.basis)),
            approver=self.masker.contact(exemption.approver),
            form=exemption.form,
            until=exemption.until,
            review=exemption.review,
        )


def _end(exemption: ExemptionKeys) -> date:
    return exemption.until or date.max


def _in_backup(lifetime: Lifetime, retention: int | None, erased: date | None, today: date) -> Waiting:
    if lifetime.made is None:
        return None, Refusal.BACKUP_DATE_UNKNOWN
    if lifetime.expiry_suspended:
        return None, Refusal.EXPIRY_SUSPENDED
    expiry = None
    if retention is not None:
        days = min(retention, (date.max - lifetime.made).days)
        due = lifetime.made + timedelta(days)
        later = lifetime.removal if lifetime.removal and lifetime.removal > due else None
        expiry = Expiry(date=due, source="retention", days=retention, lifecycle_date=later)
    elif lifetime.removal:
        expiry = Expiry(date=lifetime.removal, source="lifecycle", rule=lifetime.rule)
    if erased is None:
        return expiry, Refusal.ERASURE_DATE_UNKNOWN
    if lifetime.made > erased:
        return expiry, Refusal.MADE_AFTER_ERASURE
    if expiry is None:
        return None, Refusal.EXPIRY_UNKNOWN
    if lifetime.legal_hold:
        return expiry, Refusal.LEGAL_HOLD
    return expiry, Refusal.OVERDUE if today > expiry.date else None


def _in_grace(lifetime: Lifetime, grace: int, erased: date | None, today: date) -> Waiting:
    if erased is None:
        return None, Refusal.ERASURE_DATE_UNKNOWN
    expiry = Expiry(date=erased + timedelta(grace), source="grace", days=grace)
    if lifetime.made and lifetime.made > erased:
        return expiry, Refusal.MADE_AFTER_ERASURE
    return expiry, Refusal.OVERDUE if today > expiry.date else None


def _spelled_basis(basis: str) -> str:
    """An article's number with what it is about. Anything else stays as it was written."""
    found = _ARTICLE.fullmatch(re.sub(r"[\W_]", "", basis.lower()))
    if not found:
        return basis
    if found[2]:
        return "GDPR Art. 18: processing is restricted"
    return f"GDPR Art. 17(3)({found[1]}): {_GROUNDS[found[1]]}"


def is_within(finding: Finding, failed: bool, count: int, rows: Sequence[str]) -> bool:
    """Whether the finding holds nothing beyond an earlier one with this status, count and row keys."""
    return (
        (failed or finding.status is not Status.FAIL)
        and finding.count + finding.more_to_review <= count
        and set(finding.row_keys) <= set(rows)
    )


def dismissed(finding: Finding, entries: Sequence[DismissalKeys], masker: Masker, today: date) -> Finding:
    """`entries` are those that name this finding."""
    if finding.status not in (Status.FAIL, Status.REVIEW) or is_stand_in(finding.request):
        return finding
    refusals = set()
    for entry in entries:
        if not is_within(finding, entry.status == "fail", entry.count, entry.rows):
            refusals.add(Refusal.DISMISSAL_OUTGROWN)
        elif today > entry.expires:
            refusals.add(Refusal.DISMISSAL_ENDED)
        else:
            dismissal = model.Dismissal(reason=masker.remark(entry.reason), expires=entry.expires)
            remedy = "Nothing, while the dismissal holds."
            return finding.model_copy(
                update={
                    "status": Status.DISMISSED,
                    "dismissal": dismissal,
                    "remedy": remedy,
                    "refusals": [],
                    "steps": [],
                    "warning": None,
                }
            )
    changes = {
        "refusals": [*finding.refusals, *sorted(refusals)],
        "dismiss_with": _dismissing(finding, today),
    }
    return finding.model_copy(update=changes)


def _dismissing(finding: Finding, today: date) -> str:
    values = {
        "finding": finding.id,
        "status": finding.status,
        "count": finding.count + finding.more_to_review,
        "rows": finding.row_keys,
    }
    return config_lines("dismissals", values, today, "say why this is someone else")


def config_lines(table: str, values: Mapping[str, object], today: date, hint: str) -> str:
    """An entry for the user to paste. It is refused until they have filled in the reason."""
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items())
    return "\n".join([f"[[{table}]]", *lines, f"expires = {proposed_end(today)}", f'reason = ""  # {hint}'])


def proposed_end(today: date) -> date:
    return today + timedelta(_PROPOSED_DAYS)
