import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from afterdelete.memory import Forgotten, Intent

from support.memory import by_words, forget, in_files, opened, recalled, said, states, tell

JOB = "我换工作了，新公司是数据动力"


def test_a_person_goes_from_the_log_too_and_colleagues_keep_their_own(memory, folder):
    ann = memory.user("ann@example.org", projects="atlas", task="fix-for-ann", actor="bot:ann@example.org")
    bob = memory.user("bob", projects="atlas")
    bob.remember("Atlas runs on Java 17", topic="jdk", scope="project:atlas")
    shared = ann.remember("Atlas runs on Java 21", topic="jdk", scope="project:atlas")
    bob.remember("Atlas may use virtual threads", derived_from=[shared])
    bob.remember("Send the minutes to ann@example.org")
    tell(ann, "c", JOB)
    ann.recall("Java")
    plan = ann.plan(everything=True)
    assert (
        plan.description == "Forget everything about you: 2 messages, 2 memories, 1 record of another user."
    )
    assert ann.forget(plan, compact=True).passed
    assert states(bob) == {
        "Atlas runs on Java 17": "active",
        "Send the minutes to ann@example.org": "active",
    }
    assert {(entry.actor, entry.task) for entry in memory.log()} == {("bob", None), ("forgotten", None)}
    with pytest.raises(Forgotten):
        ann.remember("Back again")
    assert memory.user("ann@example.org").remember("Back again").state == "active"


def test_a_fact_goes_with_its_duplicates_earlier_values_sources_and_echoes(ann, folder):
    tell(ann, "a", "I work at Initrode", topic="employer")
    _, fact = tell(ann, "b", "I work at Globex", "Globex, noted.", topic="employer")
    tell(ann, "c", "I work at Globex!")
    tell(ann, "c", "I keep bees")
    ann.remember("Commutes to the plant", derived_from=[fact])
    history = ann.history("d")
    history.add_user_message("Where do I work?")
    history.context(500)
    history.add_ai_message("At Globex.")
    forget(ann, memory=fact.id)
    assert (list(states(ann)), said(ann, "c"), said(ann, "d")) == (
        ["I keep bees"],
        ["I keep bees", "Noted."],
        ["Where do I work?"],
    )
    assert in_files(folder, "Initrode") + in_files(folder, "Globex") == []


def test_forgetting_an_old_value_leaves_the_new_one(ann):
    tell(ann, "a", "Java 17", topic="jdk")
    tell(ann, "b", "Java 21", topic="jdk")
    forget(ann, conversation="a")
    assert states(ann) == {"Java 21": "active"}


@pytest.mark.parametrize("is_stored_first", [True, False])
def test_the_last_conversation_goes_whole_by_its_id_and_takes_the_instruction(
    ann, folder, wait, is_stored_first
):
    tell(ann, "last", "I keep bees")
    wait(days=3)
    tell(ann, "older", "I keep goats")
    tell(ann, "last", JOB)
    tell(ann, "now", "I keep hens")
    order, history = "忘掉上次的对话", ann.history("now")
    history.add_messages([HumanMessage(order)] * is_stored_first)
    plan = ann.understand(order, "now")
    assert (plan.question, len(states(ann))) == (None, 4)
    ann.forget(plan, audit=False)
    history.add_messages([HumanMessage(order)] * (not is_stored_first) + [AIMessage("Done.")])
    assert (list(states(ann)), said(ann, "now")) == (
        ["I keep goats", "I keep hens"],
        ["I keep hens", "Noted.", "Done."],
    )
    assert in_files(folder, order) == []


def test_an_ambiguous_request_asks_and_cannot_be_carried_out(ann):
    tell(ann, "now", "I keep bees")
    assert ann.understand("Don't forget my meeting", "now") is None
    for text in ("forget it", "forget our last conversation"):
        plan = ann.understand(text, "now")
        assert (bool(plan.question), plan.records, len(plan.options)) == (True, (), 2)
        with pytest.raises(ValueError, match="open question"):
            ann.forget(plan)
    assert ann.understand("forget what I said about submarines", "now").options == ()
    ann.forget(plan.options[0], audit=False)
    assert states(ann) == {}


def test_the_applications_classifier_takes_the_place_of_the_rules(folder):
    with opened(
        folder, classifier=lambda text: Intent("topic", "bees") if "vergiss" in text else None
    ) as memory:
        tell(ann := memory.user("ann"), "c", "I keep bees")
        assert (ann.understand("forget me", "c"), len(ann.understand("vergiss das", "c").records)) == (
            None,
            3,
        )


def test_the_real_model_finds_a_topic_that_no_record_names(folder, model):
    with opened(folder, embedder=model) as memory:
        ann, bob = memory.user("ann"), memory.user("bob")
        for user in (ann, bob):
            tell(user, "a", "My sister keeps bees in her garden")
            tell(user, "a", "I drink oolong tea")
        tell(ann, "b", "I work for a company called Initrode")
        tell(bob, "b", JOB)
        assert recalled(bob, "Which company do I work for?") == [JOB]
        for user in (ann, bob):
            (closest,) = user.understand("forget what I said about my employer", "c").options
            user.forget(closest, audit=False)
            assert (len(states(user)), said(user, "b")) == (2, [])
        tell(ann, "d", "Joined Globex in May", topic="employer")
        tell(ann, "e", "The canteen at Globex serves soup")
        narrow, broad = ann.understand("forget what I said about my employer", "c").options
        assert (len(narrow.records), len(broad.records)) == (3, 6)


@pytest.mark.parametrize("target", [{"everything": True}, {"conversation": "c"}, {"about": "Globex"}])
def test_a_write_in_flight_does_not_bring_it_back(folder, target):
    during = []

    def slow(texts):
        while during:
            during.pop()()
        return by_words(texts)

    with opened(folder, embedder=slow) as memory:
        message, _ = tell(ann := memory.user("ann"), "c", "I work at Globex")
        history = ann.history("c")
        history.context(500)
        during.append(lambda: forget(memory.user("ann"), **target))
        with pytest.raises(Forgotten):
            ann.remember("Employed by Globex", conversation="c")
        with pytest.raises(Forgotten):
            memory.user("ann").remember("Employed by Globex", derived_from=[message])
        with pytest.raises(Forgotten):
            history.add_ai_message("How is work at Globex?")
        assert in_files(folder, "Globex") == []


def test_a_summary_in_flight_does_not_bring_it_back_and_a_broken_summariser_stops_no_deletion(folder):
    during = []

    def summariser(texts, budget):
        while during:
            during.pop()()
        return " ".join(text.split()[1] for text in texts)

    with opened(folder, summariser=summariser) as memory:
        history = (ann := memory.user("ann")).history("c")
        records = [
            history.add(HumanMessage(f"{word} " + "padding " * 30))
            for word in ("quokka", "wombat", "numbat", "emu")
        ]
        during.append(lambda: forget(ann, message=records[0].id))
        assert "quokka" not in str(history.context(100))
        assert history.context(100)[0].text.endswith("wombat numbat")
        during.append(lambda: 1 / 0)
        forget(ann, message=records[1].id)
        assert in_files(folder, "quokka") + in_files(folder, "wombat") == []
        assert history.context(100)[0].text.endswith(":\nnumbat")


def test_the_example_forgets_the_new_job_and_prints_a_passing_receipt(folder, root, run, model):
    done = subprocess.run(
        [sys.executable, root / "examples/forget_conversation.py", folder], capture_output=True, text=True
    )
    assert (done.returncode, "Receipt: pass" in done.stdout) == (0, True), done.stdout + done.stderr
    assert [line.rpartition(" ")[2] for line in done.stdout.splitlines() if "knows" in line] == [
        "True",
        "False",
        "True",
        "True",
    ]
    assert in_files(folder, "数据动力") + in_files(folder, "忘掉") == []
    assert run("scan", "--store", folder, "--text", "数据动力")[0] == 0


def test_check_needs_no_mapping_and_finds_what_is_wrong(memory, ann, folder, run, tmp_path, travel):
    def broken():
        code, _ = run("check", "--store", folder)
        rules = json.loads((tmp_path / "afterdelete-report/report.json").read_text())["rules"]
        return code, len(rules), {f"{r['kind']} {r['store']}" for r in rules if r["verdict"] != "pass"}

    message, old = tell(ann, "a", "Java 17", topic="jdk")
    ann.remember("No virtual threads", derived_from=[old])
    tell(ann, "b", "Java 21", topic="jdk")
    _, gone = tell(ann, "c", "I keep bees")
    forget(ann, memory=gone.id)
    lost, _ = tell(ann, "d", "Has gout", sensitivity="medical")
    assert broken() == (0, 8, set())
    with closing(sqlite3.connect(folder / "memory.db", isolation_level=None)) as db:
        db.execute("update memory_records set state = 'active', invalidated_at = null where id = ?", [old.id])
        db.execute(
            "update memory_records set owner = 'bob', text = '4111111111111111' where id = ?", [message.id]
        )
        db.execute("delete from memory_records where id = ?", [lost.id])
    travel(1)
    kinds = {"retention", "contradictions", "leaks", "forbidden", "orphans"}
    assert broken() == (1, 8, {f"{kind} sql" for kind in kinds})
