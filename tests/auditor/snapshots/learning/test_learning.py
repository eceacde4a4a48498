import json

import pytest

from afterdelete.auditor import Request
from afterdelete.auditor.snapshots.learning import learner

from support.people import EMAIL
from support.snapshots import Scene, execute
from support.stores import files_store, sqlite_store

pytestmark = pytest.mark.slow
BY_EMAIL = Request(request_id="R1", email=EMAIL)
OLD, CUSTOMER, PHONE = "lark.spur@old.example", "cus_D5Gg4gZE5p5MvF", "+441174960555"
ERASE = "delete from users where id = 2"


def users(column="plan", own="free", other="free", more=""):
    return f"""create table users(id integer primary key, email, {column});
        insert into users values (1, 'other@example.com', '{other}'), (2, '{EMAIL}', '{own}'); {more}"""


def scene_of(folder, script, log="", erase=ERASE, **config):
    stores = {"db": sqlite_store(folder / "app.db", script), "files": files_store(folder, {"a.log": log})}
    scene = Scene(folder, stores, BY_EMAIL, **config)
    execute(stores["db"], erase)
    return scene


def lines(scene):
    return {(f.status, f.kind, *f.lines) for f in scene.scan().findings if f.store == "files"}


def test_one_value_leads_to_the_next_and_none_is_shown(tmp_path):
    more = f"""create table email_changes(id integer primary key, user_id references users, old_email);
        insert into email_changes values (1, 2, '{OLD}');
        create table leads_import(id integer primary key, email, phone);
        insert into leads_import values (1, '{OLD}', '{PHONE}'), (2, 'else@example.com', '+441174960001')"""
    erase = f"delete from email_changes; delete from leads_import where id = 1; {ERASE}"
    scene = scene_of(tmp_path, users(more=more), "a\nsms to 0117 496 0555\n+441174960001\n", erase)
    (tmp_path / f"files/{PHONE}-lark.spur.txt").write_text("x")
    report = scene.scan(out=tmp_path / "out")
    assert [(f.location, f.kind, f.lines) for f in report.findings if f.lines] == [("a.log", "phone", [2])]
    assert [link.location for link in report.findings[0].chain] == ["users", "email_changes", "leads_import"]
    learned = [(own.kind, own.location) for own in report.requests[0].snapshot.learned]
    assert learned == [("email", "email_changes › old_email"), ("phone", "leads_import › phone")]
    written = "".join(f.read_text(errors="replace") for f in [*(tmp_path / "out").glob("*.*"), scene.file])
    assert [word for word in ("lark", "spur", PHONE[3:]) if word in written] == []
    assert "email_changes › old_email" in (tmp_path / "out/report.html").read_text()


def test_an_old_value_is_taken_from_a_log_of_changes_but_not_one_that_they_changed_for_another(tmp_path):
    changes = [
        json.dumps({"email": pair}) for pair in ([OLD, EMAIL], ["was@example.com", "gone@example.com"])
    ]
    more = f"""create table audits(id integer primary key, user_id references users, object_id, changes);
        insert into audits values (1, 1, 2, '{changes[0]}'), (2, 2, 9, '{changes[1]}')"""
    scene = scene_of(tmp_path, users(more=more), f"{OLD}\nwas@example.com\ngone@example.com\n")
    assert lines(scene) == {("fail", "email", 1)}


@pytest.mark.parametrize(
    ("column", "value"), [("phone", PHONE), ("avatar", "media/grey.png"), ("last_ip", "203.0.113.9")]
)
def test_what_another_owner_has_too_is_not_learned(tmp_path, column, value):
    scene = scene_of(tmp_path, users(column, value, value), f"saw {value}")
    assert (scene.scan().findings, scene.report.requests[0].snapshot.learned) == ([], [])


def test_being_named_in_anothers_record_does_not_make_a_value_shared(tmp_path):
    more = f"""alter table users add invited_by; update users set invited_by = '{OLD}' where id = 1;
        create table contacts(user_id references users, email); insert into contacts values (1, '{OLD}');
        create table subscribers(id integer primary key, email);
        insert into subscribers values (1, '{OLD}')"""
    scene = scene_of(tmp_path, users("backup_email", OLD, "", more))
    assert {place for place, *_ in scene.left()} == {
        "users › invited_by",
        "contacts › email",
        "subscribers › email",
    }


def test_a_value_that_may_be_anothers_only_asks_for_review(tmp_path):
    scene = scene_of(tmp_path, users("accountant_email", OLD, ""), f"{OLD} {EMAIL[:5]}")
    assert lines(scene) == {("review", "email", 1)}


def test_an_ip_address_fails_only_where_something_else_ties_the_record(tmp_path):
    log = f'203.0.113.77 "GET /" 200 2\n203.0.113.77 mailed {EMAIL}\n203.0.113.7\n203.0.113.771\n'
    scene = scene_of(tmp_path, users("last_ip", "203.0.113.77", "203.0.113.7"), log)
    (finding,) = (f for f in scene.scan().findings if f.kind == "ip")
    assert (finding.lines, finding.count, finding.more_to_review) == ([1, 2], 1, 1)


def test_a_login_that_is_a_word_fails_only_where_it_is_written_as_one(tmp_path):
    scene = scene_of(tmp_path, users("username", "sunshine", "heron"), "ask @sunshine\nuser=sunshine\n")
    assert lines(scene) == {("fail", "id", 1, 2)}
    assert scene.report.findings[0].count == 2
    (tmp_path / "files/a.log").write_text("a day of sunshine\n")
    assert lines(scene) == {("review", "id", 1)}


def test_a_number_that_a_newcomer_was_given_asks_for_review_in_their_row(tmp_path):
    erase = f"{ERASE}; insert into users values (3, 'new@example.com', '{PHONE}')"
    scene = scene_of(tmp_path, users("phone", PHONE, ""), erase=erase)
    assert (scene.left(), scene.left("review")) == (set(), {("users › phone", "phone", 1)})


def test_their_file_is_found_under_any_root_and_no_file_of_the_same_name(tmp_path):
    scene = scene_of(tmp_path, users("scan", "/srv/media/2026/03/scan.txt", "/srv/media/2025/03/scan.txt"))
    files_store(
        tmp_path, {"media/2026/03/scan.txt": "a", "media/2025/03/scan.txt": "b", "other/scan.txt": "c"}
    )
    assert {(f.status, f.location) for f in scene.scan().findings} == {
        ("fail", "media/2026/03/‹file› › name")
    }


def test_striking_a_column_takes_back_its_values_and_all_that_they_led_to(tmp_path):
    more = f"""create table charges(id integer primary key, customer, note);
        create table refunds(id integer primary key, charge_id references charges);
        insert into charges values (1, '{CUSTOMER}', 'x'); insert into refunds values (1, 1)"""
    scene = scene_of(tmp_path, users("stripe_customer", CUSTOMER, "", more))
    assert scene.left() == {("charges › customer", "id", 1), ("refunds › charge_id", "linked_row", 1)}
    scene.config["never_learn"] = ["users.stripe_customer"]
    assert (scene.scan().findings, scene.report.requests[0].snapshot.learned) == ([], [])


def test_a_namesakes_record_teaches_nothing(tmp_path):
    more = f"create table parcels(name, phone); insert into parcels values ('Wenna Quillby', '{PHONE}')"
    stores = {"db": sqlite_store(tmp_path / "app.db", users("name", "Wenna Quillby", "", more))}
    scene = Scene(tmp_path, stores, Request(request_id="R1", email=EMAIL, name="Wenna Quillby"))
    assert scene.before.requests[0].snapshot.learned == []


def test_too_many_values_are_a_gap(tmp_path, monkeypatch):
    monkeypatch.setattr(learner, "MOST_VALUES", 0)
    scene = scene_of(tmp_path, users("phone", PHONE, ""))
    assert {gap.reason for gap in scene.scan().gaps} == {"snapshot"}


def test_the_register_carries_learned_values(tmp_path, run):
    store = sqlite_store(tmp_path / "app.db", users("phone", PHONE, "", "create table sms(body)"))
    (tmp_path / "afterdelete.toml").write_text('[stores.db]\nkind = "sql"\nurl = "sqlite:///app.db"')
    where = "--state", "state"
    assert run("register", "add", "--email", EMAIL, "--request-id", "R1", *where)[0] == 0
    execute(store, ERASE)
    assert run("scan", "--register", *where)[0] == 0
    execute(store, f"insert into sms values ('to {PHONE}')")
    code, printed = run("scan", "--register", *where)
    assert (code, "phone in" in printed, PHONE in printed) == (1, True, False)


def test_a_gift_to_them_does_not_make_their_phone_the_givers(tmp_path):
    more = f"""create table orders(user_id references users, shipping_phone);
        insert into orders values (2, '{PHONE}'), (1, '{PHONE}')"""
    scene = scene_of(tmp_path, users("phone", PHONE, "", more), f"sms to {PHONE}")
    assert lines(scene) == {("review", "phone", 1)}


def test_whoever_a_task_passed_to_from_them_is_not_learned(tmp_path):
    change = json.dumps({"assignee_email": [EMAIL, OLD]})
    more = f"create table audits(object_id, changes); insert into audits values (9, '{change}')"
    assert scene_of(tmp_path, users(more=more)).before.requests[0].snapshot.learned == []


def test_a_column_can_be_struck_under_the_name_that_the_report_shows(tmp_path, postgres):
    key = "c41d7e52-90ab-4f37-8c16-2be5a7d90f43"
    database = postgres.database(
        "create table users(id int primary key, email text, phone text, upload text)",
        "create table jobs(id int primary key, body text)",
        "create table pages(id int primary key, upload text); create table notes(page int references pages)",
        f"insert into users values (2, '{EMAIL}', '{PHONE}', '{key}')",
        f"insert into jobs values (1, '{PHONE}')",
        f"insert into pages values (1, '{key}'); insert into notes values (1)",
    )
    scene = Scene(tmp_path, {"db": postgres.reader(database)}, BY_EMAIL)
    postgres.execute(database, "delete from users", "analyze")
    assert {kind for _, kind, _ in scene.left()} == {"phone", "linked_row"}
    scene.config["never_learn"] = ["public.users.phone", "public.users.upload"]
    assert scene.left() == set()
