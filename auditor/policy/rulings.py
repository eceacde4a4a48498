"""Applies a store's exemptions, retention and grace period to a request's matches."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from afterdelete.auditor.config import Store
from afterdelete.auditor.masking import Masker
from afterdelete.auditor.policy import expiry
from afterdelete.auditor.policy.entries import Exemption
from afterdelete.auditor.policy.exemptions import Cover, spelled_basis
from afterdelete.auditor.tally import FindingKey
from afterdelete.connectors import Depth
from afterdelete.reports import model
from afterdelete.reports.model import Refusal, Status


@dataclass(frozen=True)
class Ruling:
    #: `retained`, `expiring` or `tolerated`. Without one, the matches fail or ask for review.
    excuse: Status | None = None
    exemption: model.Exemption | None = None
    expiry: model.Expiry | None = None
    refusals: tuple[Refusal, ...] = ()


@dataclass(frozen=True)
class Policy:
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
            end, refusal = expiry.in_backup(key.lifetime, keys.retention, erased, self.today)
        elif keys.grace is not None and key.depth is not Depth.LIVE:
            end, refusal = expiry.in_grace(key.lifetime, keys.grace, erased, self.today)
        if end and end.rule:
            end = end.model_copy(update={"rule": self.masker.name(end.rule)})
        if end and not refusal:
            return Ruling(Status.EXPIRING, expiry=end)
        refusals = (refusal,) if refusal else ()
        if exemption:
            return Ruling(None, self._shown(exemption), end, (Refusal.EXEMPTION_ENDED, *refusals))
        return Ruling(None, None, end, refusals)

    def _exemptions(self, cover: Cover, request_id: str) -> Iterator[Exemption]:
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

    def _shown(self, exemption: Exemption) -> model.Exemption:
        remark = self.masker.remark
        return model.Exemption(
            description=exemption.description and remark(exemption.description),
            basis=remark(spelled_basis(exemption.basis)),
            approver=self.masker.contact(exemption.approver),
            form=exemption.form,
            until=exemption.until,
            review=exemption.review,
        )


def _end(exemption: Exemption) -> date:
    return exemption.until or date.max
