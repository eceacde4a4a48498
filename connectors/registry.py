"""Finds connectors, ours and outsiders', by their entry points."""

from importlib.metadata import entry_points
from typing import Any

from afterdelete.connectors.interface import INTERFACE_VERSION, Connector

GROUP = "afterdelete.connectors"


class UnusableConnector(Exception):
    pass


def kinds() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def load(kind: str) -> type[Connector[Any]]:
    try:
        connector: type[Connector[Any]] = entry_points(group=GROUP)[kind].load()
    except Exception as error:
        raise UnusableConnector(f"the connector for '{kind}' cannot be loaded: {error!r}") from error
    version = getattr(connector, "interface_version", None)
    if version != INTERFACE_VERSION:
        raise UnusableConnector(
            f"the connector for '{kind}' declares interface version {version}, and this afterdelete "
            f"has version {INTERFACE_VERSION}. Upgrade the older of the two"
        )
    return connector
