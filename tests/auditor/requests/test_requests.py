import csv
import io
import re
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor import InputError, Request
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.requests.files import cells
from afterdelete.auditor.requests.subjects import load_subjects

from support.people import EMAIL, ID, NAME, PHONE, SUBJECT, leaked

CLEAN = f"request_id,email,name,phone,id\nR1,{EMAIL},{NAME},{PHONE},{ID}\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("requests") / "requests.csv"

    def load(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_subjects(path)

    return load


def values(subjects):
    return [[identifier.value for identifier in subject.identifiers] for subject in subjects.each]


def public_ids(subjects):
    return subjects.public_ids(Masker(Matcher(subjects.identifiers)))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("request_id,email", '"Request ID","E-Mail"'),
        "Erasure requests, March\n\n" + CLEAN + ",,,,\n\n",
        CLEAN + CLEAN,
        CLEAN.replace(EMAIL, f"Someone <{EMAIL}>").replace(PHONE, f"'{PHONE}"),
        f"request_id,email,name,phone,id\nR1,{EMAIL},N/A\nR1,,{NAME},{PHONE},{ID}",
    ],
)
def test_files_as_people_save_them_read_alike(load, content):
    subjects = load(content)
    assert (values(subjects), public_ids(subjects)) == ([[EMAIL, NAME, PHONE, ID]], ["R1"])


def test_a_cell_may_hold_several_values(load):
    subjects = load(
        'email,phone,id,text\n"a@example.org, b@example.org",+12025550143 / +12025550144,7;8.0,"a, b; c"'
    )
    assert values(subjects) == [
        ["a@example.org", "b@example.org", "+12025550143", "+12025550144", "7", "8", "a, b; c"]
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header row"),
        (f"{EMAIL}\n", "no header row"),
        ("email\n", "no request under the header"),
        (CLEAN + "R2,,,,\n", "row 3: the request has no identifier"),
        (f"email\n{NAME}", "row 2, `email`: this is no email"),
        ("phone\n4.42079E+11", "row 2, `phone`: a spreadsheet has rounded"),
        (f"phone\n{NAME}", "row 2, `phone`: this is no phone"),
        ('id\n"1,234"', "row 2, `id`: this is either one number"),
        ("name\nRen?e D'Example", "letters were lost"),
        ("text\n!!", "too little"),
        (f"name\n<b>{NAME}</b>", "more than a name"),
        (f"name,emial\n{NAME},{EMAIL}", "column 2: unknown column. Did you mean `email`?"),
        (f"name,billing mail\n{NAME},{EMAIL}", "column 2: this column seems to hold identifiers"),
        (f"name,\n{NAME},{EMAIL}", "column 2: this column has no name"),
        (f"request_id,name\nR1,{NAME},{EMAIL}", "row 2: it has more cells"),
        (f'name\n"{NAME}\nOther Person\n', "row 2: this is not valid CSV"),
        (b"\xef\xbb\xbf" + CLEAN.encode("cp1252"), "line 2: the text is not valid utf-8"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_a_wrong_file_is_refused_with_its_place_and_no_identifier(load, content, message):
    with pytest.raises(InputError) as raised:
        load(content)
    assert message in str(raised.value)
    assert "requests.csv" in str(raised.value)
    assert not leaked(str(raised.value))


def test_a_line_break_parts_two_names_but_not_one(load):
    assert values(load('name\n"Al Test\nBo Test"\n"Al\nTest"')) == [["Al Test", "Bo Test"], ["Al\nTest"]]


def test_other_columns_are_reported_as_ignored(load):
    assert load(f"email,Date,\n{EMAIL},2026-03-01,x").ignored_columns == ["Date", "column 3"]


def test_the_row_number_stands_in_for_an_id_that_is_missing_or_personal(load):
    rows = [
        ",7",
        f"for {ID},{ID}",
        "x@example.com,8",
        "9,9",
        "REQ-1,1",
        "row-2,2",
        "+1 202 555 0143,3",
        "for-ab1,ab1",
        "202-555-0143,4",
        "user_5,5",
    ]
    expected = ["row-2+", "row-3", "row-4", "row-5", "REQ-1", "row-2", "row-8", "row-9", "row-10", "row-11"]
    assert public_ids(load("\n".join(["request_id,id", *rows]))) == expected


@pytest.mark.parametrize(
    ("shared", "weak"),
    [
        ("ｎａｍｅ.", [NAME]),
        ("Name; phone", [NAME, PHONE]),
        ("020 7946 0123", [PHONE]),
        ("Bo Test", ["Bo Test"]),
    ],
)
def test_shared_takes_kinds_or_values(load, shared, weak):
    subjects = load(f"email,name,phone,shared\n{EMAIL},{NAME},{PHONE},{shared}")
    assert [i.value for i in subjects.identifiers if i.weak] == weak


def test_a_request_does_not_print_its_identifiers():
    assert not leaked(repr(SUBJECT), repr(load_subjects(SUBJECT)))


def test_no_request_and_a_repeated_request_id_are_refused():
    for requests in ([], [SUBJECT, SUBJECT], Request(request_id="R")):
        with pytest.raises(InputError):
            load_subjects(requests)


@given(
    st.lists(st.text(',;|"\tab是 ').map("fa{}ct".format), min_size=1, max_size=4), st.sampled_from(",;\t|")
)
def test_what_a_csv_writer_wrote_is_read_back(load, texts, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("request_id", "text"), *enumerate(texts)])
    assert values(load(text.getvalue())) == [[value] for value in texts]


@given(
    st.one_of(
        st.binary(), st.text(st.characters(codec="utf-8")).map("email,name,phone,id,text,shared\n{}".format)
    )
)
def test_any_file_is_read_or_refused(load, content):
    try:
        subjects = load(content)
    except InputError:
        return
    assert len(public_ids(subjects)) == len(subjects.each) > 0


@pytest.mark.parametrize(
    "given",
    [
        date(2026, 3, 1),
        "2026-03-01",
        "2026-03-02T01:30:00+02:00",
        datetime(2026, 2, 28, 20, tzinfo=timezone(timedelta(hours=-8))),
    ],
)
def test_a_request_takes_days_moments_and_iso_strings(given):
    (subject,) = load_subjects(replace(SUBJECT, received=given, erased=given, regime="GDPR")).each
    assert (subject.received, subject.erased, subject.regime) == (date(2026, 3, 1), date(2026, 3, 1), "gdpr")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"received": "01/02/2026"}, "`received`: this is no date"),
        ({"erased": 46000}, "`erased`: this is no date"),
        ({"received": "2026-03-02", "erased": "2026-03-01"}, "before the request was received"),
        ({"erased": datetime.now(UTC) + timedelta(days=3)}, "in the future"),
        ({"regime": "lgpd"}, "`regime`: write gdpr or ccpa"),
        ({"extension": "no"}, "`extension`: give True or False"),
    ],
)
def test_a_request_with_wrong_particulars_is_refused(fields, message):
    with pytest.raises(InputError, match=f"request 1, .*{message}"):
        load_subjects(replace(SUBJECT, **fields))


def test_an_erasure_may_be_dated_tomorrow_for_time_zones_ahead():
    tomorrow = datetime.now(UTC).date() + timedelta(days=1)
    assert load_subjects(replace(SUBJECT, erased=tomorrow)).each[0].erased == tomorrow


def test_a_request_without_a_file_loads_no_table_library():
    code = (
        "import sys; from afterdelete.auditor.requests.subjects import Request, load_subjects;"
        "load_subjects(Request(email='a@example.org'));"
        "print(sorted({'pandas', 'python_calamine', 'dateutil'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@given(
    st.sampled_from(list(cells._SIMPLE)).flatmap(
        lambda role: st.tuples(
            st.just(role),
            st.from_regex(re.compile(cells._SIMPLE[role].pattern, cells._SIMPLE[role].flags), fullmatch=True),
        )
    )
)
def test_a_simple_cell_would_be_neither_parted_nor_cleaned(own):
    assert list(cells._pairs(*own)) == [own]


def test_among_many_request_ids_just_those_that_give_someone_away_are_replaced():
    ids = {n: f"REQ-{n}" for n in range(250)} | {7: "marlowe-1", 99: "acct_778899", 100: "Quill", 249: "a b"}
    requests = [Request(request_id=id, email=f"p{n}@example.org") for n, id in ids.items()]
    requests[3] = Request(request_id="REQ-3", name="Tess Marlowe", id="acct_778899")
    requests[100] = Request(request_id="Quill", name="Ida Quillfeather")
    subjects = load_subjects(requests)
    shown = subjects.public_ids(Masker(Matcher(subjects.identifiers)))
    assert dict(enumerate(shown)) == ids | {n: f"row-{n + 1}" for n in (7, 99, 100)}
