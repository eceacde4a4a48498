"""Works out from a bucket's lifecycle rules on which day S3 will remove a version for good."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

from afterdelete.connectors.batches import Depth
from afterdelete.connectors.object_store.versions import NO_ID, ObjectVersion, midnight_after

Rule = Mapping[str, Any]


@dataclass(frozen=True)
class Version(ObjectVersion):
    is_marker: bool = False
    #: When the next version or delete marker was written.
    replaced: datetime | None = None
    #: How many newer versions of the key are old versions too.
    newer: int = 0

    @property
    def depth(self) -> Depth:
        return Depth.HISTORY if self.is_marker else super().depth


def versions_in(pages: Iterator[Mapping[str, Any]]) -> Iterator[list[Version]]:
    """Each page's versions and delete markers, newest first. A key's versions may span pages."""
    last: Version | None = None
    for page in pages:
        entries = [(entry, False) for entry in page.get("Versions") or page.get("Contents", [])]
        entries += [(entry, True) for entry in page.get("DeleteMarkers", [])]
        versions = []
        for entry, is_marker in sorted(entries, key=lambda pair: _position(pair[0])):
            above = last if last and last.key == entry["Key"] else None
            last = Version(
                entry["Key"],
                entry.get("VersionId"),
                entry.get("Size", 0),
                entry.get("LastModified"),
                is_marker=is_marker,
                is_current=entry.get("IsLatest", above is None),
                replaced=above.made if above else None,
                newer=above.newer + (not above.is_current and not above.is_marker) if above else 0,
                etag=entry.get("ETag", ""),
            )
            versions.append(last)
        yield versions


def _position(entry: Mapping[str, Any]) -> tuple[str, bool, float]:
    made = entry.get("LastModified")
    return entry["Key"], not entry.get("IsLatest", True), -made.timestamp() if made else 0


@dataclass(frozen=True)
class Lifecycle:
    rules: Sequence[Rule] = ()
    #: If so, an expiry only hides the current version, and a second rule has to remove it.
    versioned: bool = True

    def removal(self, version: Version, tags: Mapping[str, str]) -> tuple[date, str] | None:
        """The day and the rule's name. None if no rule is sure to remove it."""
        rules = [rule for rule in self.rules if _applies(rule, version, tags)]
        if version.made is None or version.is_marker:
            return None
        replaced = version.replaced
        if version.is_current:
            expiry = min(_expiries(rules, version.made), default=None)
            if expiry is None or (not self.versioned and version.id in (None, NO_ID)):
                return expiry
            replaced = datetime.combine(expiry[0], time(), UTC)
        return min(_removals_of_old(rules, replaced, version.newer), default=None) if replaced else None


def conditions_of(rule: Rule) -> Rule:
    """A lifecycle or replication rule's conditions, in whichever of three shapes they are written."""
    own = rule.get("Filter") or {}
    return {"Prefix": rule.get("Prefix", ""), **own, **own.get("And", {})}


def _applies(rule: Rule, version: Version, tags: Mapping[str, str]) -> bool:
    wanted = conditions_of(rule)
    wanted_tags = [*wanted.get("Tags", []), *filter(None, [wanted.get("Tag")])]
    return bool(
        rule.get("Status") == "Enabled"
        and version.key.startswith(wanted["Prefix"] or "")
        and all(tags.get(tag["Key"]) == tag["Value"] for tag in wanted_tags)
        and version.size > wanted.get("ObjectSizeGreaterThan", -1)
        and version.size < wanted.get("ObjectSizeLessThan", float("inf"))
    )


def _expiries(rules: Sequence[Rule], made: datetime) -> Iterator[tuple[date, str]]:
    for rule in rules:
        expiration = rule.get("Expiration", {})
        if expiration.get("Days"):
            yield midnight_after(made, expiration["Days"]), rule.get("ID", "")
        elif "Date" in expiration:
            yield max(expiration["Date"].astimezone(UTC).date(), midnight_after(made, 0)), rule.get("ID", "")


def _removals_of_old(rules: Sequence[Rule], replaced: datetime, newer: int) -> Iterator[tuple[date, str]]:
    for rule in rules:
        expiration = rule.get("NoncurrentVersionExpiration")
        if expiration and newer >= expiration.get("NewerNoncurrentVersions", 0):
            yield midnight_after(replaced, expiration.get("NoncurrentDays", 0)), rule.get("ID", "")
