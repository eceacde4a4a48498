import gzip
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import sqlalchemy as sa

from afterdelete.auditor import Request
from afterdelete.auditor.config.file import read_config
from afterdelete.connectors import Context
from afterdelete.connectors.sql.postgres import Postgres
from afterdelete.connectors.sql.server import Server

from support import servers
from support.people import EMAIL, ID, PHONE, audit, found, gaps, leaked
from support.proxy import always_after, once_after, proxy_to
from support.servers import unique, wait_until

USERS = "create table users(id serial primary key, email text)"
PLANT = f"insert into users(email) values ('{EMAIL}')"


def many(count):
    return (
        f"insert into users(email) select 'buyer' || i || '@example.com' from generate_series(1, {count}) i"
    )


def as_role(postgres, *statements, **options):
    role = unique("role")
    database = postgres.database(f"create role {role} login", *(s.replace("ROLE", role) for s in statements))
    return postgres.store(database, role, **options)


def through(proxy, postgres, store):
    return store | {"url": store["url"].replace(str(postgres.port), str(proxy.port))}


def test_every_type_of_column_is_read(each_postgres):
    packed = gzip.compress(EMAIL.encode()).hex()
    database = each_postgres.database(
        "create type card as (holder bytea); create domain blob as bytea; create schema archive",
        """create table archive."Odd ""x"" 50% :y"(at timestamp, old date, j jsonb, a text[], x xml,
           b bytea, z bytea, bs bytea[], c card, d blob, n numeric, big bigint, f float8, t tsvector,
           "%s" char(60))""",
        f"""insert into archive."Odd ""x"" 50% :y" values ('infinity', '0044-03-15 BC',
           '{{"to": "{EMAIL}"}}',
           '{{{EMAIL}}}', '<a>{EMAIL}</a>', '{EMAIL}', '\\x{packed}', array['\\x{packed}'::bytea],
           row('{EMAIL}'), '\\x{packed}',
           {PHONE}, {PHONE}, {PHONE}, to_tsvector('{EMAIL}'), '{EMAIL}')""",
    )
    report = audit(each_postgres.store(database))
    columns = {"j", "a", "x", "b", "z", "bs › hex", "c", "d › hex", "n", "big", "f", "t", "%s"}
    assert found(report) == {f'archive.Odd "x" 50% :y › {column}' for column in columns}
    assert not report.gaps


def test_a_pgvector_column_is_read_and_its_floats_accuse_nobody():
    with servers.postgres_server(servers.postgres_programs(with_pgvector=True)) as postgres:
        database = postgres.database(
            "create extension vector",
            "create table chunks(id serial primary key, body text, embedding vector(768))",
            "insert into chunks(body, embedding) select 'text', array_fill(0.12345678, '{768}') "
            "from generate_series(1, 50)",
            f"update chunks set body = '{EMAIL}' where id = 7",
        )
        report = audit(postgres.store(database), [Request(email=EMAIL), Request(id="12345678")])
    assert [(f.location, f.row_keys) for f in report.findings] == [("public.chunks › body", ["7"])]
    assert report.stores[0].read.bytes > 50 * 768 * 8
    assert not report.gaps


def test_views_partitions_and_children_are_each_read_once(each_postgres):
    store = as_role(
        each_postgres,
        "create table events(day int, who text) partition by range (day)",
        "create table events_1 partition of events for values from (0) to (9)",
        "create table parent(who text); create table child() inherits (parent)",
        f"insert into events values (1, '{EMAIL}'); insert into child values ('{EMAIL}')",
        "create materialized view mailing as select who from events; create view v as select * from events",
        "create materialized view later as select 1 with no data",
        "grant select on events, parent, child, mailing, later to ROLE",
    )
    report = audit(store)
    assert {(f.location, f.count) for f in report.findings} == {
        (f"public.{table} › who", 1) for table in ("events", "child", "mailing")
    }
    assert not report.gaps


def test_names_comments_and_large_objects_are_content(each_postgres):
    database = each_postgres.database(
        f'create table "export_{ID}"(); create table wide("{EMAIL}" int)',
        f"comment on table wide is '{PHONE}'",
        f"select lo_from_bytea(0, (repeat(' ', 2040) || '{EMAIL}')::bytea)",
    )
    report = audit(each_postgres.store(database))
    assert found(report) == {
        "public.export_‹id› › name",
        "public.wide › column names",
        "public.wide › comment",
        "large objects",
    }
    assert not leaked(report.model_dump_json())


def test_what_the_role_cannot_see_is_a_gap_that_names_the_grant(each_postgres):
    store = as_role(
        each_postgres,
        USERS,
        PLANT,
        PLANT,
        "alter table users enable row level security; create policy first on users using (id = 1)",
        "create table hidden(a text); create table partly(a text, b text)",
        "create schema closed; create table closed.t(a text); select lo_create(0)",
        f"insert into partly values ('{EMAIL}', '')",
        "grant select on users, closed.t to ROLE; grant select (a) on partly to ROLE",
    )
    report = audit(store)
    places = ["public.users", "public.hidden", "public.partly › b", "closed.t", "large objects"]
    assert gaps(report) == {(place, "denied") for place in places}
    assert found(report) == {"public.users › email", "public.partly › a"}

    for fix in {gap.fix for gap in report.gaps}:
        with each_postgres.connect() as connection:
            connection.execute(fix.removeprefix("Run: ").partition(";")[0])
    report = audit(store)
    assert not report.gaps
    assert [f.count for f in report.findings if f.location == "public.users › email"] == [2]


def test_a_damaged_page_that_the_server_passes_over_with_a_warning_is_a_gap(each_postgres):
    template = each_postgres.database(USERS, PLANT, "checkpoint")
    # A copy of its files, so that the server holds none of its pages in memory.
    database = each_postgres.database(options=f"template {template} strategy file_copy")
    ((file,),) = each_postgres.execute(database, "select pg_relation_filepath('users')")
    with (each_postgres.folder / file).open("r+b") as heap:
        heap.write(b"\xff" * 24)
    each_postgres.execute(database, f"alter database {database} set zero_damaged_pages = on")
    assert gaps(audit(each_postgres.reader(database))) == {("public.users", "damaged")}


def test_a_foreign_table_is_a_gap(each_postgres):
    database = each_postgres.database(
        USERS,
        "create foreign data wrapper w; create server s foreign data wrapper w",
        "create foreign table remote(a text) server s",
    )
    assert gaps(audit(each_postgres.store(database))) == {("public.remote", "unsupported")}


def test_tables_and_columns_can_be_excluded(postgres):
    database = postgres.database(USERS, PLANT, "create table copy as select * from users")
    report = audit(postgres.store(database, exclude=["copy", "public.users.email"]))
    assert report.verdict == "pass"
    assert [e.examples for e in report.stores[0].excluded] == [["public.copy"], ["public.users.email"]]


@pytest.mark.parametrize("key", ["i", "i * i", "md5(i::text)::uuid", "md5(i::text) || '@example.com'"])
def test_a_large_table_is_read_once_in_key_ranges_and_no_key_is_sent(each_postgres, key):
    database = each_postgres.database(
        f"create table t as select {key} as k, '{EMAIL}' as who from generate_series(1, 3000) i",
        "alter table t add primary key (k), set (autovacuum_enabled = off); analyze t",
    )
    with proxy_to(each_postgres.port) as proxy:
        store = through(proxy, each_postgres, each_postgres.reader(database, max_mb_per_second=0.5))
        store["url"] += "?sslmode=disable"
        with each_postgres.connect(database) as connection:  # Rows that look wide make short ranges.
            connection.execute("update pg_class set relpages = 1500 where relname = 't'")
        report = audit(store)
    read = report.stores[0].read
    assert (read.rows, report.findings[0].count) == (3000, 3000)
    assert read.units >= 4
    assert b"DECLARE" in proxy.requests
    assert b"@example" not in proxy.requests


def test_sessions_are_read_only_and_have_time_outs(each_postgres, tmp_path):
    (store,) = read_config(
        {"stores": {"s": each_postgres.store(each_postgres.database(USERS), lock_timeout=2)}}
    ).stores
    with Postgres(store.options, Context(tmp_path)).connection() as connection:
        for _ in range(2):
            shown = [connection.exec_driver_sql(f"show {s}_timeout").scalar() for s in ("lock", "statement")]
            assert shown == ["2s", "30s"]
            with pytest.raises(sa.exc.DBAPIError, match="read-only"):
                connection.exec_driver_sql("delete from public.users")
            connection.rollback()


def test_a_locked_table_is_a_gap_and_the_others_are_read(postgres):
    database = postgres.database(USERS, PLANT, "create table busy(id int primary key)")
    with postgres.connect(database, autocommit=False) as other:
        other.execute("lock table busy")
        report = audit(postgres.store(database, lock_timeout=0.1, retries=1))
    assert gaps(report) == {("public.busy", "timeout")}
    assert found(report) == {"public.users › email"}


@pytest.mark.parametrize(("options", "cap"), [({}, 2), ({"max_connections": 1}, 1)])
def test_no_more_connections_are_open_than_the_cap(postgres, options, cap):
    database = postgres.database(*(f"create table t{n} as select 'a'::text a" for n in range(5)), "analyze")
    waiting = (
        f"select count(*) from pg_stat_activity where datname = '{database}' and wait_event = 'relation'"
    )
    with ThreadPoolExecutor() as pool, postgres.connect() as watcher:
        with postgres.connect(database, autocommit=False) as other:
            other.execute("lock table t0, t1, t2, t3, t4")
            scanning = pool.submit(audit, postgres.reader(database, lock_timeout=25, **options), workers=4)
            wait_until(lambda: watcher.execute(waiting).fetchone()[0] >= cap)
            threading.Event().wait(2)
            assert watcher.execute(waiting).fetchone()[0] == cap
        assert scanning.result().verdict == "pass"


def test_a_read_that_a_replica_cancels_is_tried_again(postgres):
    database = postgres.database(USERS, many(60_000), PLANT)
    store = postgres.reader(database, max_mb_per_second=0.7)
    reading = f"select count(*) from pg_stat_activity where datname = '{database}' and query like 'FETCH%'"
    with (
        servers.replica_of(postgres, "max_standby_streaming_delay=0") as replica,
        ThreadPoolExecutor() as pool,
    ):
        scanning = pool.submit(
            audit, store | {"url": store["url"].replace(str(postgres.port), str(replica.port))}
        )
        with replica.connect() as watcher, postgres.connect(database) as primary:
            wait_until(lambda: watcher.execute(reading).fetchone()[0])
            # On a busy machine, one change may fall between two of the reader's transactions.
            while "conflict with recovery" not in replica.log() and not scanning.done():
                primary.execute("alter table users alter email set default ''")
                wait([scanning], 1)
        report = scanning.result()
        assert "conflict with recovery" in replica.log()
    assert (report.gaps, report.stores[0].read.rows, report.findings[0].count) == ([], 60_001, 1)


def test_a_broken_connection_is_retried_without_counting_twice(postgres):
    database = postgres.database(USERS, PLANT, many(20_000))
    with proxy_to(postgres.port, fault=once_after(300_000)) as proxy:
        report = audit(through(proxy, postgres, postgres.reader(database)))
    assert (report.gaps, report.stores[0].read.rows, report.findings[0].count) == ([], 20_001, 1)


def test_a_server_that_dies_is_a_gap_and_what_was_found_is_kept(postgres):
    database = postgres.database(USERS, PLANT, many(20_000))
    with proxy_to(postgres.port, fault=always_after(300_000)) as proxy:
        report = audit(through(proxy, postgres, postgres.reader(database, retries=1)))
    assert gaps(report) == {("public.users", "unreachable")}
    assert report.verdict == "fail"


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+asyncpg", "postgresql+psycopg"])
def test_the_applications_own_url_works(postgres, scheme):
    store = postgres.store(postgres.database(USERS, PLANT))
    assert audit(store | {"url": store["url"].replace("postgresql", scheme)}).verdict == "fail"


@pytest.mark.parametrize("password", ["invented-pw-1", "inv@ented/pw:2"])
def test_no_password_is_in_the_evidence(postgres, password):
    report = audit(postgres.store("nowhere", f"postgres:{password}", retries=0))
    assert report.verdict == "incomplete"
    assert "ented" not in report.model_dump_json()


def test_any_other_dialect_is_read_through_reflection_and_its_listing_is_doubted(postgres, tmp_path):
    database = postgres.database(USERS, PLANT, "create materialized view m as select 1")
    (store,) = read_config({"stores": {"s": postgres.store(database)}}).stores
    generic = Server(store.options, Context(tmp_path))
    planned = list(generic.plan())
    units = {item.location.place: item for item in planned if hasattr(item, "columns")}
    assert set(units) == {"public.users", "public.m"}
    assert [item.reason for item in planned if hasattr(item, "reason")] == ["unlisted"]
    assert [table.columns for table in generic.read(units["public.users"])] == [[[b"1"], [EMAIL.encode()]]]


def test_a_missing_driver_is_a_gap():
    assert gaps(audit({"kind": "sql", "url": "nosuchdb://127.0.0.1/x"})) == {
        ("(whole store)", "missing_extra")
    }
