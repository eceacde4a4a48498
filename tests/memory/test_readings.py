"""Every way of reading is lineage. `other` is a second worker, which shares nothing but the folder."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from afterdelete.memory import Forgotten

from support.memory import by_words, forget, in_files, opened, said, states, tell

ILLNESS, WARNING = "Has Huntington disease", "Given your Huntington diagnosis, be careful."
WAYS = {
    "recall": lambda user, _: user.recall("disease"),
    "memories": lambda user, _: user.memories(),
    "memory": lambda user, fact: user.memory(fact),
    "context": lambda user, _: user.history("second").context(500, "disease"),
    "another history": lambda user, _: user.history("first").messages,
    "a plan": lambda user, fact: user.plan(memory=fact).records,
}


@pytest.fixture
def other(memory, folder):
    with opened(folder) as memory:
        yield memory.user("ann")


@pytest.fixture
def fact(ann):
    _, fact = tell(ann, "first", ILLNESS)
    ann.history("second").add_user_message("May I go climbing?")
    return fact


@pytest.mark.parametrize("way", WAYS)
def test_a_reply_goes_with_what_it_repeats_however_that_was_read(ann, other, fact, folder, way):
    assert WAYS[way](ann, fact)
    other.history("second").add_ai_message(WARNING)
    plan = ann.plan(conversation="first")
    assert plan.description.endswith("3 messages, 1 memory. Of these, from other conversations: 1 message.")
    ann.forget(plan, audit=False)
    assert (said(ann, "second"), in_files(folder, "Huntington")) == (["May I go climbing?"], [])


def test_later_replies_that_go_on_about_it_go_too(ann, fact, wait):
    ann.recall("disease")
    history = ann.history("second")
    history.add_messages([AIMessage("Let me see."), AIMessage(WARNING)])
    wait(days=2)
    history.add_messages([HumanMessage("Why?"), AIMessage("Well, Huntington affects balance.")])
    history.add_messages([HumanMessage("And flu?"), AIMessage("That disease passes.")])
    forget(ann, conversation="first")
    assert said(ann, "second") == [
        "May I go climbing?",
        "Let me see.",
        "Why?",
        "And flu?",
        "That disease passes.",
    ]


def test_one_recall_serves_two_conversations_at_once_and_no_later_one(ann, wait):
    fact = ann.remember("Allergic to walnuts")
    ann.recall("allergic")
    for conversation in "ab":
        ann.history(conversation).add_ai_message("Leave out the walnuts.")
    wait(hours=2)
    ann.history("c").add_ai_message("Squirrels bury walnuts.")
    forget(ann, memory=fact)
    assert [said(ann, conversation) for conversation in "abc"] == [[], [], ["Squirrels bury walnuts."]]


@pytest.mark.parametrize("way", ["recall", "context"])
@pytest.mark.parametrize("reader", ["the same", "another"])
def test_a_late_reply_is_stopped_by_a_forgetting_in_another_worker(ann, other, fact, folder, way, reader):
    WAYS[way](ann if reader == "the same" else other, fact)
    forget(other, conversation="first")
    with pytest.raises(Forgotten, match="after the model had read it"):
        ann.history("second").add_ai_message(WARNING)
    assert in_files(folder, "Huntington") == []
    WAYS[way](ann, fact)
    assert ann.history("second").add(AIMessage("Yes, with a rope."))


def test_a_late_reply_is_stopped_even_with_a_new_user_of_a_forgotten_person(memory, ann, other, fact):
    ann.recall("disease")
    forget(other, everything=True)
    with pytest.raises(Forgotten):
        memory.user("ann").history("second").add_ai_message(WARNING)


def test_deleting_from_a_list_stops_no_reply_to_a_later_question(ann, other):
    fact = other.remember("Works at Initrode")
    other.memories()
    forget(other, memory=fact)
    for user in (ann, other):
        user.history("c").add_user_message("Is the lift mended?")
        assert user.history("c").add(AIMessage("It works."))


def test_handles_of_one_worker_end_with_a_forgetting_in_another(memory, ann, other, fact):
    history = ann.history("first")
    forget(other, conversation="first")
    for late in (lambda: history.add_user_message("Hi"), lambda: ann.remember("Ill", conversation="first")):
        with pytest.raises(Forgotten, match="conversation has been forgotten"):
            late()
    forget(other, everything=True)
    with pytest.raises(Forgotten, match="user has been forgotten"):
        ann.remember("Climbs")
    assert memory.user("ann").remember("Climbs").state == "active"


@pytest.mark.parametrize("target", ["everything", "conversation", "about", "memory"])
def test_a_write_under_way_is_stopped_by_a_forgetting_in_another_worker(ann, folder, target):
    during = []

    def slow(texts):
        while during:
            during.pop()()
        return by_words(texts)

    _, fact = tell(ann, "c", "I work at Globex", topic="employer")
    targets = {"everything": True, "conversation": "c", "about": "Globex", "memory": fact}
    with opened(folder, embedder=slow) as memory:
        during.append(lambda: forget(ann, **{target: targets[target]}))
        with pytest.raises(Forgotten):
            memory.user("ann").remember("Employed by Globex", topic="employer")
        assert states(memory.user("ann")) == {}


def test_an_acknowledgement_in_another_worker_does_not_write_it_back(ann, other, folder):
    tell(ann, "a", "I work at Initrode")
    order = HumanMessage("forget that I work at Initrode")
    ann.forget(ann.understand(order.text, "b"), audit=False)
    other.history("b").add_messages([order, AIMessage("I no longer know of Initrode.")])
    other.history("b").add_messages([HumanMessage("Thanks"), AIMessage("Not at all.")])
    assert (in_files(folder, "Initrode"), said(ann, "b")) == ([], ["Thanks", "Not at all."])
