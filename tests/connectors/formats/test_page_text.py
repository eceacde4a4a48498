from pathlib import Path

import pytest
import reportlab
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import Paragraph

from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.matcher import Matcher

from support.containers import pdf_of
from support.inspecting import as_file, findings_of, tally_of
from support.people import EMAIL

HEBREW, ARABIC = "דנה דוגמאית", "ليلى عبد المثال"


def counts(kind, value, draw):
    tally = tally_of(as_file(pdf_of(draw)), matcher=Matcher([Identifier(0, kind, value)]))
    return [(matches.failing, matches.doubtful) for matches in findings_of(tally).values()]


def lines(*texts, font="Helvetica"):
    def draw(page):
        page.setFont(font, 12)
        for row, text in enumerate(texts):
            page.drawString(72, 720 - 14 * row, text)

    return draw


@pytest.mark.parametrize("at", range(1, len(EMAIL)))
def test_an_address_is_found_wherever_its_line_breaks(at):
    assert counts(Kind.EMAIL, EMAIL, lines("Contact", f"Mail {EMAIL[:at]}", f"{EMAIL[at:]}, or call")) == [
        (1, 0)
    ]


@pytest.mark.parametrize("width", [25, 40, 70])
def test_an_address_is_found_in_a_narrow_column(width):
    def draw(page):
        (text := Paragraph("Mail to anne-marie.test@mail-x.example.org please")).wrap(width, 500)
        text.drawOn(page, 72, 300)

    assert counts(Kind.EMAIL, "anne-marie.test@mail-x.example.org", draw) == [(1, 0)]


@pytest.mark.parametrize(
    "texts",
    [
        ("bjoann@", "a.org"),
        ("joann@a", ".org", ".uk"),
        ("Mary Jo", "ann@a.org"),
        ("bjoann@a.org", "Leeds", "x"),
    ],
)
def test_someone_elses_wrapped_address_is_no_match(texts):
    assert counts(Kind.EMAIL, "joann@a.org", lines(*texts)) == []


@pytest.fixture(scope="module")
def font():
    """The library's own font, with some of its glyphs standing for Hebrew and Arabic letters."""
    own = TTFont("Borrowed", Path(reportlab.__file__).parent / "fonts" / "Vera.ttf")
    for code in range(0x5D0, 0x650):
        own.face.charToGlyph[code], own.face.charWidths[code] = own.face.charToGlyph[ord("n")], 600
    pdfmetrics.registerFont(own)
    return "Borrowed"


@pytest.mark.parametrize("name", [HEBREW, ARABIC])
@pytest.mark.parametrize("line", ["{}", "Customer: {} (paid)", "42 {}"])
@pytest.mark.parametrize("step", [1, -1], ids=["mirrored", "as it is read"])
def test_right_to_left_text_is_found_once_however_it_was_drawn(font, name, line, step):
    assert [
        n for n, _ in counts(Kind.NAME, name, lines("Invoice", line.format(name[::step]), font=font))
    ] == [1]


def test_the_same_words_in_another_order_do_not_fail(font):
    other = " ".join(HEBREW.split()[::-1])
    assert [n for n, _ in counts(Kind.NAME, HEBREW, lines(other[::-1], font=font))] == [0]
