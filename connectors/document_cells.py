"""A document's fields as cells, and changed cells as fields again."""

# Remedy scripts carry this source, so it imports only the standard library.

import json
from collections.abc import Mapping
from typing import Any

_SHORTEST_EMBEDDING = 32
_LARGEST_COORDINATE = 100


def is_embedding(value: Any) -> bool:
    """Many small fractions. Whole numbers may be ids or bytes, even where they are kept as floats."""
    return (
        isinstance(value, list)
        and len(value) >= _SHORTEST_EMBEDDING
        and set(map(type, value)) == {float}
        and max(map(abs, value)) < _LARGEST_COORDINATE
        and not all(map(float.is_integer, value))
    )


def cell_of(name: str, value: Any, blobs: dict[str, bytes]) -> bytes:
    """A nested value is JSON. Bytes in it go to `blobs`, to be opened, and their name stands in for them."""

    def plain(inner: Any) -> Any:
        if isinstance(inner, bytes | bytearray | memoryview):
            blobs[own := f"{name}.binary{len(blobs) + 1}"] = bytes(inner)
            return own
        if isinstance(inner, Mapping):
            return dict(inner)
        return inner.tolist() if hasattr(inner, "tolist") else str(inner)

    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if hasattr(value, "tolist"):  # An array's `str` leaves out its middle.
        value = value.tolist()
    if value is None or is_embedding(value):
        return b""
    is_nested = isinstance(value, Mapping | list | tuple)
    text = json.dumps(value, ensure_ascii=False, default=plain) if is_nested else str(value)
    return text.encode("utf-8", "surrogatepass")


def cells_of(fields: Mapping[str, Any]) -> dict[str, bytes]:
    cells = {}
    for name, value in fields.items():
        blobs: dict[str, bytes] = {}
        cells[name] = cell_of(name, value, blobs)
        cells.update(blobs)
    return cells


def is_unchanged(fields: Mapping[str, Any], expected: Mapping[str, bytes]) -> bool:
    cells = cells_of(fields)
    return all(cells.get(name, b"") == cell for name, cell in expected.items())


def redacted(fields: Mapping[str, Any], new: Mapping[str, bytes | None]) -> dict[str, Any]:
    """The fields that change, with their new values. None takes a field's value away."""
    changed: dict[str, Any] = {}
    for name, old in fields.items():
        blobs: dict[str, bytes] = {}
        cell = cell_of(name, old, blobs)
        if name not in new and blobs.keys().isdisjoint(new):
            continue
        if (own := new.get(name, cell)) is None or isinstance(old, bytes):
            changed[name] = own
        elif isinstance(old, Mapping | list | tuple):
            changed[name] = _merged(old, json.loads(own), new)
        else:
            changed[name] = own.decode("utf-8", "surrogatepass") if isinstance(old, str) else None
    return changed


def _merged(old: Any, new: Any, cells: Mapping[str, bytes | None]) -> Any:
    """What was not redacted keeps its type, which JSON has lost for dates, ids and bytes."""
    if isinstance(old, bytes):
        return cells.get(new, old)
    if isinstance(old, Mapping) and isinstance(new, dict):
        # A redacted key has kept its place, unless two have become one.
        olds = old.values() if len(old) == len(new) else map(old.get, new)
        return {key: _merged(one, new[key], cells) for key, one in zip(new, olds, strict=True)}
    if isinstance(old, list | tuple) and isinstance(new, list) and len(old) == len(new):
        return [_merged(one, other, cells) for one, other in zip(old, new, strict=True)]
    return old if new in (old, str(old)) else new
