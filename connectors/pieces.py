"""Cuts a large text file into pieces that several workers can search at once."""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from afterdelete.connectors.batches import CHUNK_BYTES, Piece
from afterdelete.connectors.fast_path import count_lines
from afterdelete.connectors.formats import pg_dump, wide_text
from afterdelete.connectors.formats.lance import paths as lance_paths
from afterdelete.connectors.formats.signatures import HEAD_BYTES, recognise
from afterdelete.connectors.listed_file import ListedFile
from afterdelete.connectors.patterns import regex

PIECE_BYTES = 64 << 20
#: More than any match and its context can span.
_OVERLAP = 1 << 18
#: The end of a line that is no part of wrapped base64 or hex.
_CUT = regex(rb"""(?:[",;|]|\w[ \t]\w)[^\n]{0,200}\n""")


class FilePart(NamedTuple):
    file: ListedFile
    start: int
    piece: Piece

    def chunks(self) -> Iterator[bytes]:
        size, lead = self.piece.size, self.piece.lead
        return self.file.chunks(self.start - lead, None if size is None else lead + size + _OVERLAP)


def stretches(listed: ListedFile, pulse: Callable[[int], None]) -> Iterator[FilePart]:
    """None for a file that has to be read from its start. The last runs to wherever the file then ends."""
    with open(listed.path, "rb", buffering=0) as file:
        head, status = file.read(HEAD_BYTES), os.fstat(file.fileno())
        if (
            recognise(head)
            or wide_text.wide_encoding(head)
            or b"\0" in head
            or lance_paths.split(listed.name)
            or pg_dump.DATA_FILE.fullmatch(listed.name)
        ):
            return
        start = at = lines = lines_before = 0
        file.seek(0)

        def stretch(size: int | None) -> FilePart:
            return FilePart(listed, start, Piece(min(start, _OVERLAP), size, lines_before + 1, head))

        while status.st_size - start > 2 * PIECE_BYTES and (chunk := file.read(CHUNK_BYTES)):
            pulse(0)
            if at - start >= PIECE_BYTES and (cut := _CUT.search(chunk, 0, 1 << 16)):
                yield stretch(at + cut.end() - start)
                start, lines_before = at + cut.end(), lines + chunk.count(b"\n", 0, cut.end())
            at, lines = at + len(chunk), lines + count_lines(chunk)
        yield stretch(None)
