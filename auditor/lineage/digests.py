"""Keyed digests, and the keyed constants of the other fingerprints."""

import hashlib
from dataclasses import dataclass, field
from typing import Self

from afterdelete.auditor.sealing import Key

DIGEST_BYTES = 8


@dataclass(frozen=True)
class Digester:
    secret: bytes = field(repr=False)

    @classmethod
    def of(cls, key: Key) -> Self:
        return cls(key.derived("fingerprints"))

    def __call__(self, *parts: bytes) -> bytes:
        return hashlib.blake2b(b"\x1f".join(parts), digest_size=DIGEST_BYTES, key=self.secret).digest()

    def owner(self, value: bytes) -> bytes:
        return self(b"owner", value.strip().lower())

    def stream(self, purpose: str, size: int) -> bytes:
        return hashlib.shake_256(self.secret + purpose.encode()).digest(size)
