"""Reads what a PDF's page shows and its text does not say: pictures, letters drawn as outlines, stamps."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Any

from pypdfium2 import raw

from afterdelete.connectors.batches import Depth, Gap, Limit, Location
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.parts import Found, Opening
from afterdelete.connectors.formats.pictures import reader

if TYPE_CHECKING:
    from PIL.Image import Image

_PIXELS_PER_POINT = 200 / 72
#: Rules and boxes have fewer segments each, and a few letters have more together.
_SEGMENTS_OF_A_SHAPE, _SEGMENTS_OF_A_WORD = 8, 60
_MOST_COMPARED = 100


def read(
    opening: Opening,
    page: Any,
    has_text: bool,
    place: Location,
    depth: Depth,
    is_new: Callable[[bytes], bool],
) -> Iterator[Found]:
    """It leaves the page's text hidden."""
    objects = list(page.get_objects())
    images = [item for item in objects if item.type == raw.FPDF_PAGEOBJ_IMAGE]
    is_drawn = bool(objects) and not has_text
    if problem := reader.obstacle(opening):
        yield from [problem.at(place)] if images or is_drawn else []
        return

    def parts(draw: Callable[[], "Image"], name: str, is_a_piece: bool = False) -> Iterator[Found]:
        try:
            transcript = reader.transcribed(opening, draw())
        except Exception as error:
            yield reader.gap_for(error, place)
            return
        found = reader.parts_of(transcript, place.inside(name), depth, is_new(transcript.text.encode()))
        yield from (item for item in found if not (is_a_piece and isinstance(item, Gap)))
        yield from [Limit(pictures=1)] if depth is Depth.LIVE and not is_a_piece else []

    # Each on its own too, since the page may crop it or draw a black bar over it.
    are_pieces = _touch(images)
    for number, image in enumerate(images, 1):
        yield from parts(partial(_bitmap, image), f"picture {number}", are_pieces)
    if are_pieces or (is_drawn and not images) or _has_outlines(objects) or _has_stamps(page):
        hidden = (raw.FPDF_PAGEOBJ_TEXT,) * has_text + (raw.FPDF_PAGEOBJ_IMAGE,) * (not are_pieces)
        yield from parts(partial(_drawn, page, [own for own in objects if own.type in hidden]), "drawing")


def _bitmap(image: Any) -> "Image":
    """With its mask, and turned as the page shows it."""
    limits.check_pixels(*image.get_px_size())
    picture: Image = image.get_bitmap(render=True).to_pil()
    return picture


def _drawn(page: Any, hidden: Sequence[Any]) -> "Image":
    from PIL import ImageChops

    for item in hidden:
        raw.FPDFPageObj_SetIsActive(item, False)
    limits.check_pixels(*(round(side * _PIXELS_PER_POINT) for side in page.get_size()))
    picture: Image = page.render(_PIXELS_PER_POINT).to_pil().convert("RGB")
    return picture.crop(ImageChops.invert(picture).getbbox() or (0, 0, 1, 1))


def _touch(images: Sequence[Any]) -> bool:
    """A scanner may store a page in strips, or in layers."""
    bounds = [image.get_bounds() for image in images[:_MOST_COMPARED]]
    return len(images) > _MOST_COMPARED or any(
        all(one[low] < other[low + 2] + 1 and other[low] < one[low + 2] + 1 for low in (0, 1))
        for one, other in combinations(bounds, 2)
    )


def _has_outlines(objects: Sequence[Any]) -> bool:
    counts = (raw.FPDFPath_CountSegments(item) for item in objects if item.type == raw.FPDF_PAGEOBJ_PATH)
    return bool(sum(count for count in counts if count > _SEGMENTS_OF_A_SHAPE) >= _SEGMENTS_OF_A_WORD)


def _has_stamps(page: Any) -> bool:
    kinds = set()
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        kinds.add(raw.FPDFAnnot_GetSubtype(note := raw.FPDFPage_GetAnnot(page, number)))
        raw.FPDFPage_CloseAnnot(note)
    return not kinds.isdisjoint([raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_INK])
