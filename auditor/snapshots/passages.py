"""Fingerprints every run of twelve words, whatever its case, accents, punctuation and escapes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from afterdelete.auditor.matching.edits import Array
from afterdelete.auditor.matching.escapes import readings
from afterdelete.auditor.matching.sieve import Sieve
from afterdelete.auditor.matching.skeleton import Skeleton
from afterdelete.auditor.snapshots.digests import Digester

#: A run is 12 words, or 20 Chinese or Japanese characters, or 30 Thai ones.
_RUN, _WORD, _CHARACTER, _THAI = 60, 5, 3, 2
#: So much of a run must be words, and so many of them different. Lists of numbers and ids are no passage.
_PROSE, _DISTINCT = 45, 6
_LETTERS = bytes(
    byte if byte >= 0x80 else ord(chr(byte).lower()) * chr(byte).isalnum() for byte in range(256)
)
_MASKS = np.array([256**size - 1 for size in range(9)], np.uint64)
_STRUCTURE = re.compile(rb'"\s*[:,]\s*["\[{]|"\s*:|[\]}]\s*,\s*["\[{]|"\s*[\]}]')


class WordRuns:
    """Those of one buffer. Run i starts with token i."""

    def __init__(self, data: bytes, digester: Digester) -> None:
        self._digester, self._reading = digester, readings(data)[0]
        self._bare = Skeleton(self._reading.data).bare
        self._text = self._bare.data.translate(_LETTERS) + bytes(8)
        buffer = np.frombuffer(self._text, np.uint8)
        if self._text.isascii():
            edges = np.flatnonzero(np.diff(buffer != 0, prepend=False))
            self._starts, self._ends = edges[::2], edges[1::2]
            self._weights = np.broadcast_to(_WORD, len(self._starts))
            self._stops = np.arange(_RUN // _WORD, len(self._starts) + 1)
        else:
            self._starts, self._ends, self._weights = _tokens(buffer)
            sums = np.concatenate([[0], np.cumsum(self._weights)])
            stops = np.searchsorted(sums, sums[:-1] + _RUN)
            self._stops = stops[stops < len(sums)]

    @cached_property
    def filters(self) -> Array:
        """32 bits of each run, from the first eight bytes of its tokens. Most runs need no more."""
        first, second = np.frombuffer(self._digester.stream("passages", 16), "<u8") | np.uint64(1)
        heads = np.ndarray(len(self._text) - 7, "<u8", self._text, strides=[1])[self._starts]
        tokens = (heads & _MASKS[np.minimum(self._ends - self._starts, 8)]) * first
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(tokens ^ tokens >> np.uint64(31))])
        runs = sums[self._stops] - sums[: len(self._stops)]
        filters: Array = ((runs ^ runs >> np.uint64(29)) * second >> np.uint64(32)).astype(np.uint32)
        return filters

    def digest(self, run: int) -> bytes:
        letters = self._text[self._starts[run] : self._ends[self._stops[run] - 1]].replace(b"\0", b"")
        return self._digester(b"passage", letters)

    def among(self, sieve: Sieve) -> list[int]:
        found: list[int] = sieve.positions(self.filters).tolist()
        return found

    def spans(self, runs: list[int]) -> list[tuple[int, int]]:
        """In the buffer as it was given."""
        chosen = np.array(runs, np.int64)
        starts, ends = self._reading.origin(
            *self._bare.origin(self._starts[chosen], self._ends[self._stops[chosen] - 1])
        )
        return list(zip(starts.tolist(), ends.tolist(), strict=True))

    def of_prose(self) -> Iterator[tuple[int, bytes]]:
        """The filter and the digest of each run that reads as language."""
        tokens = [
            self._text[start:end]
            for start, end in zip(self._starts.tolist(), self._ends.tolist(), strict=True)
        ]
        is_word = np.array([token.isalpha() or not token.isascii() for token in tokens], bool)
        words = np.concatenate([[0], np.cumsum(self._weights * is_word)]).tolist()
        for run, (stop, filter) in enumerate(zip(self._stops.tolist(), self.filters.tolist(), strict=True)):
            if words[stop] - words[run] >= _PROSE and len(set(tokens[run:stop])) >= _DISTINCT:
                yield filter, self.digest(run)


def _tokens(buffer: Array) -> tuple[Array, Array, Array]:
    """In scripts without spaces, each character is a token."""
    leads = np.flatnonzero((buffer[:-3] >= 0xE0) & (buffer[:-3] <= 0xE9))
    is_thai = (buffer[leads] == 0xE0) & (buffer[leads + 1] >= 0xB8) & (buffer[leads + 1] <= 0xBB)
    thai, characters = leads[is_thai], leads[buffer[leads] >= 0xE3]
    is_letter = buffer != 0
    is_edge = np.diff(is_letter, prepend=False)
    weights = np.full(len(buffer), _WORD, np.uint8)
    for found, weight in ((thai, _THAI), (characters, _CHARACTER)):
        is_edge[found] = is_edge[found + 3] = True
        weights[found] = weight
    edges = np.flatnonzero(is_edge)
    is_token = is_letter[edges[:-1]]
    return edges[:-1][is_token], edges[1:][is_token], weights[edges[:-1][is_token]].astype(np.int64)


def is_text(data: bytes) -> bool:
    with suppress(UnicodeDecodeError):
        return bool(data.decode())
    return False


def prose_in(value: bytes) -> Iterator[bytes]:
    """The texts of a cell. Those in JSON are taken apart from its keys, which every such record has."""
    is_json = value.lstrip()[:1] in (b"{", b"[")
    pieces = _STRUCTURE.split(readings(value)[0].data) if is_json else [value]
    return (piece for piece in pieces if (b" " in piece or not piece.isascii()) and is_text(piece))


def fingerprints(value: bytes, digester: Digester) -> Iterator[tuple[int, bytes]]:
    for piece in prose_in(value) if len(value) >= 2 * _RUN // _WORD else ():
        if len(piece.split()) >= _DISTINCT or (not piece.isascii() and len(piece) >= _RUN):
            yield from WordRuns(piece, digester).of_prose()
