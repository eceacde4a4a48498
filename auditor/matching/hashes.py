"""Finds the MD5, SHA-1 and SHA-256 of an email or a phone: in hex, or as a cell's or line's bytes."""

import binascii
import hashlib
import re
from collections.abc import Iterator, Sequence

import numpy as np

from afterdelete.auditor.matching.characters import encode
from afterdelete.auditor.matching.edits import Array
from afterdelete.auditor.matching.forms import Form
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.mailboxes import canonical, untagged
from afterdelete.auditor.matching.runs import HEX_DIGITS, Runs
from afterdelete.auditor.matching.sieve import Sieve
from afterdelete.auditor.matching.spelling import Doubt
from afterdelete.connectors.fast_path import census

_Found = tuple[int, int, Identifier, Doubt | None]

_LENGTHS = {"md5": 32, "sha1": 40, "sha256": 64}
SHORTEST_DIGEST = min(_LENGTHS.values())
_LOWER_CASE = np.uint64(0x2020202020202020)


class Digests:
    """Not literals for Hyperscan: there are dozens for each subject, and each would need compiling."""

    def __init__(self, forms: Sequence[tuple[Identifier, set[Form]]]) -> None:
        texts = [(encode(text), i) for i, own in forms for text in _hashed_spellings(i, own)]
        #: From this position on, the texts are addresses without their tags.
        self._first_untagged = len(texts)
        texts += [
            (encode(text), identifier)
            for identifier, own in forms
            if any(form.lacks_tag for form in own)
            for text in canonical(untagged(identifier.value))
        ]
        self._owners = [identifier for _, identifier in texts]
        #: By size: the digests in order, and the positions of their owners.
        self._sorted: dict[int, tuple[Array, Array]] = {}
        heads = b""
        for algorithm, length in _LENGTHS.items():
            hashed = getattr(hashlib, algorithm)
            joined = b"".join([hashed(text, usedforsecurity=False).digest() for text, _ in texts])
            digests = np.frombuffer(joined, f"S{length // 2}")
            order = np.argsort(digests, kind="stable")
            self._sorted[length // 2] = digests[order], order.astype(np.uint32)
            heads += np.frombuffer(joined, np.uint32)[:: length // 8].tobytes()
        self.hex_starts = Sieve(_halved(np.frombuffer(heads.hex().encode(), np.uint64)))
        self.raw_starts = Sieve(np.frombuffer(heads, np.uint32))

    def _owners_of(self, digest: bytes) -> list[tuple[Identifier, Doubt | None]]:
        if len(digest) not in self._sorted:
            return []
        digests, owners = self._sorted[len(digest)]
        sought = np.frombuffer(digest, digests.dtype)
        (low,), (high,) = digests.searchsorted(sought, "left"), digests.searchsorted(sought, "right")
        return [
            (self._owners[position], Doubt.OTHER_TAG if position >= self._first_untagged else None)
            for position in owners[low:high]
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


def _hashed_spellings(identifier: Identifier, forms: set[Form]) -> set[str]:
    """What an application would have hashed: the value as given, or in its usual normal forms."""
    value = identifier.value
    if identifier.kind is Kind.EMAIL:
        return {value, value.upper(), *canonical(value)}
    if identifier.kind is not Kind.PHONE:
        return set()
    spellings = {value, re.sub(r"\D", "", value)}
    for form in forms:
        spellings |= {form.core, form.trunk_prefix + form.core}
        if form.country_code:
            spellings |= {form.country_code + form.core, f"+{form.country_code}{form.core}"}
    return spellings
