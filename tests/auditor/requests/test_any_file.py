import csv
import io
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from afterdelete.auditor import InputError, Request
from afterdelete.auditor.requests.subjects import load_subjects

WORD = st.from_regex(r"[A-Z][a-z]{1,4}[éüñł]?[a-z]", fullmatch=True)
PERSON = st.fixed_dictionaries(
    {
        "email": st.from_regex(r"[a-z]{1,6}(\+[0-9])?@example\.org", fullmatch=True),
        "name": st.tuples(WORD, st.sampled_from([" ", ", ", "-"]), WORD).map("".join) | st.just("李示例"),
        "phone": st.from_regex(r"(\+44|0)20 ?7946 ?0[0-9]{3}", fullmatch=True),
        "id": st.from_regex(r"NA|true|(u_)?[0-9]{0,20}[1-9]", fullmatch=True),
        "text": st.text(',;|"\tab是 \n').map("fa{}ct".format),
        "received": st.dates().map(str),
    }
)
TITLES = "email,Name,First name,Surname,phone,Customer ID,Subject Identity,received,erased,type,shared,Notes,"
CELL = st.text(max_size=8) | st.text("0123456789./-:+ eE,{}'@TZ", max_size=22) | st.just("")
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | CELL,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from([*TITLES.split(","), "requests", "identifiers", "value"]), inner, max_size=4
        )
    ),
)


def as_csv(rows, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


def essence(subjects):
    return [(s.identifiers, s.received) for s in subjects.each]


@settings(max_examples=60)
@given(
    st.lists(PERSON, min_size=1, max_size=3),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32-le"]),
)
def test_the_same_people_read_alike_in_every_format(intake, people, separator, encoding):
    titles = list(people[0])
    rows = [["Erasures"], [], list(map(str.upper, titles)), *([p[t] for t in titles] for p in people)]
    toml = "".join(
        "[[requests]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in p.items())
        for p in people
    )
    texts = [as_csv(rows, separator), json.dumps(people), "\n".join(map(json.dumps, people)), toml]
    expected = essence(load_subjects([Request(**person) for person in people]))
    for content in [*(text.encode(encoding) for text in texts), intake.workbook(*rows)]:
        assert essence(intake.load(content)) == expected


@given(
    st.one_of(
        st.tuples(
            st.sampled_from([b"", b"name\n", b"PK\x03\x04", b"\xff\xfe", b"[[requests]]\n"]), st.binary()
        ).map(b"".join),
        st.lists(st.tuples(st.sampled_from(TITLES.split(",")), CELL), max_size=3).map(
            lambda columns: as_csv(zip(("id", "7"), *columns, strict=True))
        ),
        JSON.map(json.dumps),
    )
)
def test_any_content_is_read_or_refused(intake, content):
    try:
        subjects = intake.load(content)
    except InputError:
        return
    assert subjects.each
    assert all(subject.identifiers for subject in subjects.each)


def test_a_long_file_loses_no_row(intake):
    rows = [[f"p{number}@example.org", "Renée Exemple"] for number in range(10_000)]
    assert intake.values(as_csv([["email", "name"], *rows]).encode("cp1252")) == rows
