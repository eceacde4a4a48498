"""Reads an account's lifecycle and replication rules. Only Azure Resource Manager has them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from afterdelete.connectors.azure.lifecycle import Lifecycle, Settings
from afterdelete.connectors.azure.options import AzureOptions
from afterdelete.connectors.batches import Unreadable
from afterdelete.connectors.interface import Reach
from afterdelete.connectors.object_store import shared_prefix

_PATHS = ("managementPolicies/default", "blobServices/default", "objectReplicationPolicies")
_NOT_READ = "Lifecycle rules and replication were not read"


def settings_of(
    options: AzureOptions, asked: Callable[[str, Callable[[], Any]], Any]
) -> tuple[Lifecycle, Reach]:
    """They hold no records, so what cannot be read is a printed limit and no gap."""
    if not options.resource_id:
        return Lifecycle(), Reach(limits=[f"{_NOT_READ}: the config has no resource_id."])
    from azure.identity import DefaultAzureCredential

    scope = f"{options.management_url.rstrip('/')}/.default"
    try:
        token = asked("", lambda: DefaultAzureCredential().get_token(scope).token)
        policy, service, copying = (asked("", partial(_get, options, token, path)) for path in _PATHS)
    except Unreadable as error:
        fix = "That needs an identity with the role Reader on the account."
        return Lifecycle(), Reach(limits=[f"{_NOT_READ}. {error.detail} {fix}"])
    replicas = sorted(set(_replicas(copying, options)))
    return Lifecycle.of(options.bucket, policy, service), Reach(replicas=replicas)


def _get(options: AzureOptions, token: str, path: str) -> Settings:
    from azure.core.pipeline.transport import RequestsTransport
    from azure.core.rest import HttpRequest

    url = f"{options.management_url.rstrip('/')}{options.resource_id}/{path}?api-version=2023-05-01"
    with RequestsTransport(
        connection_timeout=min(options.timeout, 10), read_timeout=options.timeout
    ) as transport:
        response = transport.send(HttpRequest("GET", url, headers={"Authorization": f"Bearer {token}"}))
        if response.status_code == 404 and "ManagementPolicyNotFound" in response.text():
            return {}
        response.raise_for_status()
        return dict(response.json())


def _replicas(policies: Settings, options: AzureOptions) -> Iterator[str]:
    """An account is named by its name or by its resource id."""
    for policy in (own["properties"] for own in policies.get("value", [])):
        source, target = (policy[side].rpartition("/")[2] for side in ("sourceAccount", "destinationAccount"))
        for rule in policy.get("rules", []):
            is_ours = (source, rule["sourceContainer"]) == (options.account, options.bucket)
            for start in rule.get("filters", {}).get("prefixMatch") or [""]:
                if is_ours and (shared := shared_prefix(options.prefix, start)) is not None:
                    yield f"azure://{target}/{rule['destinationContainer']}/{shared}"
