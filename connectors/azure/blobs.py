"""What one entry of a container's listing says."""

from typing import Any

from afterdelete.connectors.azure.errors import ARCHIVED, TO_READ_TAGS
from afterdelete.connectors.azure.lifecycle import Removal
from afterdelete.connectors.azure.script_functions import id_of, is_current
from afterdelete.connectors.batches import Lifetime, Reason
from afterdelete.connectors.object_store.listed import CUSTOMER_KEY, SOFT_DELETED, ListedVersion, Obstacle
from afterdelete.connectors.object_store.versions import day_of

_FREE_TEXT = ("content_disposition", "content_type", "cache_control")
_UNCOMMITTED: Obstacle = (
    Reason.UNFINISHED_UPLOAD,
    "Its blocks were uploaded and never committed.",
    "Finish the upload, or wait: Azure discards the blocks a week after the last.",
)
_MORE_TAGS: Obstacle = (Reason.DENIED, "It has more tags than were listed.", f"Allow {TO_READ_TAGS}.")


def version_of(blob: Any, removal: Removal | None, with_tags: bool, is_held: bool) -> ListedVersion:
    """`is_held` is for a legal hold on the whole container."""
    settings, (last_day, rule) = blob.content_settings, removal or (None, "")
    locked_until = day_of(blob.immutability_policy.expiry_time)
    lacks_tags = with_tags and (blob.tag_count or 0) > len(blob.tags or {})
    # Only a block blob's checksum is renewed with its bytes.
    checksum = bytes(settings.content_md5 or b"") if blob.blob_type == "BlockBlob" else b""
    return ListedVersion(
        blob.name,
        # A live blob may have the same name.
        id_of(blob) or (f"deleted {blob.deleted_time}" if blob.deleted else None),
        blob.size or 0,
        blob.last_modified,
        is_current=is_current(blob),
        etag=blob.etag or "",
        attributes=_attributes(blob),
        lifetime=Lifetime(
            day_of(blob.last_modified), last_day, rule, locked_until, is_held or bool(blob.has_legal_hold)
        ),
        encoding=settings.content_encoding or "",
        checksum=checksum if len(checksum) == 16 else b"",
        is_deleted=bool(blob.deleted),
        obstacle=_obstacle(blob),
        hidden=CUSTOMER_KEY if blob.encrypted_metadata == "true" else _MORE_TAGS if lacks_tags else None,
        pins=_pins(blob),
    )


def _attributes(blob: Any) -> dict[str, str]:
    attributes = {f"tag.{key}": value or "" for key, value in (blob.tags or {}).items()}
    attributes |= {f"metadata.{key}": value or "" for key, value in (blob.metadata or {}).items()}
    attributes |= {name: text for name in _FREE_TEXT if (text := blob.content_settings[name])}
    if blob.copy.source:  # Its query may be a SAS token.
        attributes["copy_source"] = blob.copy.source.partition("?")[0]
    return attributes


def _obstacle(blob: Any) -> Obstacle | None:
    if blob.deleted:  # Even an empty one may be a directory, whose content is not listed.
        return SOFT_DELETED
    if not (blob.size or blob.metadata or blob.content_settings.content_type):
        return _UNCOMMITTED
    return ARCHIVED if blob.size and blob.blob_tier == "Archive" else None


def _pins(blob: Any) -> dict[str, str]:
    if blob.snapshot:
        return {"snapshot": blob.snapshot}
    pins = {"version_id": blob.version_id} if blob.version_id else {}
    # A log may grow during the scan, which changes its ETag and none of the bytes that were listed.
    return pins if blob.blob_type == "AppendBlob" else pins | {"etag": blob.etag}
