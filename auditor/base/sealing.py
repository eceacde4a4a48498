"""Encrypts and authenticates what is stored under AFTERDELETE_KEY."""

import base64
import json
import os
import re
from dataclasses import dataclass, field
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from afterdelete.auditor.base.errors import InputError, MissingVariable

_FORMAT_VERSION = 1


class Unusable(InputError):
    """It was sealed with another key, or was changed since."""


@dataclass(frozen=True)
class Key:
    """Each `purpose` has a key of its own, so that one kind of file cannot stand in for another."""

    secret: bytes = field(repr=False)

    @classmethod
    def from_environment(cls) -> Self:
        text = os.environ.get("AFTERDELETE_KEY", "").strip()
        if not re.fullmatch("[0-9a-fA-F]{64}", text):
            problem = "is not 64 hex digits" if text else "is not set"
            kind = InputError if text else MissingVariable
            raise kind(f"AFTERDELETE_KEY {problem}. If you have none yet, make one: openssl rand -hex 32")
        return cls(bytes.fromhex(text))

    def seal(self, purpose: str, plain: bytes) -> bytes:
        nonce = os.urandom(12)
        sealed = nonce + AESGCM(self.derived(purpose)).encrypt(nonce, plain, None)
        document = {
            "format_version": _FORMAT_VERSION,
            "key_check": self._check(),
            "sealed": base64.b64encode(sealed).decode(),
        }
        return json.dumps(document).encode() + b"\n"

    def unseal(self, purpose: str, data: bytes) -> bytes:
        try:
            document = json.loads(data)
            if document["format_version"] > _FORMAT_VERSION:
                raise InputError(f"The {purpose} was written by a later release. Upgrade afterdelete.")
            if document["key_check"] != self._check():
                raise Unusable(f"AFTERDELETE_KEY is not the key with which the {purpose} was written.")
            sealed = base64.b64decode(document["sealed"], validate=True)
            return AESGCM(self.derived(purpose)).decrypt(sealed[:12], sealed[12:], None)
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, InvalidTag, RecursionError):
            raise Unusable(f"The {purpose} is damaged or was edited. Restore it from a backup.") from None

    def _check(self) -> str:
        """Tells a wrong key from a damaged file."""
        return self.derived("key check")[:8].hex()

    def derived(self, purpose: str) -> bytes:
        return HKDF(SHA256(), 32, None, f"afterdelete {purpose}".encode()).derive(self.secret)
