"""Reads an Outlook message, or one of its recipients or attachments. Each property is a stream."""

import re
import struct
from collections.abc import Iterator

from afterdelete.connectors.batches import Gap, Location, Reason, Stream
from afterdelete.connectors.formats import headerless
from afterdelete.connectors.formats.compound import structures
from afterdelete.connectors.formats.compound.storage import Storage
from afterdelete.connectors.formats.parts import Found, Member, Plain, as_gap, pieces_of
from afterdelete.connectors.formats.signatures import HEAD_BYTES, recognise
from afterdelete.connectors.formats.windows_text import from_utf16, in_utf8

FIXED = "__properties_version1.0"
#: Its id and its type. The values of a list are numbered.
_PROPERTY = re.compile(r"__substg1\.0_([0-9A-F]{4})([01])([0-9A-F]{3})(-[0-9A-F]{8})?", re.IGNORECASE)
_NARROW, _WIDE = "01E", "01F"
_CLASS, _BODY, _RTF, _HTML, _CONTENT = "001A", "1000", "1009", "1013", "3701"
#: An attachment's, the best first.
_NAMES = ("3707", "3704", "3001")
_HTML_CODE_PAGE, _CODE_PAGE = 0x3FDE0003, 0x3FFD0003
_STORED_RTF = b"MELA"
_SEALED = re.compile(rb"(?i)IPM\.Note\.(?:SMIME|Secure|rpmsg.*)")
#: Entry ids, search keys and the like. Anything longer has to be understood as a file.
_LONGEST_STRUCTURE = 4096


def name_of(storage: Storage) -> str:
    names = (
        from_utf16(storage.peek(f"__substg1.0_{own}0{_WIDE}"))
        or storage.peek(f"__substg1.0_{own}0{_NARROW}").decode("cp1252", "replace")
        for own in _NAMES
    )
    return next(filter(None, names), "attachment").strip("\0")


def read(location: Location, storage: Storage) -> Iterator[Found]:
    attachment, fixed = name_of(storage), storage.take(FIXED)
    texts, others = list[bytes](), [fixed]
    for found in filter(None, map(_PROPERTY.fullmatch, sorted(storage.streams))):
        value, own, kind = storage.streams.pop(found[0]), found[1].upper(), found[3].upper()
        is_text = kind in (_NARROW, _WIDE) and (found[2] == "0" or bool(found[4]))
        if is_text:
            value = (from_utf16(value).encode() if kind == _WIDE else value).rstrip(b"\0")
        if own == _CLASS and _SEALED.fullmatch(value):
            yield Gap(location, Reason.ENCRYPTED, "The mail is in S/MIME, or its rights are managed.")
        if own in (_BODY, _HTML):
            page = None if kind == _WIDE else _number(fixed, _HTML_CODE_PAGE)
            yield from _body(location.inside("body"), value, page)
        elif own == _RTF:
            yield from _rich_body(location.inside("body"), value)
        elif own == _CONTENT:
            yield Member(attachment, pieces_of(value))
        elif is_text:
            texts += dict.fromkeys(
                [value, value if kind == _WIDE else in_utf8(value, _number(fixed, _CODE_PAGE))]
            )
        elif _is_a_file(value):
            yield Stream(location.inside(f"property {own}"), pieces_of(value))
        else:
            others.append(value)
    yield Plain(location.inside("headers"), pieces_of(b"\n".join(texts)), is_understood=True)
    yield from structures.read(location.inside("headers"), bytes(4).join(others))


def _number(fixed: bytes, tag: int) -> int:
    """Each property takes 16 bytes, after a header that may take 8."""
    for at in range(len(fixed) % 16, len(fixed) - 15, 16):
        if (entry := struct.unpack_from("<I4xI", fixed, at))[0] == tag:
            return int(entry[1])
    return 0


def _body(location: Location, value: bytes, code_page: int | None) -> Iterator[Found]:
    """The code page may be wrong, so the bytes are searched too."""
    for text in dict.fromkeys([value, value if code_page is None else in_utf8(value, code_page)]):
        yield Stream(location, pieces_of(text))
    if b"-----BEGIN PGP MESSAGE" in value[1:]:
        yield Gap(location, Reason.ENCRYPTED, "The mail is in PGP or S/MIME.")


def _rich_body(location: Location, value: bytes) -> Iterator[Found]:
    try:
        import compressed_rtf

        is_stored = not value or value[8:12] == _STORED_RTF
        text = value[16:] if is_stored else compressed_rtf.decompress(value)
    except Exception as error:
        yield as_gap(error, location, "compressed RTF")
        yield Plain(location, pieces_of(value), is_excused=True)
    else:
        yield Stream(location, pieces_of(text))
        yield from structures.read(
            location, b"" if is_stored else value[4 + int.from_bytes(value[:4], "little") :]
        )


def _is_a_file(value: bytes) -> bool:
    signature = recognise(value[:HEAD_BYTES])
    is_known = signature and not signature.is_text and len(value) > headerless.LONGEST_KEY
    return bool(is_known) or len(value) > _LONGEST_STRUCTURE
