"""Works out from an account's settings on which day Azure will remove a blob or a version for good."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from afterdelete.connectors.object_store.versions import days_after, midnight_after

#: As Azure Resource Manager gives them.
Settings = Mapping[str, Any]
#: The day and the rule's name.
Removal = tuple[date, str]


@dataclass(frozen=True)
class Lifecycle:
    container: str = ""
    rules: Sequence[Settings] = ()
    is_versioned: bool = False
    soft_delete_days: int = 0

    @classmethod
    def of(cls, container: str, policy: Settings, service: Settings) -> "Lifecycle":
        rules = policy.get("properties", {}).get("policy", {}).get("rules", [])
        soft_delete = service["properties"].get("deleteRetentionPolicy", {})
        days = soft_delete.get("days", 0) if soft_delete.get("enabled") else 0
        return cls(container, rules, bool(service["properties"].get("isVersioningEnabled")), days)

    def removals(self, blobs: Sequence[Any], current: Any) -> Iterator[Removal | None]:
        """For each listed entry of one name. None where no rule is sure to remove it."""
        old = [self._of_old(blob) for blob in blobs if blob is not current and not blob.deleted]
        for blob in blobs:
            if blob.deleted:
                yield _end_of_soft_delete(blob)
            else:
                deletion = self._of_current(blob, old) if blob is current else self._of_old(blob)
                yield deletion and (days_after(deletion[0], self.soft_delete_days), deletion[1])

    def _of_old(self, blob: Any) -> Removal | None:
        """The id of a snapshot or a version is the time at which it was made."""
        made = datetime.fromisoformat(blob.snapshot or blob.version_id) if self.rules else None
        return self._first(
            blob, "snapshot" if blob.snapshot else "version", daysAfterCreationGreaterThan=made
        )

    def _of_current(self, blob: Any, old: Sequence[Removal | None]) -> Removal | None:
        """It waits for its old versions and snapshots. A rule on the last access is sure of nothing."""
        times = {"daysAfterModificationGreaterThan": blob.last_modified}
        steps = [
            self._first(blob, "baseBlob", daysAfterCreationGreaterThan=blob.creation_time, **times),
            *old,
        ]
        if self.is_versioned:  # The delete only makes it an old version.
            steps.append(self._of_old(blob) if blob.version_id else None)
        return max(filter(None, steps)) if all(steps) else None

    def _first(self, blob: Any, part: str, **times: datetime | None) -> Removal | None:
        days = (
            (midnight_after(since, int(after)), rule["name"])
            for rule in self.rules
            if self._applies(rule, blob, part)
            for name, after in (rule["definition"]["actions"].get(part, {}).get("delete") or {}).items()
            if (since := times.get(name))
        )
        return min(days, default=None)

    def _applies(self, rule: Settings, blob: Any, part: str) -> bool:
        filters = rule["definition"].get("filters", {})
        tags = (blob.tags or {}) if part == "baseBlob" else {}  # Rules do not see the others' tags.
        return bool(
            rule.get("enabled", True)
            and blob.blob_type.value.lower() in map(str.lower, filters.get("blobTypes", []))
            and f"{self.container}/{blob.name}".startswith(tuple(filters.get("prefixMatch") or [""]))
            and all(
                own["op"] == "==" and tags.get(own["name"]) == own["value"]
                for own in filters.get("blobIndexMatch") or []
            )
        )


def _end_of_soft_delete(blob: Any) -> Removal | None:
    """The listing gives the whole days that are left."""
    left = blob.remaining_retention_days
    return None if left is None else (midnight_after(datetime.now(UTC), left), "soft delete")
