"""Finds connectors, ours and outsiders', by their entry points."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.metadata import EntryPoint, EntryPoints, distribution, entry_points
from typing import Any

from afterdelete.connectors.interface import INTERFACE_VERSION, OTHER_SCHEMES, Connector

GROUP = "afterdelete.connectors"


class UnusableConnector(Exception):
    pass


def _points() -> EntryPoints:
    return _points_on(tuple(sys.path))


@lru_cache(maxsize=1)
def _points_on(path: tuple[str, ...]) -> EntryPoints:
    """Finding them reads a file of every installed package."""
    return entry_points(group=GROUP)


@cache
def _ours() -> EntryPoints:
    return distribution("afterdelete").entry_points.select(group=GROUP)


def kinds() -> list[str]:
    return sorted(_points().names)


def is_known(kind: str) -> bool:
    return kind in _ours().names or kind in _points().names


def load(kind: str) -> type[Connector[Any]]:
    return _loaded((_ours() if kind in _ours().names else _points())[kind])


def _loaded(point: EntryPoint) -> type[Connector[Any]]:
    kind = point.name
    try:
        connector: type[Connector[Any]] = point.load()
    except Exception as error:
        raise UnusableConnector(f"the connector for '{kind}' cannot be loaded: {error!r}") from error
    version = getattr(connector, "interface_version", None)
    if version != INTERFACE_VERSION:
        raise UnusableConnector(
            f"the connector for '{kind}' declares interface version {version}, and this afterdelete "
            f"has version {INTERFACE_VERSION}. Upgrade the older of the two"
        )
    return connector


def store_for(address: str) -> dict[str, str]:
    """The config table for a URL or a path. A path that no connector recognises is `file://`."""
    scheme, separator, rest = address.partition("://")
    if not separator or scheme == "file":
        path = rest if separator else address
        for kind, connector in installed():
            with suppress(OSError):  # The scan reports it as a gap.
                if keys := connector.keys_for_path(path):
                    return {"kind": kind, **keys}
        scheme, address = "file", f"file://{path}"
    if not (claimant := kind_for(scheme) or kind_for(OTHER_SCHEMES)):
        raise UnusableConnector(f"no connector reads {scheme}://")
    return {"kind": claimant, **load(claimant).keys_for(address)}


def kind_for(scheme: str) -> str | None:
    claims = [(kind, connector.traits.schemes) for kind, connector in installed()]
    names = scheme.lower(), scheme.lower().partition("+")[0]
    return next((kind for name in names for kind, schemes in claims if name in schemes), None)


def installed() -> Iterator[tuple[str, type[Connector[Any]]]]:
    """Ours first, so that installing another package takes no scheme or folder from them."""
    for point in sorted(_points(), key=lambda point: (not point.module.startswith(GROUP), point.name)):
        with suppress(UnusableConnector):
            yield point.name, _loaded(point)
