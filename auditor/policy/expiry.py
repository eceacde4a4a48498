"""Decides whether a match may wait for its backup, write log or remnant to go."""

from datetime import date, timedelta

from afterdelete.connectors import Lifetime
from afterdelete.reports.model import Expiry, Refusal

#: The date by which the data goes, if one is known, and why that is no excuse, if it is none.
Waiting = tuple[Expiry | None, Refusal | None]


def in_backup(lifetime: Lifetime, retention: int | None, erased: date | None, today: date) -> Waiting:
    if lifetime.made is None:
        return None, Refusal.BACKUP_DATE_UNKNOWN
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


def in_grace(lifetime: Lifetime, grace: int, erased: date | None, today: date) -> Waiting:
    if erased is None:
        return None, Refusal.ERASURE_DATE_UNKNOWN
    expiry = Expiry(date=erased + timedelta(grace), source="grace", days=grace)
    if lifetime.made and lifetime.made > erased:
        return expiry, Refusal.MADE_AFTER_ERASURE
    return expiry, Refusal.OVERDUE if today > expiry.date else None
