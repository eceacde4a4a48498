"""Someone else with the subject's name needs no dismissal, once their own record shows who they are."""

import pytest

from afterdelete.auditor import Request

from support.people import EMAIL, NAME, audit
from support.snapshots import KEY, Scene
from support.stores import sqlite_store

SHOP = """create table users(id integer primary key, name, email, emergency_name);
    create table orders(id integer primary key, user_id references users, billed_to, remark)"""
NAMESAKE = (8, NAME, "another@example.com", None)
PERSON = Request(request_id="R1", email=EMAIL, name=NAME, id="7")


def shop(folder, users, orders=()):
    rows = [
        ("insert into users values (?, ?, ?, ?)", users),
        ("insert into orders values (?, ?, ?, ?)", orders),
    ]
    return sqlite_store(folder / "shop.db", SHOP, *rows, id_fields=["users.id", "*.user_id"])


def statuses(report):
    return {(f.location, f.status.value, *f.row_keys) for f in report.findings if f.kind == "name"}


def test_a_namesake_and_their_records_are_dismissed_and_a_mention_is_not(tmp_path):
    store = shop(tmp_path, [NAMESAKE], [(1, 8, NAME, None), (2, 9, None, f"for {NAME}")])

    report = audit(store, PERSON)

    assert statuses(report) == {
        ("users › name", "dismissed", "8"),
        ("orders › billed_to", "dismissed", "1"),
        ("orders › remark", "review", "2"),
    }


@pytest.mark.parametrize(
    ("user", "person"),
    [
        ((8, NAME, None, None), PERSON),
        ((8, NAME, EMAIL, None), PERSON),
        ((7, NAME, "earlier@example.com", None), PERSON),
        ((8, "Omar Quill", "another@example.com", NAME), PERSON),
        (NAMESAKE, Request(email=EMAIL, name=NAME)),
        (NAMESAKE, Request(id="7", name=NAME)),
    ],
    ids=["no address", "their address", "their id", "another's name", "no id asked", "no address asked"],
)
def test_it_takes_both_another_id_and_another_address(tmp_path, user, person):
    ((_, status, *_),) = statuses(audit(shop(tmp_path, [user]), person))

    assert status in ("fail", "review")


@pytest.mark.slow
def test_a_snapshot_supplies_the_subjects_id(tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    store = shop(tmp_path, [(7, NAME, EMAIL, None), NAMESAKE], [(1, 8, NAME, None), (2, 7, NAME, None)])

    report = Scene(tmp_path, {"s": store}, Request(email=EMAIL, name=NAME)).scan()

    assert statuses(report) == {("users › name", "fail", "7"), ("orders › billed_to", "fail", "2")}
