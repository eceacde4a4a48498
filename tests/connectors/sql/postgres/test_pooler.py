"""Behind PgBouncer in transaction mode, where the audit and an application share one connection."""

import pytest

from support import servers
from support.people import EMAIL, PHONE, audit, found
from support.postgres_scenes import ERASE, INSPECT, LOG, PLANT, USERS

SESSION = """select pg_backend_pid(), current_user,
    array(select name || '=' || setting from pg_settings order by name),
    array(select name from pg_prepared_statements), array(select name from pg_cursors where name <> ''),
    array(select locktype from pg_locks where pid = pg_backend_pid() order by 1),
    array(select pg_listening_channels()), pg_my_temp_schema()"""
#: Read in ranges, with COPY.
LARGE = """create table large as select i as id from generate_series(1, 110000) i;
    alter table large add primary key (id); analyze large"""

#: So many relations that their statistics take more queries than psycopg sends before it prepares one.
MANY = "create table many(a int); " + "create index on many using hash (a); " * 300


@pytest.fixture
def pooled(each_postgres):
    with servers.pgbouncer_for(each_postgres) as pooled:
        yield pooled


def test_an_audit_leaves_the_shared_connection_as_it_was(each_postgres, pooled):
    database = each_postgres.database(
        INSPECT,
        USERS,
        PLANT,
        ERASE,
        LARGE,
        MANY,
        f"select lo_from_bytea(0, '{EMAIL}')",
        options="template template0 encoding latin1",
    )
    with pooled.connect(database) as application:
        application.execute("select 1", prepare=True)
        before = application.execute(SESSION).fetchone()
        report = audit(pooled.store(database, exclude=[LOG]))
        assert application.execute(SESSION).fetchone() == before
        application.execute("select 2", prepare=True)
        application.execute(PLANT)
    assert (found(report), report.gaps) == ({"public.users › dead rows › email", "large objects"}, [])


def test_what_another_client_left_on_the_connection_blinds_no_audit(each_postgres, pooled):
    database = each_postgres.database(
        "create table t(f float8, b bytea[])", f"insert into t values ({PHONE}, array['{EMAIL}'::bytea])"
    )
    expected = found(audit(each_postgres.store(database, exclude=[LOG])))
    pooled.execute(
        database,
        "set extra_float_digits = -10; set bytea_output = escape; set search_path = ''",
        "set quote_all_identifiers = on; set default_transaction_isolation = serializable",
        "create temporary table pg_class(a int)",
    )
    report = audit(pooled.store(database, exclude=[LOG]))
    assert (found(report), report.gaps, len(expected)) == (expected, [], 2)
