import uuid
from contextlib import suppress

import pymysql
import pytest
import sqlalchemy as sa

from afterdelete.auditor import Request
from afterdelete.auditor.config.file import read_config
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


VERSIONED = {
    "implicit": "(id int primary key, email text, old text invisible) with system versioning",
    "explicit": """(id int primary key, email text, old text invisible, size int as (length(email)),
        since timestamp(6) generated always as row start, until timestamp(6) generated always as row end,
        period for system_time(since, until)) with system versioning""",
    "partitioned": """(id int primary key, email text, old text invisible) with system versioning
        partition by system_time (partition past history, partition present current)""",
    "transactions": """(id int primary key, email text, old text invisible,
        since bigint unsigned generated always as row start,
        until bigint unsigned generated always as row end,
        period for system_time(since, until)) with system versioning""",
    "keyless": "(id int, email text, old text invisible) with system versioning",
}


def versioned(mariadb, kind):
    return mariadb.database(
        f"create table users{VERSIONED[kind]}",
        f"insert into users(id, email, old) values (1, 'a@example.com', 'x'), (2, '{EMAIL}', '{PHONE}')",
        "update users set email = 'b@example.com' where id = 1",
    )


@pytest.mark.parametrize("kind", VERSIONED)
def test_history_rows_are_found_and_their_steps_remove_them(mariadb, kind):
    database = versioned(mariadb, kind)
    store = mariadb.store(database, depth="history")
    assert found(audit(store)) == {f"{database}.users › {column}" for column in ("email", "old")}
    mariadb.execute(database, "delete from users where id = 2")
    report = audit(store)
    assert {(f.location, f.depth) for f in report.findings} == {
        (f"{database}.users › history rows › {column}", "history") for column in ("email", "old")
    }
    mariadb.execute(None, *report.findings[0].steps)
    assert audit(store).verdict == "pass"
    left = mariadb.execute(database, "select email from users for system_time all order by 1")
    loses_history = "everyone's history" in report.findings[0].warning
    assert loses_history == (kind in ("transactions", "keyless"))
    assert left == (("a@example.com",), ("b@example.com",))[loses_history:]


def test_history_steps_delete_nothing_if_their_row_keys_are_not_filled_in(mariadb):
    database = versioned(mariadb, "implicit")
    mariadb.execute(database, "delete from users where id = 2")
    steps = audit(mariadb.store(database), Request(email=EMAIL, id="2")).findings[0].steps
    assert "‹row keys›" in "".join(steps)
    with mariadb.connect(database) as connection, connection.cursor() as cursor:
        for step in steps:
            with suppress(pymysql.Error):
                cursor.execute(step)
    assert mariadb.execute(database, "select count(*) from users for system_time all") == ((3,),)


def test_the_steps_for_a_live_row_and_a_comment_spare_the_other_rows(mariadb):
    database = mariadb.database(
        f"{USERS} comment '{PHONE}'", f"insert into users values (1, 'a@example.com'), (2, '{EMAIL}')"
    )
    findings = audit(mariadb.store(database)).findings
    assert len(findings) == 2
    for finding in findings:
        mariadb.execute(None, *finding.steps)
    assert audit(mariadb.store(database)).verdict == "pass"
    assert mariadb.execute(database, "select * from users") == ((1, "a@example.com"),)
