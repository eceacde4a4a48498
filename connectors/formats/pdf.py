"""Reads a PDF's pages, attachments and other strings, and the revisions that an edit left in it."""

import base64
import mmap
import re
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from afterdelete.connectors.batches import Depth, Gap, Location, Reason, Unreadable
from afterdelete.connectors.formats import compression, limits
from afterdelete.connectors.formats.page_text import text_of
from afterdelete.connectors.formats.parts import (
    Found,
    Member,
    Opening,
    Plain,
    Spool,
    chunks_of,
    from_file,
    mapped,
    pieces_of,
)
from afterdelete.connectors.formats.source import Source

_MOST_REVISIONS = 32
_STREAM = re.compile(rb"(?<=>>)\s*stream\r?\n")
_DEFLATED = re.compile(rb"/Filter\s*\[?\s*(/ASCII85Decode\s*)?/FlateDecode")
_UNMAPPED = re.compile("[\0-\x01\x03-\x08\x0e-\x1f\ufffd\ue000-\uf8ff]")


def read(opening: Opening) -> Iterator[Found]:
    return from_file(opening, "PDF", lambda file: _revisions(opening, file))


def _revisions(opening: Opening, file: Path) -> Iterator[Found]:
    import pypdfium2

    seen: set[int] = set()
    with mapped(file) as data:
        ends = [found.end() for found in re.finditer(rb"%%EOF", data)]
        tail = len(data) - (ends[-1] if ends else 0)
    try:
        yield from _document(opening, opening.location, file, Depth.LIVE, seen)
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower() or "security" in str(error).lower():
            raise Unreadable(Reason.ENCRYPTED, "It is protected by a password.") from None
        with mapped(file) as data:  # The pages' own operators may still spell the text.
            yield Plain(opening.location, _strings(data, all_streams=True), is_excused=True)
        raise
    if not ends or tail > 1024:
        raise Unreadable(Reason.DAMAGED, "The PDF ends early, or other data follows it.")
    if len(ends) > _MOST_REVISIONS:
        yield Gap(
            opening.location, Reason.LIMIT, f"It has more revisions than the limit of {_MOST_REVISIONS}."
        )
    for end in ends[:-1][:_MOST_REVISIONS]:
        # The first part of a file that is laid out for the web ends in the same way, and does not open.
        with Spool(opening.budget) as spool, suppress(pypdfium2.PdfiumError):
            earlier = spool.add("earlier", chunks_of(file, 0, end))
            found = _document(
                opening, opening.location.inside("earlier revision"), earlier, Depth.HISTORY, seen
            )
            yield from (item for item in found if not isinstance(item, Gap))


def _document(
    opening: Opening, location: Location, file: Path, depth: Depth, seen: set[int]
) -> Iterator[Found]:
    """`seen` keeps an earlier revision from repeating what has not changed."""
    import pypdfium2
    from pypdfium2 import raw

    from afterdelete.connectors.formats.pdf_pictures import PdfPictures

    def is_new(content: bytes) -> bool:
        was_seen = hash(content) in seen
        seen.add(hash(content))
        return depth is Depth.LIVE or not was_seen

    pictures = PdfPictures(opening, file, depth, is_new)
    with closing(pypdfium2.PdfDocument(file)) as document, Spool(opening.budget) as spool:
        for number in range(len(document)):
            with closing(document[number]) as page:
                text, place = text_of(page), location.inside(f"page {number + 1}")
                if is_new(content := text.encode("utf-8", "replace")):
                    yield Plain(place, [content], depth, is_understood=True)
                yield from pictures.of_page(page, bool(text.strip()), place)
            if len(_UNMAPPED.findall(text)) > max(len(text) / 10, 3):
                yield Gap(place, Reason.UNSUPPORTED, "The page's font does not say which letters it draws.")
        for attachment in map(document.get_attachment, range(document.count_attachments())):
            if is_new(content := bytes(attachment.get_data())):
                yield Member(attachment.get_name(), pieces_of(content))
        if is_new(content := "\n".join(document.get_metadata_dict().values()).encode("utf-8", "replace")):
            yield Plain(location.inside("notes and metadata"), [content], depth, is_understood=True)
        # A saved copy has its notes, links, form fields and metadata unpacked and unencrypted.
        document.save(copy := spool.add("copy", []), flags=raw.FPDF_REMOVE_SECURITY)
        with mapped(copy) as data:
            yield Plain(
                location.inside("notes and metadata"), filter(is_new, _strings(data)), depth, is_excused=True
            )
            if _has_corrupt_stream(data):  # The library then gives a part of the page, and no error.
                yield Gap(location, Reason.DAMAGED, "Some of the PDF's compressed content is corrupt.")
            if len(re.findall(rb"/EF\s*<<", data)) > document.count_attachments():
                yield Gap(location, Reason.UNSUPPORTED, "A file that is pinned to a page was not opened.")


def _strings(data: mmap.mmap, all_streams: bool = False) -> Iterator[bytes]:
    """All but the streams, of which only XML is kept: XMP metadata, and XFA forms."""
    done = 0
    while found := _STREAM.search(data, done):
        yield from re.split(rb"(?<=endobj)", data[done : found.end()])
        end = data.find(b"endstream", found.end())
        done = len(data) if end < 0 else end
        content = data[found.end() : min(done, found.end() + limits.VALUE_BYTES)]
        with suppress(zlib.error):
            content = zlib.decompressobj().decompress(content, limits.VALUE_BYTES)
        if all_streams or re.match(rb"\s*<[?\w][\w:]+[ >\n]", content[:64]):
            yield from pieces_of(content)
    yield from re.split(rb"(?<=endobj)", data[done:])


def _has_corrupt_stream(data: mmap.mmap) -> bool:
    for found in _STREAM.finditer(data):
        filters = _DEFLATED.search(data[max(found.start() - 512, 0) : found.start()].rpartition(b" obj")[2])
        content = data[found.end() : max(data.find(b"endstream", found.end()), found.end())]
        try:
            if filters and content.strip():
                stored = base64.a85decode(content.strip().removesuffix(b"~>")) if filters[1] else content
                deque(islice(compression.one_frame(Source([stored]), compression.zlib_stream), 1000), 0)
        except (ValueError, Unreadable):
            return True
    return False
