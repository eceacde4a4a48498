"""Reads the settings of a bucket that decide how long, and where else, its objects are kept."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from afterdelete.connectors.batches import Reason
from afterdelete.connectors.interface import Reach
from afterdelete.connectors.object_store import shared_prefix
from afterdelete.connectors.s3.errors import error_code, explain
from afterdelete.connectors.s3.lifecycle import Lifecycle, conditions_of


@dataclass
class BucketSettings:
    """They hold no records, so one that cannot be read is a printed limit and no gap."""

    client: Any
    bucket: str
    prefix: str
    _unread: list[str] = field(default_factory=list)

    def read(self) -> tuple[Lifecycle, Reach]:
        rules = self._get("get_bucket_lifecycle_configuration", "s3:GetLifecycleConfiguration")
        versioning = self._get("get_bucket_versioning", "s3:GetBucketVersioning")
        lock = self._get("get_object_lock_configuration", "s3:GetBucketObjectLockConfiguration")
        replicas = sorted(set(self._replicas()))
        limits = []
        if (lock or {}).get("ObjectLockConfiguration", {}).get("ObjectLockEnabled") == "Enabled":
            limits.append(
                "The bucket has Object Lock. S3 shows an object's lock only to a role with "
                "s3:GetObjectRetention and s3:GetObjectLegalHold."
            )
        if self._unread:
            limits.append(
                "Lifecycle rules, locks or replication may be missing from this report. "
                f"These calls were refused: {', '.join(self._unread)}."
            )
        versioned = versioning is None or versioning.get("Status") == "Enabled"
        reach = Reach(limits=limits, address=f"s3://{self.bucket}/{self.prefix}", replicas=replicas)
        return Lifecycle((rules or {}).get("Rules", []), versioned), reach

    def _replicas(self) -> Iterator[str]:
        answer = self._get("get_bucket_replication", "s3:GetReplicationConfiguration") or {}
        # Disabled rules too: what they copied earlier is still there.
        for rule in answer.get("ReplicationConfiguration", {}).get("Rules", []):
            if (shared := shared_prefix(self.prefix, conditions_of(rule)["Prefix"] or "")) is not None:
                yield f"s3://{rule['Destination']['Bucket'].rpartition(':')[2]}/{shared}"

    def _get(self, operation: str, permission: str) -> dict[str, Any] | None:
        """Empty if the bucket has no such setting, and None if that is not known."""
        try:
            return dict(getattr(self.client, operation)(Bucket=self.bucket))
        except Exception as error:
            if error_code(error).startswith("NoSuch") or "NotFound" in error_code(error):
                return {}
            if (problem := explain(error, permission)).reason is Reason.UNREACHABLE:
                raise problem from error
            self._unread.append(permission)
            return None
