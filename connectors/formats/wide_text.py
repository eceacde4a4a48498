"""Turns UTF-16 and UTF-32 text into UTF-8."""

import codecs
from collections.abc import Iterator

from afterdelete.connectors.batches import CHUNK_BYTES, Reason, Unreadable
from afterdelete.connectors.patterns import regex

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NARROW = regex(rb"(?:[ -~]|[\xc2-\xef][\x80-\xbf]{1,2}){5,}")
#: Binary data falls into these by chance. Text has a few at most, as icons.
_PRIVATE = regex("[\ue000-\uf8ff]")
_MOST_ICONS = 16
_CONTROL = regex("[\0-\x08\x0e-\x1a]")


def wide_encoding(head: bytes) -> str | None:
    candidates = [name for mark, name in _MARKS.items() if head.startswith(mark)]
    if len(head) >= 16:
        # Without a mark, the Latin letters and digits in it leave every other byte zero.
        even, odd = head[::2].count(0), head[1::2].count(0)
        if max(even, odd) > len(head) / 8 and min(even, odd) < len(head) / 50:
            candidates.append("utf-16-le" if odd > even else "utf-16-be")
    for name in candidates:
        try:
            if not _CONTROL.search(codecs.getincrementaldecoder(name)().decode(head)):
                return name
        except UnicodeError:
            continue
    return None


def transcode(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """Also keeps what reads as UTF-8: another program may have appended to the file, or the mark lied.

    That is added where a line ends, so that it cuts no word and moves no line.
    """
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    held, narrow, damaged = b"", bytearray(), False
    icons = set[str]()
    for chunk in chunks:
        text = decoder.decode(chunk)
        damaged |= "\ufffd" in text
        icons.update(_PRIVATE.findall(text))
        closed, zero, held = (held + chunk).rpartition(b"\0")
        if len(held) > CHUNK_BYTES:
            closed, held = closed + zero + held, held[-1024:]
        narrow += b"".join(b" | " + run for run in _NARROW.findall(closed))
        lines, newline, rest = text.encode().rpartition(b"\n")
        if newline or len(narrow) > CHUNK_BYTES:
            yield lines + narrow + newline + rest
            narrow.clear()
        else:
            yield rest
    yield bytes(narrow) + b"".join(b" | " + run for run in _NARROW.findall(held))
    if damaged:
        raise Unreadable(Reason.DAMAGED, f"Part of it is not valid {encoding.upper()} text.")
    if len(icons) > _MOST_ICONS:
        raise Unreadable(Reason.OPAQUE, f"It starts as {encoding.upper()} text, and goes on as binary data.")
