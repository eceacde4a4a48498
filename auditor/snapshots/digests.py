"""Keyed digests, and the keyed constants of the other fingerprints."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Self

from afterdelete.auditor.base.sealing import Key

DIGEST_BYTES = 8
_LABEL = re.compile(rb"\A(?:user|uid)[_:-]?(?=\d+\Z)")


@dataclass(frozen=True)
class Digester:
    secret: bytes = field(repr=False)

    @classmethod
    def of(cls, key: Key) -> Self:
        return cls(key.derived("fingerprints"))

    def __call__(self, *parts: bytes) -> bytes:
        return hashlib.blake2b(b"\x1f".join(parts), digest_size=DIGEST_BYTES, key=self.secret).digest()

    def owner(self, value: bytes) -> bytes:
        return self(b"owner", _LABEL.sub(b"", value.strip().lower()))

    def learned(self, value: str) -> bytes:
        return self(b"learned", value.encode("utf-8", "replace"))

    def owner_in(self, column: str, value: bytes) -> bytes:
        """For a key that stands for a person in such a column only: customer 55 is not user 55."""
        return self(b"owner in", column.encode("utf-8", "replace"), value)

    def stream(self, purpose: str, size: int) -> bytes:
        return hashlib.shake_256(self.secret + purpose.encode()).digest(size)
