"""The memory as the store of a real graph, beside real checkpointers."""

import asyncio
import random
import sqlite3
import uuid
from contextlib import closing
from dataclasses import dataclass

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.base import InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

from afterdelete.auditor import check
from afterdelete.memory import Forgotten, Refused

from support.memory import by_words, config_of, forget, in_files, opened, recalled

ILLNESS = "Has Huntington disease"
PATTERN = ("memories", "{user}")


@dataclass
class Context:
    user_id: str


def graph_of(node, store, checkpointer):
    builder = StateGraph(MessagesState, context_schema=Context).add_node("agent", node)
    return builder.add_edge(START, "agent").compile(store=store, checkpointer=checkpointer)


def agent(state, config, *, store):
    """It notes what follows "Note: ", and answers anything else with the closest note."""
    text, namespace = state["messages"][-1].text, ("memories", config["configurable"]["user_id"])
    if text.startswith("Note: "):
        store.put(namespace, str(uuid.uuid4()), {"type": "fact", "text": text.removeprefix("Note: ")})
        return {"messages": [AIMessage("Noted.")]}
    found = store.search(namespace, query=text, limit=1)
    return {"messages": [AIMessage(f"Mind this: {found[0].value['text']}" if "risk" in text else "Fine.")]}


def say(graph, user, thread, text):
    config = {"configurable": {"thread_id": thread, "user_id": user}}
    return graph.invoke({"messages": [("user", text)]}, config)["messages"][-1].text


def threads_in(saver):
    return {each.config["configurable"]["thread_id"] for each in saver.list(None)}


@pytest.fixture
def saver(tmp_path):
    with closing(sqlite3.connect(tmp_path / "checkpoints.db", check_same_thread=False)) as db:
        yield SqliteSaver(db)


@pytest.fixture
def memory(folder, saver):
    with opened(folder, checkpointer=saver) as memory:
        yield memory


@pytest.fixture
def graph(memory, saver):
    return graph_of(agent, memory.store(), saver)


@pytest.fixture
def within(memory, saver):
    """Calls a function with the store, in a node of a thread."""

    def run(user, thread, call):
        results = []
        graph = graph_of(lambda state: results.append(call(store)), store, saver)
        graph.invoke(
            {"messages": []}, {"configurable": {"thread_id": thread}}, context=user and Context(user)
        )
        return results[0]

    run.store = store = memory.store(owner=PATTERN)
    return run


def test_a_forgetting_takes_the_threads_items_and_checkpoints_and_names_the_thread_that_repeats_them(
    graph, ann, saver, folder
):
    say(graph, "ann", "first", f"Note: {ILLNESS}")
    say(graph, "bob", "his", "Note: Keeps bees")
    assert say(graph, "ann", "second", "Is climbing a risk?") == f"Mind this: {ILLNESS}"
    say(graph, "ann", "third", "How is the weather?")
    receipt = ann.forget(ann.plan(conversation="first"), compact=True)
    assert (threads_in(saver), in_files(folder, "Huntington")) == ({"his", "second", "third"}, [])
    assert (receipt.passed, receipt.threads, "second" in str(receipt)) == (False, ("second",), False)
    forget(ann, conversation="second")
    assert (receipt := receipt.recheck()).passed
    assert "threads: 1 deleted from the checkpointer, whose own files were not audited" in str(receipt)
    assert check(config_of(folder)).verdict == "pass"


def test_a_person_goes_with_all_their_threads_also_those_that_never_used_the_store(graph, ann, saver, folder):
    say(graph_of(lambda state: None, None, saver), "ann", "plain", "Hello")
    say(graph, "ann", "of-ann", "Note: Keeps bees")
    say(graph, "bob", "of-bob", "Note: Plays chess")
    assert "no trace" in str(ann.forget(ann.plan(everything=True), compact=True))
    assert (threads_in(saver), in_files(folder, "of-ann")) == ({"of-bob"}, [])
    assert [item.namespace for item in graph.store.search(())] == [("memories", "bob")]
    with pytest.raises(Forgotten, match="another `thread_id`"):
        say(graph, "ann", "of-ann", "Note: Keeps bees")
    assert say(graph, "ann", "new", "Note: Keeps goats") == "Noted."


def test_threads_that_name_no_user_ask_for_review_when_a_person_goes(within, ann, saver):
    within("ann", "known", lambda store: store.search(("memories", "ann")))
    within("ann", "unknown", lambda store: None)
    receipt = ann.forget(ann.plan(everything=True))
    assert (threads_in(saver), receipt.needs_review) == ({"unknown"}, True)
    assert "may be the person's" in str(receipt)


def test_an_asynchronous_graph_and_checkpointer_work_alike(folder, tmp_path):
    async def node(state, runtime):
        await runtime.store.aput(("notes",), "illness", {"text": state["messages"][-1].text})
        (found,) = await runtime.store.asearch(("notes",), query="disease")
        return {"messages": [AIMessage(found.value["text"])]}

    async def main():
        async with AsyncSqliteSaver.from_conn_string(tmp_path / "checkpoints.db") as saver:
            with opened(folder, checkpointer=saver) as memory:
                graph, config = graph_of(node, memory.store(), saver), {"configurable": {"thread_id": "t"}}
                state = await graph.ainvoke({"messages": [("user", ILLNESS)]}, config, context=Context("ann"))
                assert state["messages"][-1].text == ILLNESS
                receipt = await (ann := memory.user("ann")).aforget(ann.plan(conversation="t"), compact=True)
                left = await saver.aget_tuple(config), await graph.store.aget(("notes",), "illness")
                assert (receipt.passed, len(receipt.ids), left) == (True, 1, (None, None))

    asyncio.run(main())


def test_a_thread_that_is_not_the_users_alone_stays(graph, within, ann, saver):
    say(graph, "bob", "his", "Note: Keeps bees")
    for user in ("ann", "bob"):
        say(graph, user, "both", f"Note: Is called {user}")
    within(None, "nobodys", lambda store: None)
    forget(ann, conversation="his")
    for thread in ("both", "nobodys"):
        receipt = ann.forget(ann.plan(conversation=thread))
        assert (receipt.passed, receipt.threads, receipt.report.verdict) == (False, (thread,), "pass")
    assert threads_in(saver) == {"his", "both", "nobodys"}
    assert sorted(item.value["text"] for item in graph.store.search(())) == ["Is called bob", "Keeps bees"]


def test_forgetting_a_topic_names_the_thread_in_which_it_was_told(graph, ann):
    say(graph, "ann", "first", f"Note: {ILLNESS}")
    receipt = ann.forget(ann.plan(about="Huntington"))
    assert (len(receipt.ids), receipt.passed, receipt.threads) == (1, False, ("first",))


def test_without_the_checkpointer_a_receipt_says_that_the_threads_were_not_read(graph, folder):
    say(graph, "ann", "first", f"Note: {ILLNESS}")
    with opened(folder) as memory:
        receipt = (ann := memory.user("ann")).forget(ann.plan(conversation="first"))
    assert (receipt.needs_review, receipt.threads, "no trace" in str(receipt)) == (True, ("first",), False)


def test_a_thread_that_the_checkpointer_failed_to_delete_goes_at_the_next_start(folder, monkeypatch):
    with opened(folder, checkpointer=(saver := InMemorySaver())) as memory, monkeypatch.context() as patch:
        say(graph_of(agent, memory.store(), saver), "ann", "first", f"Note: {ILLNESS}")
        patch.setattr(saver, "delete_thread", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            forget(memory.user("ann"), conversation="first")
        assert (in_files(folder, "Huntington"), threads_in(saver)) == ([], {"first"})
    opened(folder, checkpointer=saver).close()
    assert (threads_in(saver), in_files(folder, "first")) == (set(), [])


def test_a_run_cannot_forget_its_own_thread(within, ann, saver):
    within("ann", "a", lambda store: store.put(("memories", "ann"), "pet", {"text": "Has a cat"}))
    with pytest.raises(ValueError, match="after the run has ended"):
        within("ann", "a", lambda _: forget(ann, everything=True))
    assert (threads_in(saver), len(ann.memories())) == ({"a"}, 1)


def test_a_recall_from_inside_a_graph_involves_its_thread(ann, saver):
    def node(state):
        return {"messages": [AIMessage(f"Mind this: {recalled(ann, 'disease')[0]}")]}

    ann.remember(ILLNESS, conversation="first")
    say(graph_of(node, None, saver), "ann", "second", "May I go climbing?")
    receipt = ann.forget(ann.plan(conversation="first"))
    assert (receipt.passed, receipt.threads) == (False, ("second",))


def test_an_overwritten_value_returns_and_one_that_was_carried_over_goes(within, ann):
    home, store = (("memories", "ann"), "home"), within.store

    def add(store, **more):
        store.put(*home, store.get(*home).value | more)

    within("ann", "a", lambda store: store.put(*home, {"city": "Oslo"}))
    within("ann", "b", lambda store: store.put(*home, {"city": "Mars"}))
    within("ann", "c", lambda store: add(store, pet="cat"))
    assert store.get(*home).value == {"city": "Mars", "pet": "cat"}
    forget(ann, conversation="b")
    assert store.get(*home).value == {"city": "Oslo"}


def test_an_item_goes_with_what_it_repeats_and_not_with_what_only_has_its_form(within, ann):
    def note(store, key, text, namespace=("memories", "ann")):
        store.search(("memories", "ann"))
        store.put(namespace, key, {"type": "fact", "day": "2026-03-01 10:00", "text": text})

    within(None, "a", lambda store: note(store, "illness", ILLNESS))
    within(None, "a", lambda store: note(store, "faq", "Asks about rare illnesses", ("shared",)))
    within(None, "b", lambda store: note(store, "doctor", "Needs a Huntington specialist"))
    within(None, "b", lambda store: note(store, "pet", "Has a cat"))
    forget(ann, conversation="a")
    assert [item.key for item in within.store.search(())] == ["pet"]


def test_a_run_cannot_put_back_what_was_forgotten_after_it_had_read_it(within, ann):
    def rewrite(store):
        (item,) = store.search(namespace)
        forget(ann, conversation="a")
        store.put(namespace, "copy", item.value)

    namespace = ("memories", "ann")
    within("ann", "a", lambda store: store.put(namespace, "illness", {"text": ILLNESS}))
    with pytest.raises(Forgotten):
        within("ann", "b", rewrite)
    within("ann", "b", lambda store: store.put(namespace, "pet", {"text": "Has a cat"}))
    assert [item.key for item in within.store.search(())] == ["pet"]


def test_items_expire_by_their_own_time_or_their_class_and_take_their_earlier_values(
    memory, within, folder, wait
):
    namespace, store = ("memories", "ann"), memory.store(owner=PATTERN, ttl={"default_ttl": 10})
    within("ann", "a", lambda store: store.put(namespace, "unread", {"text": "wombat"}))
    store.put(namespace, "unread", {"text": "quokka"})
    store.put(namespace, "read", {"text": "numbat"})
    store.put(namespace, "kept", {"text": "emu"}, ttl=None)
    memory.store(owner=PATTERN, sensitivity="medical").put(namespace, "medical", {"text": "gout"}, ttl=10)
    wait(minutes=8)
    assert all(store.get(namespace, key) for key in ("read", "medical"))
    wait(minutes=8)
    assert [item.key for item in store.search(namespace)] == ["kept", "read"]
    assert (memory.purge_expired(), in_files(folder, "quokka") + in_files(folder, "wombat")) == (3, [])


def test_items_are_found_by_meaning_and_by_recall_also_after_a_change_of_model(memory, ann, folder):
    namespace, store = ("memories", "ann"), memory.store(owner=PATTERN, fields=["text"])
    store.put(namespace, "bees", {"text": "Keeps bees", "note": "on the roof"})
    store.put(namespace, "twin", {"text": "Keeps bees", "note": "on the roof"}, index=False)
    store.put(namespace, "tea", {"text": "Drinks tea"})
    assert (memory.collect()["merged"], recalled(ann, "tea")) == (0, ["Drinks tea"])
    with opened(folder, embedder=lambda texts: by_words(texts)[:, :32], reembed=True) as again:
        found = again.store().search(namespace, query="Keeps bees")
    assert [(item.key, item.score and item.score > 0.999) for item in found] == [
        ("bees", True),
        ("tea", False),
        ("twin", None),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_it_answers_as_langgraphs_own_store_does(memory, seed):
    pick, ours, theirs = random.Random(seed), memory.store(owner=lambda namespace: "ann"), InMemoryStore()
    for _ in range(60):
        namespace, key = tuple(pick.choices(["a", "a-b", "ab", "%"], k=pick.randint(1, 3))), pick.choice("xy")
        value = {"n": pick.randrange(3), "inner": {"tags": [pick.choice("é数\0")]}}
        wanted = pick.choice([None, {"n": {"$gte": 1}}, {"inner": value["inner"]}])
        is_deleted, answers = pick.random() < 0.2, []
        for store in (ours, theirs):
            store.delete(namespace, key) if is_deleted else store.put(namespace, key, value)
            found = store.search(namespace[:-1], filter=wanted, limit=100)
            item = store.get(namespace, key)
            answers.append((sorted((i.namespace, i.key, str(i.value)) for i in found), item and item.value))
        assert answers[0] == answers[1]
    held = sorted({item.namespace[:2] for item in theirs.search(("a",), limit=100)})
    assert ours.list_namespaces(prefix=("a",), max_depth=2) == held
    pages = [item for offset in range(0, 60, 7) for item in ours.search((), limit=7, offset=offset)]
    assert len(pages) == len(set(pages)) == len(theirs.search((), limit=100))


def test_what_cannot_be_stored_is_told_without_being_quoted(memory, ann):
    store, namespace = memory.store(owner=PATTERN), ("memories", "ann")
    store.put(namespace, "k", {"text": "Keeps bees"})
    for error, cause, call in [
        (ValueError, "whose this item is", lambda: memory.store().put(namespace, "k", {})),
        (ValueError, "start of a namespace", lambda: memory.store(owner=("memories",))),
        (ValueError, "written as JSON", lambda: store.put(namespace, "k", {"text": object()})),
        (Refused, "card.$", lambda: store.put(namespace, "k", {"number": "4111 1111 1111 1111"})),
        (Refused, "LangGraph store", lambda: ann.update(ann.memories()[0], text="Keeps goats")),
        (InvalidNamespaceError, "period", lambda: store.batch([PutOp(("memories", "a.b"), "k", {})])),
    ]:
        with pytest.raises(error, match=cause):
            call()
