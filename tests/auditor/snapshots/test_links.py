"""No link is dropped in silence, none leads to a bystander, and the config can take one back."""

import json

import pytest

from afterdelete.auditor import Request

from support.people import EMAIL
from support.snapshots import UUIDS, Scene, execute
from support.stores import files_store, sqlite_store

pytestmark = pytest.mark.slow
BY_EMAIL, WITH_ID = Request(request_id="R1", email=EMAIL), Request(request_id="R1", email=EMAIL, id="7")
USERS = f"""create table users(id integer primary key, email);
    insert into users values (7, '{EMAIL}'), (8, 'other@example.com');"""
ERASE = "delete from users where id = 7"
ORDERS = """create table orders(id integer primary key, user_id references users, placed);
    insert into orders values (1, 7, '2025-05-06 07:08'), (2, 8, '2025-01-02 03:04');"""


def everything(scene):
    return {(f.status, f.location, f.count) for f in scene.scan().findings}


def test_a_key_is_followed_under_any_name_but_not_that_of_a_thing(tmp_path):
    node, course, tenant, article = UUIDS[:4]
    store = sqlite_store(
        tmp_path / "a.db",
        f"""{USERS} create table courses(id text primary key); create table catalogue(id text primary key);
        create table uses(user_id references users, reference, course_id, tenant_id, thing, engine);
        insert into courses values ('{course}'); insert into catalogue values ('{article}');
        insert into uses values (7, '{node}', '{course}', '{tenant}', '{article}', 'gpt-4o-2024-08-06')""",
    )
    log = {"a.log": f"{node}\n{course}\n{tenant}\ngpt-4o-2024-08-06\n"}
    scene = Scene(tmp_path, {"db": store, "files": files_store(tmp_path, log)}, BY_EMAIL)
    execute(store, f"delete from uses; {ERASE}")
    assert everything(scene) == {("fail", "a.log", 1), ("review", "catalogue › id", 1)}


@pytest.mark.parametrize(("owners", "expected"), [(["agent_k3"], {"review"}), (["u1", "u2", "u3"], set())])
def test_a_key_under_one_other_owner_asks_for_review_and_one_under_many_is_shared(tmp_path, owners, expected):
    chunks = [[json.dumps({"file_id": UUIDS[0], "user_id": owner})] for owner in owners]
    script = f"""{USERS} create table uploads(user_id references users, file_id);
        create table chunks(metadata);
        insert into uploads values (7, '{UUIDS[0]}')"""
    store = sqlite_store(tmp_path / "a.db", script, ("insert into chunks values (?)", chunks))
    scene = Scene(tmp_path, {"db": store}, BY_EMAIL)
    execute(store, f"delete from uploads; {ERASE}")
    assert {f.status for f in scene.scan().findings} == expected


@pytest.mark.parametrize("request_", [BY_EMAIL, WITH_ID], ids=["by email", "with id"])
def test_a_column_named_like_an_id_asks_for_review_until_it_is_declared_or_excluded(tmp_path, request_):
    script = f"""{USERS} create table usage(id integer primary key, user_id, tokens, account_id);
        insert into usage values (1, 7, 1, 1), (2, 8, 7, 7)"""
    store = sqlite_store(tmp_path / "a.db", script, id_fields=["users.id"])
    scene = Scene(tmp_path, {"db": store}, request_)
    execute(store, ERASE)
    assert everything(scene) == {("review", "usage › user_id", 1)}
    assert scene.report.findings[0].doubts == ["field_not_declared"]
    store["id_fields"] = ["users.id", "*.user_id"]
    assert everything(scene) == {("fail", "usage › user_id", 1)}
    store["not_id_fields"] = ["usage.user_id"]
    assert everything(scene) == set()


def test_their_key_is_found_in_declared_texts_paths_and_exports_until_a_newcomer_has_it(tmp_path):
    files = {
        "api.log": "GET /users/7/orders\nGET /users/77/\nGET /superusers/7/\nGET /orders/7/\n"
        "GET /users/7 ok\n",
        "events.jsonl": '{"user_id": 8, "n": 7}\n{"user": {"id": 7}}\n{"userId": "7"}\n',
        "usage.csv": "day,user_id,n\nmon,8,7\ntue,7,1\n",
        "users/7/note.txt": "x",
        "users/8/7.txt": "x",
    }
    store = sqlite_store(tmp_path / "a.db", USERS)
    logs = files_store(tmp_path, files, id_paths=["/users/{id}/"], id_fields=["user_id"])
    scene = Scene(tmp_path, {"db": store, "files": logs}, BY_EMAIL)
    execute(store, ERASE)
    found = {(f.status, f.location.split(" ")[0], *f.lines) for f in scene.scan().findings}
    assert found == {
        ("fail", "api.log", 1, 5),
        ("fail", "events.jsonl", 2, 3),
        ("fail", "usage.csv", 3),
        ("fail", "users/7/"),
        ("fail", "users/7/note.txt"),
    }
    execute(store, "insert into users values (7, 'new@example.com')")
    assert scene.scan().findings == []


def test_address_seven_does_not_make_its_owner_the_subject(tmp_path):
    script = f"""{USERS} {ORDERS}
        create table account_emailaddress(id integer primary key, user_id references users, email);
        insert into account_emailaddress values (7, 8, 'other@example.com')"""
    store = sqlite_store(tmp_path / "a.db", script, id_fields=["*.id", "*.user_id"])
    scene = Scene(tmp_path, {"db": store}, WITH_ID)
    execute(store, f"delete from orders where id = 1; {ERASE}")
    assert everything(scene) == {("review", "account_emailaddress › id", 1)}
    assert scene.report.findings[0].doubts == ["keys_contradict"]


def test_an_account_that_only_claims_their_address_asks_for_review(tmp_path):
    script = f"""{USERS} {ORDERS} create table emails(id integer primary key,
            user_id references users, email);
        insert into emails values (1, 8, '{EMAIL}')"""
    store = sqlite_store(tmp_path / "a.db", script)
    scene = Scene(tmp_path, {"db": store}, BY_EMAIL)
    execute(store, f"delete from emails; delete from orders where id = 1; {ERASE}")
    assert everything(scene) == {("review", "users › id", 1), ("review", "orders › user_id", 1)}


def test_a_mistyped_id_does_not_link_the_rows_of_whoever_has_it(tmp_path):
    store = sqlite_store(tmp_path / "a.db", USERS + ORDERS, id_fields=["users.id"])
    scene = Scene(tmp_path, {"db": store}, Request(request_id="R1", email=EMAIL, id="8"))
    execute(store, f"delete from orders where id = 1; {ERASE}")
    assert {place for place, *_ in scene.left()} == {"users › id"}
    assert scene.before.requests[0].snapshot.learned == []


def test_a_wrong_id_field_is_taken_back_with_all_that_it_led_to(tmp_path):
    script = f"""{USERS} create table desks(id integer primary key, phone);
        create table lamps(id integer primary key, desk_id references desks);
        insert into desks values (7, '+441174960555'); insert into lamps values (1, 7)"""
    store = sqlite_store(tmp_path / "a.db", script, id_fields=["users.id", "desks.id"])
    scene = Scene(tmp_path, {"db": store}, WITH_ID)
    execute(store, ERASE)
    assert ("fail", "lamps › desk_id", 1) in everything(scene)
    store["id_fields"] = ["users.id"]
    assert everything(scene) == set()


def test_a_link_can_be_added_and_removed_after_the_snapshot(tmp_path):
    script = f"""{USERS} {ORDERS} create table clicks(id integer primary key, visitor, at);
        create table boxes(id integer primary key, job);
        insert into clicks values (1, 7, '2025-05-06 07:08:09'); insert into boxes values (5, 1), (6, 2)"""
    store = sqlite_store(tmp_path / "a.db", script)
    links = [{"store": "db", "table": "clicks", "column": "visitor", "parent_table": "users"}]
    scene = Scene(tmp_path, {"db": store}, BY_EMAIL, links=links)
    execute(store, f"delete from orders where id = 1; {ERASE}")
    assert everything(scene) == {("fail", "clicks › visitor", 1)}
    links[0] = {"store": "db", "table": "boxes", "column": "job", "parent_table": "orders"}
    assert everything(scene) == {("fail", "boxes › job", 1)}


def test_an_orders_own_address_is_reached_upwards_and_a_shared_one_is_not(tmp_path):
    script = f"""{USERS} create table addresses(id integer primary key, label);
        create table orders(id integer primary key, user_id references users,
            address_id references addresses);
        insert into addresses values (1, 'behind the mill'), (2, 'the parcel shop');
        insert into orders values (1, 7, 1), (2, 7, 2), (3, 8, 2)"""
    store = sqlite_store(tmp_path / "a.db", script)
    scene = Scene(tmp_path, {"db": store}, BY_EMAIL)
    execute(store, f"delete from orders where user_id = 7; {ERASE}")
    assert [(f.status, f.location, f.row_keys) for f in scene.scan().findings] == [
        ("fail", "addresses › id", ["1"])
    ]


def test_what_they_changed_of_others_is_not_theirs_once_their_id_is_cleared(tmp_path):
    script = f"""{USERS} create table revisions(id integer primary key, user_id references users, at);
        create table versions(id integer primary key, revision_id references revisions,
            object_id, serialized);
        create table audit_log(id integer primary key, user_id references users, object_id, changes);
        insert into revisions values (1, 7, '2025-05-06 07:08');
        insert into versions values (1, 1, 8, 'of user 8');
        insert into audit_log values (1, 7, 8, 'renamed user 8'), (2, 7, 7, 'renamed themselves')"""
    store = sqlite_store(tmp_path / "a.db", script)
    scene = Scene(tmp_path, {"db": store}, BY_EMAIL)
    execute(store, f"update revisions set user_id = null; update audit_log set user_id = null; {ERASE}")
    assert [(f.location, f.row_keys) for f in scene.scan().findings] == [("audit_log › id", ["2"])]


def test_a_schema_without_foreign_keys_asks_for_review_and_can_be_declared_afterwards(tmp_path):
    script = f"""{USERS} create table orders(id integer primary key, user_id, phone);
        create table items(id integer primary key, order_id); create table texts(body);
        insert into orders values (3, 7, '+441174960555'), (7, 8, '');
        insert into items values (1, 3), (2, 7);
        insert into texts values ('to +441174960555')"""
    store = sqlite_store(tmp_path / "a.db", script)
    scene = Scene(tmp_path, {"db": store}, BY_EMAIL)
    execute(store, f"delete from orders where id = 3; {ERASE}")
    assert everything(scene) == {("review", "items › order_id", 1), ("review", "texts › body", 1)}
    store["id_fields"] = ["users.id", "orders.user_id"]
    assert everything(scene) == {("review", "items › order_id", 1), ("fail", "texts › body", 1)}
    scene.config["links"] = [
        {"store": "db", "table": "items", "column": "order_id", "parent_table": "orders"}
    ]
    assert everything(scene) == {("fail", "items › order_id", 1), ("fail", "texts › body", 1)}
    store["not_id_fields"], scene.config["links"] = ["orders.user_id"], []
    assert everything(scene) == set()
