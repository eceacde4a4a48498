import uuid

import pytest
import sqlalchemy as sa

from afterdelete.auditor import Request
from afterdelete.auditor.config.file import read_config
from afterdelete.connectors import Context
from afterdelete.connectors.sql.mysql import MySql

from support.people import EMAIL, PHONE, audit, found, gaps, leaked
from support.remedies import Remedy, run_mysql
from support.servers import unique

USERS = "create table users(id int primary key, email text)"


def test_every_type_of_column_is_read(each_mysql):
    key = uuid.UUID(int=0x7B0E6C1E52F44A0C9D573F1B8A6E0001)
    database = each_mysql.database(
        "set sql_mode = ''",
        f"""create table `odd ``x`` 50%`(d datetime, j json, b blob, l text character set latin1,
            w text charset utf16,
            e enum('{EMAIL}'), n decimal(20), g point, bits bit(3),
            k binary(16), u {"uuid" if each_mysql.is_mariadb else "char(36)"}, hidden text invisible)""",
        f"""insert into `odd ``x`` 50%`(d, j, b, l, w, e, n, g, bits, k, u, hidden)
            values ('0000-00-00', '["{EMAIL}"]',
            '{EMAIL}', 'Renée D''Example', '李示例', 1, {PHONE}, point(1, 2), 5,
            x'{key.hex}', '{key}', '{EMAIL}')""",
    )
    subject = Request(email=EMAIL, name=["Renée D'Example", "李示例"], phone=PHONE, id=str(key))
    report = audit(each_mysql.store(database), subject)
    assert {location.split(" › ")[1] for location in found(report)} == {*"jblwenku", "hidden", "values"}
    assert not report.gaps


def test_a_global_row_limit_cuts_nothing_short(each_mysql):
    database = each_mysql.database(
        USERS,
        "insert into users with recursive n(i) as (select 0 union all select i + 1 from n where i < 399) "
        "select a.i * 400 + b.i + 1, 'x' from n a, n b where a.i < 300",
        f"insert into users values (120001, '{EMAIL}')",
    )
    with each_mysql.with_global("sql_select_limit", 1):
        report = audit(each_mysql.store(database))
    assert (report.stores[0].read.rows, report.findings[0].row_keys) == (120_001, ["120001"])
    assert report.stores[0].read.units > 1


def test_a_listing_is_a_gap_until_the_grants_prove_it_or_the_config_declares_it(each_mysql):
    store = each_mysql.as_user(USERS, "create table hidden(a text)", "grant select on users to USER")
    assert gaps(audit(store)) == {("(whole store)", "unlisted")}
    assert audit(store | {"tables": ["users"]}).verdict == "pass"
    assert gaps(audit(store | {"tables": ["users", "hidden"]})) == {("hidden", "missing")}
    assert audit(each_mysql.as_user(USERS, "grant select on * to USER")).verdict == "pass"


def test_a_grant_other_than_select_proves_nothing(each_mysql):
    store = each_mysql.as_user(USERS, "grant insert on * to USER")
    assert {reason for _, reason in gaps(audit(store))} == {"unlisted", "denied"}


def test_a_column_that_is_not_granted_is_a_gap(each_mysql):
    store = each_mysql.as_user(USERS, "grant select (id) on users to USER", tables=["users"])
    assert [reason for _, reason in gaps(audit(store))] == ["denied"]


def test_a_grant_on_all_visible_columns_is_a_gap_until_the_table_is_granted(each_mysql):
    table = [f"{USERS[:-1]}, old text invisible)", f"insert into users(id, old) values (1, '{EMAIL}')"]
    report = audit(each_mysql.as_user(*table, "grant select (id, email) on users to USER", tables=["users"]))
    assert [(gap.reason, "GRANT SELECT ON" in gap.fix) for gap in report.gaps] == [("denied", True)]
    report = audit(each_mysql.as_user(*table, "grant select on users to USER", tables=["users"]))
    assert (report.verdict, report.gaps) == ("fail", [])


@pytest.mark.parametrize("holder", ["user", "role", "role of a role"])
def test_a_partial_revoke_is_a_gap_whose_fix_closes_it(mysql, holder):
    hidden, shown = mysql.database(USERS, f"insert into users values (1, '{EMAIL}')"), mysql.database(USERS)
    inner, outer = unique("role"), unique("role")
    grantee, default = {"user": ("USER", "none"), "role": (inner, inner)}.get(holder, (inner, outer))
    store = mysql.as_user(
        f"create role {inner}, {outer}",
        f"grant select on *.* to {grantee}",
        f"revoke select on {hidden}.* from {grantee}",
        f"revoke select on mysql.* from {grantee}",
        f"grant {inner} to {outer}",
        f"grant {inner if holder == 'role' else outer} to USER",
        f"set default role {default} to USER",
    )
    user = sa.make_url(store["url"]).username
    store = mysql.store("", user, include=[f"{name}.*" for name in (hidden, shown)])
    (gap,) = (gap for gap in audit(store).gaps if gap.reason == "unlisted")
    assert gap.location == hidden
    assert not audit(mysql.store("", user, include=[f"{shown}.*"], exclude=[f"{hidden}.*"])).gaps
    assert not audit(mysql.store(shown, user)).gaps

    mysql.execute(None, gap.fix.removeprefix("Run: ").partition("the audit's")[0] + f"{user}@'127.0.0.1'")
    report = audit(store)
    assert (f"{hidden}.users › email" in found(report), report.gaps) == (True, [])


def test_a_value_longer_than_the_servers_packet_is_read_or_a_gap(each_mysql):
    value = f"concat(repeat('x ', 40000), '{EMAIL}')"
    database = each_mysql.database(
        "create table documents(j json)",
        f"insert into documents values (json_array({value}))",
        "create table notes(t longtext, b longblob)",
        f"insert into notes values ({value}, {value})",
    )
    with each_mysql.with_global("max_allowed_packet", 32768):
        report = audit(each_mysql.store(database))
    read = {f"{database}.notes › t", f"{database}.notes › b"}
    if each_mysql.is_mariadb:  # Its JSON is text.
        assert (found(report), report.gaps) == (read | {f"{database}.documents › j"}, [])
    else:
        assert (found(report), gaps(report)) == (read, {(f"{database}.documents", "limit")})
        assert "max_allowed_packet" in report.gaps[0].fix


def test_any_warning_about_the_rows_is_a_gap_even_if_the_server_lists_none(each_mysql):
    database = each_mysql.database(
        "set sql_mode = ''",
        "create table t(email text, n int as (cast(email as signed)) virtual)",
        f"insert into t(email) values ('{EMAIL}')",
    )
    with each_mysql.with_global("max_error_count", 0):
        assert gaps(audit(each_mysql.store(database))) == {(f"{database}.t", "error")}
    report = audit(each_mysql.store(database))
    assert "1292" in report.gaps[0].detail
    assert not leaked(report.model_dump_json())
    assert not audit(each_mysql.store(database, exclude=["t.n"])).gaps


def test_a_vector_is_read_as_its_floats(mysql):
    packed = EMAIL.ljust(32).encode().hex()
    database = mysql.database(
        "create table chunks(id int primary key, body text, embedding vector(8))",
        f"insert into chunks values (1, '{EMAIL}', string_to_vector('[0.12345678,2,3,4,5,6,7,8]'))",
        f"insert into chunks values (2, '', x'{packed}')",
    )
    report = audit(mysql.store(database), [Request(email=EMAIL), Request(id="12345678")])
    assert {(f.location.split(" › ")[1], *f.row_keys) for f in report.findings} == {
        ("body", "1"),
        ("embedding", "2"),
    }
    assert not report.gaps


def test_a_url_without_a_database_reads_them_all(each_mysql):
    names = [each_mysql.database(USERS, f"insert into users values (1, '{EMAIL}')") for _ in range(2)]
    report = audit(each_mysql.store("", include=[f"{name}.*" for name in names]))
    assert (found(report), report.gaps) == ({f"{name}.users › email" for name in names}, [])


def test_a_locked_table_is_a_gap(each_mysql):
    database = each_mysql.database(USERS)
    with each_mysql.connect(database) as other:
        other.cursor().execute("lock table users write")
        report = audit(each_mysql.store(database, lock_timeout=1, retries=0))
    assert gaps(report) == {(f"{database}.users", "timeout")}


def test_the_session_refuses_even_ddl(each_mysql, tmp_path):
    (store,) = read_config({"stores": {"s": each_mysql.store(each_mysql.database(USERS))}}).stores
    with MySql(store.options, Context(tmp_path)).connection() as connection:
        limit = "@@max_statement_time" if each_mysql.is_mariadb else "@@max_execution_time / 1000"
        assert connection.exec_driver_sql(f"select {limit}").scalar() == 30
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
def test_history_rows_are_found_and_can_be_removed(mariadb, kind, run):
    database = versioned(mariadb, kind)
    store = mariadb.store(database, depth="history")
    assert found(audit(store)) == {f"{database}.users › {column}" for column in ("email", "old")}
    mariadb.execute(database, "delete from users where id = 2")
    report = audit(store)
    assert {(f.location, f.depth) for f in report.findings} == {
        (f"{database}.users › history rows › {column}", "history") for column in ("email", "old")
    }
    if loses_history := kind == "transactions":
        assert Remedy(run, {"db": store}).write() == []
        assert "everyone's history" in report.findings[0].warning
        mariadb.execute(None, *report.findings[0].steps)
    else:
        run_mysql(*Remedy(run, {"db": store}).write(), mariadb, database)
    assert audit(store).verdict == "pass"
    left = mariadb.execute(database, "select email from users for system_time all order by 1")
    assert left == (("a@example.com",), ("b@example.com",))[loses_history:]


def test_a_global_point_in_time_hides_no_newer_row(mariadb):
    database = versioned(mariadb, "implicit")
    with mariadb.with_global("system_versioning_asof", "'2001-01-01 00:00:00'"):
        assert f"{database}.users › email" in found(audit(mariadb.store(database)))


def test_the_script_takes_what_it_changes_out_of_the_history_too(mariadb, run):
    database = versioned(mariadb, "explicit")
    mariadb.execute(database, f"update users set old = 'ask {EMAIL}' where id = 1")
    (script,) = Remedy(run, {"db": (store := mariadb.store(database))}).write()
    for _ in range(2):
        assert run_mysql(script, mariadb, database) == []
        assert audit(store).verdict == "pass"
        versions = mariadb.execute(database, "select id, old from users for system_time all order by since")
        assert versions == ((1, "x"), (1, "x"), (1, "ask (erased)"), (1, "ask (erased)"))


def test_the_script_for_a_live_row_and_a_comment_spares_the_other_rows(each_mysql, run):
    database = each_mysql.database(
        f"{USERS} comment '{PHONE}'", f"insert into users values (1, 'a@example.com'), (2, '{EMAIL}')"
    )
    (script,) = Remedy(run, {"db": each_mysql.store(database)}, {"email": EMAIL, "phone": PHONE}).write()
    run_mysql(script, each_mysql, database)
    assert audit(each_mysql.store(database)).verdict == "pass"
    assert each_mysql.execute(database, "select * from users") == ((1, "a@example.com"),)
