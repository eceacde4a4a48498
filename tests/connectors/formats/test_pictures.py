import base64
import io
import random
import struct
import subprocess
import sys
import zlib

import docx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin
from reportlab.lib.utils import ImageReader

from afterdelete.connectors import Location
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.containers import parts_of_stream
from afterdelete.connectors.formats.frames import Frame
from afterdelete.connectors.formats.parts import Pictures
from afterdelete.connectors.formats.pictures import memo, metadata, reader, recognition, transcription
from afterdelete.connectors.formats.pictures.detection import Box

from support.containers import in_mail, in_sqlite, pdf_of, tarred, written, zipped
from support.inspecting import as_file, in_cell, in_file, tally_of
from support.people import CHINESE_NAME, EMAIL
from support.pictures import FORMATS, picture, saved, wide_font

FOUND, NOTHING, GAP = ({"f"}, set()), (set(), set()), (set(), {"image"})
OTHER = "Parcels leave on Monday"
DOT = Image.new("RGB", (4, 4), "teal")
slow = pytest.mark.slow


def only_gap(data, **keys):
    (((_, reason), unread),) = tally_of(as_file(data), **keys).gaps.items()
    return reason, " ".join([*unread.details, *unread.fixes])


def with_pictures(*placed, text="Invoice"):
    """Each is a picture, and its left, bottom, width and height."""

    def draw(page):
        page.drawString(72, 780, text)
        for image, *place in placed:
            page.drawImage(ImageReader(image), *place, mask="auto")

    return pdf_of(draw)


@slow
@pytest.mark.parametrize("kind", [kind for kinds in FORMATS.values() for kind in kinds])
def test_the_text_is_read_in_every_format(kind):
    assert [in_file(saved(picture(text, size=22), kind)) for text in (EMAIL, OTHER)] == [FOUND, NOTHING]


@slow
@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "WebP", "HEIF"])
def test_every_page_and_frame_is_read(kind):
    last = picture(EMAIL, size=22)
    data = saved(Image.new("RGB", last.size, "white"), kind, save_all=True, append_images=[last])
    assert in_file(data) == ({"f › page 2"}, set())


@slow
@pytest.mark.parametrize("angle", [90, 180, 270, 12, -25])
def test_a_turned_picture_is_read_with_its_lines_in_order(angle):
    page = picture("It was signed by Renée", "D'Example on Monday", size=22)
    assert in_file(saved(page.rotate(angle, Image.BICUBIC, expand=True, fillcolor="white"))) == FOUND


@slow
def test_a_picture_that_is_stored_mirrored_is_read_as_it_is_shown():
    (exif := Image.Exif())[0x0112] = 2
    assert in_file(saved(picture(EMAIL).transpose(Image.FLIP_LEFT_RIGHT), exif=exif)) == FOUND


@slow
@pytest.mark.parametrize("ink", [(0, 0, 0), (255, 255, 255)])
def test_letters_of_any_colour_show_on_a_transparent_background(ink):
    assert in_file(saved(picture(EMAIL, ink=ink, paper=(*ink, 0), mode="RGBA"))) == FOUND


@slow
def test_a_scan_with_16_bits_is_not_clipped_to_white():
    levels = np.asarray(picture(EMAIL, mode="L"), np.uint16) * 200 + 5000
    assert in_file(saved(Image.fromarray(levels), "TIFF")) == FOUND


@slow
def test_a_long_screenshot_is_not_shrunk_until_its_text_is_gone():
    page = Image.new("RGB", (400, 9000), "white")
    page.paste(picture(EMAIL, size=14), (20, 8000))
    assert in_file(saved(page)) == FOUND


@slow
def test_a_box_that_starts_inside_a_word_is_grown_to_the_whole_word():
    pixels = np.asarray(picture(f"jo{EMAIL}", size=20))
    box = Box(np.array([[60, 18], [300, 18], [300, 46], [60, 46]], np.float32), 1)
    line = recognition.line_in(pixels, recognition.to_ends_of_words(pixels, box))
    assert "".join(letter.text for letter in line.letters) == f"jo{EMAIL}"


@slow
def test_a_box_is_grown_past_a_dot_but_not_into_another_box():
    pixels = np.asarray(picture("example.org . uk", size=20))
    first, second = (
        Box(np.array([[left, 18], [right, 18], [right, 46], [left, 46]], np.float32), 1)
        for left, right in ((16, 146), (146, 210))
    )
    grown = [recognition.to_ends_of_words(pixels, first, others) for others in ([], [second])]
    assert [box.length > first.length + 30 for box in grown] == [True, False]


@slow
def test_chinese_is_read():
    assert in_file(saved(picture(f"姓名：{CHINESE_NAME}", font=wide_font(), size=22))) == FOUND


@slow
@pytest.mark.parametrize("text", ["Иван Примеров", "김보기 예시동", "Customer name: 김보기 (active)"])
def test_a_script_that_the_model_lacks_is_a_gap(text):
    assert in_file(saved(picture(text, font=wide_font(), size=22))) == GAP


@slow
def test_text_that_is_seen_and_cannot_be_read_is_a_gap():
    page = picture(OTHER, EMAIL, size=24)
    coarse = page.resize((page.width // 5, page.height // 5), Image.BOX).resize(page.size, Image.NEAREST)
    assert in_file(saved(coarse)) == GAP


@slow
def test_a_picture_without_text_is_read_without_recognition(monkeypatch):
    monkeypatch.setattr(recognition, "letter_likelihoods", None)
    blur = Image.frombytes("RGB", (4, 4), random.Random(1).randbytes(48)).resize((200, 200), Image.BICUBIC)
    tally = tally_of(as_file(saved(blur, "JPEG")))
    assert (tally.pictures, tally.gaps) == (1, {})


def in_word(data):
    (document := docx.Document()).add_picture(io.BytesIO(data))
    return written(document.save)


@slow
@pytest.mark.parametrize(
    ("wrap", "place"),
    [
        (lambda data: tarred({"scan": data}), "f › scan"),
        (in_mail, "f › export"),
        (in_word, "f › word/media/image1.png"),
        (in_sqlite, "f › notes › body"),
        (lambda data: b'<img src="data:image/png;base64,%s">' % base64.b64encode(data), "f › base64"),
    ],
)
def test_a_picture_is_read_wherever_it_is(wrap, place):
    assert in_file(wrap(saved(picture(EMAIL)))) == ({place}, set())


@slow
def test_a_picture_in_a_cell_is_read():
    assert in_cell(saved(picture(EMAIL))) == ({"t › c"}, set())


@slow
def test_a_pdfs_pictures_are_read_also_under_a_black_bar():
    def draw(page):
        page.drawImage(ImageReader(picture(EMAIL)), 72, 600, 280, 48)
        page.rect(72, 600, 280, 48, fill=1)

    assert in_file(pdf_of(draw)) == ({"f › page 1 › picture 1"}, set())
    assert in_file(with_pictures((picture("ACME"), 72, 700, 80, 48))) == NOTHING


@slow
def test_a_pdfs_picture_is_read_if_it_is_cropped_stored_mirrored_or_only_a_mask():
    def cropped(page):
        (corner := page.beginPath()).rect(72, 600, 20, 20)
        page.clipPath(corner, stroke=0)
        page.drawImage(ImageReader(picture(EMAIL)), 72, 600, 280, 48)

    def mirrored(page):
        page.scale(1, -1)
        page.drawImage(ImageReader(picture(EMAIL).transpose(Image.FLIP_TOP_BOTTOM)), 72, -600, 280, 48)

    mask = with_pictures((picture(EMAIL, paper=(0, 0, 0, 0), mode="RGBA"), 72, 600, 280, 48))
    for data in (pdf_of(cropped), pdf_of(mirrored), mask):
        assert in_file(data) == ({"f › page 1 › picture 1"}, set())


@slow
def test_a_background_picture_that_a_browser_printed_is_read(browser):
    url = f"data:image/png;base64,{base64.b64encode(saved(picture(EMAIL, size=22))).decode()}"
    (page := browser.new_page()).set_content(f'Invoice<div style="height: 200px; background: url({url})">')
    assert in_file(page.pdf(print_background=True))[0] == {"f › page 1 › drawing"}


@slow
def test_a_scan_in_strips_is_put_together():
    page = picture(EMAIL, size=30)
    strips = [
        (page.crop((0, top, page.width, top + 10)), 72, 700 - top / 2, page.width / 2, 5)
        for top in range(0, 90, 10)
    ]
    assert in_file(with_pictures(*strips)) == ({"f › page 1 › drawing"}, set())


@slow
def test_letters_that_a_pdf_draws_as_shapes_are_read_beside_its_text():
    def draw(page):
        page.drawString(72, 780, "Invoice")
        shapes = page.beginPath()
        for y, x in np.argwhere(np.asarray(picture(EMAIL, size=24, mode="L")) < 128):
            shapes.rect(72 + x / 2, 700 - y / 2, 0.5, 0.5)
        page.drawPath(shapes, stroke=0, fill=1)

    assert in_file(pdf_of(draw)) == ({"f › page 1 › drawing"}, set())


def test_metadata_is_searched_whether_it_is_packed_or_not():
    (exif := Image.Exif())[0x013B] = EMAIL
    (packed := PngImagePlugin.PngInfo()).add_text("Author", f"{EMAIL} " * 9, zip=True)
    profile = f"\nexif\n    {len(exif.tobytes())}\n{exif.tobytes().hex()}\n"
    (magick := PngImagePlugin.PngInfo()).add_text("Raw profile type APP1", profile, zip=True)
    assert in_file(saved(DOT, "JPEG", exif=exif)) == FOUND
    assert [in_file(saved(DOT, pnginfo=own)) for own in (packed, magick)] == [({"f › metadata"}, set())] * 2


@slow
def test_a_thumbnail_that_an_edit_left_behind_is_read():
    exif = Image.Exif().tobytes() + saved(picture(EMAIL), "JPEG", quality=90)
    assert in_file(saved(DOT, "JPEG", exif=exif)) == ({"f › thumbnail"}, set())


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WebP", "BMP"])
def test_what_follows_a_pictures_end_is_opened_or_a_gap(kind):
    data = saved(DOT, kind)
    assert in_file(data + zipped({"note": f"{EMAIL} " * 9}))[0] == {"f › after its end › note"}
    assert in_file(data + random.Random(1).randbytes(999)) == (set(), {"opaque"})
    assert in_file(data + bytes(999)) == NOTHING


@given(st.sampled_from(["PNG", "JPEG", "GIF"]), st.integers(1, 40), st.binary(max_size=40), st.randoms())
def test_the_end_of_a_picture_is_found_whatever_it_holds_and_whatever_follows(kind, side, more, pick):
    noise = Image.frombytes("RGB", (side, side), random.Random(pick.random()).randbytes(3 * side * side))
    data = saved(noise, kind, progressive=side % 2, comment=b"\xff\xd9;IEND")
    assert metadata.end_of(data + more) == len(data)


@settings(max_examples=60)
@given(st.sampled_from(["PNG", "JPEG", "TIFF", "BMP", "WebP"]), st.floats(0.2, 0.8))
def test_a_picture_that_is_cut_short_is_a_gap(kind, share):
    data = saved(Image.frombytes("RGB", (4, 300), random.Random(1).randbytes(3600)), kind)
    assert in_file(data[: int(len(data) * share)]) == GAP


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_too_many_pixels_are_refused_by_the_header_alone(side, recwarn):
    data, header = saved(DOT), b"IHDR" + struct.pack(">II5B", side, side, 8, 2, 0, 0, 0)
    huge = data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:]
    assert only_gap(huge) == ("limit", "It has a picture past the limit of 120 megapixels.")


def test_too_many_frames_or_pixels_in_all_are_a_gap(monkeypatch):
    data = saved(DOT, "TIFF", save_all=True, append_images=[DOT, DOT])
    monkeypatch.setattr(limits, "PICTURE_PAGES", 3)
    assert in_file(data) == NOTHING
    monkeypatch.setattr(limits, "PICTURE_PAGES", 2)
    assert only_gap(data)[0] == "limit"
    monkeypatch.setattr(limits, "PIXELS", 15)
    monkeypatch.setattr(limits, "PIXELS_PER_BYTE", 0)
    assert [only_gap(own)[0] for own in (saved(DOT), with_pictures((DOT, 0, 0, 4, 4)))] == ["limit"] * 2


@pytest.mark.parametrize("data", [saved(DOT), with_pictures((DOT, 0, 0))], ids=["PNG", "PDF"])
def test_without_the_extra_or_with_the_switch_off_a_picture_is_a_gap_that_says_so(data, monkeypatch):
    reason, said = only_gap(data, read_pictures=False)
    assert (reason, "read_pictures = false" in said) == ("image", True)
    monkeypatch.setattr(reader, "_is_installed", lambda: False)
    reason, said = only_gap(data)
    assert (reason, 'pip install ".[images]"' in said) == ("image", True)


@slow
def test_equal_pictures_are_read_once_and_the_memo_does_not_show_their_text(tmp_path, monkeypatch):
    def text_of(data):
        frame = Frame(limits.Budget(), pictures=Pictures(memo=tmp_path))
        return b"".join(next(parts_of_stream(Location("f"), [data], frame))[0].chunks)

    first = text_of(saved(picture(EMAIL)))
    monkeypatch.setattr(transcription, "transcript_of", None)
    assert first == text_of(saved(picture(EMAIL), "BMP")) == f"{EMAIL}\n".encode()
    assert [b"example" in file.read_bytes() for file in tmp_path.iterdir()] == [False]


_ALONE = """import sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and print(event))
from afterdelete.connectors import Location
from afterdelete.connectors.formats import containers, frames, limits
frame = frames.Frame(limits.Budget())
parts = containers.parts_of_stream(Location("f"), [sys.stdin.buffer.read()], frame)
print(*next(parts)[0].chunks, "torch" in sys.modules)"""


@slow
def test_reading_opens_no_connection_and_writes_no_file(tmp_path):
    places = dict.fromkeys(["HOME", "TMPDIR", "XDG_CACHE_HOME"], str(tmp_path))
    command = [sys.executable, "-c", _ALONE]
    done = subprocess.run(command, input=saved(picture(EMAIL)), capture_output=True, env=places, cwd=tmp_path)
    assert (done.stdout.decode(), list(tmp_path.iterdir())) == (f"b'{EMAIL}\\n' False\n", [])


def test_the_memo_of_one_reading_serves_the_next(tmp_path):
    entries, read = {}, [memo.Transcript("text", [[0, 1]], False)]
    for folder in (tmp_path / "first", tmp_path / "second"):
        folder.mkdir()
        with memo.carried_over(entries, folder):
            assert memo.remembered(folder, [b"pixels"], read.pop) == ("text", [[0, 1]], False)
