"""Makes and loads the Ed25519 keys that sign reports."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from afterdelete.auditor.base.errors import InputError
from afterdelete.reports.drafts import write_atomically

if TYPE_CHECKING:  # Most runs have no key, and start sooner without the library.
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

VARIABLE = "AFTERDELETE_SIGNING_KEY"


def make_pair(private: Path) -> Path:
    """Returns the public key's path."""
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import (
        Encoding,
        NoEncryption,
        PrivateFormat,
        PublicFormat,
    )

    public = private.with_suffix(".pub") if private.suffix in (".key", ".pem") else Path(f"{private}.pub")
    for path in (private, public):
        if os.path.lexists(path):
            raise InputError(
                f"{path} exists already, and reports may depend on it. Choose another name with --out."
            )
    key = Ed25519PrivateKey.generate()
    private.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(private, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()), 0o600)
    write_atomically(public, key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    return public


def private_key(path: Path | None) -> "Ed25519PrivateKey | None":
    """From the file, or else from the variable. None if there is neither."""
    origin, pem = (
        ("--sign", _read(path, "--sign")) if path else (VARIABLE, os.fsencode(os.environ.get(VARIABLE, "")))
    )
    if not path and not pem.strip():
        return None
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    try:
        key = serialization.load_pem_private_key(pem, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(
            f"{origin}: this is no Ed25519 private key in PEM without a password. See `afterdelete keygen`."
        )
    return key


def public_key(path: Path) -> "Ed25519PublicKey":
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        key = serialization.load_pem_public_key(_read(path, "--key"))
    except InputError:
        raise
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise InputError(
            "--key: this is no Ed25519 public key in PEM. Give the .pub file that `afterdelete keygen` wrote."
        )
    return key


def _read(path: Path, option: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        # Not the path: it may be the key itself, pasted by mistake.
        raise InputError(f"{option}: the key's file cannot be read ({error.strerror}).") from None
