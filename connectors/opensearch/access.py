"""Whether the audit's user sees documents whole. A role can hide or mask parts of them without an error."""

from collections.abc import Iterator
from typing import Any

from afterdelete.connectors.batches import Gap, Location, Reason
from afterdelete.connectors.opensearch.client import Cluster, Refusal

#: Built into OpenSearch's security plugin, where nobody can change them.
_UNRESTRICTED_ROLES = {"all_access", "readall", "readall_and_monitor", "own_index", "security_manager"}
_UNKNOWN = Gap(
    Location(),
    Reason.DENIED,
    "The server does not say whether the audit's roles hide documents or fields, or mask them.",
    "If none of them does, declare that on the store: unrestricted = true.",
)
_RESTRICTED = Gap(
    Location(),
    Reason.DENIED,
    "A role of the audit's user has document-level or field-level security.",
    "Audit with a user that has no such role.",
)


def restrictions(cluster: Cluster, is_declared_free: bool) -> Iterator[Gap]:
    try:
        for plugins in ("_plugins", "_opendistro"):
            if own := _if_secured(cluster, plugins, "_security", "authinfo"):
                yield from [_UNKNOWN] * (not is_declared_free and not {*own["roles"]} <= _UNRESTRICTED_ROLES)
                return
        grants = _if_secured(cluster, "_security", "user", "_privileges").get("indices", ())
    except Refusal as refusal:
        if refusal.retry or refusal.status == 401:
            raise
        yield from [_UNKNOWN] * (not is_declared_free)
        return
    yield from [_RESTRICTED] * any(grant.get("query") or grant.get("field_security") for grant in grants)


def _if_secured(cluster: Cluster, *path: str) -> Any:
    """Empty if the server has no such security. Elasticsearch also refuses to tell some API keys."""
    try:
        return cluster.ask(*path)
    except Refusal as refusal:
        is_absent = refusal.status in (400, 404, 405) and "API key" not in refusal.text
        if is_absent or "must be explicitly enabled" in refusal.text:
            return {}
        raise
