"""Decodes a picture's pages or frames to the colours that a viewer would show."""

import io
from collections.abc import Iterator
from itertools import count

import numpy as np
from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.pictures.models import Pixels

#: Only these decoders see the data. Some of the library's others run a program.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
_BACKGROUNDS = (255, 0, 128)
_LEAST_CONTRAST = 48

register_heif_opener(decode_threads=1)


def pages_of(data: bytes) -> Iterator[Image.Image]:
    """Each is valid until the next is asked for, and is not decoded yet."""
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            for number in count(1):
                limits.check_pixels(*image.size)
                yield image
                # A JPEG's further pictures follow its end, and are read from there.
                if image.format == "MPO" or not _has_turned_to(image, number):
                    return
                if number == limits.PICTURE_PAGES:
                    raise Unreadable(Reason.LIMIT, f"It has more frames than the limit of {number:,}.")
    except Image.DecompressionBombError:
        raise limits.too_many_pixels() from None


def _has_turned_to(image: Image.Image, number: int) -> bool:
    try:
        image.seek(number)
    except EOFError:
        return False
    return True


def pixels_of(page: Image.Image) -> Pixels:
    # Any right angle is read, so the orientation only matters if it mirrors.
    if page.getexif().get(0x0112) in (2, 4, 5, 7):
        page = ImageOps.exif_transpose(page)
    if page.mode in ("I", "F") or page.mode.startswith("I;"):  # The library would clip these at 255.
        levels = np.nan_to_num(np.asarray(page, np.float32))
        page = Image.fromarray(((levels - levels.min()) * (255 / (np.ptp(levels) or 1))).astype(np.uint8))
    if page.has_transparency_data:
        page = _on_a_background(page.convert("RGBA"))
    return np.asarray(page if page.mode == "RGB" else page.convert("RGB"))


def _on_a_background(page: Image.Image) -> Image.Image:
    """That which hides the least of it: white letters need a dark one."""
    opacity = page.getchannel("A")
    shown = np.array(page.convert("L").histogram(opacity.point(lambda value: value > 127)))
    grey = min(_BACKGROUNDS, key=lambda own: shown[abs(np.arange(256) - own) < _LEAST_CONTRAST].sum())
    background = Image.new("RGB", page.size, (grey,) * 3)
    background.paste(page, mask=opacity)
    return background
