"""Draws small pictures of text."""

from pathlib import Path

import pytest
import reportlab
from PIL import Image, ImageDraw, ImageFont
from pillow_heif import register_heif_opener

from support.containers import written

LATIN = Path(reportlab.__path__[0], "fonts/Vera.ttf")
#: It has Chinese, Korean and Cyrillic letters.
_WIDE = Path("/usr/share/fonts/truetype/wqy/wqy-microhei.ttc")
#: By the name of their signature.
FORMATS = {name: [name] for name in ("PNG", "JPEG", "GIF", "TIFF", "BMP", "WebP")} | {
    "HEIC or AVIF": ["HEIF", "AVIF"]
}

register_heif_opener()


def wide_font():
    return _WIDE if _WIDE.exists() else pytest.skip("fonts-wqy-microhei is not installed")


def picture(*lines, font=LATIN, size=16, ink="black", paper="white", mode="RGB"):
    face = ImageFont.truetype(font, size)
    width = max((int(face.getlength(line)) for line in lines), default=size)
    page = Image.new(mode, (width + 2 * size, (2 * len(lines) + 1) * size), paper)
    for row, line in enumerate(lines):
        ImageDraw.Draw(page).text((size, (2 * row + 1) * size), line, ink, face)
    return page


def saved(page, kind="PNG", **options):
    return written(lambda buffer: page.save(buffer, kind, **options))
