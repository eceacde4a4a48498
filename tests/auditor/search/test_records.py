"""A hit's record and field are found, however the record is written."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterdelete.auditor import Request
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.requests.request import identifiers_of
from afterdelete.auditor.search.results import Matched
from afterdelete.connectors import Location, Table
from afterdelete.connectors.formats.records.reader import TextReader

from support.inspecting import as_file, findings_of, tally_of
from support.writers import BINARY_WRITERS, TEXT_WRITERS, WRAPPERS

GIVEN, FAMILY = "Marigold", "D'Exämple"
THEIRS, QUANTITY, NAMED, APART = range(4)
PEOPLE = [
    Request(id="4101"),
    Request(id="4202"),
    Request(name=f"{GIVEN} {FAMILY}"),
    Request(name="Odo Sample"),
]
MATCHER = Matcher([i for n, person in enumerate(PEOPLE) for i in identifiers_of(person, n, "")])
WRITERS = TEXT_WRITERS | BINARY_WRITERS


def statuses(batch, matcher=MATCHER, **options):
    """By request."""
    tally = tally_of(batch, matcher=matcher, **{"id_fields": ["*.user_id"], **options})
    found = {}
    for key, matches in findings_of(tally).items():
        found[key.request] = "fail" if matches.failing else found.get(key.request, "review")
    return found


def in_file(data, **options):
    return statuses(as_file(data.encode() if isinstance(data, str) else data), **options)


def in_cell(data):
    return statuses(Table.from_rows(Location("t"), ["id", "body"], [[1, data]]))


notes = st.lists(
    st.sampled_from(["a", "Hello", " ", ",", ";", '"', "'", "\n", "é", "&", "<", ": ", "="])
).map(lambda parts: "n" + "".join(parts[:8]) + "e")


@st.composite
def records(draw):
    """One is the subject's by its id, and one by its name. Two others have half a name each."""
    names = draw(st.permutations(["user_id", "quantity", "first_name", "note", "last_name"]))
    rows = [
        {"user_id": 4101, "quantity": 1, "first_name": "Al", "last_name": "Other"},
        {"user_id": 7, "quantity": 4202, "first_name": "Odo", "last_name": "Stranger"},
        {"user_id": 8, "quantity": 2, "first_name": "Bo", "last_name": "Sample"},
        {"user_id": 9, "quantity": 3, "first_name": GIVEN, "last_name": FAMILY},
    ]
    return [{name: row.get(name) or draw(notes) for name in names} for row in draw(st.permutations(rows))]


RIGHT = {THEIRS: "fail", NAMED: "fail"}


@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=12)
@given(records())
def test_the_right_field_is_found_in_a_file_and_in_a_cell(writer, rows):
    written = WRITERS[writer](rows)
    assert (in_file(written), in_cell(written)) == (RIGHT, RIGHT)


@given(records(), st.sampled_from([*TEXT_WRITERS]), st.lists(st.sampled_from([*WRAPPERS][:-1]), max_size=2))
def test_formats_nest_in_any_order(rows, writer, wrappers):
    text = TEXT_WRITERS[writer](rows)
    for wrapper in wrappers:
        text = WRAPPERS[wrapper](text)
    assert (in_file(text), in_file(WRAPPERS["a zip"](text))) == (RIGHT, RIGHT)


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("window", [20_000, 1 << 20])
@pytest.mark.slow
def test_a_field_is_found_far_into_a_long_file(writer, window):
    rows = [{"first_name": "Al", "user_id": 7, "note": f"line {n}", "quantity": 1} for n in range(3000)]
    rows[2000] |= {"user_id": 4101}
    rows[2500] |= {"quantity": 4202}
    assert in_file(WRITERS[writer](rows), window_bytes=window) == {THEIRS: "fail"}


def cases(**texts):
    return [(text, status) for status, each in texts.items() for text in each]


@pytest.mark.parametrize(
    ("text", "status"),
    cases(
        fail=[
            "sep=;\nname;user_id\nBob;@\n",
            "name,note,user_id\nBob," + "lorem ipsum " * 1000 + ",@\n",
            "user_id\n7\n@\n",
            "name,user_id\rBob,@\r",
            "name,user_id,note\nBob,@\n",
            " name | user_id\n------+--------\n Bob  |    @\n",
            '{"user_id": {"$numberLong": "@"}}',
            '{"user": {"id": @}}',
            '{"userId": @.0}',
            '{"changes": {"user_id": {"old": @, "new": null}}}',
            '{"user_id": [7, @], "cut short',
            'Parameters: {"order"=>{"user_id"=>"@"}}',
            "{:user_id=>@}",
            "#<Order id: 1, user_id: @, note: nil>",
            'Order Load (0.2ms)  SELECT * FROM "orders" WHERE "user_id" = $1  [["user_id", @], ["LIMIT", 1]]',
            "SELECT 1 FROM o WHERE o.user_id IN (7, @)",
            "SELECT 1 FROM o WHERE `user_id` = '@'",
            'a:2:{s:4:"name";s:3:"Bob";s:7:"user_id";i:@;}',
            "Array\n(\n    [name] => Bob\n    [user_id] => @\n)\n",
            'array(1) {\n  ["user_id"]=>\n  int(@)\n}\n',
            "array (\n  'user_id' => @,\n)",
            "Order(id=1, userId=@, total=3)",
            'level=info user_id=@ msg="done"',
            "\x1b[36muser_id\x1b[0m=\x1b[35m@\x1b[0m",
            "deleted user_id=@.",
            "User ID: @",
            "order%5Buser_id%5D=@&a=1",
            "GET /next?to=%2Fa%3Fuser_id%3D@",
            r"body={\"user_id\":@}",
            '<r><user_id type="integer">@</user_id></r>',
            '<row><field name="user_id">@</field></row>',
            "<dict><key>user_id</key><integer>@</integer></dict>",
            '<table><tr><th>user_id<td><a href="/u">@</a><tr><th>total<td>3</table>',
            "12:00 sent <a:Body><a:user_id>@</a:user_id></a:Body>",
            "user_id:\n  - 7\n  - @\n",
            "--- !ruby/object:Order\nattributes:\n  :user_id: @\n",
            "REPLACE INTO `o` (`name`,`user_id`) VALUES ('it\\'s',7),('Bob',@);",
            "INSERT [dbo].[o] ([name], [user_id]) VALUES (N'Bob', @)\nGO\n",
            "create table o (`index` int, user_id int, key by_user (user_id));\ninsert into o values (1, @);",
            "LOG:  statement: insert or ignore into o(name,user_id) values('Bob',@) returning id",
            "│ name  │ user_id │\n│ 'Bob' │ @    │\n",
            "'name','user_id'\n'Bob',@\n",
            "name     user_id\n-------  -------\nBob Lee  @\n",
            "key,value\nname,Bob\nuser_id,@\n",
        ],
        review=[
            "deleted user_id @",
            "the user_id is @",
            "user_id 7, 8 and @ were merged",
            "GET /user_id/@/orders",
            '{"msg": "no such user_id (@)"}',
            "name,user_id\nBob,Jr,@\n",
            "name  total  user_id\nBob          @\n",
        ],
        none=[
            'note,user_id,total\n"two\nlines",7,@\n',
            '{"user_id": 7, "items": [{"quantity": @}]}',
            '{"user_id": {"@": 7}, "name": {"@": "Bob"}}',
            '192.0.2.1 - - "GET /a?user_id=7 HTTP/1.1" 200 @\n',
            "looked up the user_id in @ ms",
            "user_id=7 took @",
            "1,@,3\n",
            "insert into o values (1, @);",
        ],
    ),
    ids=lambda value: ascii(value[:50]),
)
def test_a_short_id(text, status):
    assert in_file(text.replace("@", "4101")).get(THEIRS, "none") == status


def test_an_id_inside_a_part_is_not_the_tables_own():
    text = json.dumps({"id": 4101, "orders": [{"id": 4202}]})
    assert in_file(text, id_fields=["id"]) == {THEIRS: "fail", QUANTITY: "fail"}
    table = Table.from_rows(Location("users"), ["id", "body"], [[4101, json.dumps({"order": {"id": 4202}})]])
    assert statuses(table, id_fields=["users.id"]) == {THEIRS: "fail"}


def test_a_number_without_a_field_is_counted_when_it_is_skipped():
    tally = tally_of(as_file(b"sent 4101 and 4202"), matcher=MATCHER, id_fields=["*.user_id"])
    assert tally.of(Matched).skipped_numbers.total() == 2


def name_status(name, batch):
    batch = as_file(batch.encode()) if isinstance(batch, str) else batch
    return statuses(batch, Matcher(identifiers_of(Request(name=name), 0, ""))).get(0, "none")


@pytest.mark.parametrize(
    ("text", "status"),
    cases(
        fail=[
            '{"lastName": "Müller", "city": "Leeds", "firstName": "Zoë"}',
            '{"name": {"last": "MUELLER", "first": "ZOE"}}',
            '{"name": [{"family": "Müller", "given": ["Zoë", "Jane"]}]}',
            '{"first_name": ["Zoë", null], "at": 1, "last_name": ["Müller", null]}',
            '{"first_name": {"old": "Zoë", "new": "X"}, "last_name": {"old": "Müller", "new": "Y"}}',
            "Name;Ort;Vorname\nMüller;Ulm;Zoë\n",
            "Nom,Ville,Prénom\nMüller,Pau,Zoë\n",
            "nombre: Zoë\nciudad: Vigo\napellidos: Müller\n",
            "cognome=M%C3%BCller&a=1&nome=Zo%C3%AB",
            "Dear shop,\n\nFirst name: Zoë\nTown: Leeds\nLast name: Müller\n",
            "BEGIN:VCARD\r\nVERSION:3.0\r\nN;CHARSET=UTF-8:Müller;Zoë;Jane;;\r\nEND:VCARD\r\n",
            "dn: uid=7\ngivenName: Zoë\nl: Leeds\nsn: Müller\n",
            "meta_id,post_id,meta_key,meta_value\n1,9,last_name,Müller\n2,8,last_name,Quill\n3,9,first_name,Zoë\n",
            "Person(firstName=Zoë, age=30, lastName=Müller)",
            "user[last_name]=Müller&user[first_name]=Zoë",
        ],
        review=[
            '{"first_name": "Zoë Jane", "a": 1, "last_name": "Müller"}',
            '{"first_name": "Müller", "last_name": "Zoë"}',
        ],
        none=[
            '[{"last_name": "Quill", "first_name": "Zoë"}, {"last_name": "Müller", "first_name": "Omar"}]',
            '{"billing_first_name": "Zoë", "a": 1, "shipping_last_name": "Müller"}',
            '{"first_name": "Zoë", "spouse": {"last_name": "Müller"}}',
            '{"first_name": ["Zoë", "Omar"], "last_name": ["Quill", "Müller"]}',
            '{"first_name": "Zoë", "street": "Müller", "last_name": "Quill"}',
            '{"first_name": "Zoé", "a": 1, "last_name": "Müller"}',
            "meta_id,post_id,meta_key,meta_value\n1,8,last_name,Müller\n2,9,first_name,Zoë\n",
            "first_name=Zoë\nlast_name=Quill\nfirst_name=Omar\nlast_name=Müller\n",
            "first_name=Zoë logged in\nwelcome back\nlast_name=Müller logged out\n",
        ],
    ),
    ids=lambda value: ascii(value[:50]),
)
def test_a_name_in_parts(text, status):
    assert name_status("Zoë Müller", text) == status


@pytest.mark.parametrize(
    ("name", "record", "status"),
    [
        ("欧阳示例", {"名": "示例", "城市": "某地", "姓": "欧阳"}, "fail"),
        ("李示", {"family_name": "李", "a": 1, "given_name": "示"}, "review"),
        ("Иван Примеров", {"Фамилия": "Примеров", "a": 1, "Имя": "Иван"}, "fail"),
        ("Mary Jane Sample", {"last_name": "Sample", "middle_name": "Jane", "first_name": "Mary"}, "fail"),
        ("Mary Jane Sample", {"last_name": "Sample", "a": 1, "first_name": "Mary"}, "review"),
        ("Ana Ruiz Muestra", {"apellido2": "Muestra", "nombre": "Ana", "a": 1, "apellido1": "Ruiz"}, "fail"),
        ("Sample, Jan van", {"achternaam": "Sample", "voornaam": "Jan", "tussenvoegsel": "van"}, "fail"),
    ],
)
def test_names_of_other_shapes_in_a_text_and_in_a_row(name, record, status):
    row = Table.from_rows(Location("t"), [*record], [[*record.values()]])
    assert (name_status(name, json.dumps(record)), name_status(name, row)) == (status, status)


@pytest.mark.parametrize("writer", ["CSV under a title", "JSON lines"])
@pytest.mark.parametrize(
    ("given", "family"),
    [("Odo", "Sample"), ("예시", "남궁"), ("Иван", "Примеровоздвиженский"), ("Odo", "O'Sample")],
)
def test_parts_far_apart_in_one_record_are_found_among_many_with_the_family_name(writer, given, family):
    note = '한국어 "문장",\n\n' * 40
    rows = [{"last_name": family, "note": note, "first_name": first} for first in ("Al", given, "Bo")]
    name = f"{given} {family}".replace("'", "")
    assert name_status(name, TEXT_WRITERS[writer](rows)) == "fail"
    assert name_status(name, TEXT_WRITERS[writer]([rows[0], rows[1] | {"last_name": "Other"}])) == "none"


@pytest.mark.parametrize("writer", ["JSON", "JSON, indented", "XML, indented", "YAML", "CSV"])
@pytest.mark.slow
def test_a_name_in_parts_is_found_far_into_a_long_list(writer):
    rows = [{"last_name": "Other", "street": f"{n} Lane", "first_name": "Odo", "n": n} for n in range(900)]
    rows[500] |= {"last_name": "Sample", "street": "Old Odo Mill", "first_name": "Al"}
    assert name_status("Odo Sample", TEXT_WRITERS[writer](rows)) == "none"
    rows[700] |= {"last_name": "Sample"}
    assert name_status("Odo Sample", TEXT_WRITERS[writer](rows)) == "fail"


@pytest.mark.parametrize(
    ("text", "status"),
    cases(
        none=[
            *("last,id,first\nQuill,1,Odo\nSample,2,Ann\n", "Quill;Odo\r\nSample;Ann\r\nLee;Bo\r\n"),
            'last,note,first\nQuill,"a, b\nc",Odo\nSample,"x\ny",Ann\n',
            *("first,id,last\nAnn,1,Sample\nOdo,2,Lee\n", "a\tb\nx\tOdo\nSample\ty\n"),
        ],
        fail=[
            *("We met Odo\nSample today.", "Hello, world\nYes, we met Odo\nSample, who came\n"),
            *('id,note\n1,"we met,Odo\nSample,ok"\n', "id,note\n1,met Odo\nSample\n"),
            *("It cost 1,50 for Odo\nSample and 2,75 more", "\tWe met Odo\n\tSample today\n"),
        ],
    ),
)
def test_a_name_may_be_wrapped_but_does_not_run_from_one_row_into_the_next(text, status):
    assert name_status("Odo Sample", text) == status


def as_log(rows):
    pairs = (" ".join(f"{key}={json.dumps(value)}" for key, value in row.items()) for row in rows)
    return "".join(f"10:00:01 (main) {line}\n" for line in pairs)


def as_one_line_of_xml(rows):
    users = ("".join(f"<{key}>{value}</{key}>" for key, value in row.items()) for row in rows)
    return "<users>" + "".join(f"<user>{user}</user>" for user in users) + "</users>"


@pytest.mark.slow
@pytest.mark.parametrize("write", [as_log, as_one_line_of_xml, json.dumps])
@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("Odo Sample", "Odo", "Sample"),
        ("Jo-Marigold van der Sample", "Jo Marigold", "van der Sample"),
        ("René-Lancelot Sample", "René Lancelot", "Sample"),
    ],
)
def test_a_street_beside_a_name_in_parts_neither_makes_one_nor_hides_it(write, name, first, last):
    rows = [{"first_name": "Al", "street": f"12 {first} Lane", "last_name": last} for _ in range(900)]
    assert name_status(name, write(rows)) == "none"
    rows[600]["first_name"] = first
    assert name_status(name, write(rows)) == "fail"


def test_a_name_in_parts_is_found_far_into_one_large_record():
    fields = [f"  <f{n}>text</f{n}>" for n in range(4000)]
    fields[2000], fields[2005] = "  <last_name>Sample</last_name>", "  <first_name>Odo</first_name>"
    assert name_status("Odo Sample", "\n".join(["<user>", *fields, "</user>"])) == "fail"


@pytest.mark.parametrize(("second_post", "status"), [(90, {NAMED: "fail"}), (91, {})])
@pytest.mark.parametrize("size", [1, 9])
def test_rows_of_keys_and_values_are_one_record_if_they_have_one_owner(second_post, status, size):
    rows = [
        (1, 90, "_billing_last_name", FAMILY),
        (2, 90, "_total", "4202"),
        (3, 7, "_billing_first_name", "Odo"),
        (4, second_post, "_billing_first_name", GIVEN),
        (5, 7, "user_id", "4101"),
    ]
    names = ["meta_id", "post_id", "meta_key", "meta_value"]
    batches = [Table.from_rows(Location("postmeta"), names, rows[n : n + size]) for n in range(0, 5, size)]
    found = findings_of(tally_of(*batches, matcher=MATCHER, id_fields=["*.user_id"]))
    assert {key.request: "fail" for key, own in found.items() if own.failing} == {THEIRS: "fail", **status}


def test_doubled_quotes_are_one():
    assert name_status('Robert "Bobby" Quill', 'id,name\n1,"Robert ""Bobby"" Quill"\n') == "fail"


@pytest.mark.parametrize(
    ("text", "status"),
    cases(
        fail=[
            *("+442079460123", "442079460123", "02079460123", "207 946 0123", "call me on 2079460123"),
            *('{"mobile": 2079460123}', "a,Telefon,id\n1,2079460123,2\n", "2079460123 ann@example.org"),
        ],
        review=["2079460123", '{"phone": "", "expires_at": 2079460123}', "serial 2079460123"],
    ),
)
def test_a_phones_bare_digits_need_a_reason_to_fail(text, status):
    person = Request(phone="+442079460123", email="ann@example.org")
    found = findings_of(tally_of(as_file(text.encode()), matcher=Matcher(identifiers_of(person, 0, ""))))
    assert ["fail" if own.failing else "review" for key, own in found.items() if key.kind == "phone"] == [
        status
    ]


@pytest.mark.parametrize(
    "writer", ["CSV under a title", "JSON, indented", "XML, indented", "YAML", "pickle 5"]
)
def test_a_name_in_someone_elses_record_only_asks_for_review(writer):
    matcher = Matcher(identifiers_of(Request(name="Odo Sample", id="4101"), 0, ""))
    for owner, status in ((7, "review"), (None, "fail")):
        rows = [
            {"user_id": 8, "note": "a", "name": "Al Other"},
            {"user_id": owner, "note": "b", "name": "Odo Sample"},
        ]
        assert in_file(WRITERS[writer](rows), matcher=matcher) == {0: status}


PIECES = [
    *"{}[]()<>\"',;:=|\\\n\t &?-",
    "4101",
    "user_id",
    "a:1:{",
    "s:1:",
    "</a>",
    "<td>",
    "<![",
    "---",
    "insert into t values ",
]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=40), st.sampled_from([1, 900]), st.data())
def test_any_text_gives_a_place_for_each_span(pieces, times, data):
    text = "".join(pieces).encode() * times
    starts = sorted(data.draw(st.sets(st.integers(0, len(text) - 1), min_size=1, max_size=3)))
    places = TextReader(text, "user_id".__eq__).places(text, [(start, start + 1) for start in starts])
    assert len(places) == len(starts)


@pytest.mark.parametrize("times", [130, 450, 900, 3000])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "}"),
        ("", " a]"),
        ("[", "]"),
        ('{"a":', "}"),
        ('[{"key":"a","value":1,"user_id":', "}]"),
        ("<a>", "</a>"),
        ("- ", "\n"),
        ("a:1:{i:0;", "}"),
        ("insert into t values (", ")"),
    ],
)
def test_a_hit_has_a_place_at_any_depth(before, after, times):
    text, at = f"{before * times}4101{after * times}".encode(), len(before) * times
    (place,) = TextReader(text, "user_id".__eq__).places(text, [(at, at + 4)])
    assert "4101" in place.field.value
