import gzip
import random
import sqlite3
from contextlib import closing

from afterdelete.connectors import Context
from afterdelete.connectors.formats.sqlite.copies import private_copy

from support.people import CHINESE_NAME, EMAIL, ID, NAME, audit, digests, found, gaps
from support.stores import notes_store, sqlite_store


def test_rows_only_in_the_log_are_read_and_no_side_file_changes(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a#b.db", isolation_level=None)) as db:
        db.executescript(f"create table t(a); pragma journal_mode = wal; insert into t values ('{EMAIL}')")
        (tmp_path / "link.db").symlink_to(tmp_path / "a#b.db")
        before = digests(tmp_path)
        for name in ("a#b.db", "link.db"):
            assert found(audit({"kind": "sql", "url": f"sqlite:///{tmp_path}/{name}"})) == {"t › a"}
        assert digests(tmp_path) == before


def test_odd_tables_and_values_are_read(tmp_path):
    store = sqlite_store(
        tmp_path / "app.db",
        f"""create table "a ""b"" ;"("select" text primary key, at datetime) without rowid;
        insert into "a ""b"" ;" values ('{EMAIL}', cast(x'ff00' as text));
        create table made(rowid, oid, whole as (rowid || '@' || oid));
        insert into made values ('renee.dexample', 'example.org');
        create virtual table search using fts5(body); insert into search values ('{ID}');
        create virtual table boxes using rtree(id, a, b);
        create view kept as select * from made where whole != '{EMAIL}'""",
    )
    report = audit(store)
    assert found(report) == {'a "b" ; › select', "made › whole", "search › body", "kept › definition"}
    assert not report.gaps


def test_a_table_that_is_named_like_part_of_an_index_is_read(tmp_path):
    script = "create virtual table n using fts5(t, content='n_content');" + "".join(
        f"create table n_{name} as select 'a' t, '{EMAIL}' author;" for name in ("content", "segments")
    )
    assert found(audit(sqlite_store(tmp_path / "a.db", script))) == {
        "n_content › author",
        "n_segments › author",
    }


def test_a_utf16_database_is_read(tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.db")) as db:
        db.executescript(
            f"pragma encoding = 'utf-16'; create table t(a); insert into t values ('{CHINESE_NAME}')"
        )
    assert found(audit({"kind": "sql", "url": f"sqlite:///{tmp_path}/app.db"})) == {"t › a"}


def test_blobs_are_opened_or_named_as_gaps(tmp_path):
    noise = random.Random(1).randbytes
    long = "x " * 2_000_000 + EMAIL
    blobs = [gzip.compress(EMAIL.encode()), NAME.encode("utf-16"), b"\xff\xfe" + EMAIL.encode(), long]
    report = audit(notes_store(tmp_path, *blobs, b"\x89PNG\r\n\x1a\n", noise(5000), noise(5000), noise(64)))
    assert {f.kind: f.row_keys for f in report.findings} == {"email": ["1", "3", "4"], "name": ["2"]}
    assert {(g.location, g.reason, g.count) for g in report.gaps} == {
        ("notes › body", "image", 1),
        ("notes › body", "high_entropy", 2),
    }


def test_a_large_table_is_split_and_read_once(tmp_path):
    store = sqlite_store(
        tmp_path / "app.db",
        "create table t(a); with recursive n(i) as (select 1 union all select i + 1 from n where i < 250000) "
        f"insert into t select iif(i % 50000 = 1, '{EMAIL}', i) from n",
    )
    report = audit(store)
    assert (report.stores[0].read.rows, report.findings[0].count) == (250_000, 5)
    assert report.stores[0].read.units == 4  # Two halves, the schema and the dead space.


def test_a_damaged_database_is_read_as_far_as_it_goes(tmp_path):
    store = notes_store(tmp_path, EMAIL, *["x" * 500] * 400)
    with open(tmp_path / "app.db", "r+b") as file:
        file.seek(4096 * 40)
        file.write(b"\xff" * 4096)
    report = audit(store)
    assert (found(report), gaps(report)) == ({"notes › body"}, {("notes", "damaged")})


def test_what_is_no_database_or_has_no_table_is_a_gap(tmp_path):
    store = {"kind": "sql", "url": f"sqlite:///{tmp_path}/app.db"}
    for content, reason in ((b"", "empty"), (b"not a database" * 99, "damaged")):
        (tmp_path / "app.db").write_bytes(content)
        assert gaps(audit(store)) == {("(whole store)", reason)}


def test_a_table_without_rows_counts_as_read(tmp_path):
    report = audit(notes_store(tmp_path))
    assert (report.verdict, [place.location for place in report.stores[0].places]) == ("pass", ["notes"])


def test_a_database_that_never_rests_is_copied_through_the_backup_api(tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.db", isolation_level=None)) as db:
        db.executescript("pragma journal_mode = wal; create table t(a); insert into t values (1)")
        copy = private_copy(
            tmp_path / "app.db", Context(tmp_path, pulse=lambda _: db.execute("insert into t values (2)"))
        )
    with closing(sqlite3.connect(copy)) as db:
        assert db.execute("select count(*) from t").fetchone()[0] > 3
        assert db.execute("pragma integrity_check").fetchone() == ("ok",)


def test_a_langchain_history_is_read_through_its_escapes(tmp_path):
    from langchain_community.chat_message_histories import SQLChatMessageHistory

    url = f"sqlite:///{tmp_path}/chat.db"
    history = SQLChatMessageHistory("thread", connection=url)
    history.add_user_message(f"我叫{CHINESE_NAME}。")
    history.add_user_message(f"Regards,\n{NAME}")
    history.engine.dispose()
    (finding,) = audit({"kind": "sql", "url": url}).findings
    assert (finding.location, finding.count, finding.matched) == ("message_store › message", 2, ["escaped"])


def test_a_message_removed_from_langgraph_is_found_in_its_checkpoints(tmp_path):
    from langchain_core.messages import HumanMessage, RemoveMessage
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import START, MessagesState, StateGraph

    with SqliteSaver.from_conn_string(str(tmp_path / "graph.db")) as saver:
        graph = (
            StateGraph(MessagesState).add_node("wait", lambda _: {}).add_edge(START, "wait").compile(saver)
        )
        thread = {"configurable": {"thread_id": "t"}}
        # At this length, the byte before the address is the letter A.
        graph.invoke({"messages": [HumanMessage(EMAIL.ljust(ord("A")), id="m")]}, thread)
        graph.update_state(thread, {"messages": [RemoveMessage(id="m")]})
        assert not graph.get_state(thread).values["messages"]
    report = audit({"kind": "sql", "url": f"sqlite:///{tmp_path}/graph.db"})
    assert found(report) == {"checkpoints › checkpoint", "writes › value"}


def test_a_schema_that_calls_json_functions_is_read(tmp_path):
    script = f"""create table events(body check (json_valid(body)), mail as (json_extract(body, '$.to')));
        create index by_sort on events(body ->> 'sort'); insert into events values ('{{"to": "{EMAIL}"}}')"""
    report = audit(sqlite_store(tmp_path / "a.db", script))
    assert (found(report), report.gaps) == ({"events › body", "events › mail"}, [])
