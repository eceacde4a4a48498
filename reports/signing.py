"""Signs a report's folder, and verifies one: Ed25519 in a DSSE envelope, over an in-toto statement."""

import base64
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import BaseModel, Field, ValidationError

from afterdelete.reports.file_names import ENVELOPE, files_in
from afterdelete.reports.model import Report

_PAYLOAD_TYPE = "application/vnd.in-toto+json"
_STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
_PREDICATE_TYPE = "urn:afterdelete:audit:v1"
_SUMMARY = {"format_version", "verdict", "tool_version", "started_at", "finished_at", "config_digest"}


class _EnvelopeSignature(BaseModel):
    sig: str


class _Envelope(BaseModel):
    payloadType: str
    payload: str
    signatures: list[_EnvelopeSignature]


class _Digest(BaseModel):
    sha256: str


class _SignedFile(BaseModel):
    name: str
    digest: _Digest


class _Statement(BaseModel):
    predicateType: str
    subject: list[_SignedFile] = Field(min_length=1)
    predicate: dict[str, object]


@dataclass(frozen=True)
class Verification:
    #: Empty if the folder is as it was signed.
    problems: list[str]
    files: int = 0
    #: The verdict and times that were signed.
    summary: Mapping[str, object] = field(default_factory=dict)


def key_id(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()


def envelope(report: Report, digests: Mapping[str, str], key: Ed25519PrivateKey) -> str:
    """`digests` has the SHA-256 of each file, by its path in the folder."""
    statement = {
        "_type": _STATEMENT_TYPE,
        "subject": [{"name": name, "digest": {"sha256": digest}} for name, digest in sorted(digests.items())],
        "predicateType": _PREDICATE_TYPE,
        "predicate": report.model_dump(mode="json", include=_SUMMARY),
    }
    payload = json.dumps(statement).encode()
    signature = base64.b64encode(key.sign(_to_be_signed(_PAYLOAD_TYPE, payload))).decode()
    document = {
        "payloadType": _PAYLOAD_TYPE,
        "payload": base64.b64encode(payload).decode(),
        "signatures": [{"keyid": key_id(key.public_key()), "sig": signature}],
    }
    return json.dumps(document, indent=1) + "\n"


def verify(folder: Path, key: Ed25519PublicKey) -> Verification:
    present = set(files_in(folder))
    if ENVELOPE not in present or not (folder / ENVELOPE).is_file():
        return Verification([f"missing: {ENVELOPE}, so the report is not signed"])
    try:
        outer = _Envelope.model_validate_json((folder / ENVELOPE).read_bytes())
        payload = _decoded(outer.payload)
        signed = _to_be_signed(outer.payloadType, payload)
        if not any(_is_valid(key, _decoded(signature.sig), signed) for signature in outer.signatures):
            return Verification([f"{ENVELOPE} was changed, or was signed with another key"])
        statement = _Statement.model_validate_json(payload)
    except (ValidationError, ValueError):
        return Verification([f"changed: {ENVELOPE} is no DSSE envelope with an in-toto statement"])
    if (outer.payloadType, statement.predicateType) != (_PAYLOAD_TYPE, _PREDICATE_TYPE):
        return Verification([f"{ENVELOPE} is no statement about an audit that this release knows"])
    digests = {subject.name: subject.digest.sha256 for subject in statement.subject}
    problems = [
        *(
            f"changed: {name}"
            for name in sorted(present & digests.keys())
            if _digest(folder / name) != digests[name]
        ),
        *(f"missing: {name}" for name in sorted(digests.keys() - present)),
        *(f"added: {name}" for name in sorted(present - digests.keys() - {ENVELOPE})),
    ]
    return Verification(problems, len(digests), statement.predicate)


def _digest(path: Path) -> str | None:
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _to_be_signed(payload_type: str, payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    kind = payload_type.encode()
    return b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(payload), payload)


def _decoded(text: str) -> bytes:
    """DSSE allows both of base64's alphabets."""
    return base64.b64decode(text, altchars=b"-_" if "-" in text or "_" in text else None, validate=True)


def _is_valid(key: Ed25519PublicKey, signature: bytes, signed: bytes) -> bool:
    try:
        key.verify(signature, signed)
    except InvalidSignature:
        return False
    return True
