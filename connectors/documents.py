"""Lays nested documents out as tables, for the stores whose records have no fixed columns."""

from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from afterdelete.connectors.batches import Depth, Location, Reason, Table, Unreadable, as_cells
from afterdelete.connectors.document_cells import cell_of, is_embedding

_MOST_CELLS = 200_000
_PLAIN_TYPES = {str, int, float, bytes, type(None)}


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
        if _PLAIN_TYPES.issuperset(map(type, values)):
            columns.append((name, as_cells(values)))
            continue
        blobs: list[dict[str, bytes]] = [{} for _ in values]
        columns.append((name, [cell_of(name, *pair) for pair in zip(values, blobs, strict=True)]))
        inner = max(blobs, key=len)
        if (room := room - len(inner)) < 0 and len(each) > 1:
            return None
        columns += [(own, [row.get(own, b"") for row in blobs]) for own in inner]
    return columns


def check_count(read: int, before: int, count: Callable[[], int], what: str) -> None:
    """Writes meanwhile move the count, so only a number below both the earlier and the later is short."""
    if read < before and read < (counted := min(before, count())):
        detail = f"The server counts {counted:,} {what}, and gave {read:,}."
        raise Unreadable(Reason.CHANGED, detail, "Check any proxy in between, and scan again.", retry=True)
