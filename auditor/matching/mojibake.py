"""Undoes UTF-8 that was read as Windows-1252 or Latin-1, and stored as UTF-8 again: `ZoÃ«` for `Zoë`."""

from collections.abc import Iterator, Sequence

from afterdelete.auditor.matching.assembly import Chain, Rejoined, excerpts, regions
from afterdelete.connectors.patterns import regex

_WINDOWS = {byte: bytes([byte]).decode("cp1252", "ignore") for byte in range(0x80, 0xA0)}
_TO_LATIN = {ord(character): byte for byte, character in _WINDOWS.items() if character}
#: A character that was a UTF-8 sequence's second or later byte.
_FOLLOWER = rb"(?:\xc2[\x80-\xbf]|%s)" % b"|".join(
    b"".join(b"\\x%02x" % byte for byte in chr(code).encode()) for code in _TO_LATIN
)
_SEQUENCE = rb"\xc3(?:[\x82-\x9f]%s|[\xa0-\xaf]%s{2}|[\xb0-\xb4]%s{3}|\x83(?= ))" % ((_FOLLOWER,) * 3)
_GARBLED = regex(rb"%s(?:%s){0,63}" % (_SEQUENCE, _SEQUENCE))
SIGNS = (rb"\xc3[\x82-\xb4]" + _FOLLOWER, rb"[a-z]\xc3\x83 ")
_REACH = 16


def repaired(data: bytes, ends: Sequence[int], context: int) -> Iterator[Chain]:
    changes = (
        Rejoined(*found.span(), _original(found[0]), is_decoded=True)
        for region in regions(ends, _REACH, len(data))
        for found in _GARBLED.finditer(data, *region)
    )
    return excerpts(data, changes, context)


def _original(garbled: bytes) -> bytes:
    original = garbled.decode().translate(_TO_LATIN).encode("latin-1")
    # The second byte of à is a no-break space, which many programs turn into a plain one.
    return original + b"\xa0" if original.endswith(b"\xc3") else original


def damaged(value: str) -> set[str]:
    """Windows-1252 lacks five bytes. What a reader dropped or replaced there cannot be undone."""
    spellings = {value, value.title(), value.upper(), value.lower()}
    garbled = {text.encode(errors="replace").decode("cp1252", "replace") for text in spellings}
    return {
        text.replace("\ufffd", lost) for text in garbled if "\ufffd" in text for lost in ("\ufffd", "?", "")
    }
