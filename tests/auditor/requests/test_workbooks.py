import io
import zipfile
from datetime import date

import pytest

from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.matching.matcher import Matcher

from support.people import EMAIL, ID, NAME, PHONE, audit


def test_rows_keep_their_numbers_and_hidden_ones_are_read(intake):
    book = intake.workbook(
        [],
        [None, "Erasures"],
        [None, "Email", "ID", "Received"],
        [],
        [None, EMAIL, 42, date(2026, 1, 2)],
        [None, None, "007"],
    )
    book.active.row_dimensions[6].hidden = True
    assert [(s.row, s.received) for s in intake.load(book).each] == [(5, date(2026, 1, 2)), (6, None)]
    assert intake.values(book) == [[EMAIL, "42"], ["007"]]


@pytest.mark.parametrize("number", [442079460123, 2079460123])
@pytest.mark.parametrize("stored", [PHONE, "020 7946 0123"])
def test_a_phone_that_became_a_number_still_finds_the_person(intake, tmp_path, number, stored):
    intake.load(intake.workbook(["phone"], [number]))
    (tmp_path / "calls.log").write_text(f"called {stored} twice\n")
    assert audit({"kind": "files", "path": str(tmp_path)}, intake.path).exit_code == 1


@pytest.mark.parametrize(
    ("column", "number", "code", "values"),
    [
        ("id", 42, "00000", ["00042", "42"]),
        ("id", 1234567, '"C-"000', ["C-1234567", "1234567"]),
        ("id", 1234, "#,##0", ["1234"]),
        ("phone", 2079460123, "000\\ 0000\\ 0000", ["020 7946 0123"]),
        ("phone", 442079460123, "\\+0", [PHONE]),
        ("phone", 2025550143, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", ["202555-0143"]),
    ],
)
def test_what_a_number_format_adds_is_searched_for(intake, column, number, code, values):
    book = intake.workbook([column], [number])
    book.active["A2"].number_format = code
    assert intake.values(book) == [values]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (1234567890123456, "rounded this number to 15 digits"),
        (12.5, "has a fraction"),
        (date(2026, 1, 2), "into a date"),
        (True, "into true or false"),
        ("#N/A", "a formula's error"),
        ("=C9", "no stored result"),
    ],
)
def test_a_spoilt_cell_is_refused_only_where_it_is_needed(intake, cell, cause):
    message = intake.refusal(intake.workbook(["email", "id"], [EMAIL, 7], [None, cell]))
    assert "row 3, `id`" in message
    assert cause in message
    assert intake.values(intake.workbook(["id", "Total"], [123456789012345, cell])) == [["123456789012345"]]


def test_a_sheet_without_requests_is_reported(intake):
    book = intake.workbook(["Read me first"], March=[["email"], [EMAIL]], Empty=[])
    assert (intake.values(book), intake.left_out(book)) == ([[EMAIL]], [("sheet 1", "no header row")])


def test_among_sheets_of_people_the_config_must_choose(intake):
    book = intake.workbook(["name"], [NAME], April=[["id"], [ID]])
    book["April"].sheet_state = "hidden"
    assert "sheets 1 and 2 could each hold requests" in intake.refusal(book)
    assert intake.values(book, sheet="april") == [[ID]]
    assert intake.left_out(book, sheet=2) == [("sheet 1", "not chosen by `sheet`")]
    assert "names none of its 2 sheets" in intake.refusal(book, sheet="May")
    both = intake.load(book, sheet=[1, "April"])
    assert both.public_ids(Masker(Matcher(both.identifiers))) == ["row-2", "row-2+"]


def test_a_sheet_of_addresses_without_a_header_is_refused(intake):
    assert "sheet 2: it holds email" in intake.refusal(intake.workbook(["id"], [ID], More=[[EMAIL]]))


def test_a_damaged_or_locked_workbook_is_refused(intake):
    intake.load(intake.workbook(["email"], [EMAIL]))
    assert "damaged workbook" in intake.refusal(intake.path.read_bytes()[:-200])
    locked = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504) + "EncryptedPackage".encode("utf-16-le")
    assert "has a password" in intake.refusal(locked)


def test_an_opendocument_sheet_is_read_with_its_limit_stated(intake):
    rows = "".join(
        f'<table:table-row><table:table-cell office:value-type="string"><text:p>{cell}</text:p>'
        "</table:table-cell></table:table-row>"
        for cell in ("email", EMAIL)
    )
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<d><table:table table:name="S">{rows}</table:table></d>')
    assert intake.values(buffer.getvalue()) == [[EMAIL]]
    assert "not in xlsx format" in intake.load(buffer.getvalue()).assumptions[0]


def test_a_merged_cell_holds_for_each_of_its_rows(intake):
    rows = [["R1", "done", EMAIL], [None, None, "old@example.org"], ["R2", "denied", "al@example.org"]]
    book = intake.workbook(["request_id", "status", "email"], *rows, [None, None, "bo@example.org"])
    for cells in ("A2:A3", "B2:B3", "A4:A5", "B4:B5"):
        book.active.merge_cells(cells)
    assert intake.values(book) == [[EMAIL, "old@example.org"]]
