"""Works out from a bucket's settings on which day Cloud Storage will remove a generation for good."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

from afterdelete.connectors.batches import Lifetime
from afterdelete.connectors.object_store.versions import day_of, days_after, midnight_after

#: A bucket or an object, as the JSON API gives it.
Resource = Mapping[str, Any]

#: Conditions on time, with the object's time that each is about.
_DAYS_SINCE = {
    "age": "timeCreated",
    "daysSinceCustomTime": "customTime",
    "daysSinceNoncurrentTime": "timeDeleted",
}
_BEFORE = {
    "createdBefore": "timeCreated",
    "customTimeBefore": "customTime",
    "noncurrentTimeBefore": "timeDeleted",
}


def moment(resource: Resource, name: str) -> datetime | None:
    return datetime.fromisoformat(resource[name]) if resource.get(name) else None


@dataclass(frozen=True)
class Lifecycle:
    #: Empty if it could not be read.
    bucket: Resource

    def lifetime(self, item: Resource, newer: int) -> Lifetime:
        """`newer` counts the later generations of its name, the live one among them."""
        made = day_of(moment(item, "timeCreated"))
        if "softDeleteTime" in item:
            return Lifetime(made, day_of(moment(item, "hardDeleteTime")), "soft delete")
        is_suspended = bool(item.get("eventBasedHold"))
        locks = moment(item, "retentionExpirationTime"), moment(item.get("retention", {}), "retainUntilTime")
        locked_until = day_of(max(filter(None, locks), default=None))
        removal, rule = (not is_suspended and self._removal(item, newer, locked_until)) or (None, "")
        return Lifetime(made, removal, rule, locked_until, bool(item.get("temporaryHold")), is_suspended)

    @property
    def soft_delete_days(self) -> int:
        seconds = self.bucket.get("softDeletePolicy", {}).get("retentionDurationSeconds", 0)
        return math.ceil(int(seconds) / 86_400)

    def _removal(self, item: Resource, newer: int, locked_until: date | None) -> tuple[date, str] | None:
        deletion = min(self._deletions(item, newer), default=None)
        if deletion and "timeDeleted" not in item and self.bucket.get("versioning", {}).get("enabled"):
            # That only makes it an old version, which a rule has to delete again.
            replaced = datetime.combine(deletion[0], time(), UTC).isoformat()
            deletion = min(self._deletions({**item, "timeDeleted": replaced}, newer), default=None)
        if deletion is None:
            return None
        return days_after(max(deletion[0], locked_until or date.min), self.soft_delete_days), deletion[1]

    def _rules(self, action: str) -> Iterator[tuple[int, Resource]]:
        rules = enumerate(self.bucket.get("lifecycle", {}).get("rule", []), 1)
        return ((number, rule) for number, rule in rules if rule["action"]["type"] == action)

    def _deletions(self, item: Resource, newer: int) -> Iterator[tuple[date, str]]:
        """Rules have no names."""
        earliest = moment(item, "timeDeleted") or moment(item, "timeCreated")
        for number, rule in self._rules("Delete"):
            days = [self._met_on(name, wanted, item, newer) for name, wanted in rule["condition"].items()]
            if earliest and all(days):
                yield max(midnight_after(earliest, 0), *filter(None, days)), f"rule {number}"

    def _met_on(self, name: str, wanted: Any, item: Resource, newer: int) -> date | None:
        """None unless it is sure to be met, so also for a condition that is not known here."""
        if name in _DAYS_SINCE:
            since = moment(item, _DAYS_SINCE[name])
            return since and midnight_after(since, int(wanted))
        match name:
            case _ if name in _BEFORE:
                day = day_of(moment(item, _BEFORE[name]))
                is_met = bool(day and day < date.fromisoformat(wanted))
            case "isLive":
                is_met = wanted == ("timeDeleted" not in item)
            case "numNewerVersions":
                is_met = newer >= int(wanted)
            case "matchesPrefix":
                is_met = item["name"].startswith(tuple(wanted))
            case "matchesSuffix":
                is_met = item["name"].endswith(tuple(wanted))
            case "matchesStorageClass":  # Another rule may move it to another class first.
                moves = (rule["action"]["storageClass"] for _, rule in self._rules("SetStorageClass"))
                is_met = {item.get("storageClass"), *moves} <= {*wanted}
            case _:
                is_met = False
        return date.min if is_met else None
