"""Reads a picture: the text on each page, its metadata, and what was appended to it."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from afterdelete.connectors.batches import Depth, Gap, Limit, Location, Reason, Stream, Unreadable
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.parts import Found, Opening, Plain, as_gap, pieces_of
from afterdelete.connectors.formats.pictures.memo import Transcript, remembered

if TYPE_CHECKING:
    from PIL.Image import Image

_LIBRARIES = ("rapidocr", "onnxruntime", "cv2", "PIL", "pillow_heif")
_NO_EXTRA = Unreadable(
    Reason.IMAGE,
    "Reading the text in pictures needs the extra `images`.",
    'In the checkout, run: pip install ".[images]"',
)
_TURNED_OFF = Unreadable(
    Reason.IMAGE,
    "The store has read_pictures = false.",
    "Take that out of the config, or have a person look at the pictures and accept this gap.",
)
ILLEGIBLE = "A picture has text that could not be read: it is unclear, handwritten or in another script."


def obstacle(opening: Opening) -> Unreadable | None:
    """Why no picture can be read here."""
    return _TURNED_OFF if not opening.pictures.are_read else None if _is_installed() else _NO_EXTRA


@cache
def _is_installed() -> bool:
    return all(map(find_spec, _LIBRARIES))


def read(opening: Opening) -> Iterator[Found]:
    location, source = opening.location, opening.source
    problem = obstacle(opening)
    if not problem and len(data := source.peek(limits.VALUE_BYTES + 1)) > limits.VALUE_BYTES:
        problem = limits.too_large("picture", limits.VALUE_BYTES)
    if problem:
        yield Plain(location, source.rest(), has_lines=True, is_excused=True)
        yield problem.at(location)
        return
    source.skip(len(data))
    try:
        end = yield from _decoded(opening, data)
    except Exception as error:
        yield gap_for(error, location)
        end = len(data)
    # Most metadata stands in the file as it is.
    yield Plain(location, pieces_of(data[:end]), is_excused=True)
    if appended := data[end:].lstrip(b"\0"):
        yield Stream(location.inside("after its end"), pieces_of(appended))


def _decoded(opening: Opening, data: bytes) -> Generator[Found, None, int]:
    """Returns where the picture ends."""
    from afterdelete.connectors.formats.pictures import metadata, pages

    location, seen = opening.location, set[bytes | str]()
    for number, page in enumerate(pages.pages_of(data), 1):
        place = location.inside(f"page {number}") if number > 1 else location
        transcript = transcribed(opening, page)
        yield from parts_of(transcript, place, is_new=transcript.text not in seen)
        seen.add(transcript.text)
        for text in metadata.texts_of(page):
            if text not in seen and text not in data:
                yield Plain(location.inside("metadata"), pieces_of(text), is_excused=True)
            seen.add(text)
        for thumbnail in metadata.thumbnails_of(page) if number == 1 else ():
            yield from _thumbnail(opening, thumbnail)
    yield Limit(pictures=1)
    return metadata.end_of(data)


def _thumbnail(opening: Opening, data: bytes) -> Iterator[Found]:
    """That of any page is too small to read, so it is never a gap."""
    from afterdelete.connectors.formats.pictures.pages import pages_of

    with suppress(OSError, ValueError):
        for page in pages_of(data):
            found = parts_of(transcribed(opening, page), opening.location.inside("thumbnail"))
            yield from (item for item in found if not isinstance(item, Gap))


def transcribed(opening: Opening, page: "Image") -> Transcript:
    from afterdelete.connectors.formats.pictures.pages import pixels_of

    def transcribe() -> Transcript:
        from afterdelete.connectors.formats.pictures.transcription import transcript_of

        return transcript_of(pixels, opening.budget.pulse)

    opening.budget.add_pixels(page.width * page.height)
    pixels = pixels_of(page)
    return remembered(opening.pictures.memo, [repr(pixels.shape).encode(), pixels.data], transcribe)


def parts_of(
    transcript: Transcript, location: Location, depth: Depth = Depth.LIVE, is_new: bool = True
) -> Iterator[Found]:
    if is_new and transcript.text:
        unsure = [(start, end) for start, end in transcript.unsure]
        yield Plain(location, [transcript.text.encode()], depth, is_understood=True, unsure=unsure)
    if transcript.has_illegible_text:
        yield Gap(location, Reason.IMAGE, ILLEGIBLE)


def gap_for(error: Exception, location: Location) -> Gap:
    """Whatever is wrong with a picture, a person has to look at it. Raises what ends the whole file."""
    if isinstance(error, ImportError):
        return _NO_EXTRA.at(location)
    gap = as_gap(error, location, "a picture")
    return replace(gap, reason=Reason.IMAGE) if gap.reason is Reason.DAMAGED else gap
