"""Each remedy is applied as the report prints it, to a store that the real library wrote."""

import gzip
import json
import subprocess
import uuid
from dataclasses import replace

import pytest
from langchain_core.messages import HumanMessage

from afterdelete.auditor import scan
from afterdelete.connectors import Advice, Depth, Location, Table
from afterdelete.connectors.frameworks import LAYOUTS, advice_for

from support import frameworks as real
from support.people import EMAIL, ID, NAME, SUBJECT, audit, leaked
from support.stores import files_store

SAID, BYSTANDER = f"I am {NAME}, {EMAIL}", "I am Bo Sample, bo@example.com"
WHAT = {layout.name: layout.what for layout in LAYOUTS}


def live(stores, **options):
    report = scan({"stores": stores}, SUBJECT, **options)
    assert not leaked(report.model_dump_json())
    assert not report.gaps
    return [finding for finding in report.findings if finding.depth == "live"]


def follow(finding, db, rows=({},), **application):
    """SQL goes to `db`. Python runs once for each row that a query has returned."""
    assert finding.steps, finding
    for step in finding.steps:
        if step.startswith("SELECT"):
            cursor = db.execute(step)
            rows = [dict(zip((c[0] for c in cursor.description), row, strict=True)) for row in cursor]
        elif step.startswith("DELETE"):
            db.execute(step)
        else:
            for row in rows:
                exec(step, application | row)


def remove_all(store, db, layouts, /, **application):
    findings = live({"s": store})
    assert {finding.what for finding in findings} == {WHAT[name] for name in layouts}
    for finding in findings:
        follow(finding, db, **application)
    assert live({"s": store}) == []


def remove_revealed(store, tmp_path, layouts, names, /, **application):
    findings = live({"s": store}, reveal=tmp_path / "exact")
    assert {finding.what for finding in findings} == {WHAT[name] for name in layouts}
    revealed = json.loads((tmp_path / "exact").read_text())["findings"]
    places = (place for entry in revealed for place in entry["places"] if " | " in place["record"])
    keys = [place["record"].removeprefix("row ") for place in places]
    rows = [dict(zip(names, key.split(" | "), strict=False)) for key in keys]
    for finding in findings:
        assert f"--reveal lists begins with its {' and '.join(names)}" in finding.remedy
        follow(finding, None, rows, **application)
    assert live({"s": store}) == []


def clear_sessions(store, db, histories):
    cleared, forgotten, other = (str(uuid.uuid4()) for _ in range(3))
    for session, text in ((cleared, SAID), (forgotten, SAID), (forgotten, "I am ill"), (other, BYSTANDER)):
        histories(session).add_user_message(text)
    histories(cleared).clear()
    remove_all(store, db, ["langchain.history"], get_session_history=histories)
    assert histories(forgotten).messages == []
    assert [message.content for message in histories(other).messages] == [BYSTANDER]


def test_a_langchain_session_is_cleared_whatever_its_table_is_called(tmp_path):
    store = real.sql_store(tmp_path / "chat.db")
    with real.connected(tmp_path / "chat.db") as db:
        clear_sessions(store, db, real.sql_histories(store["url"], "Support {chat}.v2"))


def test_a_langchain_postgres_session_is_cleared(postgres):
    name = postgres.database()
    with postgres.connect(name) as db:
        clear_sessions(postgres.store(name), db, real.postgres_histories(db, "ChatLog"))


def chat_after_removal(checkpointer):
    chat = real.Chat(checkpointer)
    chat.say(f"thread of {ID}", SAID)
    chat.say("another thread", BYSTANDER)
    chat.remove_messages(f"thread of {ID}")
    assert chat.messages(f"thread of {ID}") == []
    return chat


def test_a_thread_whose_messages_were_removed_is_deleted_from_sqlite(tmp_path):
    with real.sqlite_checkpointer(tmp_path / "graph.db") as saver:
        chat = chat_after_removal(saver)
        layouts = ["langgraph.checkpoints", "langgraph.writes"]
        remove_all(real.sql_store(tmp_path / "graph.db"), saver.conn, layouts, checkpointer=saver)
        assert chat.messages("another thread")[0].content == BYSTANDER


def test_an_attachment_inside_a_checkpoint_has_the_threads_remedy(tmp_path):
    with real.sqlite_checkpointer(tmp_path / "graph.db") as saver:
        message = HumanMessage("See the file", additional_kwargs={"file": gzip.compress(SAID.encode() * 9)})
        real.Chat(saver).graph.invoke({"messages": [message]}, {"configurable": {"thread_id": "t"}})
        layouts = ["langgraph.checkpoints", "langgraph.writes"]
        remove_all(real.sql_store(tmp_path / "graph.db"), saver.conn, layouts, checkpointer=saver)


def test_a_thread_is_recognised_in_a_dump_and_deleted_from_postgres(postgres, tmp_path):
    store = postgres.store(postgres.database())
    layouts = ["langgraph.checkpoints", "langgraph.writes", "langgraph.blobs"]
    with real.postgres_checkpointer(store["url"]) as saver:
        chat = chat_after_removal(saver)
        dump = subprocess.check_output([postgres.programs / "pg_dump", "-Fc", store["url"]])
        backed_up = audit(files_store(tmp_path, {"graph.dump": dump})).findings
        assert {finding.what for finding in backed_up} == {WHAT[name] for name in layouts}
        remove_revealed(store, tmp_path, layouts, ["thread_id"], checkpointer=saver)
        assert chat.messages("another thread")[0].content == BYSTANDER


def fill(store):
    store.put(("memories", ID), "deleted", {"text": "likes tea"})
    store.put(("memories", "team"), "contact", {"text": SAID})
    store.put(("memories", "team"), "other", {"text": BYSTANDER})
    store.delete(("memories", ID), "deleted")


def test_store_items_go_with_their_vectors_and_orphaned_vectors_go_too(tmp_path):
    with real.sqlite_item_store(tmp_path / "store.db") as items:
        fill(items)
        layouts = ["langgraph.store", "langgraph.store_vectors"]
        remove_all(real.sql_store(tmp_path / "store.db"), items.conn, layouts, store=items)
        assert items.conn.execute("select key from store_vectors").fetchall() == [("other",)]
        assert [item.key for item in items.search(("memories",))] == ["other"]


def test_a_store_item_is_deleted_from_postgres(postgres, tmp_path):
    store = postgres.store(postgres.database())
    with real.postgres_item_store(store["url"]) as items:
        fill(items)
        remove_revealed(store, tmp_path, ["langgraph.store"], ["prefix", "key"], store=items)
        assert [item.key for item in items.search(("memories",))] == ["other"]


def test_mem0_forgets_memories_history_and_messages(tmp_path):
    mem0 = real.Mem0(tmp_path)
    mem0.tell(ID, SAID, f"Is called {NAME}")
    mem0.memory.delete_all(user_id=ID)
    mem0.tell("guest", SAID, f"{NAME} writes from {EMAIL}")
    (kept,) = mem0.tell("bo", BYSTANDER, "Is called Bo Sample")
    findings = live(mem0.stores)
    assert {f.what for f in findings} == {
        WHAT[f"mem0.{name}"] for name in ("memories", "history", "messages")
    }
    with real.connected(mem0.history) as db:
        for finding in findings:
            follow(finding, db, memory=mem0.memory)
        assert db.execute("select content from messages").fetchall() == [(BYSTANDER,)]
        assert db.execute("select memory_id from history").fetchall() == [(kept,)]
    assert live(mem0.stores) == []
    assert mem0.memory.get(kept)["memory"] == "Is called Bo Sample"


def test_in_a_backup_a_checkpoint_is_named_but_the_remedy_is_the_backups(tmp_path):
    with real.sqlite_checkpointer(tmp_path / "graph.db") as saver:
        chat_after_removal(saver)
    backup = files_store(tmp_path, {"graph.db.gz": gzip.compress((tmp_path / "graph.db").read_bytes())})
    findings = live({"s": backup})
    assert {finding.what for finding in findings} == {WHAT["langgraph.checkpoints"], WHAT["langgraph.writes"]}
    assert not any("delete_thread" in f"{finding.remedy} {finding.steps}" for finding in findings)


OWN = Advice("The write log.", "Scrub the store.", ("afterdelete scrub a b",))


def table_of(name, **row):
    return Table.from_rows(Location(name, advice=OWN), list(row), [row.values()], aliases=[f"main.{name}"])


@pytest.mark.parametrize(
    "table",
    [
        table_of("errors", id=1, session_id="s", message="Timed out"),
        table_of("uploads", id=1, data="text", hash="0" * 32, created_at="", user_id=1),
        table_of("settings", prefix="a", key="b", value="c", created_at="", updated_at=""),
    ],
)
def test_a_table_that_only_resembles_a_frameworks_keeps_the_connectors_advice(table):
    assert advice_for(table) == OWN


def test_below_the_live_depth_the_connectors_remedy_stays():
    table = table_of("history", memory_id="m", old_memory="a", new_memory="b", event="UPDATE")
    assert advice_for(table).steps != OWN.steps
    assert advice_for(replace(table, depth=Depth.HISTORY)) == replace(
        OWN, what=f"{WHAT['mem0.history']} {OWN.what}"
    )
