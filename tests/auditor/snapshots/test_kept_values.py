import pytest

from afterdelete.auditor import Request

from support.people import EMAIL, day
from support.snapshots import Scene, execute
from support.stores import sqlite_store

pytestmark = pytest.mark.slow
BLANK = {
    "email": "'deleted_7@example.invalid'",
    **dict.fromkeys(["first_name", "last_name", "born", "town", "created_at"], "null"),
}
EXEMPT = {"store": "db", "table": "users", "basis": "17(3)(b)", "approver": "DPO", "until": day(9)}


def blanked(folder, keep, request=None, **config):
    script = """create table users(id integer primary key, email, first_name, last_name, born, town, plan,
        is_active, created_at)"""
    rows = [
        (
            n,
            f"p{n}@example.com",
            f"Given{n}",
            f"Family{n}",
            f"1970-01-{n % 28 + 1:02}",
            f"Town{n}",
            "enterprise",
            1,
            n,
        )
        for n in range(8, 60)
    ]
    # Two others have the same birthday.
    rows += [
        (7, EMAIL, "Wenna", "Quill", "1970-01-09", "Lesser Example", "enterprise", 1, "2024-03-04 05:06")
    ]
    store = sqlite_store(folder / "a.db", script, ("insert into users values (?,?,?,?,?,?,?,?,?)", rows))
    store["id_fields"] = ["users.id"]
    scene = Scene(folder, {"db": store}, request or Request(request_id="R1", email=EMAIL), **config)
    changes = ", ".join(f"{column} = {value}" for column, value in BLANK.items() if column not in keep)
    execute(store, f"update users set {changes} where id = 7")
    return {(f.status, f.location, *f.kept_columns) for f in scene.scan().findings}


@pytest.mark.parametrize(
    ("keep", "status"),
    [
        ([], None),
        (["town"], "fail"),
        (["born", "last_name"], "fail"),
        (["born"], "review"),
        (["created_at"], "review"),
    ],
)
def test_a_blanked_row_is_judged_by_what_it_keeps(tmp_path, keep, status):
    assert blanked(tmp_path, keep) == ({(status, "users › id", *keep)} if status else set())


def test_beside_an_identifier_the_other_columns_are_named_too(tmp_path):
    assert blanked(tmp_path, ["email", "town"]) == {("fail", "users › email"), ("fail", "users › id", "town")}


@pytest.mark.parametrize("ids", [[], ["7"]])
def test_exempting_the_id_does_not_cover_what_stands_beside_it(tmp_path, ids):
    request, exemptions = (
        Request(request_id="R1", email=EMAIL, id=ids),
        [EXEMPT | {"columns": ["id", "town"]}],
    )
    assert blanked(tmp_path, ["born", "town"], request, exemptions=exemptions) == {
        ("retained", "users › id"),
        ("fail", "users › born", "born"),
    }
