"""What MySQL and MariaDB keep outside rows: comments, definitions, accounts and statistics."""

import pytest

from afterdelete.auditor import Request
from afterdelete.auditor.evidence.findings import REMEDY_COMMAND

from support.people import EMAIL, ID, NAME, audit, found, leaked
from support.servers import unique

USERS = "create table users(id int primary key, email varchar(80))"
QUOTED_NAME = NAME.replace("'", "''")
SCENES = {
    "column DB.a.c › comment": f"create table a(c int comment '{EMAIL}')",
    "column DB.b.c › default": f"create table b(c varchar(80) default '{QUOTED_NAME}')",
    "column DB.c.c › default": f"create table c(c text default (concat('{QUOTED_NAME}', '!')))",
    "column DB.d.c › values": f"create table d(c set('x', '{EMAIL}'))",
    "column DB.e.g › definition": f"create table e(c text, g int as (c = '{QUOTED_NAME}'))",
    "index i on DB.f › comment": f"create table f(c int, key i(c) comment '{EMAIL}')",
    "index ‹id› on DB.g › name": f"create table g(c int, key {ID}(c))",
    "constraint k on DB.h › definition": f"create table h(c text, constraint k check (c <> '{QUOTED_NAME}'))",
    "constraint ‹id› on DB.i › name": "create table i(c int primary key, "
    f"constraint {ID} foreign key (c) references users(id))",
    "partition p of DB.j › comment": "create table j(c int) partition by hash (c) "
    f"(partition p comment '{EMAIL}')",
    "partition p of DB.k › partition bounds": "create table k(c varchar(80)) partition by list columns (c) "
    f"(partition p values in ('{ID}'))",
    "partition ‹id› of DB.l › name": f"create table l(c int) partition by hash (c) (partition {ID})",
    "view DB.v › definition": f"create view v as select id from users where email = '{QUOTED_NAME}'",
    "procedure DB.p › comment": f"create procedure p() comment '{EMAIL}' select 1",
    "function DB.f › definition": f"create function f() returns text deterministic return '{EMAIL}'",
    "procedure DB.‹id› › name": f"create procedure {ID}() select 1",
    "event DB.e › comment": f"create event e on schedule every 1 day disable comment '{EMAIL}' do select 1",
    "trigger DB.t › definition": f"create trigger t before insert on users for each row set @a = '{EMAIL}'",
}


def seen(report, database):
    assert not report.gaps
    assert not leaked(report.model_dump_json())
    return {(f.location.replace(database, "DB"), f.status.value) for f in report.findings}


def test_every_text_of_the_schema_is_read_and_complete_steps_remove_it(each_mysql):
    scenes = dict(SCENES)
    if each_mysql.is_mariadb:
        scenes["database DB › comment"] = f"alter database comment '{EMAIL}'"
    else:
        scenes["index i on DB.m › definition"] = f"create table m(c char(9), key i((c = '{QUOTED_NAME}')))"
    database = each_mysql.database(USERS, *scenes.values())
    report = audit(each_mysql.store(database))
    assert seen(report, database) == {(place, "fail") for place in scenes}
    assert not any("Delete these rows" in finding.remedy for finding in report.findings)

    complete = [f for f in report.findings if f.steps != [REMEDY_COMMAND]]
    assert len(complete) >= 4
    each_mysql.execute(None, *(step for finding in complete for step in finding.steps))
    assert found(audit(each_mysql.store(database))) == found(report) - {f.location for f in complete}


def test_an_excluded_table_takes_its_texts_with_it(each_mysql):
    database = each_mysql.database(USERS, *(s for s in SCENES.values() if s.startswith("create table")))
    assert audit(each_mysql.store(database, exclude=["?"])).verdict == "pass"


def test_numbers_in_a_schema_are_nobodys_id(each_mysql):
    database = each_mysql.database(
        "create table t(a int default 1 check (a < 20), b varchar(20), c int as (a + 1), "
        "d timestamp(1) default current_timestamp(1))",
        "create procedure p() select a from t limit 1",
    )
    assert audit(each_mysql.store(database), Request(id=["1", "20"])).findings == []


def test_what_a_reader_cannot_see_is_a_limit_that_names_the_grant(each_mysql):
    report = audit(each_mysql.as_user(USERS, "grant select on * to USER"))
    limits = " ".join(report.stores[0].limits)
    assert report.verdict == "pass"
    assert all(grant in limits for grant in ("SHOW VIEW", "TRIGGER", "EVENT", "*.*", "mysql.*"))
    assert ("mysql.column_stats" in limits) == each_mysql.is_mariadb
    assert "That takes" not in " ".join(audit(each_mysql.store(each_mysql.database(USERS))).stores[0].limits)


def test_an_account_fails_where_it_has_a_grant_and_asks_for_review_elsewhere(each_mysql):
    email = f"{unique('wenna')}@example.org"
    account = f"'{email}'@'%'"
    own = each_mysql.database(USERS, f"create user {account}", f"grant select on users to {account}")
    for database, status in ((own, "fail"), (each_mysql.database(USERS), "review")):
        report = audit(each_mysql.store(database), Request(email=email))
        assert seen(report, database) == {("account ‹email› › name", status)}
        assert "Rename the account" in report.findings[0].remedy
        assert email not in report.model_dump_json()


def test_the_audits_own_login_is_no_finding_and_is_not_printed(mysql):
    email = f"{unique('wenna')}@example.org"
    store = mysql.as_user(USERS, "grant select on *.* to USER", f"alter user USER comment '{email}'")
    login = store["url"].partition("//")[2].partition("@")[0]
    assert audit(store, Request(id=login)).findings == []
    report = audit(store, Request(email=email))
    assert [f.location for f in report.findings] == ["account ‹the audit's login› › comment"]
    assert login not in report.model_dump_json()


@pytest.mark.parametrize(("charset", "value"), [("utf8mb4", EMAIL), ("latin1", NAME), ("utf16", "李示例")])
def test_statistics_are_a_remnant_once_the_row_is_gone_and_their_steps_remove_it(each_mysql, charset, value):
    value = value.replace("'", "''")
    gather = "analyze table users update histogram on who"
    if each_mysql.is_mariadb:
        gather = "set statement histogram_type = JSON_HB for analyze table users persistent for all"
    database = each_mysql.database(
        f"create table users(id int primary key, who varchar(200) charset {charset})",
        f"insert into users values (1, 'a'), (2, '{value}'), (3, '{value} {'x' * 150}')",
        "insert into users values (4, 'z')" if charset != "utf16" else "do 1",
        gather,
    )
    store = each_mysql.store(database)
    assert seen(audit(store), database) == {("DB.users › who", "fail")}
    each_mysql.execute(database, "delete from users where id in (2, 3)")
    report = audit(store)
    assert seen(report, database) == {("DB.users › planner statistics › who", "fail")}
    assert report.findings[0].depth == "remnant"
    assert audit(store | {"exclude": ["users.who"]}).verdict == "pass"
    each_mysql.execute(None, *report.findings[0].steps)
    assert audit(store).verdict == "pass"


def test_the_least_and_the_greatest_value_of_mariadbs_statistics_are_read(mariadb):
    database = mariadb.database(
        USERS,
        f"insert into users values (1, 'a'), (2, '{EMAIL}')",
        "set statement histogram_size = 0 for analyze table users persistent for all",
        "delete from users",
    )
    assert found(audit(mariadb.store(database))) == {f"{database}.users › planner statistics › email"}
