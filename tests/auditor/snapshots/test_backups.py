"""Foreign keys in databases and dumps inside files, and a snapshot that is taken after the erasure."""

import gzip
import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from afterdelete.auditor import InputError, Request, scan
from afterdelete.connectors.formats.sql_syntax import foreign_keys_in

from support.people import EMAIL, day
from support.snapshots import Scene, execute
from support.stores import files_store, sqlite_store

ERASED = Request(request_id="R1", email=EMAIL, erased=day(-1))
PHONE = "+441174960555"
SHOP = f"""create table users(id integer primary key, email varchar(80), phone varchar(20));
    create table orders(id integer primary key, user_id integer, foreign key (user_id) references users(id));
    create table items(id integer primary key, order_id integer,
        foreign key (order_id) references orders(id));
    create table texts(body varchar(80));
    insert into users values (7, '{EMAIL}', '{PHONE}'), (8, 'other@example.com', null);
    insert into orders values (8, 7), (7, 8); insert into items values (1, 8), (2, 7);
    insert into texts values ('sent to {PHONE}')"""
ERASE = "delete from orders where id = 8; delete from users where id = 7"
LEFT = {("items › order_id", "linked_row"), ("texts › body", "phone")}


def made(file, days_ago):
    os.utime(file, (time.time() - days_ago * 86400,) * 2)


def in_the_shop(scene):
    findings = (f for f in scene.scan().findings if f.store == "shop" and f.depth == "live")
    return {(f.location.rpartition(".")[2], f.kind, f.status, f.count) for f in findings}


def after_the_fact(folder, shop, backups):
    store = files_store(folder, backups, backup_of="shop")
    for name in backups:
        made(folder / "files" / name, 2)
    scene = Scene(folder, {"shop": shop, "backups": store}, ERASED)
    assert in_the_shop(scene) == {(*left, "fail", 1) for left in LEFT}
    assert scene.report.requests[0].snapshot.backup_made == day(-2)
    return scene


@pytest.mark.slow
@pytest.mark.parametrize("form", ["copy", "dump"])
def test_a_sqlite_backup_stands_in_for_the_erased_rows(tmp_path, form):
    shop = sqlite_store(tmp_path / "shop.db", SHOP)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        content = db.serialize() if form == "copy" else "\n".join(db.iterdump()).encode()
    execute(shop, ERASE)
    after_the_fact(tmp_path, shop, {"night.gz": gzip.compress(content)})


@pytest.mark.parametrize("form", ["-Fp", "--inserts", "-Fc", "-Ft", "-Fd"])
def test_so_does_every_form_of_pg_dump(tmp_path, postgres, form):
    database = postgres.database(SHOP)
    if form == "-Fd":
        postgres.dump(database, form, "-f", tmp_path / "night")
        backups = {f"night/{file.name}": file.read_bytes() for file in (tmp_path / "night").iterdir()}
    else:
        backups = {"night": postgres.dump(database, form)}
    postgres.execute(database, "alter table items drop constraint items_order_id_fkey", ERASE)
    after_the_fact(tmp_path, postgres.reader(database), backups)


def test_so_does_a_dump_of_mariadb(tmp_path, mariadb):
    database = mariadb.database(*SHOP.split(";"))
    dump = subprocess.check_output(["mariadb-dump", "-h127.0.0.1", f"-P{mariadb.port}", "-uroot", database])
    mariadb.execute(database, "set foreign_key_checks = 0", *ERASE.split(";"))
    after_the_fact(tmp_path, mariadb.store(database), {"night.sql": dump})


@pytest.mark.slow
def test_rows_since_the_backup_are_followed_and_a_newcomer_with_the_key_is_not(tmp_path):
    shop = sqlite_store(tmp_path / "shop.db", SHOP)
    backups = files_store(tmp_path, {"night.db": (tmp_path / "shop.db").read_bytes()}, backup_of="shop")
    made(tmp_path / "files/night.db", 2)
    execute(
        shop, f"{ERASE}; delete from texts; insert into orders values (9, 7); update items set order_id = 9"
    )
    scene = Scene(tmp_path, {"shop": shop, "backups": backups}, ERASED)
    assert in_the_shop(scene) == {
        ("orders › user_id", "linked_row", "fail", 1),
        ("items › order_id", "linked_row", "fail", 2),
    }
    execute(shop, "insert into users values (7, 'new@example.com', '+441174960001')")
    scene.file.unlink()
    assert in_the_shop(Scene(tmp_path, {"shop": shop, "backups": backups}, ERASED)) == set()


@pytest.mark.slow
def test_the_newest_backup_from_before_the_erasure_is_chosen(tmp_path):
    shop, store = sqlite_store(tmp_path / "shop.db", SHOP), files_store(tmp_path, {}, backup_of="shop")
    for days_ago in (9, 3, 0):
        made(shutil.copy(tmp_path / "shop.db", tmp_path / f"files/{days_ago}.db"), days_ago)
    scene = Scene(tmp_path, {"shop": shop, "backups": store}, ERASED)
    assert scene.before.requests[0].snapshot.backup_made == day(-3)


@pytest.mark.slow
def test_each_database_in_a_folder_has_its_own_keys(tmp_path):
    store = files_store(tmp_path, {})
    own = sqlite_store(tmp_path / "files/tenant1.db", SHOP)
    sqlite_store(tmp_path / "files/tenant2.db", SHOP.replace(EMAIL, "b@example.com").replace(PHONE, "none"))
    scene = Scene(tmp_path, {"files": store}, ERASED)
    execute(own, f"{ERASE}; delete from texts")
    assert [(f.location, f.status) for f in scene.scan().findings] == [
        ("tenant1.db › items › order_id", "fail")
    ]


def test_a_backup_of_no_store_is_refused(tmp_path):
    with pytest.raises(InputError, match="backup_of: no such other store"):
        scan({"stores": {"b": files_store(tmp_path, {}, backup_of="shop")}}, ERASED)


@pytest.mark.parametrize(
    ("statement", "keys"),
    [
        ("CREATE TABLE t(a decimal(5, 2), b int not null REFERENCES u, c)", [("b", "u", "")]),
        ('CREATE TABLE t("a b" bigint NULL REFERENCES "u" ("id") DEFERRABLE)', [("a b", "u", "id")]),
        (
            "ALTER TABLE ONLY t\n ADD CONSTRAINT c FOREIGN KEY (a, b) REFERENCES s.u(x, y);",
            [("a", "s.u", "x"), ("b", "s.u", "y")],
        ),
        (
            "CREATE TABLE `t` (\n `a` int,\n CONSTRAINT `c` FOREIGN KEY (`a`) REFERENCES `u` (`id`)\n)",
            [("a", "u", "id")],
        ),
        ("CREATE TABLE t(preferences text, a);\nCREATE TABLE v(b REFERENCES u)", []),
    ],
)
def test_foreign_keys_are_read_from_definitions(statement, keys):
    assert foreign_keys_in(statement.encode()) == ("t", keys)
