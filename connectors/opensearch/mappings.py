"""What an index's mapping says about its fields."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

_VECTORS = ("knn_vector", "dense_vector")


def fields_in(mapping: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, str]]:
    """Each field's path and type, objects included."""
    for name, own in mapping.get("properties", {}).items():
        yield above + name, own.get("type", "object")
        yield from fields_in(own, f"{above}{name}.")


def without_source(mapping: Mapping[str, Any]) -> list[str]:
    """The fields or patterns that are indexed, and missing from `_source`. A vector holds no identifier."""
    source, types = mapping.get("_source", {}), dict(fields_in(mapping))
    if source.get("enabled") is False or source.get("mode") == "disabled":
        return ["*"]
    missing = [
        pattern
        for pattern in source.get("excludes", ())
        if not (own := [kind for path, kind in types.items() if _covers(pattern, path)])
        or not all(kind in _VECTORS for kind in own)
    ]
    return missing + [
        path
        for path, kind in types.items()
        if source.get("includes") and kind not in ("object", "nested", "alias", *_VECTORS)
        if not any(_covers(pattern, path) for pattern in source["includes"])
    ]


def _covers(pattern: str, path: str) -> bool:
    pattern = pattern.replace("[", "[[]").replace("?", "[?]")
    return fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}.*")
