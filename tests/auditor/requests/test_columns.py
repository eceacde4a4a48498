import pytest
from pydantic import ValidationError

from afterdelete.auditor.config.request_layout import RequestLayout

from support.people import EMAIL, ID, NAME, PHONE

OTHER = "staff@example.com"


@pytest.mark.parametrize(
    "header",
    [
        "E-Mail Address,Full Name,Mobile,Customer ID",
        "WORK EMAIL,customerName,Phone 2,stripe_customer_id",
        "Email(s),Data subject,Tel.,Account number",
        "E-Mail-Adresse,Name,Telefonnummer,Kundennummer",
        "Courriel,Nom complet,Téléphone,Numéro client",
        "Correo electrónico,Nombre,Móvil,ID de cliente",
        "邮箱,姓名,手机号,客户编号",
    ],
)
def test_common_titles_need_no_mapping(intake, header):
    assert intake.values(f"{header}\n{EMAIL},{NAME},{PHONE},{ID}") == [[EMAIL, NAME, PHONE, ID]]


@pytest.mark.parametrize(
    ("title", "cell"),
    [
        ("Reviewed By", OTHER),
        ("Agent email", OTHER),
        ("Assignee", OTHER),
        ("Assigned user ID", "u_1234567"),
        ("Handler phone", "+12025550143"),
        ("Company name", "Example Ltd"),
        ("Order ID", "12345678901"),
        ("Email verified", "2026-03-01"),
        ("Deadline", "01.04.2026"),
        ("Reply to", EMAIL),
        ("Requester name", "Pat Parent"),
        ("Data subject", "Customer"),
        ("Extension", "4021"),
    ],
)
def test_a_column_that_adds_nothing_about_the_subject_is_ignored_and_reported(intake, title, cell):
    content = f"email,name,{title}\n{EMAIL},{NAME},{cell}"
    assert (intake.values(content), intake.load(content).ignored_columns) == ([[EMAIL, NAME]], [title])


@pytest.mark.parametrize("cell", [EMAIL, f"Someone <{EMAIL}>", PHONE, "(202) 555-0143", "020 7946 0123"])
def test_an_unknown_column_of_identifiers_must_be_mapped(intake, cell):
    content = f"id,Reach\n{ID},{cell}"
    assert "row 1, column 2: this column seems to hold identifiers" in intake.refusal(content)
    assert intake.values(content, columns={"reach": "ignore"}) == [[ID]]
    assert len(intake.values(content, columns={"REACH": "email" if "@" in cell else "phone"})[0]) == 2


def test_an_address_within_notes_is_reported_but_not_searched_for(intake):
    content = f"id,Notes\n{ID},forwarded by {OTHER} today"
    assert intake.values(content) == [[ID]]
    assert "notes of column 2 were not searched" in intake.load(content).assumptions[0]


def test_a_mapping_finds_the_header_and_outranks_our_titles(intake):
    columns = {"Wer": "name", "ID": "request_id", "column 3": "email"}
    (subject,) = intake.load(f"Liste\nWer,ID,\n{NAME},7,{EMAIL}", columns=columns).each
    assert (subject.request_id, [i.value for i in subject.identifiers]) == ("7", [EMAIL, NAME])


def test_a_mapped_title_that_is_missing_is_refused_if_misspelt_and_else_reported(intake):
    content = f"email,Loyalty card\n{EMAIL},{ID}"
    assert "column 2: its title is close" in intake.refusal(content, columns={"Loyality card": "id"})
    assert "does not have" in intake.load(content, columns={"Badge": "id"}).assumptions[0]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("First name,Surname\nAl,Test", ["Al Test"]),
        ("last_name,first_name,middle_name\nTest,Al,Bo", ["Al Test", "Al Bo Test"]),
        ("First name,Last name,Maiden name\nAl,Test,Sample", ["Al Test", "Al Sample"]),
        ("Nom,Prénom\nTest,Al", ["Al Test"]),
        ("Name,Surname\nAl,Test", ["Al Test"]),
        ("Name,First name\nAl Test,Al", ["Al Test"]),
        ("Name,First name,Last name\nBo Sample,Al,Test", ["Bo Sample", "Al Test"]),
        ("First name,Last name\nNan,Null", ["Nan Null"]),
        ("姓,名\n李,示例", ["李示例"]),
    ],
)
def test_a_name_in_several_columns_is_put_together(intake, content, names):
    (subject,) = intake.load(content).each
    assert [(i.value, i.weak) for i in subject.identifiers] == [(name, False) for name in names]


def test_a_lone_first_name_is_weak_even_in_two_words(intake):
    (subject,) = intake.load(f"email,First name,Last name\n{EMAIL},Mary Ann,N/A").each
    assert [(i.value, i.weak) for i in subject.identifiers] == [(EMAIL, False), ("Mary Ann", True)]


@pytest.mark.parametrize("separator", [";", "\t", "|", ":", "~", "，"])
def test_any_separator_is_found_under_a_title(intake, separator):
    subjects = intake.load(f"[Confidential]\n\nName{separator}Mail\n\n{NAME}{separator}{EMAIL}\n")
    assert [(s.row, len(s.identifiers)) for s in subjects.each] == [(5, 2)]
    assert subjects.assumptions == ["What stands above the header in row 3 was taken as a title."]


@pytest.mark.parametrize("title", ["Customer emails", "Name:;March list", "sep=;"])
def test_a_title_is_not_taken_for_the_header(intake, title):
    assert intake.values(f"{title}\nemail;Notes\n{EMAIL};") == [[EMAIL]]


def test_a_row_of_data_is_not_taken_for_the_header(intake):
    assert intake.values(f"Full name,Channel,Fallback\n{NAME},mail,telephone") == [[NAME]]
    assert "no header row" in intake.refusal(f"{EMAIL},email\nb@example.org,phone")


def test_a_request_above_the_header_is_refused_but_a_byline_is_not(intake):
    table = "request_id,email\nR2,b@example.org"
    assert "row 1: this looks like a request" in intake.refusal(f"R1,{EMAIL}\n{table}")
    assert intake.values(f"Exported by,{OTHER}\n{table}") == [["b@example.org"]]


def test_a_second_header_in_another_order_is_refused(intake):
    assert "row 3: this is a second header" in intake.refusal(f"name,id\n{NAME},{ID}\nid,name\n7,Al Test")


@pytest.mark.parametrize(
    ("column", "cell", "values"),
    [
        ("id", "007", ["007"]),
        ("id", "NA", ["NA"]),
        ("id", "123456789012345678901234567891", ["123456789012345678901234567891"]),
        ("id", '=""007""', ["007"]),
        ("id", "'123456789012345000", ["123456789012345000"]),
        ("phone", "442,079,460,123", ["442079460123"]),
        ("phone", "+12025550143 or +12025550144", ["+12025550143", "+12025550144"]),
        ("email", "a@example.org / b@example.org", ["a@example.org", "b@example.org"]),
    ],
)
def test_a_cell_keeps_its_value(intake, column, cell, values):
    assert intake.values(f'{column}\n"{cell}"') == [values]


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("id", "1.23457E+17", "rounded"),
        ("id", "123456789012345000", "rounded"),
        ("phone", "-899", "as a sum"),
        ("name", "#REF!", "wrote an error"),
    ],
)
def test_a_value_that_a_spreadsheet_spoilt_is_refused(intake, column, cell, cause):
    message = intake.refusal(f"{column}\n\n{cell}")
    assert f"row 3, `{column}`" in message
    assert cause in message


@pytest.mark.parametrize(
    "table",
    [
        {"columns": {"email": "Contact"}},
        {"columns": {"A b": "email", "a_b": "name"}},
        {"columns": ["email"]},
        {"encoding": "klingon"},
        {"encoding": "base64"},
        {"date_order": "dym"},
        {"sheet": 0},
        {"sheet": True},
        {"sheets": 1},
    ],
)
def test_a_wrong_layout_is_refused(table):
    with pytest.raises(ValidationError):
        RequestLayout.model_validate(table)


@pytest.mark.parametrize(
    ("column", "cell", "expected"),
    [
        ("id", "cus_123456,cus_654321", ["cus_123456,cus_654321", "cus_123456", "cus_654321"]),
        ("id", "cus_123456 / cus_654321", ["cus_123456", "cus_654321"]),
        ("id", "uid=someone,ou=people", ["uid=someone,ou=people"]),
        ("name", "Al Test / Al Sample", ["Al Test", "Al Sample"]),
        ("name", "Al Test, Al Sample", ["Al Test, Al Sample", "Al Test", "Al Sample"]),
        ("name", "van der Test, Al Bo", ["van der Test, Al Bo"]),
        ("email", "al@example.org(old)", ["al@example.org"]),
    ],
)
def test_each_value_of_a_cell_is_searched_for(intake, column, cell, expected):
    assert intake.values(f'{column}\n"{cell}"') == [expected]


def test_a_placeholder_is_no_identifier_and_joins_no_two_people(intake):
    rows = "request_id,email,id\nn/a,al@example.org,pending\nn/a,bo@example.org,not found"
    assert intake.values(rows) == [["al@example.org"], ["bo@example.org"]]


def test_a_requests_rows_are_left_out_together_or_not_at_all(intake):
    rows = "request_id,id,status\nR1,a1,done\nR1,a2,duplicate\nR2,b1,denied\nR2,b2,"
    assert (intake.values(rows), [entry.where for entry in intake.load(rows).left_out]) == (
        [["a1", "a2"]],
        ["row 4", "row 5"],
    )
