"""Pages through records in the order of their keys, without sending a key back: a key may be an address."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.documents import Document, own_vectors

Key = int | str
#: So many of a page's last records may be read again, for the sake of a bound that is no key.
_MOST_REPEATED = 32


class Page(NamedTuple):
    documents: Sequence[Document]
    #: None if the server does not say.
    is_last: bool | None


#: Gives the records whose keys are not below a bound, or with None the first ones.
Fetch = Callable[[Key | None], Page]
VectorsOf = Callable[[Sequence[Document]], Sequence[bytes]]


def pages(fetch: Fetch, fetch_vectors: Fetch) -> Iterator[tuple[Sequence[Document], VectorsOf]]:
    """Each record once. Vectors are large, so a page's are only fetched when they are asked for."""
    for bound, documents in _walk(fetch, None):
        known = cache(partial(_vectors, fetch_vectors, bound, documents[-1].key))
        yield documents, partial(_among, known)


def _walk(fetch: Fetch, bound: Key | None) -> Iterator[tuple[Key | None, Sequence[Document]]]:
    last = None
    while True:
        documents, is_last = fetch(bound)
        keys = [document.key for document in documents]
        if any(_rank(one) >= _rank(following) for one, following in pairwise(keys)):
            raise Unreadable(Reason.UNSUPPORTED, "The server does not give records in the order of keys.")
        if new := [own for own in documents if last is None or _rank(own.key) > _rank(last)]:
            yield bound, new
        if is_last or not new or len(keys) < 2:
            break
        last, bound = keys[-1], _bound_near_the_end(keys)
    if is_last is False:
        raise Unreadable(Reason.CHANGED, "The server has more records, and did not give them.", retry=True)


def _rank(key: Key) -> tuple[bool, Any]:
    return isinstance(key, str), key


def _bound_near_the_end(keys: Sequence[Key]) -> Key:
    ends = keys[-min(len(keys) // 4, _MOST_REPEATED) - 2 :]
    bounds = [_between(*pair) for pair in pairwise(ends)]
    return next((bound for bound in reversed(bounds) if bound not in keys), bounds[-1])


def _between(before: Key, key: Key) -> Key:
    """The shortest text, or the roundest number, that is above `before` and not above `key`."""
    if isinstance(key, str):
        coarsest_first: Iterator[Key] = (key[:size] for size in range(1, len(key)))
    else:
        coarsest_first = (key - key % 10**zeros for zeros in range(18, 0, -1))
    return next((own for own in coarsest_first if _rank(own) > _rank(before)), key)


def _vectors(fetch: Fetch, bound: Key | None, last: Key) -> dict[Key, bytes]:
    known: dict[Key, bytes] = {}
    for _, documents in _walk(fetch, bound):
        known.update(zip((own.key for own in documents), own_vectors(documents), strict=True))
        if _rank(documents[-1].key) >= _rank(last):
            break
    return known


def _among(known: Callable[[], dict[Key, bytes]], documents: Sequence[Document]) -> list[bytes]:
    return [known().get(document.key, b"") for document in documents]
