"""Adds requests to the register's contents, and moves them from stage to stage."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, timedelta

from afterdelete.auditor.base.clock import today
from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.matching.characters import fold
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.register.entries import RegisterContents, RegisterEntry
from afterdelete.auditor.requests.subjects import Subject

_Value = tuple[Kind, str]


def add(contents: RegisterContents, subjects: Sequence[Subject], keep_until: date) -> list[tuple[str, str]]:
    """Returns each one's id and what became of it. A request that is there already is completed."""
    by_id = {entry.id: entry for entry in contents.entries}
    by_value: dict[_Value, list[RegisterEntry]] = defaultdict(list)
    for known in contents.entries:
        for value in _values(known.subject(0).identifiers):
            by_value[value].append(known)
    named = {subject.request_id for subject in subjects}
    outcomes = []
    for subject in subjects:
        entry = by_id.get(subject.request_id) if subject.request_id else _same_request(subject, by_value)
        if entry and not entry.identifiers:
            outcomes.append((entry.id, "expired"))
            continue
        before = entry and entry.model_copy(deep=True)
        if entry is None:
            contents.last_number += 1
            name = subject.request_id or f"REG-{contents.last_number}"
            while not subject.request_id and (name in by_id or name in named):
                name += "+"
            entry = by_id[name] = RegisterEntry(
                id=name, number=contents.last_number, identifiers=[], keep_until=keep_until
            )
            contents.entries.append(entry)
            for value in _values(subject.identifiers):
                by_value[value].append(entry)
        _complete(entry, subject, contents.runs)
        outcomes.append(
            (entry.id, "added" if before is None else "unchanged" if entry == before else "updated")
        )
    return outcomes


def _value(identifier: Identifier) -> _Value:
    return identifier.kind.reported, " ".join(fold(identifier.value).split())


def _values(identifiers: Iterable[Identifier]) -> set[_Value]:
    return set(map(_value, identifiers))


def _same_request(subject: Subject, by_value: dict[_Value, list[RegisterEntry]]) -> RegisterEntry | None:
    """For a row without an id. Someone who returned and asks again makes a new request."""
    values = _values(subject.identifiers)
    for entry in by_value.get(min(values), ()):
        asks_again = entry.returned and (subject.received or date.max) >= entry.returned
        if values == _values(entry.subject(0).identifiers) and not asks_again:
            return entry
    return None


def _complete(entry: RegisterEntry, subject: Subject, runs: int) -> None:
    known = {_value(identifier): identifier for identifier in entry.subject(0).identifiers}
    given = {_value(identifier): identifier for identifier in subject.identifiers}
    if (
        known
        and not any(kind is not Kind.TEXT for kind, _ in known.keys() & given.keys())
        and known.keys() != given.keys()
    ):
        raise InputError(
            f"The register has a request {entry.id} that shares no identifier with this one. Give the new "
            "one another id, or add one of the old identifiers to show that it is the same person."
        )
    entry.added_after_run |= {kind: runs for kind, _ in given.keys() - known.keys()}
    entry.identifiers = [(i.kind, i.value, i.shared) for i in (known | given).values()]
    entry.regime, entry.extension = subject.regime or entry.regime, entry.extension or subject.extension
    # The earlier date is the stricter, so an old spreadsheet cannot undo a correction.
    entry.received = min(filter(None, [entry.received, subject.received]), default=None)
    if subject.erased and (
        subject.erased < (entry.erased or date.max) or subject.erased >= (entry.returned or date.max)
    ):
        mark_erased(entry, subject.erased)
    check_dates(entry)


def find(contents: RegisterContents, request_id: str, expired_too: bool = False) -> RegisterEntry:
    entry = next((entry for entry in contents.entries if entry.id == request_id), None)
    if entry is None:  # Not quoted: it may be the person's address.
        raise InputError("The register has no request with this id. `afterdelete register list` shows them.")
    if not (entry.identifiers or expired_too):
        raise InputError(
            f"{entry.id} expired on {entry.keep_until}. To watch the person again, remove it and add it anew."
        )
    return entry


def mark_erased(entry: RegisterEntry, day: date) -> None:
    """Erasing someone who had returned ends their new account too."""
    if entry.returned and day >= entry.returned and day != entry.erased:
        entry.returned = None
    entry.erased = day
    check_dates(entry)


def mark_returned(entry: RegisterEntry, day: date) -> None:
    if entry.erased is None:
        raise InputError(
            f"{entry.id} is not marked as erased, so its data cannot be told from a new account's."
        )
    entry.returned = day
    check_dates(entry)


def check_dates(entry: RegisterEntry) -> None:
    days = [day for day in (entry.received, entry.erased, entry.returned) if day]
    if days != sorted(days):
        raise InputError(f"{entry.id}: the dates must be in the order received, erased, returned.")
    if days and days[-1] > today() + timedelta(1):  # It is tomorrow already in some countries.
        raise InputError(f"{entry.id}: {days[-1]} is in the future.")
