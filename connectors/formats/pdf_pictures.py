"""Reads what a PDF's page shows and its text does not say: pictures, letters drawn as outlines, stamps."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pypdfium2 import raw

from afterdelete.connectors.batches import Depth, Gap, Limit, Location
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.parts import Found, Opening, mapped
from afterdelete.connectors.formats.pictures import reader

if TYPE_CHECKING:
    from PIL.Image import Image

_PIXELS_PER_POINT = 200 / 72
#: Rules and boxes have fewer segments each, and a few letters have more together.
_SEGMENTS_OF_A_SHAPE, _SEGMENTS_OF_A_WORD = 8, 60
_MOST_COMPARED = 100


@dataclass
class PdfPictures:
    """Of one revision of a document."""

    opening: Opening
    file: Path
    depth: Depth
    is_new: Callable[[bytes], bool]

    def of_page(self, page: Any, has_text: bool, place: Location) -> Iterator[Found]:
        """It leaves the page's text hidden."""
        objects = list(page.get_objects())
        images = [item for item in objects if item.type == raw.FPDF_PAGEOBJ_IMAGE]
        is_drawn = bool(objects) and not has_text
        if problem := reader.obstacle(self.opening):
            yield from [problem.at(place)] if images or is_drawn else []
            return
        are_pieces = _touch(images)
        for number, image in enumerate(images, 1):
            found = self._read(_views_of(image), place.inside(f"picture {number}"))
            yield from (item for item in found if not (are_pieces and _is_about_the_whole(item)))
        if are_pieces or (is_drawn and not images) or self._may_draw_letters(page, objects):
            kinds = (raw.FPDF_PAGEOBJ_TEXT,) * has_text + (raw.FPDF_PAGEOBJ_IMAGE,) * (not are_pieces)
            hidden = [item for item in objects if item.type in kinds]
            yield from self._read(_drawn(page, hidden), place.inside("drawing"))

    def _read(self, views: Iterator["Image"], place: Location) -> Iterator[Found]:
        """A further view of one picture may be cut anywhere, so it is no gap if the first gave text."""
        texts = set[str]()
        try:
            for view in views:
                own = reader.transcribed(self.opening, view)
                is_new = own.text not in texts and self.is_new(own.text.encode())
                own = own._replace(has_illegible_text=False) if any(texts) else own
                yield from reader.parts_of(own, place, self.depth, is_new)
                texts.add(own.text)
        except Exception as error:
            yield reader.gap_for(error, place)
        else:
            yield Limit(pictures=int(self.depth is Depth.LIVE))

    def _may_draw_letters(self, page: Any, objects: Sequence[Any]) -> bool:
        counts = [raw.FPDFPath_CountSegments(item) for item in objects if item.type == raw.FPDF_PAGEOBJ_PATH]
        has_outlines = sum(count for count in counts if count > _SEGMENTS_OF_A_SHAPE) >= _SEGMENTS_OF_A_WORD
        return has_outlines or (bool(counts) and self._has_patterns) or _has_stamps(page)

    @cached_property
    def _has_patterns(self) -> bool:
        """A browser prints a background picture as a shape's fill, and the library does not list that."""
        with mapped(self.file) as data:
            return bool(re.search(rb"/PatternType\s*1", data))


def _is_about_the_whole(item: Found) -> bool:
    """A strip of a page is no picture, and its halves of letters are no gap."""
    return isinstance(item, Limit) or (isinstance(item, Gap) and item.detail == reader.ILLEGIBLE)


def _views_of(image: Any) -> Iterator["Image"]:
    """As it is stored, since the page may crop or cover it. And with its mask, which may be all its shape."""
    from PIL import ImageOps

    limits.check_pixels(*image.get_px_size())
    stored = image.get_bitmap().to_pil()
    yield ImageOps.mirror(stored) if _is_mirrored(image) else stored
    shown = image.get_bitmap(render=True).to_pil()
    if shown.has_transparency_data and shown.getchannel("A").getextrema()[0] < 255:
        yield ImageOps.mirror(shown) if _is_mirrored(image.container) else shown


def _is_mirrored(item: Any) -> bool:
    if item is None:
        return False
    matrix = item.get_matrix()
    return bool(matrix.a * matrix.d < matrix.b * matrix.c) != _is_mirrored(item.container)


def _drawn(page: Any, hidden: Sequence[Any]) -> Iterator["Image"]:
    from PIL import ImageChops

    for item in hidden:
        raw.FPDFPageObj_SetIsActive(item, False)
    limits.check_pixels(*(round(side * _PIXELS_PER_POINT) for side in page.get_size()))
    picture = page.render(_PIXELS_PER_POINT).to_pil().convert("RGB")
    yield picture.crop(ImageChops.invert(picture).getbbox() or (0, 0, 1, 1))


def _touch(images: Sequence[Any]) -> bool:
    """A scanner may store a page in strips, or in layers."""
    bounds = [image.get_bounds() for image in images[:_MOST_COMPARED]]
    return len(images) > _MOST_COMPARED or any(
        all(one[low] < other[low + 2] + 1 and other[low] < one[low + 2] + 1 for low in (0, 1))
        for one, other in combinations(bounds, 2)
    )


def _has_stamps(page: Any) -> bool:
    kinds = set()
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        kinds.add(raw.FPDFAnnot_GetSubtype(note := raw.FPDFPage_GetAnnot(page, number)))
        raw.FPDFPage_CloseAnnot(note)
    return not kinds.isdisjoint([raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_INK])
