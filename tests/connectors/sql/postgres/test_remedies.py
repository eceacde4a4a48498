"""Each finding's steps, run as printed, lead to a pass and spare everyone else."""

import pytest

from support import servers
from support.people import EMAIL, audit
from support.postgres_scenes import ERASE, INSPECT, LOG, LONG, PLANT, USERS
from support.remedies import Remedy, run_psql

ANALYSED = [PLANT, "analyze users", ERASE, "vacuum full users"]
EMPTIED = [
    'create table "Old leads"(id int, email text); create index lowered on "Old leads"(lower(email))',
    'create statistics pairs(mcv) on id, email from "Old leads"',
    f"""insert into "Old leads" values (1, '{EMAIL}'), (2, 'x'); analyze "Old leads" """,
    'truncate "Old leads"',
]
OBJECT = f"select lo_from_bytea(700, '{EMAIL}')"
SCENES = {
    "users › email": [PLANT],
    "mailing › email": [PLANT, "create materialized view mailing as table users", ERASE],
    "large objects": [OBJECT],
    "large objects › dead rows › data": [OBJECT, "select lo_unlink(700)"],
    "users › comment": [f"comment on table users is '{EMAIL}'"],
    "users › comment on note": [f"comment on column users.note is '{EMAIL}'"],
    "users › planner statistics › email": ANALYSED,
    "Old leads › planner statistics › email": EMPTIED,
    "pg_stat_statements › query": [f"select max(note) /* {EMAIL} */ from users"],
    "users › dead rows › email": [PLANT, ERASE],
    "users › dropped columns › (dropped column 4)": [
        "alter table users add old text",
        f"update users set old = '{EMAIL}' where id = 2",
        "alter table users drop old",
    ],
    "users › dead TOAST › (unknown column)": [
        f"insert into users(note) values ({LONG}), (repeat('x', 200))",
        ERASE,
        "vacuum (process_toast false) users",
    ],
    "users › index mails › email": ["create index mails on users(email)", PLANT, ERASE],
    "events › dead rows › who": [
        "create table events(day int primary key, who text) partition by hash (day)",
        "create table all_events partition of events for values with (modulus 1, remainder 0)",
        f"insert into events values (1, '{EMAIL}'), (2, 'x'); analyze events",
        "delete from events where day = 1",
    ],
    f"users › {LOG} › email": [
        "insert into users(note) select md5(i::text) from generate_series(1, 9000) i",
        PLANT,
        "delete from users where id > 20",
        "vacuum full users",
        "select pg_switch_wal()",
        "checkpoint",
    ],
}


@pytest.fixture(scope="module", params=servers.POSTGRES_RELEASES)
def server(request):
    with servers.still_postgres(request.param, "shared_preload_libraries=pg_stat_statements") as server:
        yield server


@pytest.mark.parametrize("place", SCENES)
def test_the_script_leads_to_a_pass(server, place, run):
    database = server.database(
        INSPECT,
        "create extension pg_stat_statements",
        USERS,
        "select lo_from_bytea(600, 'kept')",
        *SCENES[place],
    )
    others = "select array_agg(email order by id), lo_get(600) from users where id <= 20"
    before, store = server.execute(database, others), server.store(database, depth="remnant")
    report = audit(store)
    assert place in [finding.location.removeprefix("public.") for finding in report.findings]
    assert not any("‹" in step for finding in report.findings for step in finding.steps)
    remedy = Remedy(run, {"db": store})
    scripts = remedy.write()
    for row in remedy.listed("by-hand.csv"):  # Whether a large object is all theirs takes a person.
        assert row["location"] == "large objects"
        server.execute(database, row["steps"])
        scripts = remedy.write()
    (script,) = scripts
    assert "It needs downtime" in script.read_text()
    run_psql(script, server, database)
    report = audit(store)
    assert (report.verdict, report.findings, report.gaps) == ("pass", [], [])
    assert server.execute(database, others) == before
    files = [*(server.folder / "pg_wal").glob("0*"), *(server.folder / "pg_stat_tmp").iterdir()]
    assert not [file.name for file in files if EMAIL.encode() in file.read_bytes()]
