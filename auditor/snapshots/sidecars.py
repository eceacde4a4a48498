"""Pairs a file of bare vectors with the file beside it that says whose each one is."""

import json
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from afterdelete.auditor.matching.characters import decode, encode
from afterdelete.auditor.snapshots.fields import Fields
from afterdelete.connectors import Reason, Unreadable
from afterdelete.connectors.formats import pickles
from afterdelete.connectors.formats.source import Source

_LARGEST = 256 << 20
_DEEPEST = 12
_LONGEST_VALUE = 320


def entries_with(chunks: Iterable[bytes], count: int, wanted: Container[str]) -> dict[int, Fields] | None:
    """By the number of its vector, each entry with one of these values. None without `count` entries."""
    if len(data := Source(chunks).read(_LARGEST + 1)) > _LARGEST:
        raise Unreadable(Reason.LIMIT, "The file that names the vectors is too large to be paired with them.")
    containers = list(_containers(_parsed(data), 0))
    # An entry may be only an id, under which another part of the file keeps the document.
    documents = {
        key: value
        for own in containers
        if isinstance(own, Mapping)
        for key, value in own.items()
        if isinstance(key, str) and isinstance(value, Mapping | list)
    }
    numbered = [entries for own in containers if len(entries := _numbered(own)) == count]
    found = {}
    for number, entry in (pair for entries in numbered for pair in entries):
        own = [("id", entry)] if isinstance(entry, str) else []
        leaves = [*own, *_leaves(documents.get(entry) if isinstance(entry, str) else entry, (), 0)]
        if any(text.lower() in wanted for _, text in leaves):
            cells = [(name, encode(text)) for name, text in leaves]
            found[number] = Fields(
                tuple(c for c in cells if "." not in c[0]), tuple(c for c in cells if "." in c[0])
            )
    return found if numbered else None


def _parsed(data: bytes) -> Any:
    if data.startswith(b"\x80"):
        with suppress(ValueError):
            parts = list(pickles.values_in(Source([data])))
            # A long list or map comes in parts.
            pairs = [p for part in _containers(parts, 0) if isinstance(part, Mapping) for p in part.items()]
            joined = {key: value for key, value in pairs if type(key) is int}
            return [parts, joined, [item for part in parts if isinstance(part, list) for item in part]]
    if not isinstance(whole := _from_json(text := decode(data)), str):
        return whole
    entries = [*map(_from_json, text.splitlines())]
    return [entries, entries[1:]]


def _from_json(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        if text.lstrip().startswith(("{", "[")):
            return json.loads(text)
    return text.strip()


def _containers(value: Any, depth: int) -> Iterator[Any]:
    if isinstance(value, str) and value.startswith("{"):  # LlamaIndex keeps JSON inside JSON.
        value = _from_json(value)
    if isinstance(value, Mapping | list) and depth < _DEEPEST:
        yield value
        for inner in [own for _, own in value.items()] if isinstance(value, Mapping) else value:
            yield from _containers(inner, depth + 1)


def _numbered(container: Any) -> list[tuple[int, Any]]:
    if isinstance(container, list):
        return list(enumerate(container))
    is_number: Callable[[Any], bool] = lambda own: isinstance(own, int | str) and str(own).isdecimal()  # noqa: E731
    pairs = list(container.items())
    if all(is_number(key) for key, _ in pairs):
        return [(int(key), value) for key, value in pairs]
    return [(int(value), key) for key, value in pairs] if all(is_number(value) for _, value in pairs) else []


def _leaves(value: Any, path: tuple[str, ...], depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping) and depth < _DEEPEST:
        for key, inner in value.items():
            is_a_name = isinstance(key, str) and key and not key.startswith("__")
            yield from _leaves(inner, (*path, key) if is_a_name else path, depth + 1)
    elif isinstance(value, list) and not path and depth < _DEEPEST:
        yield from (leaf for inner in value for leaf in _leaves(inner, path, depth + 1))
    elif isinstance(value, str | int) and len(str(value)) <= _LONGEST_VALUE:
        yield ".".join(path) or "value", str(value)
