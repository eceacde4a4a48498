import gzip
import io
import mailbox
import zipfile
from email.message import EmailMessage

import docx
import openpyxl
import pptx
import pypdfium2
import pytest
from odf import opendocument, table, text
from reportlab.lib.pdfencrypt import StandardEncryption

from support.containers import pdf_of, written, zipped
from support.inspecting import in_file
from support.people import CHINESE_NAME, EMAIL, NAME, PHONE


def word(name):
    document = docx.Document()
    paragraph = document.add_paragraph("Dear " + name[:3])
    paragraph.add_run(name[3:8]).bold = True
    paragraph.add_run(name[8:])
    return written(document.save)


def slides(name):
    deck = pptx.Presentation()
    paragraph = deck.slides.add_slide(deck.slide_layouts[0]).notes_slide.notes_text_frame.paragraphs[0]
    for piece in (name[:3], name[3:]):
        paragraph.add_run().text = piece
    return written(deck.save)


def workbook(name):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("old")
    sheet.sheet_state = "hidden"
    for row in (["first name", "city", "last name"], [name.split()[0], "Paris", name.split()[1]]):
        sheet.append(row)
    return written(book.save)


def split_paragraph(name):
    paragraph = text.P(text=name[:3])
    paragraph.addElement(text.Span(text=name[3:]))
    return paragraph


def open_text(name):
    document = opendocument.OpenDocumentText()
    document.text.addElement(split_paragraph(name))
    return written(document.write)


def open_sheet(name):
    document = parent = opendocument.OpenDocumentSpreadsheet()
    parent = document.spreadsheet
    for element in (table.Table(name="t"), table.TableRow(), table.TableCell(), split_paragraph(name)):
        parent.addElement(element)
        parent = element
    return written(document.write)


def page(name):
    return f"<html><p>Dear <b>{name[:3]}</b>{name[3:]}</p></html>".encode()


def pdf(name):
    return pdf_of(lambda canvas: canvas.drawString(72, 720, f"Invoice for {name}"))


@pytest.mark.parametrize(
    ("write", "location"),
    [
        (word, "f › word/document.xml"),
        (slides, "f › ppt/notesSlides/notesSlide1.xml"),
        (workbook, "f › old › first name"),
        (open_text, "f › content.xml"),
        (open_sheet, "f › content.xml"),
        (page, "f"),
        (pdf, "f › page 1"),
    ],
)
def test_a_document_shows_the_name_however_it_is_split_and_passes_with_another(write, location):
    assert in_file(write(NAME)) == ({location}, set())
    assert in_file(write("Bodo Sampleton")) == (set(), set())


def test_two_paragraphs_are_not_joined_into_an_address():
    assert in_file(f"<p>{EMAIL[:9]}</p><p>{EMAIL[9:]}</p>".encode())[0] == set()


def test_a_workbooks_numbers_links_and_strings_that_no_cell_uses_are_read():
    book = openpyxl.Workbook()
    book.active.append([int(PHONE), f'=HYPERLINK("mailto:{EMAIL}")', "plain"])
    with zipfile.ZipFile(io.BytesIO(written(book.save))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["xl/sharedStrings.xml"] = members.get("xl/sharedStrings.xml", b"<sst></sst>").replace(
        b"</sst>", f"<si><t>{CHINESE_NAME}</t></si></sst>".encode()
    )
    assert in_file(zipped(members)) == (
        {"f › Sheet › column 1", "f › xl/worksheets/sheet1.xml", "f › xl/sharedStrings.xml"},
        set(),
    )


def test_a_workbook_with_cells_in_far_corners_is_read_as_xml():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "plain", EMAIL
    seen, reasons = in_file(written(book.save))
    assert ([location.endswith(".xml") for location in seen], reasons) == ([True], set())


@pytest.mark.parametrize(
    "add",
    [
        lambda canvas: canvas.setAuthor(CHINESE_NAME),
        lambda canvas: canvas.setTitle(NAME),
        lambda canvas: canvas.linkURL(f"mailto:{EMAIL}", (0, 0, 9, 9)),
        lambda canvas: canvas.textAnnotation(EMAIL, (0, 0, 9, 9)),
        lambda canvas: canvas.acroForm.textfield(value=EMAIL),
    ],
)
@pytest.mark.parametrize("encrypt", [None, StandardEncryption("", "owner-only")])
def test_a_pdfs_metadata_links_notes_and_forms_are_read(add, encrypt):
    encrypt = encrypt and StandardEncryption("", "owner-only")
    data = pdf_of(lambda canvas: (canvas.drawString(72, 720, "Invoice"), add(canvas)), encrypt=encrypt)
    assert in_file(data) == ({"f › notes and metadata"}, set())


def test_a_pdf_with_a_password_is_a_gap():
    assert in_file(pdf_of(encrypt="invented")) == (set(), {"encrypted"})


def test_a_page_that_a_later_edit_replaced_is_found_as_history():
    first = pdf(EMAIL)
    content = first[: first.index(b"stream")].rsplit(b" 0 obj", 1)[0].split()[-1]
    root, before = first.split(b"/Root ")[1].split()[0], first.split(b"startxref")[1].split()[0]
    text = b"BT /F1 12 Tf 72 720 Td (Redacted) Tj ET"
    update = b"%s 0 obj\n<< /Length %d >>\nstream\n%s\nendstream\nendobj\n" % (content, len(text), text)
    update += (
        b"xref\n%s 1\n%010d 00000 n \ntrailer\n<< /Size 99 /Root %s 0 R /Prev %s >>\nstartxref\n%d\n%%%%EOF\n"
        % (
            content,
            len(first),
            root,
            before,
            len(first) + len(update),
        )
    )
    assert pypdfium2.PdfDocument(first + update)[0].get_textpage().get_text_range() == "Redacted"
    assert in_file(first + update) == ({"f › earlier revision › page 1"}, set())


def test_an_mboxs_encoded_headers_bodies_and_attachments_are_read(tmp_path):
    mails = [EmailMessage() for _ in range(4)]
    mails[0].set_content("plain\nFrom here on")
    mails[1]["Subject"] = f"关于{CHINESE_NAME}"
    mails[2].set_content(f"{'x' * 70} {CHINESE_NAME}", charset="big5", cte="base64")
    mails[3].add_attachment(gzip.compress(EMAIL.encode()), "application", "gzip", filename="users.gz")
    box = mailbox.mbox(tmp_path / "box")
    for mail in mails:
        mail["From"] = "jobs@example.com"
        box.add(mail)
    box.close()
    expected = {"f › mail 2 › headers", "f › mail 3 › body", "f › mail 4 › users.gz"}
    assert in_file((tmp_path / "box").read_bytes(), 99) == (expected, set())


def test_a_flipped_bit_in_a_pdfs_page_is_a_gap():
    data = bytearray(pdf(EMAIL))
    data[data.index(b"stream") + 60] ^= 1
    assert "damaged" in in_file(bytes(data))[1]


def test_tracked_deletions_are_read():
    runs = "".join(
        f"<w:del><w:r><w:delText>{piece}</w:delText></w:r></w:del>" for piece in (EMAIL[:6], EMAIL[6:])
    )
    assert in_file(f"<w:p>{runs}</w:p>".encode())[0] == {"f"}


def test_an_encrypted_mail_is_a_gap():
    inline, enveloped = EmailMessage(), EmailMessage()
    inline.set_content("See below\n-----BEGIN PGP MESSAGE-----\n")
    enveloped.set_content(b"0\x80", "application", "pkcs7-mime")
    assert [in_file(mail.as_bytes())[1] for mail in (inline, enveloped)] == [{"encrypted"}] * 2
