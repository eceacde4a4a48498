import gzip
import subprocess

import psycopg
import pytest

from afterdelete.auditor import Request

from support import servers
from support.people import EMAIL, NAME, PHONE, audit, gaps
from support.postgres_scenes import (
    ERASE,
    FILLING,
    HIDDEN,
    INSPECT,
    LOG,
    LONG,
    PLANT,
    USERS,
    failing,
    pages_of,
    retaining,
    seen,
)
from support.proxy import proxy_to

QUOTED_NAME = NAME.replace("'", "''")


@pytest.fixture(scope="module", params=servers.POSTGRES_RELEASES)
def server(request):
    with servers.still_postgres(request.param) as server:
        yield server


def test_dead_rows_are_read_before_the_audits_own_selects_prune_them(server):
    database = server.database(
        INSPECT,
        "create table users(id int primary key, email text)",
        f"insert into users select i, case when i % 100 = 0 then '{EMAIL}' else 'buyer' || i end "
        "from generate_series(1, 120000) i",
        "delete from users where id % 100 = 0",
    )
    report = audit(server.store(database, exclude=[LOG], max_connections=4), workers=3)
    assert [(f.location, f.depth, f.count) for f in report.findings] == [
        ("public.users › dead rows › email", "remnant", 1200)
    ]
    assert report.stores[0].read.rows == 118_800


def test_a_dead_row_is_decoded_into_its_columns(server):
    key, packed = "7b0e6c1e-52f4-4a0c-9d57-3f1b8a6e0001", gzip.compress(EMAIL.encode()).hex()
    database = server.database(
        INSPECT,
        "create domain mail as varchar(99); create type card as (holder text)",
        """create table t(flag bool, big bigint, nothing text, small int2, n numeric, f float8, j jsonb,
           a text[], at timestamptz, u uuid, d mail, z bytea, c card, x xml, v tsvector, who name,
           first_name text, last_name text, ns numeric[])""",
        f"""insert into t values (true, {PHONE}, null, 1, {PHONE}, {PHONE},
           '{{"a": [1.5, null, {{"to": "{EMAIL}", "z": "x"}}]}}', '{{a,null,{EMAIL},b}}', now(), '{key}',
           '{EMAIL}', '\\x{packed}', row('{EMAIL}'), '<a>{EMAIL}</a>', to_tsvector('{EMAIL}'), '{EMAIL}',
           'Renée', 'D''Example', '{{1.5,{PHONE}}}')""",
        "delete from t",
    )
    report = pages_of(server, database, Request(email=EMAIL, phone=PHONE, name=NAME, id=key))
    columns = ["big", *"nfjaudzcxv", "who", "first_name", "ns"]
    assert seen(report) == failing(*(f"t › dead rows › {column}" for column in columns))


def test_a_deleted_lookalike_is_not_the_subject(server):
    database = server.database(
        INSPECT,
        USERS,
        "create index on users(email)",
        f"insert into users(email, note) values ('jo{EMAIL}', '{EMAIL}.uk'), ('{EMAIL[:-3]}', 'org')",
        "delete from users where id > 20",
    )
    assert seen(audit(server.store(database))) == set()
    server.execute(database, "vacuum users")
    assert seen(audit(server.store(database))) == set()


def test_a_live_lookalike_does_not_excuse_the_subjects_remnants(server):
    database = server.database(
        INSPECT,
        "create table t(email text); create index mails on t(email)",
        f"insert into t values ('{EMAIL}'), ('jo{EMAIL}'), ('{EMAIL}.uk')",
        "delete from t where ctid = '(0,1)'",
    )
    assert seen(pages_of(server, database)) == failing("t › dead rows › email", "t › index mails › email")


def test_id_fields_apply_to_dead_rows_and_index_entries(server):
    database = server.database(INSPECT, USERS, "delete from users where id = 17")
    report = pages_of(server, database, Request(id="17"), id_fields=["users.id"])
    assert seen(report) == failing("users › dead rows › id", "users › index users_pkey › id")


def test_an_overwritten_name_fails_although_its_row_and_a_namesake_live_on(server):
    database = server.database(
        INSPECT,
        "create table users(id int primary key, name text)",
        f"insert into users values (17, '{QUOTED_NAME}'), (18, '{QUOTED_NAME}')",
        "update users set name = null where id = 17",
    )
    report = pages_of(server, database, Request(id="17", name=NAME), id_fields=["users.id"])
    assert seen(report) == {("users › name", "review"), *failing("users › id", "users › dead rows › name")}


def test_free_space_is_read_after_a_vacuum(server):
    database = server.database(INSPECT, USERS, PLANT, ERASE, "vacuum users")
    assert seen(pages_of(server, database)) == failing("users › dead rows › email")


@pytest.mark.parametrize("method", ["pglz", "lz4"])
@pytest.mark.parametrize(
    ("value", "then", "place"),
    [
        (f"{HIDDEN} || repeat('parcel ', 900)", "", "dead rows › note"),
        (LONG, "", "dead rows › note"),
        (LONG, "vacuum (process_toast false) users", "dead TOAST › (unknown column)"),
    ],
    ids=["inline", "toast", "orphan"],
)
def test_compressed_values_are_joined_and_unpacked(server, method, value, then, place):
    database = server.database(
        INSPECT,
        USERS,
        f"alter table users alter note set compression {method}",
        f"insert into users(note) values ({value})",
        "insert into users(note) values (repeat('x', 200))",  # Takes the place of the pruned row.
        ERASE,
        then,
    )
    assert seen(pages_of(server, database)) == failing(f"users › {place}")


def test_a_value_that_straddles_two_chunks_is_found(server):
    database = server.database(
        INSPECT,
        USERS,
        "alter table users alter note set storage external",
        f"insert into users(note) values (repeat(' ', 1990) || '{EMAIL}' || repeat(' ', 3000))",
        ERASE,
    )
    assert seen(pages_of(server, database)) == failing("users › dead rows › note")


@pytest.mark.parametrize(
    "value", [f"'{EMAIL}'", LONG, f"jsonb_build_object('a', '{EMAIL}', 'b', 'c')", PHONE]
)
def test_a_dropped_column_of_a_live_row_is_read(server, value):
    database = server.database(
        INSPECT, f"create table t as select 1 id, {value} old, 'x' kept", "alter table t drop old"
    )
    assert seen(pages_of(server, database)) == failing("t › dropped columns › (dropped column 2)")


@pytest.mark.parametrize(
    "index", ["(email)", "(id, email)", "(lower(email))", "(id) include (email)", "using gin((array[email]))"]
)
def test_an_index_keeps_a_key_that_the_heap_has_lost(server, index):
    database = server.database(
        INSPECT,
        USERS,
        f"create index mails on users {index}",
        *[PLANT] * 3,
        "insert into users(note) values (repeat('x', 500))",
        "delete from users where id in (21, 22, 23)",
        "vacuum (index_cleanup off) users",
    )
    assert seen(pages_of(server, database)) == failing("users › index mails › email")


def test_a_key_that_many_deleted_rows_shared_is_found(server):
    database = server.database(
        INSPECT,
        f"create table t as select '{EMAIL}'::text email from generate_series(1, 50)",
        "create index mails on t(email)",
        "delete from t",
        "vacuum (index_cleanup off) t",
    )
    assert ("t › index mails › email", "fail") in seen(pages_of(server, database))


def test_partitions_and_materialized_views_have_dead_rows_too(server):
    database = server.database(
        INSPECT,
        "create table events(day int, who text) partition by range (day)",
        "create table events_1(who text, day int)",
        "alter table events attach partition events_1 for values from (0) to (9)",
        f"insert into events values (1, '{EMAIL}')",
        "create materialized view mailing as select * from events; create unique index on mailing(day)",
        "delete from events",
        "refresh materialized view concurrently mailing",
    )
    assert seen(pages_of(server, database)) == failing(
        "events › dead rows › who", "mailing › dead rows › who"
    )


def test_an_unlinked_large_object_is_joined_from_its_dead_pages(server):
    database = server.database(
        INSPECT, USERS, f"select lo_from_bytea(700, (repeat(' ', 2040) || '{EMAIL}')::bytea)"
    )
    server.execute(database, "select lo_put(700, 0, 'x')")
    assert seen(audit(server.store(database))) == failing("large objects")
    server.execute(database, "select lo_unlink(700)")
    assert seen(pages_of(server, database)) == failing("large objects › dead rows › data")


def test_replaced_statistics_are_read_from_the_catalogues_pages(server):
    database = server.database(INSPECT, USERS, PLANT, "analyze users", ERASE, "vacuum full users")
    with server.connect(database) as connection, server.connect(database, autocommit=False) as old:
        old.execute("select pg_current_xact_id()")  # Keeps the audit's own queries from pruning the page.
        connection.execute("analyze users")
        assert seen(pages_of(server, database)) == failing("users › old planner statistics › email")


def invoices(server, *more):
    return server.database(
        INSPECT,
        "create table invoices(id int primary key, total int, billed_to text, note text, "
        "body text, paid int)",
        "create index on invoices(billed_to); create index on invoices(upper(billed_to), total)",
        "create index on invoices using gin(to_tsvector('simple', billed_to))",
        "create statistics pairs(mcv) on total, billed_to from invoices",
        "insert into invoices select i, i, 'buyer' || i || '@example.com' from generate_series(1, 50) i",
        f"insert into invoices values (51, 5, '{EMAIL}', null, {LONG}, 0)",
        "analyze invoices",
        "update invoices set total = 6, paid = 1 where id = 51",
        "checkpoint",
        "update invoices set paid = 2 where id = 51",
        "analyze invoices",
        "delete from invoices where id < 40",
        *more,
    )


@pytest.mark.parametrize(
    "then",
    [
        [],
        ["vacuum invoices"],
        ["vacuum full invoices"] * 2,
        [
            "reindex index concurrently invoices_billed_to_idx",
            "reindex table invoices",
            "alter table invoices alter paid type bigint",
        ],
    ],
)
def test_a_retained_invoice_has_no_remnants_of_its_own(server, then):
    report = audit(server.store(invoices(server, *then)), config=retaining("invoices", "billed_to", "body"))
    assert seen(report) == {("invoices › billed_to", "retained"), ("invoices › body", "retained")}


def test_old_statistics_that_may_be_a_retained_invoices_own_ask_for_review(server):
    database = invoices(server, "reindex table concurrently invoices")
    report = audit(server.store(database), config=retaining("invoices", "billed_to", "body"))
    assert report.verdict == "pass"
    assert (f"pg_catalog.pg_statistic › {LOG} › (unknown column)", "review") in seen(report)


def test_the_same_value_fails_in_another_column_and_another_table(server):
    database = invoices(
        server,
        f"update invoices set note = '{EMAIL}' where id = 51",
        "update invoices set note = null where id = 51",
        USERS,
        PLANT,
        ERASE,
    )
    report = audit(server.store(database), config=retaining("invoices", "billed_to", "body"))
    places = [
        f"{t} › {part} › {c}"
        for t, c in [("invoices", "note"), ("users", "email")]
        for part in ("dead rows", LOG)
    ]
    assert {location for location, status in seen(report) if status != "retained"} == set(places)


def test_an_exemption_covers_its_columns_dead_rows(server):
    database = server.database(INSPECT, USERS, PLANT, ERASE)
    report = audit(server.store(database), config=retaining("users", "email"))
    assert seen(report) == {(f"users › {part} › email", "retained") for part in ("dead rows", LOG)}


@pytest.mark.parametrize(
    "scope", [{"exclude": ["users"]}, {"exclude": ["users.email"]}, {"include": ["kept"]}]
)
def test_what_is_out_of_scope_has_no_remnants(server, scope):
    database = server.database(
        INSPECT,
        USERS,
        "create index on users(email); create table kept(a int)",
        PLANT,
        "analyze users",
        ERASE,
    )
    assert seen(audit(server.store(database, **scope))) == set()


def test_another_encoding_and_odd_names_are_read(server):
    database = server.database(
        INSPECT,
        'create table "a:b ""c"" 50%"(":x" text primary key)',
        f"""insert into "a:b ""c"" 50%" values ('{QUOTED_NAME}'); delete from "a:b ""c"" 50%" """,
        options="encoding latin1 template template0",
    )
    parts = ["dead rows", 'index a:b "c" 50%_pkey', LOG]
    assert seen(audit(server.store(database))) == failing(*(f'a:b "c" 50% › {part} › :x' for part in parts))


def test_without_pageinspect_a_superuser_reads_the_data_files(server):
    report = pages_of(server, server.database(USERS, PLANT, "checkpoint", ERASE))
    assert seen(report) == failing("users › dead rows › email")
    assert any("as of the last checkpoint" in limit for limit in report.stores[0].limits)


def test_the_audit_sends_no_value_and_creates_nothing(server):
    database = invoices(server, USERS, PLANT, ERASE)
    objects = (
        "select (select count(*) from pg_class), (select count(*) from pg_proc), pg_current_snapshot()::text"
    )
    before = server.execute(database, objects)
    with proxy_to(server.port) as proxy:
        url = server.store(database)["url"].replace(str(server.port), str(proxy.port)) + "?sslmode=disable"
        assert audit({"kind": "sql", "url": url}).verdict == "fail"
    assert b"get_raw_page" in proxy.requests
    assert b"example" not in proxy.requests.lower()
    assert server.execute(database, objects) == before


def test_without_access_remnants_are_a_limit_with_warnings_and_a_gap_only_on_demand(server):
    database = server.database(USERS, PLANT, ERASE, "alter table users drop note")
    servers.wait_until(
        lambda: server.execute(database, "select sum(n_dead_tup) from pg_stat_user_tables")[0][0]
    )
    report = audit(store := server.reader(database))
    limits = "\n".join(report.stores[0].limits)
    assert (report.verdict, report.stores[0].depths) == ("pass", ["live"])
    assert "Remnants were not examined" in limits
    assert "public.users: The server counts 1 dead row," in limits
    assert "public.users: It has 1 dropped column," in limits
    assert gaps(audit(store | {"depth": "remnant"})) == {("(whole store)", "depth")}


def wrapped(server, root, database, store, *options):
    role = store["url"].split("//")[1].split("@")[0]
    server.psql(database, "-v", f"role={role}", *options, "-f", root / "connectors/sql/postgres/remnants.sql")
    return store


@pytest.mark.parametrize("installed", ["", INSPECT])
def test_the_shipped_wrapper_gives_a_plain_role_every_depth(server, root, installed):
    database = server.database(
        installed,
        USERS,
        "create index mails on users(email)",
        f"insert into users values (21, '{EMAIL}', {LONG})",
        ERASE,
    )
    report = audit(wrapped(server, root, database, server.reader(database, depth="remnant")))
    places = [f"users › {part} › {column}" for part in ("dead rows", LOG) for column in ("email", "note")]
    assert seen(report) == failing(*places, "users › index mails › email")
    assert report.stores[0].depths == ["live", "history", "remnant"]


def test_the_wrapper_gives_no_more_than_it_must(server, root):
    role, other = servers.unique("role"), servers.unique("role")
    database = server.database(
        USERS,
        f"create role {role} login; create role {other} login in role pg_read_all_data",
        f"create table secret as select {FILLING}; create table fenced(a text)",
        "create table partly(a int, b int)",
        f"grant select on users, fenced to {role}; grant select (a) on partly to {role}",
        "alter table fenced enable row level security",
    )
    store = wrapped(server, root, database, server.store(database, role))
    ((toast,),) = server.execute(database, "select reltoastrelid from pg_class where relname = 'secret'")
    refused = [f"pages('{name}', 0, 1)" for name in ("secret", "fenced", "partly", "pg_authid", toast)]
    refused += ["wal('../PG_VERSION', 0, 2)", "visible_chunks('users', 0, 1)", "get_raw_page('users', 0)"]
    with psycopg.connect(store["url"], autocommit=True) as connection:
        assert len(connection.execute("select afterdelete.pages('users_pkey', 0, 9)").fetchall()) == 2
        for call in refused:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(f"select afterdelete.{call}")
    with (
        psycopg.connect(server.store(database, other)["url"]) as connection,
        pytest.raises(psycopg.errors.InsufficientPrivilege),
    ):
        connection.execute("select afterdelete.pages('users', 0, 1)")
    report = audit(wrapped(server, root, database, store, "-v", "wal=off") | {"include": ["users"]})
    assert (report.verdict, "history" in report.stores[0].depths) == ("pass", False)


def test_the_wrapper_refuses_a_schema_that_someone_else_owns(server, root):
    role = servers.unique("role")
    database = server.database(f"create role {role}; create schema afterdelete authorization {role}")
    with pytest.raises(subprocess.CalledProcessError) as raised:
        wrapped(server, root, database, server.store(database, role))
    assert b"must belong to a superuser" in raised.value.stderr
