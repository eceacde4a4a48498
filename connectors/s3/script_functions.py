"""Deletes objects' versions for good, each only if it is still the one that was read."""

from typing import Any

import boto3


class Bucket:
    """It takes credentials from the usual AWS variables, profile or role."""

    def __init__(self, where: dict[str, str], client: dict[str, str]) -> None:
        self.where, self.client = where, boto3.client("s3", **client)

    def versions(self, key: str) -> list[dict[str, Any]]:
        pages = self.client.get_paginator("list_object_versions").paginate(**self.where, Prefix=key)
        listed = (own for page in pages for own in page.get("Versions", []) + page.get("DeleteMarkers", []))
        return [own for own in listed if own["Key"] == key]

    def remove(self, key: str, etags: dict[str, str | None]) -> None:
        """`etags` is by version. A delete marker has none."""
        stored = self.versions(key)
        going = [own for own in stored if etags.get(own["VersionId"], "") == own.get("ETag")]
        staying = [own for own in stored if own not in going]
        if any(own["VersionId"] in etags for own in staying):
            print(f"Left alone, since it was overwritten: {key!r}")
        if any("ETag" in own for own in staying) and any(own["IsLatest"] for own in going):
            self.client.delete_object(**self.where, Key=key)  # Else an older version would come back.
        for own in sorted(going, key=lambda own: own["IsLatest"]):
            self.client.delete_object(**self.where, Key=key, VersionId=own["VersionId"])

    def remove_unversioned(self, key: str, etag: str) -> None:
        listed = self.client.list_objects_v2(**self.where, Prefix=key, MaxKeys=1).get("Contents", [])
        for own in (own for own in listed if own["Key"] == key):
            if own["ETag"] == etag:
                self.client.delete_object(**self.where, Key=key)
            else:
                print(f"Left alone, since it was overwritten: {key!r}")
