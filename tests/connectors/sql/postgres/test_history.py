"""The write-ahead log, pg_stat_statements and the planner's statistics."""

import pytest

from afterdelete.auditor import Request

from support import servers
from support.people import EMAIL, PHONE, audit, gaps
from support.postgres_scenes import ERASE, INSPECT, LOG, LONG, PLANT, USERS, failing, retaining, seen

REWRITE = "vacuum full users"
IN_LOG = failing(f"users › {LOG} › email")


@pytest.fixture(scope="module", params=servers.POSTGRES_RELEASES)
def server(request):
    with servers.still_postgres(request.param, "wal_level=logical") as server:
        yield server


def retire_log(server):
    """Until no file holds what was written so far."""
    count = len(server.execute("postgres", "select pg_switch_wal()", "checkpoint", "select pg_ls_waldir()"))
    server.execute(
        "postgres", *["select pg_current_xact_id()", "select pg_switch_wal()"] * count, "checkpoint"
    )


def test_a_record_belongs_to_its_own_database_and_table(server):
    database, other = server.database(USERS, PLANT, ERASE, REWRITE, REWRITE), server.database(USERS)
    report = audit(server.store(database))
    assert (seen(report), report.findings[0].depth) == (IN_LOG, "history")
    assert seen(audit(server.store(other))) == set()


def test_a_record_is_joined_across_pages_and_files(server):
    database = server.database(
        "create table t(a text, email text)",
        f"insert into t select repeat('x', i % 90), '{EMAIL}' from generate_series(1, 20000) i",
        "truncate t",
    )
    report = audit(server.store(database))
    assert [(f.location, f.count) for f in report.findings] == [(f"public.t › {LOG} › email", 20_000)]
    retire_log(server)


def test_a_recycled_file_is_read(server):
    database = server.database(USERS, "select pg_switch_wal()")
    filling = "insert into users(note) select md5(i::text) from generate_series(1, 500) i"
    ((name,),) = server.execute(
        database,
        filling,
        PLANT,
        "delete from users where id > 20",
        REWRITE,
        "select pg_walfile_name(pg_current_wal_lsn())",
    )
    server.execute(database, "select pg_switch_wal()", "checkpoint", "select pg_switch_wal()", "checkpoint")
    assert (name,) not in server.execute(database, "select name from pg_ls_waldir()")
    assert seen(audit(server.store(database))) == IN_LOG


@pytest.mark.parametrize("method", ["off", "pglz", "lz4", "zstd"])
def test_a_page_image_is_unpacked(server, method):
    database = server.database(USERS, PLANT)
    retire_log(server)
    server.execute(database, f"set wal_compression = {method}", ERASE, REWRITE)
    assert seen(audit(server.store(database))) == IN_LOG


def test_an_update_that_logs_half_an_email_is_put_together(server):
    database = server.database(
        USERS,
        f"update users set email = '{EMAIL[:-3]}com' where id = 3",
        f"update users set email = '{EMAIL}' where id = 3",
        "truncate users",
    )
    assert seen(audit(server.store(database))) == IN_LOG


def test_copied_rows_long_values_and_numbers_are_decoded(server):
    database = server.database("create table t(email text, note text, phone bigint)")
    with server.connect(database) as connection, connection.cursor().copy("copy t(email) from stdin") as copy:
        copy.write(f"a\n{EMAIL}\nb\n")
    server.execute(database, f"insert into t values (null, {LONG}, {PHONE})", "truncate t")
    assert seen(audit(server.store(database))) == failing(
        *(f"t › {LOG} › {c}" for c in ("email", "note", "phone"))
    )


@pytest.mark.parametrize("value", [f"'{EMAIL}'::text", LONG])
def test_a_dropped_copy_of_a_retained_table_fails(server, value):
    database = server.database(
        f"create table invoices as select {value} billed_to",
        "create table copy as table invoices",
        "drop table copy",
    )
    assert seen(audit(server.store(database), config=retaining("invoices", "billed_to"))) == {
        ("invoices › billed_to", "retained"),
        (f"{LOG} › a dropped table › (unknown column)", "fail"),
    }


def test_a_logical_message_belongs_to_its_database(server):
    database = server.database(USERS, f"select pg_logical_emit_message(true, 'outbox', 'to {EMAIL}')")
    assert seen(audit(server.store(database))) == failing(f"{LOG} › messages › (unknown column)")
    assert seen(audit(server.store(server.database(USERS)))) == set()


def test_what_names_no_database_asks_for_review(server):
    database = server.database(USERS, f"select pg_create_restore_point('before {EMAIL}')", "checkpoint")
    report = audit(server.store(database))
    retire_log(server)
    assert [(f.location, f.status) for f in report.findings] == [
        (f"{LOG} › any database › (unknown column)", "review")
    ]


def test_file_access_is_enough_for_a_role(server):
    database = server.database(USERS, PLANT, ERASE, REWRITE)
    store = server.reader(database, "pg_monitor", depth="remnant")
    role = store["url"].split("//")[1].split("@")[0]
    server.execute(database, f"grant execute on function pg_read_binary_file(text, bigint, bigint) to {role}")
    assert seen(audit(store)) == IN_LOG


def test_a_new_databases_own_catalogue_accuses_nobody(server):
    database = server.database(INSPECT, USERS, "analyze", options="template template1")
    report = audit(
        server.store(database, id_fields=["users.id"]),
        [Request(id="1259"), Request(text="heap table access method")],
    )
    retire_log(server)
    assert seen(report) == set()


@pytest.mark.parametrize("is_owner", [False, True])
def test_statistics_of_columns_expressions_and_groups_are_read(server, is_owner):
    role = servers.unique("role")
    database = server.database(
        USERS,
        "alter table users add tags text[], add card bytea; create index lowered on users(lower(email))",
        "create statistics pairs(mcv) on id, email from users",
        "create statistics loud on upper(email) from users",
        f"insert into users(email, tags, card) values ('{EMAIL}', '{{a,{EMAIL}}}', '{EMAIL}')",
        "insert into users(email, tags, card) values ('', '{b}', '')",
        "analyze users",
        ERASE,
        f"create role {role} login; alter table users owner to {role}",
    )
    report = audit(server.store(database, role) if is_owner else server.reader(database))
    places = [
        " › email",
        " › tags",
        " › card",
        " of lowered › email",
        " of pairs › email",
        " of loud › email",
    ]
    assert seen(report) == failing(*(f"users › planner statistics{place}" for place in places))
    assert {finding.depth for finding in report.findings} == {"remnant"}


def test_statistics_that_the_role_cannot_see_are_a_limit(server):
    role = servers.unique("role")
    database = server.database(
        USERS,
        f"create index on users(lower(email)); create role {role} login; grant select on users to {role}",
    )
    limits = audit(server.store(database, role)).stores[0].limits
    assert any(limit.startswith("public.users: The role cannot see the statistics") for limit in limits)


def test_a_parents_statistics_repeat_its_childs_live_rows(server):
    database = server.database(
        "create table parent(who text); create table child() inherits (parent)",
        f"insert into child values ('{EMAIL}'), ('a'); analyze parent, child",
    )
    assert seen(audit(server.store(database))) == failing("child › who")


@pytest.mark.parametrize("release", servers.POSTGRES_RELEASES)
def test_statements_are_read_for_this_database_only(release):
    with servers.still_postgres(release, "shared_preload_libraries=pg_stat_statements") as server:
        extension = "create extension pg_stat_statements"
        database = server.database(extension, USERS, f"select count(*) /* for {EMAIL} */ from users")
        report = audit(server.reader(database, "pg_read_all_stats"))
        assert (seen(report), report.findings[0].depth) == (failing("pg_stat_statements › query"), "history")

        other = server.database(extension, "create table t(a text)")
        for _ in range(2):  # The second audit sees the statements of the first.
            assert seen(audit(server.store(other), Request(email=EMAIL, id=["1", "5000", "16384"]))) == set()
        assert "hides other roles' statements" in str(audit(server.reader(database)).stores[0].limits)
        unread = audit(server.store(server.database(USERS), depth="history"))
        assert gaps(unread) == {("(whole store)", "depth")}
