"""Turns UTF-16 and UTF-32 text into UTF-8."""

import codecs
import re
from collections.abc import Iterator

from afterdelete.connectors.batches import Reason, Unreadable

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CONTROL = re.compile("[\0-\x08\x0e-\x1a]")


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
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for chunk in chunks:
            yield decoder.decode(chunk).encode()
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise Unreadable(Reason.DAMAGED, f"It starts as {encoding.upper()} text and then is not.") from error
