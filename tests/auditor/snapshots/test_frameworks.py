import pytest

from afterdelete.auditor import Request, scan

from support.frameworks import Chat, Mem0, sql_histories, sql_store, sqlite_checkpointer, sqlite_item_store
from support.people import EMAIL, ID
from support.snapshots import OTHER, SECRET, UUIDS, Scene, execute
from support.stores import sqlite_store

pytestmark = pytest.mark.slow


def tables(scene):
    return {location.split(" › ")[0] for location, _, _ in scene.left()}


def test_mem0s_nameless_history_is_found_after_delete_all(tmp_path):
    mem0 = Mem0(tmp_path)
    mem0.tell(ID, "Hello", "Has asthma")
    mem0.tell(OTHER, "Hello", "Has a cat")
    scene = Scene(tmp_path, mem0.stores)
    mem0.memory.delete_all(user_id=ID)
    history = mem0.stores["history"]
    execute(history, f"delete from messages where session_scope like '%{ID}%'")
    assert scan({"stores": {"history": history}}, scene.requests).verdict == "pass"
    assert scene.left() == {("history › id", "linked_row", 1), ("history › memory_id", "linked_key", 1)}
    finding = next(f for f in scene.report.findings if f.store == "history")
    assert "mem0's history" in finding.what
    execute(history, "".join(finding.steps).rstrip(";"))
    assert scene.left() == set()
    assert [memory["memory"] for memory in mem0.memory.get_all(filters={"user_id": OTHER})["results"]] == [
        "Has a cat"
    ]


def test_langgraphs_orphaned_store_vectors_are_found_under_a_namespace_that_names_nobody(tmp_path):
    path = tmp_path / "store.db"
    with sqlite_item_store(path) as store:
        store.put(("memories",), "a", {"user_id": ID, "text": "Has asthma"})
        store.put(("memories",), "b", {"user_id": OTHER, "text": "Has a cat"})
        scene = Scene(tmp_path, {"store": sql_store(path)})
        store.delete(("memories",), "a")
    assert {(location.split(" › ")[0], count) for location, _, count in scene.left()} == {
        ("store_vectors", 1)
    }


def test_checkpoints_and_histories_of_a_deleted_thread_are_found_without_config(tmp_path):
    app = sqlite_store(
        tmp_path / "app.db",
        f"""create table users(id integer primary key, email);
        create table threads(id text primary key, user_id references users);
        insert into users values (1, '{EMAIL}'), (2, 'other@example.com');
        insert into threads values ('{UUIDS[0]}', 1), ('chat-a', 1), ('{UUIDS[1]}', 2), ('chat-b', 2)""",
    )
    agent = sql_store(tmp_path / "agent.db")
    histories = sql_histories(agent["url"])
    with sqlite_checkpointer(tmp_path / "agent.db") as checkpointer:
        for thread in (UUIDS[0], UUIDS[1], "chat-a", "chat-b"):
            Chat(checkpointer).say(thread, "Hello")
            histories(thread).add_user_message("Hello")
        scene = Scene(tmp_path, {"app": app, "agent": agent})
        execute(app, "delete from users where id = 1; delete from threads where user_id = 1")
        assert tables(scene) == {"checkpoints", "writes", "message_store"}
        checkpointer.delete_thread(UUIDS[0])
        histories(UUIDS[0]).clear()
        assert tables(scene) == {"checkpoints", "writes", "message_store"}
        checkpointer.delete_thread("chat-a")
        histories("chat-a").clear()
        assert tables(scene) == set()


def test_a_forgotten_thread_is_found_in_a_summary_and_the_persons_other_thread_is_not(tmp_path):
    summaries = sqlite_store(tmp_path / "summaries.db", "create table summaries(user_id, body)")
    with sqlite_checkpointer(tmp_path / "agent.db") as checkpointer:
        Chat(checkpointer).say(UUIDS[0], f"My neighbour {SECRET}")
        Chat(checkpointer).say(UUIDS[1], f"Write to {EMAIL}")
        stores = {"agent": sql_store(tmp_path / "agent.db"), "summaries": summaries}
        scene = Scene(tmp_path, stores, Request(id=UUIDS[0]))
        checkpointer.delete_thread(UUIDS[0])
        execute(summaries, f"insert into summaries values (null, 'They said: {SECRET}')")
        assert scene.left() == {("summaries › body", "passage", 1)}
