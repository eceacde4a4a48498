"""Finds identifiers in encodings that look like binary data: by a few of their bytes, then by decoding."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from afterdelete.auditor.matching.characters import is_unspaced
from afterdelete.auditor.matching.identifiers import Identifier
from afterdelete.auditor.matching.literals import Literals

_REACH = 400
#: No byte below the digits is ever part of a longer character.
_BETWEEN_CHARACTERS = re.compile(rb"[\0-/]")
_ENCODINGS = ("gb18030", "cp932", "utf-16-le", "utf-16-be", "utf-32-le")


class Legacy:
    def __init__(self, identifiers: Sequence[Identifier]) -> None:
        anchors = {
            (anchor, encoding, identifier)
            for identifier in identifiers
            if not identifier.value.isascii()
            for text in _anchor_texts(unicodedata.normalize("NFC", identifier.value))
            for encoding in _ENCODINGS
            if (anchor := text.encode(encoding, "ignore")).decode(encoding, "ignore") == text
            and anchor != text.encode()
        }
        self._anchors = Literals(
            (anchor, len(anchor), (encoding, identifier)) for anchor, encoding, identifier in anchors
        )

    def passages(self, data: bytes) -> Iterator[tuple[int, int, Identifier, bytes, int]]:
        """For each anchor its span, whose it is, the text around it as UTF-8, and its offset in that."""
        for start, end, (encoding, identifier) in self._anchors.find(data):
            low = max(start - _REACH, 0)
            if encoding.startswith("utf"):
                low += (start - low) % 4
            elif low and (sync := _BETWEEN_CHARACTERS.search(data, low, start)):
                low = sync.start()
            else:
                low += (start - low) % 2 * bool(low)
            before = data[low:start].decode(encoding, "replace")
            text = data[low : end + _REACH].decode(encoding, "replace")
            if text.startswith(
                before + data[start:end].decode(encoding)
            ):  # Else it starts inside a character.
                yield start, end, identifier, text.encode(), len(before.encode())


def _anchor_texts(value: str) -> set[str]:
    """Two or three characters around the last one that is not ASCII, in the likely cases and spacings."""
    letters = [at for at, character in enumerate(value) if not character.isascii() and character.isalpha()]
    if not letters:
        return set()
    last = letters[-1]
    if is_unspaced(value[last]):
        pair = value[: last + 1].replace(" ", "").replace("\u3000", "")[-2:]
        return {space.join(pair) for space in ("", " ", "\u3000")} if len(pair) == 2 else set()
    word = next(found for found in re.finditer(r"\w+", value) if found.end() > last)
    around = value[max(min(last - 1, word.end() - 3), word.start()) :][:3]
    return {around, around.lower(), around.upper(), around.capitalize()}
