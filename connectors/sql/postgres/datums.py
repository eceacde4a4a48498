"""Turns a stored value into the text that a SELECT gives, for the types that can hold an identifier."""

import ipaddress
import json
import re
import struct
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto

_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_BARE_ELEMENT = re.compile(rb'[^\s"\\{},]+')
_MALFORMED = (ValueError, IndexError, KeyError, ArithmeticError, RecursionError, struct.error)


class Datum(Enum):
    INTEGER = auto()
    OID = auto()
    FLOAT = auto()
    UUID = auto()
    TEXT = auto()
    BYTES = auto()
    JSONB = auto()
    NUMERIC = auto()
    ARRAY = auto()
    INET = auto()
    #: Dates, flags and vectors, which name nobody.
    NOTHING = auto()
    #: Its layout is not known here, so it is searched as raw bytes.
    OPAQUE = auto()
    #: Of a dropped column, or of a value whose row is gone.
    UNKNOWN = auto()


@dataclass(frozen=True)
class Type:
    form: Datum
    #: -1 has a length header, and -2 ends with a zero byte.
    length: int = -1
    alignment: int = 4


@dataclass(frozen=True)
class Renderer:
    types: Mapping[int, Type]
    #: Python's name for the database's encoding.
    encoding: str = "utf-8"

    def text(self, form: Datum, value: bytes) -> bytes | None:
        """None if it can only be searched as raw bytes."""
        try:
            return self._text(form, value)
        except _MALFORMED:
            return None

    def utf8(self, value: bytes) -> bytes:
        return value if self.encoding == "utf-8" else value.decode(self.encoding, "replace").encode()

    def elements(self, array: bytes) -> list[tuple[Datum, bytes]] | None:
        try:
            return list(self._elements(array))
        except _MALFORMED:
            return None

    def _text(self, form: Datum, value: bytes) -> bytes | None:
        match form:
            case Datum.TEXT:
                return self.utf8(value.rstrip(b"\0"))
            case Datum.INTEGER | Datum.OID:
                return b"%d" % int.from_bytes(value, "little", signed=form is Datum.INTEGER)
            case Datum.NOTHING:
                return b""
            case Datum.BYTES:
                return value
            case Datum.UUID:
                return str(uuid.UUID(bytes=value)).encode()
            case Datum.FLOAT:
                return repr(struct.unpack("<d", value)[0]).removesuffix(".0").encode()
            case Datum.NUMERIC:
                return _numeric(value).encode()
            case Datum.INET:
                return _inet(value).encode()
            case Datum.JSONB:
                return self._jsonb(value).encode()
            case Datum.ARRAY:
                return self._array(value)
            case Datum.UNKNOWN:
                return self._guessed(value)
        return None

    def _guessed(self, value: bytes) -> bytes | None:
        if value[:1] in (b"\x80", b"\x81") and len(value) < 16:
            return self.text(Datum.NUMERIC, value)
        if not _CONTROL.search(value):
            return self.utf8(value)
        for form in (Datum.JSONB, Datum.ARRAY):
            with suppress(*_MALFORMED):
                return self._text(form, value)
        return None

    def _elements(self, array: bytes) -> Iterator[tuple[Datum, bytes]]:
        """Offsets in an array count its four-byte length header, which `array` lacks."""
        dimensions, data_at, element = struct.unpack_from("<IiI", array)
        if not 0 <= dimensions <= 6:
            raise ValueError
        kind, at = self.types[element], (data_at or (16 + 8 * dimensions + 7) & ~7)
        if kind.form is Datum.NOTHING:
            return
        while at - 4 < len(array):
            length, start = kind.length, at
            if length < 0:
                length, start = struct.unpack_from("<I", array, at - 4)[0] >> 2, at + 4
            if length <= 0 or at < 16 or at + length - 4 > len(array):
                raise ValueError
            yield kind.form, array[start - 4 : at + length - 4]
            at = (at + length + kind.alignment - 1) & -kind.alignment

    def _array(self, array: bytes) -> bytes | None:
        texts = []
        for form, element in self._elements(array):
            text = b"\\x" + element.hex().encode() if form is Datum.BYTES else self._text(form, element)
            if text is None:
                return None
            is_bare = _BARE_ELEMENT.fullmatch(text)
            texts.append(text if is_bare else b'"%s"' % text.replace(b"\\", b"\\\\").replace(b'"', b'\\"'))
        return b"{%s}" % b",".join(texts)

    def _jsonb(self, value: bytes) -> str:
        (header,) = struct.unpack_from("<I", value)
        flags, count = divmod(header, 1 << 28)
        is_object, is_scalar = flags == 2, flags == 5
        if flags not in (2, 4, 5):
            raise ValueError
        entries = struct.unpack_from(f"<{count * (1 + is_object)}I", value, 4)
        base, start, items = 4 + 4 * len(entries), 0, []
        for entry in entries:
            kind, end = entry >> 28 & 7, (entry & 0x0FFFFFFF) + (0 if entry >> 31 else start)
            if end < start:
                raise ValueError
            if kind == 0:
                string = value[base + start : base + end].decode(self.encoding)
                items.append(json.dumps(string, ensure_ascii=False))
            elif kind in (1, 5):
                inner = value[base + (start + 3 & ~3) : base + end]
                items.append(self._jsonb(inner) if kind == 5 else _numeric(inner[1 if inner[0] & 1 else 4 :]))
            else:
                items.append({2: "false", 3: "true", 4: "null"}[kind])
            start = end
        if base + start != len(value):
            raise ValueError
        if is_object:
            return "{" + ", ".join(map(": ".join, zip(items[:count], items[count:], strict=True))) + "}"
        return items[0] if is_scalar else f"[{', '.join(items)}]"


def _inet(value: bytes) -> str:
    return f"{ipaddress.ip_address(value[2:])}/{value[1]}"


def _numeric(value: bytes) -> str:
    (header,) = struct.unpack_from("<H", value)
    if header >> 14 == 3:
        return "NaN"
    if header >> 14 == 2:
        is_negative, scale, start = header >> 13 & 1, header >> 7 & 63, 2
        weight = (header & 63) - (header & 64)
    else:
        is_negative, scale, start = header >> 14, header & 0x3FFF, 4
        (weight,) = struct.unpack_from("<h", value, 2)
    groups = struct.unpack(f"<{(len(value) - start) // 2}H", value[start:])
    if any(group > 9999 for group in groups):
        raise ValueError
    digits = "".join(f"{group:04}" for group in groups) or "0"
    number = Decimal(f"{'-' * is_negative}{digits}e{4 * (weight + 1 - len(groups))}")
    return f"{number:.{scale}f}"
