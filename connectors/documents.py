"""Lays nested documents out as tables, for the stores whose records have no fixed columns."""

import json
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

from afterdelete.connectors.batches import Depth, Location, Reason, Table, Unreadable, as_cells
from afterdelete.connectors.document_cells import cell_of, is_embedding

_MOST_CELLS = 200_000
_PLAIN_TYPES = {str, int, float, bytes, type(None)}
_NESTED_TYPES = {dict, list, type(None)}
#: Stands between the values of a column while they are written as one list.
_BETWEEN = "\0"


class Document(NamedTuple):
    key: Any
    fields: Mapping[str, Any]
    #: Numbers, or float32 bytes. Without it, a field that holds an embedding is the vector.
    vector: Any = None


def own_vectors(documents: Sequence[Document]) -> list[bytes]:
    vectors = (
        next(filter(is_embedding, fields.values()), b"") if vector is None else vector
        for _, fields, vector in documents
    )
    return [own if isinstance(own, bytes) else array("f", own).tobytes() for own in vectors]


def as_tables(
    location: Location,
    documents: Sequence[Document],
    *,
    key_name: str | None = None,
    depth: Depth = Depth.LIVE,
    aliases: Sequence[str] = (),
    vectors_of: Callable[[Sequence[Document]], Sequence[bytes]] = own_vectors,
) -> Iterator[Table]:
    """One column for each top-level field. With `key_name`, the keys are a first column of that name."""
    pending = [documents] if documents else []
    while pending:
        some = pending.pop()
        if (columns := _columns(some)) is None:
            pending += [some[len(some) // 2 :], some[: len(some) // 2]]
            continue
        keys = [document.key for document in some]
        if key_name is not None or not columns:
            columns.insert(0, (key_name or "key", as_cells(keys)))
        names, cells = zip(*columns, strict=True)
        yield Table(location, names, cells, keys, depth, aliases, vectors=partial(vectors_of, some))


def _columns(documents: Sequence[Document]) -> list[tuple[str, Sequence[bytes]]] | None:
    """None if they are too many for one table, as when each document has fields of its own."""
    each = [document.fields for document in documents]
    names = dict.fromkeys(chain.from_iterable(each))
    room = _MOST_CELLS // len(each) - len(names)
    columns: list[tuple[str, Sequence[bytes]]] = []
    for name in names:
        if room < 0 and len(each) > 1:
            return None
        values = [fields.get(name) for fields in each]
        if (cells := _all_at_once(values)) is not None:
            columns.append((name, cells))
            continue
        blobs: list[dict[str, bytes]] = [{} for _ in values]
        columns.append((name, [cell_of(name, *pair) for pair in zip(values, blobs, strict=True)]))
        inner = max(blobs, key=len)
        if (room := room - len(inner)) < 0 and len(each) > 1:
            return None
        columns += [(own, [row.get(own, b"") for row in blobs]) for own in inner]
    return columns


def _all_at_once(values: Sequence[Any]) -> Sequence[bytes] | None:
    """What `cell_of` gives for each, in a fifth of the time. None unless they are all of a usual sort."""
    types = set(map(type, values))
    if types <= _PLAIN_TYPES:
        return as_cells(values)
    if all(map(_is_written_by_str, types)):
        return as_cells([None if value is None else str(value) for value in values])
    if not types <= _NESTED_TYPES or (list in types and any(map(is_embedding, values))):
        return None
    spaced = [_BETWEEN] * (2 * len(values) - 1)
    spaced[::2] = values
    try:
        text = json.dumps(spaced, ensure_ascii=False, check_circular=False, default=_by_str)
    except TypeError:
        return None
    cells = text[1:-1].encode("utf-8", "surrogatepass").split(b", %s, " % json.dumps(_BETWEEN).encode())
    return [b"" if cell == b"null" else cell for cell in cells] if len(cells) == len(values) else None


@cache
def _is_written_by_str(kind: type) -> bool:
    has_parts = issubclass(kind, Mapping | list | tuple | bytes | bytearray | memoryview)
    return not (has_parts or hasattr(kind, "tolist"))


def _by_str(value: Any) -> str:
    if not _is_written_by_str(type(value)):  # type: ignore[arg-type]
        raise TypeError
    return str(value)


def check_count(read: int, before: int, count: Callable[[], int], what: str) -> None:
    """Writes meanwhile move the count, so only a number below both the earlier and the later is short."""
    if read < before and read < (counted := min(before, count())):
        detail = f"The server counts {counted:,} {what}, and gave {read:,}."
        raise Unreadable(Reason.CHANGED, detail, "Check any proxy in between, and scan again.", retry=True)
