"""What a match means in its record: weak identifiers, owners and look-alikes."""

import pytest

from afterdelete.auditor import Request
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.requests.request import identifiers_of
from afterdelete.connectors import Depth, Location, Name, Stream, Table

from support.inspecting import findings_of, tally_of
from support.people import EMAIL, NAME, PHONE, SUBJECT, audit
from support.stores import sqlite_store

PERSON = Request(email=EMAIL, name=[NAME, "Renny"], phone=PHONE, id="42", shared=PHONE)


def judged(*batches, request=PERSON, id_fields=(), id_paths=()):
    matcher = Matcher(identifiers_of(request, 0, ""))
    tally = tally_of(*batches, matcher=matcher, id_fields=list(id_fields), id_paths=list(id_paths))
    return {
        (key.location.rpartition(" › ")[2], key.kind, "fail" if matches.failing else "review")
        for key, matches in findings_of(tally).items()
    }


def rows(*values, depth=Depth.LIVE):
    return Table.from_rows(Location("orders"), ["user_id", "quantity", "note"], values, depth=depth)


def file(text, name="f"):
    return Stream(Location(name, is_path=True), [text.encode()])


def test_a_weak_identifier_alone_is_for_review():
    assert judged(rows((42, 1, ""), (1, 1, "Renny"), (1, 1, PHONE))) == {
        ("user_id", "id", "review"),
        ("note", "name", "review"),
        ("note", "phone", "review"),
    }


def test_a_weak_identifier_fails_beside_another_in_its_row_but_not_in_the_next():
    assert judged(rows((42, 1, "Renny"))) == {("user_id", "id", "fail"), ("note", "name", "fail")}
    assert judged(rows((42, 1, ""), (1, 1, EMAIL))) == {
        ("user_id", "id", "review"),
        ("note", "email", "fail"),
    }


def test_a_line_is_a_record_but_only_near_the_hit():
    assert judged(file(f"Renny {PHONE}")) == {("f", "name", "fail"), ("f", "phone", "fail")}
    for text in (f"Renny\n{PHONE}", f"Renny {'x ' * 3000} {PHONE}"):
        assert judged(file(text)) == {("f", "name", "review"), ("f", "phone", "review")}


def test_part_of_a_time_supports_nothing():
    assert {status for *_, status in judged(file("10:42:07 Renny logged in"))} == {"review"}


def test_an_id_fails_where_ids_live_and_is_skipped_elsewhere():
    assert judged(rows((42, 42, "42 parcels")), id_fields=["*.user_id"]) == {("user_id", "id", "fail")}
    assert judged(rows((7, 42, "42 parcels")), id_fields=["orders.user_id"]) == set()


@pytest.mark.parametrize(
    ("value", "status"),
    [("42.0", "fail"), ("{7,42}", "fail"), ('["42"]', "fail"), ("a-42-b", "review"), ("-42", "review")],
)
def test_an_id_has_to_fill_its_field(value, status):
    assert judged(rows((value, 1, "")), id_fields=["*.user_id"]) == {("user_id", "id", status)}


@pytest.mark.parametrize(
    "template",
    [
        '{{"a": {{"user_id": {}, "n": {}}}}}',
        '"{{\\"user_id\\": \\"{}\\", \\"n\\": {}}}"',
        "GET /?user_id={}&n={}",
        "INFO: user_id: {} n = {}",
        "<user_id>{}</user_id><n>{}</n>",
        '{{"user_id":{{"$numberLong":"{}"}},"n":{}}}',
        "user_id,amount ($),2024\r\n{},{},1,\r\n",
        'x;user_id;n\n"a;b";{};{}',
    ],
)
def test_id_fields_hold_in_json_logs_and_csv(template):
    place = "user_id" if template.startswith("x;") else "f"
    assert judged(file(template.format(42, 7)), id_fields=["*.user_id"]) == {(place, "id", "fail")}
    assert judged(file(template.format(7, 42)), id_fields=["*.user_id"]) == set()


def test_a_value_whose_column_is_unknown_is_for_review_only_where_its_table_is_declared():
    for text in ("42\tpro\n43\tpro", "[\n 42\n]"):
        assert judged(file(text, "users.txt"), id_fields=["users.id"]) == {("users.txt", "id", "review")}
        assert judged(file(text), id_fields=["users.id"]) == set()
    insert = file("insert into users values (42,'a');")
    assert judged(insert, id_fields=["users.id"]) == {("f", "id", "review")}
    assert judged(file("sent 42 parcels", "users.txt"), id_fields=["users.id"]) == set()


def test_each_element_of_a_json_array_is_a_record():
    assert {status for *_, status in judged(file('[{"a":"Renny"},{"age":42}]'))} == {"review"}


@pytest.mark.slow
def test_a_line_with_thousands_of_hits_is_judged():
    assert judged(file("42 Renny " * 12_000)) == {("f", "id", "fail"), ("f", "name", "fail")}


def test_a_tag_goes_by_its_own_name():
    tagged = Name(Location("a", is_path=True), {"tag.user_id": "42"})
    assert judged(tagged, id_fields=["user_id"]) == {("tag.user_id", "id", "fail")}


def test_id_fields_hold_in_a_json_cell():
    assert judged(rows((7, 1, '{"owner": 42}')), id_fields=["orders.note.owner"]) == {("note", "id", "fail")}


def test_a_name_in_someone_elses_record_is_for_review_but_an_email_fails():
    fields = {"id_fields": ["*.user_id"]}
    assert judged(rows((7, 1, f"{NAME} {EMAIL}")), **fields) == {
        ("note", "name", "review"),
        ("note", "email", "fail"),
    }
    assert judged(file(f'{{"user_id": 7, "to": "{NAME}"}}'), **fields) == {("f", "name", "review")}
    assert judged(rows((None, 1, NAME)), **fields) == {("note", "name", "fail")}
    assert ("note", "name", "fail") in judged(rows((42, 1, NAME)), **fields)


def test_without_the_subjects_id_no_record_is_known_to_be_someone_elses():
    assert judged(rows((7, 1, NAME)), request=Request(name=NAME), id_fields=["*.user_id"]) == {
        ("note", "name", "fail")
    }


def test_a_name_may_span_two_columns_but_not_two_rows_and_a_phone_neither():
    given, family = NAME.split()
    assert judged(rows((1, f"{given}   ", f"{family}  "))) == {("quantity", "name", "fail")}
    assert judged(rows((1, given, family))) == {("quantity", "name", "fail")}
    assert judged(rows((1, 1, given), (family, 1, ""), (PHONE[:8], PHONE[8:], ""))) == set()


def test_a_given_and_a_family_name_match_wherever_their_columns_stand():
    given, family = NAME.split()
    table = Table.from_rows(
        Location("t"), ["billLastName", "city", "billFirstName"], [(family, "Leeds", given)]
    )
    assert judged(table) == {("billFirstName", "name", "fail")}


def test_a_long_id_fails_in_its_path_even_where_a_letter_touches_it():
    path = Name(Location("u12345678.json", is_path=True))
    assert judged(path, request=Request(id="12345678"), id_paths=["u{id}.*"]) == {("name", "id", "fail")}


def test_a_lookalike_at_any_depth_lowers_a_match_in_binary_data_to_review():
    def blob(text):
        return rows((1, 1, b"\x00\x03" + text.encode()))

    lookalike = (1, 1, f"jo{EMAIL}")
    assert judged(blob(f"freejo{EMAIL}Leeds")) == {("note", "email", "fail")}
    assert judged(blob(f"freejo{EMAIL}Leeds"), rows(lookalike)) == {("note", "email", "review")}
    assert judged(blob(f"free{EMAIL}Leeds"), rows(lookalike)) == {("note", "email", "fail")}
    assert judged(blob(f"jo{EMAIL}"), rows(lookalike, depth=Depth.HISTORY)) == {("note", "email", "review")}


@pytest.mark.parametrize(
    ("pattern", "path", "fails"),
    [
        ("avatars/{id}.*", "avatars/42.png", True),
        ("avatars/{id}.*", "avatars/142.png", False),
        ("avatars/{id}.*", "old-avatars/42.png", False),
        ("users/{id}/", "x/users/42/a/b.txt", True),
        ("users/{id}", "users/42/a", True),
        ("users/{id}/*", "users/7/42/a", False),
        ("*/u{id}.json", "a/u42.json", True),
    ],
)
def test_id_paths(pattern, path, fails):
    assert judged(Name(Location(path, is_path=True)), id_paths=[pattern]) == (
        {("name", "id", "fail")} if fails else set()
    )


@pytest.mark.parametrize("key", ["name", "attribute names"])
def test_no_attribute_hides_a_places_own_name_or_another_attribute(key):
    place = Name(Location(f"to/{EMAIL}", is_path=True), {key: NAME, "cust_8841307": "x"})
    assert judged(place, request=SUBJECT) == {
        ("name", "email", "fail"),
        (f"attribute {key}", "name", "fail"),
        ("attribute names", "id", "fail"),
    }


def test_an_id_is_declared_inside_a_text():
    declared = {"id_paths": ["/users/{id}/", "gid://app/User/{id}"]}
    for text in ("GET /users/42/orders 200", "GET /api/users/42 200", "job gid://app/User/42"):
        assert judged(file(text), **declared) == {("f", "id", "fail")}
    assert judged(file("GET /orders/42/ /superusers/42/ /users/7/42"), **declared) == set()


def test_a_skipped_number_is_counted_under_its_column(tmp_path):
    store = sqlite_store(tmp_path / "a.db", "create table users(id, age); insert into users values (1, 42)")
    limits = audit(store | {"id_fields": ["users.id"]}, PERSON).stores[0].limits
    assert "Short numbers where no id lives were skipped: 1, in users › age (1)." in limits
