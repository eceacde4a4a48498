import uuid

import pytest
import sqlalchemy as sa

from afterdelete.auditor import Request
from afterdelete.auditor.audit import read_config
from afterdelete.connectors import Context
from afterdelete.connectors.sql.mysql import MySql

from support.people import EMAIL, PHONE, audit, found, gaps
from support.servers import unique

USERS = "create table users(id int primary key, email text)"


def as_user(mariadb, *statements, **options):
    user = unique("user")
    statements = [
        f"create user {user}@'127.0.0.1'",
        *(s.replace("USER", f"{user}@'127.0.0.1'") for s in statements),
    ]
    return mariadb.store(mariadb.database(*statements), user, **options)


def test_every_type_of_column_is_read(mariadb):
    key = uuid.UUID(int=0x7B0E6C1E52F44A0C9D573F1B8A6E0001)
    database = mariadb.database(
        "set sql_mode = ''",
        f"""create table `odd ``x`` 50%`(d datetime, j json, b blob, l text character set latin1,
            w text charset utf16,
            e enum('{EMAIL}'), n decimal(20), g point, bits bit(3),
            k binary(16), u uuid, hidden text invisible)""",
        f"""insert into `odd ``x`` 50%`(d, j, b, l, w, e, n, g, bits, k, u, hidden)
            values ('0000-00-00', '["{EMAIL}"]',
            '{EMAIL}', 'Renée D''Example', '李示例', 1, {PHONE}, point(1, 2), 5,
            x'{key.hex}', '{key}', '{EMAIL}')""",
    )
    subject = Request(email=EMAIL, name=["Renée D'Example", "李示例"], phone=PHONE, id=str(key))
    report = audit(mariadb.store(database), subject)
    assert {location.split(" › ")[1] for location in found(report)} == {*"jblwenku", "hidden"}
    assert not report.gaps


def test_a_global_row_limit_cuts_nothing_short(mariadb):
    database = mariadb.database(
        USERS,
        "insert into users select seq, 'x' from seq_1_to_120000",
        f"insert into users values (120001, '{EMAIL}')",
    )
    mariadb.execute(None, "set global sql_select_limit = 1")
    try:
        report = audit(mariadb.store(database))
    finally:
        mariadb.execute(None, "set global sql_select_limit = default")
    assert (report.stores[0].read.rows, report.findings[0].row_keys) == (120_001, ["120001"])
    assert report.stores[0].read.units > 1


def test_a_listing_is_a_gap_until_the_grants_prove_it_or_the_config_declares_it(mariadb):
    store = as_user(mariadb, USERS, "create table hidden(a text)", "grant select on users to USER")
    assert gaps(audit(store)) == {("(whole store)", "unlisted")}
    assert audit(store | {"tables": ["users"]}).verdict == "pass"
    assert gaps(audit(store | {"tables": ["users", "hidden"]})) == {("hidden", "missing")}
    assert audit(as_user(mariadb, USERS, "grant select on * to USER")).verdict == "pass"


def test_a_grant_other_than_select_proves_nothing(mariadb):
    store = as_user(mariadb, USERS, "grant insert on * to USER")
    assert {reason for _, reason in gaps(audit(store))} == {"unlisted", "denied"}


def test_a_column_that_is_not_granted_is_a_gap(mariadb):
    store = as_user(mariadb, USERS, "grant select (id) on users to USER", tables=["users"])
    assert [reason for _, reason in gaps(audit(store))] == ["denied"]


def test_a_url_without_a_database_reads_them_all(mariadb):
    names = [mariadb.database(USERS, f"insert into users values (1, '{EMAIL}')") for _ in range(2)]
    report = audit(mariadb.store("", include=[f"{name}.*" for name in names]))
    assert (found(report), report.gaps) == ({f"{name}.users › email" for name in names}, [])


def test_a_locked_table_is_a_gap(mariadb):
    database = mariadb.database(USERS)
    with mariadb.connect(database) as other:
        other.cursor().execute("lock table users write")
        report = audit(mariadb.store(database, lock_timeout=1, retries=0))
    assert gaps(report) == {(f"{database}.users", "timeout")}


def test_the_session_refuses_even_ddl(mariadb, tmp_path):
    (store,) = read_config({"stores": {"s": mariadb.store(mariadb.database(USERS))}}).stores
    with MySql(store.options, Context(tmp_path)).connection() as connection:
        assert connection.exec_driver_sql("select @@max_statement_time").scalar() == 30
        with pytest.raises(sa.exc.DBAPIError, match="READ ONLY"):
            connection.exec_driver_sql("drop table users")
