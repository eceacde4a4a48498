"""Finds the MD5, SHA-1 and SHA-256 of an email or a phone: in hex, or as a cell's or line's bytes."""

import binascii
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from afterdelete.auditor.matching.characters import encode
from afterdelete.auditor.matching.edits import Array
from afterdelete.auditor.matching.forms import NO_DIGIT, Form
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.mailboxes import canonical, untagged
from afterdelete.auditor.matching.runs import HEX_DIGITS, Runs
from afterdelete.auditor.matching.sieve import Sieve
from afterdelete.auditor.matching.spelling import Doubt
from afterdelete.connectors.fast_path import census

_Found = tuple[int, int, Identifier, Doubt | None]

_LENGTHS = {"md5": 32, "sha1": 40, "sha256": 64}
SHORTEST_DIGEST = min(_LENGTHS.values())
_AT_ONCE = 1000
_LOWER_CASE = np.uint64(0x2020202020202020)


@dataclass(repr=False)
class Hashed:
    """The digests of some identifiers' spellings. They are complete after `finish`."""

    #: By algorithm, one after the other.
    digests: dict[str, bytearray] = field(default_factory=lambda: {name: bytearray() for name in _LENGTHS})
    #: For each spelling, the position of its identifier, and whether it is an address without its tag.
    owners: list[int] = field(default_factory=list)
    lack_tags: bytearray = field(default_factory=bytearray)
    _waiting: list[str] = field(default_factory=list)

    def add(self, position: int, identifier: Identifier, forms: Sequence[Form]) -> None:
        """Of an email or a phone."""
        own = _hashed_spellings(identifier, forms)
        others = canonical(untagged(identifier.value)) if any(form.lacks_tag for form in forms) else ()
        self.owners += [position] * (len(own) + len(others))
        self.lack_tags += bytes(len(own)) + b"\1" * len(others)
        self._waiting += (*own, *others)
        if len(self._waiting) > _AT_ONCE:
            self.finish()

    def finish(self) -> None:
        texts, self._waiting = list(map(encode, self._waiting)), []
        for name, joined in self.digests.items():
            hashed = getattr(hashlib, name)
            joined += b"".join([hashed(text, usedforsecurity=False).digest() for text in texts])


class Digests:
    """Not literals for Hyperscan: there are dozens for each subject, and each would need compiling."""

    def __init__(self, parts: Sequence[Hashed], identifiers: Sequence[Identifier]) -> None:
        self._owners = [identifiers[position] for part in parts for position in part.owners]
        self._lack_tags = b"".join(part.lack_tags for part in parts)
        self._joined = {
            size // 2: b"".join(own.digests[name] for own in parts) for name, size in _LENGTHS.items()
        }
        heads = np.concatenate([self._heads(size) for size in self._joined])
        self.hex_starts = Sieve(_halved(np.frombuffer(heads.tobytes().hex().encode(), np.uint64)))
        self.raw_starts = Sieve(heads)

    def _heads(self, size: int) -> Array:
        return np.frombuffer(self._joined[size], np.uint32)[:: size // 4]

    @cached_property
    def _sorted(self) -> dict[int, tuple[Array, Array]]:
        """By size: the digests' first four bytes in order, and their positions. Most scans never ask."""
        orders = {size: self._heads(size).argsort().astype(np.uint32) for size in self._joined}
        return {size: (self._heads(size)[order], order) for size, order in orders.items()}

    def _owners_of(self, digest: bytes) -> list[tuple[Identifier, Doubt | None]]:
        if (size := len(digest)) not in self._joined:
            return []
        (heads, positions), head = self._sorted[size], np.frombuffer(digest, np.uint32)[0]
        return [
            (self._owners[position], Doubt.OTHER_TAG if self._lack_tags[position] else None)
            for position in sorted(
                positions[heads.searchsorted(head) : heads.searchsorted(head, "right")].tolist()
            )
            if self._joined[size].startswith(digest, position * size)
        ]

    def find(self, data: bytes, digits: Runs | None) -> Iterator[_Found]:
        """`digits` are its runs of hex, if they are known."""
        if self._owners and len(data) >= 16:
            yield from self._in_hex(data, digits or HEX_DIGITS.runs(data, SHORTEST_DIGEST, SHORTEST_DIGEST))
            yield from self._raw(data) if not census(data).isascii() else ()

    def _raw(self, data: bytes) -> Iterator[_Found]:
        for start in self.raw_starts.heads_in(data, b"\x1f\n").tolist():
            for size in (length // 2 for length in _LENGTHS.values()):
                for owner in self._owners_of(data[start : start + size]):
                    yield start, start + size, *owner

    def _in_hex(self, data: bytes, digits: Runs) -> Iterator[_Found]:
        if not len(digits.starts) or (sizes := digits.ends - digits.starts).max() < SHORTEST_DIGEST:
            return
        words = np.ndarray(len(data) - 7, np.uint64, data, strides=[1])
        for length in _LENGTHS.values():
            # At either end of a run: `%3D` before a digest, or a length byte after it, is hex too.
            starts = np.concatenate([digits.starts[sizes >= length], digits.ends[sizes > length] - length])
            for start in starts[self.hex_starts.positions(_halved(words[starts]))].tolist():
                for owner in self._owners_of(binascii.a2b_hex(data[start : start + length])):
                    yield start, start + length, *owner


def _halved(words: Array) -> Array:
    """Eight hex digits in either case, as 32 bits."""
    lowered = words | _LOWER_CASE
    halved: Array = (lowered + (lowered >> np.uint64(32)) * np.uint64(23)).astype(np.uint32)
    return halved


def _hashed_spellings(identifier: Identifier, forms: Sequence[Form]) -> set[str]:
    """What an application would have hashed: the value as given, or in its usual normal forms."""
    value = identifier.value
    if identifier.kind is Kind.EMAIL:
        return {value, value.upper(), *canonical(value)}
    spellings = {value, NO_DIGIT.sub("", value)}
    for form in forms:
        spellings |= {form.core, form.trunk_prefix + form.core}
        if form.country_code:
            spellings |= {form.country_code + form.core, f"+{form.country_code}{form.core}"}
    return spellings
