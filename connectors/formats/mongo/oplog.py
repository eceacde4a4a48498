"""Turns the entries of an oplog back into the documents that they wrote."""

from collections.abc import Iterator
from typing import Any

from bson import Timestamp

from afterdelete.connectors.formats.mongo.values import Fields, compressed

#: An entry's own fields, which hold nothing of the application's.
_BOOKKEEPING = {"op", "ns", "ts", "t", "h", "v", "ui", "wall", "lsid", "txnNumber", "stmtId", "prevOpTime"}
_BOOKKEEPING |= {
    "multiOpType",
    "versionContext",
    "needsRetryImage",
    "fromMigrate",
    "rid",
    "b",
    "m",
    "o",
    "o2",
}


def is_entry(fields: Fields) -> bool:
    return isinstance(fields.get("ts"), Timestamp) and _is_operation(fields)


def _is_operation(fields: Any) -> bool:
    return (
        isinstance(fields, dict)
        and all(isinstance(fields.get(name), str) for name in ("op", "ns"))
        and isinstance(fields.get("o"), dict)
        and isinstance(fields.get("o2", {}), dict)
    )


def written_by(entry: Fields) -> Iterator[tuple[str, Fields]]:
    """Each with its collection's full name. An update gives the `_id` and the fields that it set."""
    if not _is_operation(entry):
        yield "", entry
        return
    kind, namespace, change = entry["op"], entry["ns"], entry["o"]
    if rest := {name: entry[name] for name in entry.keys() - _BOOKKEEPING}:
        yield namespace, rest
    if kind == "c" and isinstance(inner := change.get("applyOps"), list) and all(map(_is_operation, inner)):
        for operation in inner:
            yield from written_by(operation)
    elif kind == "c":
        # A command names its collection first.
        first, database = next(iter(change.values()), None), namespace.partition(".")[0]
        is_named = isinstance(first, str) and not first.startswith(f"{database}.")
        yield f"{database}.{first}" if is_named else namespace, {"command": _without_numbers(change)}
    else:
        if kind == "u" and change.keys() == {"$v", "diff"}:
            change = _set_by(change["diff"])
        yield namespace, entry.get("o2", {}) | change


def _set_by(diff: Any) -> Any:
    """The sections are `i`nserted, `u`pdated, `d`eleted and `b`inary, and `s` before a field's name."""
    if not isinstance(diff, dict):
        return diff
    if diff.get("a") is True:
        return [_set_by(own) if key[0] == "s" else own for key, own in diff.items() if key not in ("a", "l")]
    fields: Fields = {}
    for section, own in diff.items():
        if section in ("i", "u"):
            fields |= own
        elif section == "d":
            fields |= dict.fromkeys(own)
        elif section == "b":
            fields |= {name: compressed(patch["d"]) for name, patch in own.items()}
        else:
            fields[section.removeprefix("s")] = _set_by(own)
    return fields


def _without_numbers(definition: Any) -> Any:
    """The small ones in a collection's or an index's definition are versions, sizes and directions."""
    if isinstance(definition, dict):
        return {name: _without_numbers(value) for name, value in definition.items()}
    if isinstance(definition, list):
        return list(map(_without_numbers, definition))
    return None if isinstance(definition, int | float) and abs(definition) < 1000 else definition
