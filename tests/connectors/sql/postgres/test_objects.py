"""What PostgreSQL keeps outside rows: names, comments, labels, settings and definitions."""

from afterdelete.auditor import Request
from afterdelete.auditor.evidence.findings import REMEDY_COMMAND

from support.people import EMAIL, ID, audit, found, gaps, leaked
from support.postgres_scenes import PLANT, USERS
from support.remedies import Remedy
from support.servers import unique

TRIGGERED = "create function fired() returns trigger language plpgsql as 'begin return new; end'"
#: How COMMENT ON names each kind of object, and what makes one that is called NAME.
KINDS = {
    "function public.NAME()": "create function NAME() returns int language sql as 'select 1'",
    "procedure public.NAME(integer)": "create procedure NAME(int) language sql as 'select 1'",
    "aggregate public.NAME(bigint)": "create aggregate NAME(bigint) (sfunc = int8pl, stype = bigint)",
    "domain public.NAME_d": "create domain NAME_d as int",
    "type public.NAME_c": "create type NAME_c as (a int)",
    "index public.NAME_i": "create index NAME_i on users(id)",
    "sequence public.NAME_s": "create sequence NAME_s",
    "constraint NAME on public.users": "alter table users add constraint NAME check (id > 0)",
    "constraint NAME on domain public.amount": "create domain amount as int constraint NAME check (true)",
    "trigger NAME on public.users": "create trigger NAME before insert on users execute function fired()",
    "policy NAME on public.users": "create policy NAME on users using (true)",
    "rule NAME on public.users": "create rule NAME as on delete to users do nothing",
    "statistics public.NAME": "create statistics NAME on id, email from users",
    "collation public.NAME": 'create collation NAME from "C"',
    "publication NAME": "create publication NAME",
    "foreign data wrapper NAME": "create foreign data wrapper NAME",
    "server NAME": "create server NAME foreign data wrapper NAME",
    "text search configuration public.NAME": "create text search configuration NAME (copy = simple)",
    "schema NAME": "create schema NAME",
    "column public.v.NAME": "create view v as select 1 as NAME",
    "column public.pair.NAME": "create type pair as (NAME int)",
}
DEFINITIONS = {
    "column public.users.note › default": f"alter table users alter note set default '{EMAIL}'",
    "column public.t.a › initial value": f"create table t(); alter table t add a text default '{EMAIL}'; "
    "alter table t alter a drop default",
    "table public.own › partition bounds": "create table p(a text) partition by list (a); "
    f"create table own partition of p for values in ('{ID}')",
    "view public.v › definition": f"create view v as select id from users where email = '{EMAIL}'",
    "index public.i › definition": f"create index i on users(id) where email <> '{EMAIL}'",
    "constraint c on public.users › definition": f"alter table users add constraint c check (note <> '{ID}')",
    "policy p on public.users › definition": f"create policy p on users using (email = '{EMAIL}')",
    "rule r on public.users › definition": f"create rule r as on delete to users do notify a, '{EMAIL}'",
    "trigger t on public.users › definition": f"{TRIGGERED}; "
    f"create trigger t before insert on users execute function fired('{EMAIL}')",
    "type public.d › default": f"create domain d as text default '{EMAIL}'",
    "function public.f() › definition": f"create function f() returns text return '{EMAIL}'",
    "function public.g() › definition": f"create function g() returns int language sql as 'select 1 -- {ID}'",
}


def live(report):
    assert not report.gaps
    return [finding for finding in report.findings if finding.depth == "live"]


def statuses(report):
    return {(finding.location, finding.status.value) for finding in live(report)}


def test_a_comment_on_any_kind_of_object_is_found_and_its_step_removes_it(each_postgres):
    targets = [*KINDS, "schema public", "extension plpgsql", "large object 7"]
    database = each_postgres.database(
        USERS,
        TRIGGERED,
        "select lo_create(7)",
        *(statement.replace("NAME", "x") for statement in KINDS.values()),
        *(f"comment on {target.replace('NAME', 'x')} is '{EMAIL}'" for target in targets),
    )
    each_postgres.execute(database, f"comment on database {database} is '{EMAIL}'")
    store = each_postgres.reader(database, exclude=["large objects"])
    findings = live(audit(store))
    assert [finding.status for finding in findings] == ["fail"] * (len(targets) + 1)
    assert {"function public.x() › comment", f"database {database} › comment"} < {
        f.location for f in findings
    }
    assert audit(each_postgres.reader(each_postgres.database(USERS))).verdict == "pass"
    each_postgres.execute(database, *(step for finding in findings for step in finding.steps))
    assert audit(store).verdict == "pass"


def rename(run, server, database, request):
    (remedy := Remedy(run, {"db": server.reader(database)}, request)).write()
    for row in remedy.listed("by-hand.csv"):
        if "‹a new name›" in row["steps"]:
            server.execute(database, row["steps"].replace("‹a new name›", unique("renamed")))


def test_the_name_of_any_kind_of_object_is_found_and_its_step_changes_it(each_postgres, run):
    statements = [statement.replace("NAME", ID) for statement in KINDS.values()]
    database = each_postgres.database(USERS, TRIGGERED, *statements, f"create type e as enum ('{ID}')")
    store = each_postgres.reader(database)
    report = audit(store)
    assert not leaked(report.model_dump_json())
    findings = [finding for finding in live(report) if not finding.location.endswith("definition")]
    assert [finding.status for finding in findings] == ["fail"] * (len(KINDS) + 1)
    rename(run, each_postgres, database, {"id": ID})
    assert audit(store).verdict == "pass"


def test_values_in_definitions_are_found_unless_their_table_is_excluded(each_postgres):
    database = each_postgres.database(USERS, *DEFINITIONS.values())
    report = audit(each_postgres.reader(database))
    assert statuses(report) == {(place, "fail") for place in DEFINITIONS}
    assert not any("Delete these rows" in finding.remedy for finding in report.findings)
    each_postgres.execute(database, *(s for f in report.findings for s in f.steps if s != REMEDY_COMMAND))
    left = found(audit(each_postgres.reader(database, exclude=["users", "p", "function *"])))
    assert left == {"view public.v › definition", "type public.d › default"}


def test_a_locked_table_holds_up_no_other_definition(each_postgres):
    database = each_postgres.database(
        "create table busy(a int); create view waiting as table busy",
        f"create view v as select '{EMAIL}' as who",
    )
    with each_postgres.connect(database, autocommit=False) as other:
        other.execute("lock table busy")
        report = audit(each_postgres.reader(database, lock_timeout=0.1, retries=0))
    assert gaps(report) == {("public.busy", "timeout"), ("public.waiting", "timeout")}
    assert found(report) == {"view public.v › definition"}


def test_a_catalogue_that_is_closed_to_the_role_is_a_gap_and_the_rows_are_still_read(each_postgres):
    database = each_postgres.database(USERS, PLANT, "revoke select on pg_policy from public")
    each_postgres.execute(
        database, f"create role {(role := unique('role'))} login", f"grant select on users to {role}"
    )
    report = audit(each_postgres.store(database, role))
    assert gaps(report) == {("names and comments", "denied"), ("definitions", "denied")}
    assert found(report) == {"public.users › email"}


def test_numbers_in_a_schema_and_in_extensions_are_nobodys_id(each_postgres):
    database = each_postgres.database(
        "create extension pageinspect; create extension citext",
        "create table t(a int default 1 check (a < 20), b varchar(20) default 'x'::varchar(20))",
        "create view v as select a from t limit 1",
    )
    each_postgres.execute(database, f"alter database {database} set statement_timeout = 2000")
    assert audit(each_postgres.reader(database), Request(id=["1", "20", "2000"])).findings == []


def test_security_labels_are_read(each_postgres):
    email, role = f"{unique('wenna')}@example.org", unique("role")
    # No provider comes with the server, so the labels are written as one would write them.
    database = each_postgres.database(
        USERS,
        f"create role {role}; grant select on users to {role}",
        f"insert into pg_seclabel values ('users'::regclass, 'pg_class'::regclass, 2, 'anon', '{email}')",
        f"insert into pg_shseclabel values ('{role}'::regrole, 'pg_authid'::regclass, 'anon', '{email}')",
    )
    assert [f.steps for f in live(audit(each_postgres.reader(database), Request(email=email)))] == [
        ['SECURITY LABEL FOR "anon" ON COLUMN public.users.email IS NULL;'],
        [f'SECURITY LABEL FOR "anon" ON ROLE {role} IS NULL;'],
    ]


def test_a_role_fails_where_it_has_a_grant_and_asks_for_review_elsewhere(each_postgres, run):
    email = f"{unique('wenna')}@example.org"
    own = each_postgres.database(USERS, f'create role "{email}"; grant select on users to "{email}"')
    for database, status in ((each_postgres.database(USERS), "review"), (own, "fail")):
        report = audit(store := each_postgres.reader(database), Request(email=email))
        assert statuses(report) == {("role ‹email› › name", status)}
        assert email not in report.model_dump_json()
    rename(run, each_postgres, own, {"email": email})
    assert audit(store, Request(email=email)).verdict == "pass"


def test_settings_and_comments_of_roles_are_read_and_another_databases_are_not(each_postgres):
    email, role, other = f"{unique('wenna')}@example.org", unique("role"), each_postgres.database(USERS)
    database = each_postgres.database(USERS, f"create role {role}; comment on role {role} is '{email}'")
    each_postgres.execute(
        database,
        f"alter role {role} set app.owner = '{email}'",
        f"alter role {role} in database {database} set app.contact = '{email}'",
        f"alter database {database} set app.contact = '{email}'",
    )
    shared = {f"role {role} › comment", f"role {role} › setting app.owner"}
    assert statuses(audit(each_postgres.reader(other), Request(email=email))) == {
        (p, "review") for p in shared
    }
    report = audit(store := each_postgres.reader(database), Request(email=email))
    local = {f"{holder} › setting app.contact" for holder in (f"role {role}", f"database {database}")}
    assert statuses(report) == {(place, "fail") for place in shared | local}
    each_postgres.execute(database, *(step for finding in report.findings for step in finding.steps))
    assert audit(store, Request(email=email)).verdict == "pass"


def test_the_audits_own_login_is_no_finding_and_is_not_printed(each_postgres):
    email, store = f"{unique('wenna')}@example.org", each_postgres.reader(each_postgres.database(USERS))
    login = store["url"].partition("//")[2].partition("@")[0]
    each_postgres.execute("postgres", f"comment on role {login} is '{email}'")
    assert audit(store, Request(id=login)).findings == []
    report = audit(store, Request(email=email))
    assert [f.location for f in report.findings] == ["role ‹the audit's login› › comment"]
    assert login not in report.model_dump_json()
