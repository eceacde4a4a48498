"""Binary formats that need no reader: they keep their text in clear, or hold none."""

import math
import re
import struct
from collections.abc import Callable
from typing import NamedTuple

from afterdelete.connectors.patterns import regex


class ClearFormat(NamedTuple):
    name: str
    #: Matched at the first byte.
    pattern: bytes = b""
    #: Of a program or a font, from its first bytes. Its random-looking tables are no gap, but what is
    #: appended to it, as to an installer, is data.
    code_size: Callable[[bytes], float] | None = None


def _all(head: bytes) -> float:
    return math.inf


def _elf_size(head: bytes) -> int:
    order = "<" if head[5] == 1 else ">"
    header, segment = ("28xII6xHHHH", "4xI8xI") if head[4] == 1 else ("32xQQ6xHHHH", "8xQ16xQ")
    segments_at, sections_at, step, segments, section_size, sections = struct.unpack_from(
        order + header, head
    )
    starts = (segments_at + step * number for number in range(segments))
    ends = [sum(struct.unpack_from(order + segment, head, at)) for at in starts if at + step <= len(head)]
    size: int = max([sections_at + section_size * sections, *ends])
    return size


def _pe_size(head: bytes) -> int:
    (at,) = struct.unpack_from("<I", head, 60)
    mark, sections, symbols_at, symbols, optional, kind = struct.unpack_from("<4s2xH4xIIH2xH", head, at)
    if mark != b"PE\0\0":
        return 0
    certificates = sum(struct.unpack_from("<II", head, at + (168 if kind == 0x20B else 152)))
    ends = [sum(struct.unpack_from("<16xII", head, at + 24 + optional + 40 * n)) for n in range(sections)]
    size: int = max([certificates, symbols_at + 18 * symbols, *ends])
    return size


CLEAR_FORMATS = [
    # A core dump is of another type, and is no program.
    ClearFormat("ELF", rb"\x7fELF[\x01\x02](?:\x01.{10}[\x01-\x03]\0|\x02.{10}\0[\x01-\x03])", _elf_size),
    ClearFormat("PE", rb"MZ.{58}..\0\0", _pe_size),
    ClearFormat(
        "Mach-O",
        rb"[\xce\xcf]\xfa\xed\xfe.{8}[\x01\x02\x06-\x0b]\0{3}|\xca\xfe\xba\xbe\0{3}[\x01-\x08]",
        _all,
    ),
    ClearFormat("static library", rb"!<arch>\n(?:/ {15}|__\.SYMDEF|#1/\d\d)", _all),
    ClearFormat("WebAssembly", rb"\0asm\x01\0\0\0", _all),
    ClearFormat("pyc", rb".[\x0a-\x1f\xf3]\r\n(?:[\0-\x03]\0{3}.{8}|.{8}|.{4})[c\xe3]\0{4}", _all),
    ClearFormat("Java class", rb"\xca\xfe\xba\xbe(?:\0[\0\x03]|\xff\xff)\0[\x2d-\x7f]", _all),
    ClearFormat(
        "fonts",
        rb"(?:\0\x01\0\0|OTTO|true)\0[\x01-\x40].{6}[A-Za-z][\w/ ]{3}|ttcf\0[\x01\x02]\0\0"
        rb"|wOF[F2](?:\0\x01\0\0|OTTO|true)|.{8}[\0-\x02]\0[\x01\x02]\0.{22}LP|\x80\x01..\0\0%!|\x01fcp.\0\0\0",
        _all,
    ),
    ClearFormat(
        "gettext catalogue", rb"\xde\x12\x04\x95[\0\x01]\0[\0\x01]\0|\x95\x04\x12\xde\0[\0\x01]\0[\0\x01]"
    ),
    ClearFormat("time zone", rb"TZif[\0-4]\0{15}"),
    ClearFormat("terminfo", rb"(?:\x1a\x01|\x1e\x02).\0.\0.\0.[\0\x01]..[\w.+-]+\|"),
    ClearFormat("NumPy array", rb"\x93NUMPY[\x01-\x03]\0.{2,4}\{'descr': (?!'\|(?:O|u1|V))"),
    ClearFormat("safetensors", rb'.{3}\0{5}\{"(?:__metadata__|[^"]+":\{"dtype)"'),
    ClearFormat("FAISS index", rb"I(?:xF[2Il]|xM[p2]|xP[QqT]|xSQ|HN[fps]|w(?:Fl|PQ|Sq))..\0\0.{5}\0{3}"),
    ClearFormat("Redis HyperLogLog", rb"HYLL[\0\x01]\0{3}"),
    ClearFormat("WKB geometry", rb"(?:..\0\0)?\x01[\x02-\x07]\0\0(?:\0|\x20..\0\0)..\0\0|GP\0[\0-\x1f].{4}"),
    ClearFormat(
        "DER key, certificate or signature",
        rb"\x30(?:\x82[\0-\x20].|\x81.|[\x40-\x7f])(?:\x30(?:\x82..|\x81.)(?:\xa0\x03\x02\x01|\x02[\x01-\x14])"
        rb"|\x02\x01[\0\x01](?:\x02[\x41\x81\x82]|\x04[\x20\x30\x42]|\x30.\x06)|\x30.\x06[\x07-\x09]\x2a\x86\x48"
        rb"|\x02(?:\x82[\x01\x02]\x01|\x81\x81)\0)|\x30[\x43-\x46]\x02(?:\x20.{32}|\x21.{33})\x02",
    ),
    ClearFormat(
        "detached S/MIME signature",
        rb"\x30(?:\x80|\x82..)\x06\x09\x2a\x86\x48\x86\xf7\r\x01\x07\x02.{15,50}"
        rb"\x06\x09\x2a\x86\x48\x86\xf7\r\x01\x07\x01(?:\0\0|\xa0\x82..\x30\x82)",
    ),
    ClearFormat("SSH key or signature", rb"\0\0\0[\x07-\x28](?:ssh|ecdsa)-|openssh-key-v1\0|SSHSIG\0{3}\x01"),
    ClearFormat(
        "OpenPGP key or signature",
        rb"(?:[\x98\xc6].|\x99..|\xc6[\xc0-\xdf].)\x04.{4}[\x01\x11\x13\x16]"
        rb"|(?:[\x88\xc2].|\x89..|\xc2[\xc0-\xdf].)\x04[\0\x01][\x01\x11\x13\x16][\x01-\x0b]\0",
    ),
    ClearFormat("SQLite's `-shm`", rb"\x18\xe2\x2d\0\0{4}"),
    ClearFormat("macOS's `.DS_Store` and `._` files", rb"\0\0\0\x01Bud1|\0\x05\x16\x07\0\x02\0\0"),
]
_ANY = regex(b"|".join(b"(?:%s)()" % each.pattern for each in CLEAR_FORMATS), re.DOTALL)
#: These have no mark, so they go by their paths.
BY_PATH = {
    r"[0-9a-f-]{36}/(?:header|data_level0|length|link_lists)\.bin": ClearFormat("Chroma's vector index"),
    r"^(?:xl|ppt|word)/printerSettings/\w+\.bin|^layout-cache": ClearFormat("a document's page settings"),
    r"^word/fonts/\w+\.odttf": ClearFormat("a document's fonts", code_size=_all),
}
_ANY_PATH = regex("|".join(rf"({path})\Z" for path in BY_PATH))


def recognise_clear(head: bytes, path: str = "") -> ClearFormat | None:
    if (found := _ANY.match(head)) and found.lastindex:
        known = CLEAR_FORMATS[found.lastindex - 1]
        try:
            return known if not known.code_size or known.code_size(head) else None
        except struct.error:
            return None
    named = _ANY_PATH.search(path)
    return [*BY_PATH.values()][named.lastindex - 1] if named and named.lastindex else None
