"""Recognises formats that hide their text from a plain search, and that nothing here opens."""

import re
from dataclasses import dataclass

from afterdelete.connectors.batches import Reason

HEAD_BYTES = 4096


@dataclass(frozen=True)
class Signature:
    name: str
    reason: Reason
    pattern: bytes


def _group(reason: Reason, patterns: dict[str, bytes]) -> list[Signature]:
    return [Signature(name, reason, pattern) for name, pattern in patterns.items()]


# Each pattern is matched at the first byte, and is long enough that no ordinary text starts with it.
SIGNATURES = [
    *_group(
        Reason.UNSUPPORTED,
        {
            "zip or Office document": rb"PK(?:\x03\x04|\x05\x06|\x07\x08)",
            "tar": rb"[^\0].{255}\0ustar[\0 ]",
            "7z": rb"7z\xbc\xaf\x27\x1c",
            "RAR": rb"Rar!\x1a\x07",
            "bzip2": rb"BZh[1-9]1AY&SY",
            "xz or LZMA": rb"\xfd7zXZ\0|\x5d\0\0[\x01-\x80][\0-\x04]\xff{8}|LZIP\x01",
            "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
            "LZ4": rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18",
            "Snappy or LZO": rb"\xff\x06\0\0sNaPpY|\x82SNAPPY\0|\x89LZO\0",
            "Unix compress": rb"\x1f\x9d\x90",
            "Parquet": rb"PAR[1E][\0-\x1f]",
            "ORC": rb"ORC[\0-\x08\x0b\x0c\x0e-\x1f\x80-\xbf]|ORC..[\0\x01]|ORC\n[\0-\x1f]",
            "Avro": rb"Obj\x01",
            "Arrow": rb"ARROW1\0\0|\xff{4}..\0\0\x10\0\0\0",
            "pg_dump archive": rb"PGDMP\x01",
            "SQLite database or log": rb"SQLite format 3\0|\x37\x7f\x06[\x82\x83]\0\x2d",
            "DuckDB database": rb".{8}DUCK.\0\0",
            "Redis dump": rb"(?:REDIS0|VALKEY)[0-9]{3}[\xfa-\xff]",
            "PDF": rb"\s{0,8}%PDF-[12]\.",
            "RTF": rb"\{\\rtf1",
            "old Office document": rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
            "Outlook mailbox": rb"!BDN.{4}SM",
            "MIME mail": rb"(?i:(?:From [^\n]*\n)?(?:[\w-]+:[^\n]*\n(?:[ \t][^\n]*\n)*)*?"
            rb"(?:MIME-Version: 1|Content-Transfer-Encoding: |Content-Type: multipart/))"
            rb"|(?:From [^\n]*\n)?(?:Received: (?:from|by) |Return-Path: <|Delivered-To: )",
            "audio or video": rb"ID3[\x02-\x04]\0|OggS\0|fLaC\0|RIFF.{4}(?:WAVE|AVI )|\x1a\x45\xdf\xa3",
        },
    ),
    *_group(
        Reason.IMAGE,
        {
            "PNG": rb"\x89PNG\r\n\x1a\n",
            "JPEG": rb"\xff\xd8\xff[\xdb\xe0-\xef\xfe]",
            "GIF": rb"GIF8[79]a.{0,8}[\0-\x08]",
            "TIFF": rb"II\*\0|MM\0\*",
            "BMP": rb"BM.{4}\0{4}..\0\0[\x0c\x28\x6c\x7c]\0",
            "WebP": rb"RIFF.{4}WEBP",
            "HEIC, AVIF or MP4": rb"\0\0\0.ftyp",
        },
    ),
    *_group(
        Reason.ENCRYPTED,
        {
            "age": rb"age-encryption\.org/v1\n|-----BEGIN AGE ENCRYPTED",
            "OpenPGP": rb"-----BEGIN PGP MESSAGE|[\x8c\xc3][\x0d\x2e]\x04[\x02-\x0a]\x03",
            "OpenSSL": rb"Salted__|U2FsdGVkX1",
            "Fernet": rb"gAAAAA[\w-]{90}",
        },
    ),
]

_ANY = re.compile(b"|".join(b"(%s)" % signature.pattern for signature in SIGNATURES), re.DOTALL)

#: Two to four first bytes of the formats whose start need not hold a control character.
TEXT_LIKE_STARTS = (
    *(b"\x78\x5e", b"\x78\x9c", b"\x78\xda", b"\xff\xfe", b"\xfe\xff", b"\xff\xd8", b"\x28\xb5"),
    *(b"BZh", b"%PDF", b"{\\rt", b"REDI", b"VALK", b"!BDN", b"RIFF", b"age-", b"----", b"Salt", b"U2Fs"),
    *(b"gAAA", b"X-", b"MIME", b"From", b"Rece", b"Retu", b"Deli", b"Date", b"Subj", b"Mess"),
    *(b"Cont", b"To: "),
)


_INNER_ARCHIVES = [
    re.compile(rb"\x1f\x8b\x08[\0\x08].{4}[\0\x02\x04][\0\x03\x0a\x0b\x13\xff]", re.DOTALL),
    re.compile(rb"PK\x03\x04[\x0a\x14\x2d]\0"),
]


def has_inner_archive(data: bytes) -> bool:
    may_be_binary = b"\0" in data or not data.isascii()
    return may_be_binary and any(pattern.search(data) for pattern in _INNER_ARCHIVES)


def recognise(head: bytes) -> Signature | None:
    found = _ANY.match(head)
    return SIGNATURES[found.lastindex - 1] if found and found.lastindex else None
