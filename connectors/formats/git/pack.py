"""A git pack, read without its index, which need not list all that is in it.

Deltas are followed here, since dulwich's own walk has no bound on what they unfold to.
"""

import zlib
from array import array
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial
from pathlib import Path

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.formats import compression, limits
from afterdelete.connectors.formats.git.objects import HASHES, GitObject, Kind, id_of
from afterdelete.connectors.formats.parts import chunks_of, damage, pieces_of
from afterdelete.connectors.formats.source import Source
from afterdelete.connectors.formats.wire_formats import varint
from afterdelete.connectors.patterns import regex

_HEADER_BYTES = 12
_BY_OFFSET, _BY_ID = 6, 7
_CACHED_BYTES = 64 * 10**6
#: What an entry of the cache costs besides its content.
_ENTRY_BYTES = 200
_TWO_SIZES = regex(rb"(?:[\x80-\xff]{0,9}[\0-\x7f]){2}")
_NO_BASE = "Some changes are to versions that are not in the pack, so only the text that they add was read."


class Cache:
    """The objects that were used last, of all packs together."""

    def __init__(self) -> None:
        self.contents: OrderedDict[tuple[Path, int], bytes] = OrderedDict()
        self._size = 0

    def keep(self, key: tuple[Path, int], content: bytes) -> None:
        self._size += 0 if key in self.contents else len(content) + _ENTRY_BYTES
        self.contents[key] = content
        self.contents.move_to_end(key)
        while self._size > _CACHED_BYTES and len(self.contents) > 1:
            self._size -= len(self.contents.popitem(last=False)[1]) + _ENTRY_BYTES


class Pack:
    """Its entries go by their numbers. `spend` is told of all the bytes that are unpacked."""

    def __init__(self, file: Path, spend: Callable[[int], None], cache: Cache) -> None:
        self._file, self._spend, self._cache = file, spend, cache
        self.problems: dict[str, Unreadable] = {}
        self._starts, self._ends, self._sizes, self._bases = (array("q") for _ in range(4))
        self._kinds, self._was_reached = bytearray(), bytearray()
        #: The deltas on each base, by its number or by its id.
        self._deltas: dict[int | bytes, list[int]] = defaultdict(list)
        self._id_size = self._checked_id_size()
        #: Where the part starts that could not be listed.
        self._listed_to = 0
        try:
            self._list()
        except (Unreadable, ValueError, OverflowError) as error:
            self._note(error)

    def objects(self, kinds: Container[Kind]) -> Iterator[GitObject]:
        """Each base is followed by its deltas, while it is still in the cache."""
        for root, kind in enumerate(self._kinds):
            pending = [root] if kind < _BY_OFFSET and Kind(kind) in kinds else []
            seen = set(pending)
            while pending:
                number = pending.pop()
                try:
                    found = self._object(number, Kind(kind))
                except Exception as error:
                    self._note(error)
                    continue
                self._was_reached[number] = True
                for delta in (*self._deltas.get(number, ()), *self._deltas.get(found.id, ())):
                    if delta not in seen and self._bases[delta] in (-1, number):
                        self._bases[delta] = number
                        seen.add(delta)
                        pending.append(delta)
                yield found

    def leftovers(self) -> Iterator[bytes]:
        """Once all objects were asked for: the deltas that led to none, and what follows damage."""
        for number in (number for number, was in enumerate(self._was_reached) if not was):
            self.problems = self.problems or {_NO_BASE: Unreadable(Reason.UNSUPPORTED, _NO_BASE)}
            is_whole = self._kinds[number] < _BY_OFFSET or self._sizes[number] > limits.VALUE_BYTES
            yield from self._stored(number) if is_whole else _added_text(self._whole(number))
        yield from chunks_of(self._file, self._listed_to)

    def _note(self, error: Exception) -> None:
        if isinstance(error, limits.Spent | ImportError):
            raise error
        problem = damage(error, "a git pack")
        self.problems[problem.detail] = problem

    def _checked_id_size(self) -> int:
        """Only its checksum says whether a pack is of SHA-1 or of SHA-256."""
        end = self._file.stat().st_size
        for size, new in HASHES.items():
            digest = new(usedforsecurity=False)
            for chunk in chunks_of(self._file, 0, max(end - size, 0)):
                digest.update(chunk)
                self._spend(0)
            if digest.digest() == b"".join(chunks_of(self._file, max(end - size, 0))):
                return size
        self._note(Unreadable(Reason.DAMAGED, "The git pack's checksum is wrong, or it ends early."))
        return 20

    def _list(self) -> None:
        source, numbers = Source(chunks_of(self._file)), dict[int, int]()
        for number in range(int.from_bytes(source.read(_HEADER_BYTES)[8:])):
            if number == limits.MEMBERS:
                raise limits.Spent(f"It has more objects than the limit of {limits.MEMBERS:,}.")
            self._listed_to = offset = source.tell()
            kind, size, base = _entry_header(source, self._id_size)
            start = source.tell()
            if sum(map(len, self._inflated(source))) != size:
                raise Unreadable(Reason.DAMAGED, "A git object has another size than its header says.")
            if isinstance(base, int) and offset - base not in numbers:
                raise Unreadable(Reason.DAMAGED, "A git delta refers to a place where no object starts.")
            if base is not None:
                self._deltas[base if isinstance(base, bytes) else numbers[offset - base]].append(number)
            numbers[offset] = number
            self._starts.append(start)
            self._ends.append(source.tell())
            self._sizes.append(size)
            self._kinds.append(kind)
            self._bases.append(-1)
            self._was_reached.append(False)
        self._listed_to = source.tell() + self._id_size
        if self._listed_to != self._file.stat().st_size:
            raise Unreadable(Reason.DAMAGED, "The git pack has another number of objects than it says.")

    def _object(self, number: int, kind: Kind) -> GitObject:
        size = self._sizes[number]
        if self._bases[number] < 0 and size > _CACHED_BYTES // 4:
            chunks = partial(self._stored, number)
            return GitObject(kind, id_of(kind, size, chunks(), self._id_size), size, chunks)
        content = self._content(number)
        own_id = id_of(kind, len(content), [content], self._id_size)
        return GitObject(kind, own_id, len(content), partial(self._pieces, number))

    def _pieces(self, number: int) -> Iterable[bytes]:
        return pieces_of(self._content(number))

    def _content(self, number: int) -> bytes:
        chain = []
        while (content := self._cache.contents.get((self._file, number))) is None and self._bases[
            number
        ] >= 0:
            chain.append(number)
            number = self._bases[number]
        content = self._whole(number) if content is None else content
        self._cache.keep((self._file, number), content)
        for number in reversed(chain):
            content = _applied(content, self._whole(number))
            self._spend(len(content) + _ENTRY_BYTES)
            self._cache.keep((self._file, number), content)
        return content

    def _whole(self, number: int) -> bytes:
        if self._sizes[number] > limits.VALUE_BYTES:
            raise limits.too_large("git delta or its base", limits.VALUE_BYTES)
        self._spend(self._sizes[number])
        return zlib.decompress(b"".join(chunks_of(self._file, self._starts[number], self._ends[number])))

    def _stored(self, number: int) -> Iterator[bytes]:
        return self._inflated(Source(chunks_of(self._file, self._starts[number], self._ends[number])))

    def _inflated(self, source: Source) -> Iterator[bytes]:
        for chunk in compression.one_frame(source, compression.zlib_stream):
            self._spend(len(chunk))
            yield chunk


def _entry_header(source: Source, id_size: int) -> tuple[int, int, int | bytes | None]:
    """Its kind, its size, and for a delta either its base's id or how far back that is."""
    if not (head := source.peek(64)):
        raise Unreadable(Reason.DAMAGED, "The git pack ends early.")
    kind, (more, at) = head[0] >> 4 & 7, varint(head, 1) if head[0] & 0x80 else (0, 1)
    base: int | bytes | None = None
    if kind == _BY_OFFSET:
        base, at = offset_at(head, at)
    elif kind == _BY_ID:
        base, at = head[at : at + id_size].hex().encode(), at + id_size
    else:
        Kind(kind)
    source.read(at)
    return kind, more << 4 | head[0] & 15, base


def offset_at(data: bytes, start: int) -> tuple[int, int]:
    """Git's other way to write a number: the highest bits first, and each further byte adds one."""
    offset = -1
    for end, byte in enumerate(data[start : start + 10], start + 1):
        offset = (offset + 1) << 7 | byte & 0x7F
        if byte < 0x80:
            return offset, end
    raise ValueError


def _added_text(delta: bytes) -> Iterator[bytes]:
    """With a line break for each stretch that it copies from its base."""
    at = sizes.end() if (sizes := _TWO_SIZES.match(delta)) else 0
    while at < len(delta):
        is_copy, size = divmod(delta[at], 0x80)
        yield b"\n" if is_copy else delta[at + 1 : at + 1 + size]
        at += 1 + (size.bit_count() if is_copy else size)
    yield b"\n"


def _applied(base: bytes, delta: bytes) -> bytes:
    from dulwich.pack import apply_delta

    if varint(delta, varint(delta, 0)[1])[0] > limits.VALUE_BYTES:
        raise limits.too_large("git delta or its base", limits.VALUE_BYTES)
    return b"".join(apply_delta(base, delta))
