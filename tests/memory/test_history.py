from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables.history import RunnableWithMessageHistory

from afterdelete.memory import Policy
from afterdelete.memory.words import estimate_tokens, extract

from support.memory import forget, in_files, opened, said


@pytest.mark.filterwarnings("ignore:.*RunnableWithMessageHistory.*")
def test_langchain_keeps_its_turns_here_and_they_outlast_the_process(folder):
    with opened(folder) as memory:
        chain = RunnableWithMessageHistory(
            FakeListChatModel(responses=["Hello", "Bye"]), memory.user("ann").history
        )
        for text in ("Hi", "再见"):
            chain.invoke(text, {"configurable": {"session_id": "c1"}})
    with opened(folder) as memory:
        ann = memory.user("ann")
        assert (said(ann, "c1"), said(ann, "c2"), said(memory.user("bob"), "c1")) == (
            ["Hi", "Hello", "再见", "Bye"],
            [],
            [],
        )
        first = ann.history("c1").messages[0]
        assert first.id
        assert [first.response_metadata[name] for name in ("record", "owner", "conversation")] == [
            1,
            "ann",
            "c1",
        ]
        assert first.response_metadata["created_at"].endswith("+00:00")
        history = ann.history("c1")
        history.clear()
        history.add_user_message("Anew")
        assert said(ann, "c1") == ["Anew"]


def test_every_sort_of_message_comes_back_as_it_was(ann):
    call = {"name": "weather", "args": {"city": "示例"}, "id": "call-1", "type": "tool_call"}
    messages = [
        SystemMessage("Be brief.", id="s"),
        HumanMessage(
            [{"type": "text", "text": "Look"}, {"type": "image", "url": "https://example.org/a"}], id="h"
        ),
        AIMessage("", tool_calls=[call], id="a"),
        ToolMessage("sunny", tool_call_id="call-1", artifact={"degrees": 0}, id="t"),
    ]
    ann.history("c").add_messages(messages)
    assert [m.model_copy(update={"response_metadata": {}}) for m in ann.history("c").messages] == messages
    forget(ann, message="h")
    assert said(ann, "c") == ["Be brief."]


def test_a_message_with_forbidden_data_leaves_only_a_note(ann, folder):
    call = {"name": "pay", "args": {"card": "5555555555554444"}, "id": "call-1"}
    ann.history("c").add_messages(
        [HumanMessage("My card is 4111 1111 1111 1111"), AIMessage("", tool_calls=[call])]
    )
    assert said(ann, "c") == ["[Withheld. The policy forbids storing this: card.]"] * 2
    assert ann.history("c").messages[1].tool_calls[0]["id"] == "call-1"
    assert in_files(folder, "4111 1111") + in_files(folder, "55555555") == []


def test_each_class_expires_in_its_time_with_what_came_of_it_and_is_really_deleted(memory, ann, folder, wait):
    history = ann.history("c")
    history.add_user_message("I like trains")
    message = history.add(HumanMessage("I take warfarin"), sensitivity="medical")
    history.add_ai_message("Mind the warfarin")
    ann.remember("Takes warfarin", derived_from=[message])
    assert memory.purge_expired() == 0
    wait(minutes=16)
    assert (said(ann, "c"), ann.recall("warfarin"), bool(in_files(folder, "warfarin"))) == (
        ["I like trains"],
        [],
        True,
    )
    assert (memory.purge_expired(), in_files(folder, "warfarin")) == (3, [])
    with pytest.raises(ValueError, match="no such sensitivity class"):
        ann.history("c", sensitivity="medicl")


def test_the_archive_is_out_of_use_has_its_own_end_and_is_erased_like_the_rest(folder, wait):
    policy = Policy(ttls={"normal": timedelta(1)}, archive={"normal": timedelta(30)})
    with opened(folder, policy=policy) as memory:
        ann = memory.user("ann")
        for conversation, text in (("a", "I keep bees"), ("b", "I keep goats"), ("c", "I keep hens")):
            ann.history(conversation).add_user_message(text)
        wait(days=2)
        assert (memory.purge_expired(), said(ann, "a"), in_files(folder, "bees")) == (3, [], ["memory.db"])
        assert [record.state for record in ann.plan(about="goats").records] == ["archived"]
        forget(ann, conversation="a")
        forget(ann, about="goats")
        assert (in_files(folder, "bees"), in_files(folder, "goats"), in_files(folder, "hens")) == (
            [],
            [],
            ["memory.db"],
        )
        wait(days=30)
        assert (memory.purge_expired(), in_files(folder, "hens")) == (1, [])


def test_the_context_keeps_anchors_and_the_latest_within_the_budget_and_summarises_the_rest(memory, ann):
    history = ann.history("c")
    history.add(SystemMessage("Answer in verse."), pinned=True)
    ann.remember("Allergic to walnuts", pinned=True)
    ann.remember("Drinks oolong tea")
    ann.remember("Drives a tractor")
    for number in range(40):
        history.add_user_message(f"Parcel number {number} went to the town of Example{number}.")
    history.add_user_message("Which tea should I buy?")
    for budget in (60, 120, 300):
        packed = history.context(budget)
        assert sum(estimate_tokens(message.text) for message in packed) <= budget
        assert ("walnuts" in packed[0].text, "oolong" in packed[0].text, "tractor" in packed[0].text) == (
            True,
            True,
            False,
        )
        assert [packed[1].text, packed[-1].text] == ["Answer in verse.", "Which tea should I buy?"]
        assert [message.text for message in packed[2:]] == said(ann, "c")[-len(packed[2:]) :]
    assert "Earlier in this conversation:\nhuman: Parcel" in packed[0].text
    assert len(history.context(10_000)) == 43
    assert memory.log()[-1].action == "INJECT"
    with pytest.raises(ValueError, match="pinned"):
        history.context(5)


def test_the_context_counts_all_that_a_model_is_sent(ann):
    for block in (
        {"type": "image", "url": "https://example.org/a"},
        {"type": "text-plain", "text": "a " * 999},
    ):
        history = ann.history(block["type"])
        history.add(HumanMessage([block]))
        with pytest.raises(ValueError, match="latest message"):
            history.context(400)
        assert len(history.context(1100)) == 1


def test_the_context_has_a_tool_call_and_its_result_together_or_not_at_all(ann, wait):
    history = ann.history("c")
    for name, options in (
        ("pinned", {"pinned": True}),
        ("expiring", {"sensitivity": "medical"}),
        ("long", {}),
    ):
        history.add(AIMessage("", tool_calls=[{"name": "look", "args": {}, "id": name}]))
        history.add(ToolMessage("word " * (400 if name == "long" else 1), tool_call_id=name), **options)
        history.add_ai_message("Done.")
    history.add_user_message("Thanks")
    wait(minutes=16)
    for budget, wanted in ((100, ["pinned"]), (2000, ["pinned", "long"])):
        packed = history.context(budget)
        calls = [call["id"] for message in packed for call in getattr(message, "tool_calls", ())]
        assert calls == [message.tool_call_id for message in packed if message.type == "tool"] == wanted


def test_a_message_that_could_not_be_loaded_again_is_refused(ann):
    history = ann.history("c")
    with pytest.raises(ValueError, match="could not load this BaseMessage"):
        history.add_messages([HumanMessage("Hi"), BaseMessage("Hi", type="custom")])
    history.add(ToolMessage("sunny", tool_call_id=""))
    assert said(ann, "c") == ["sunny"]


def test_a_summary_rolls_and_is_rebuilt_without_what_was_forgotten(folder):
    given_to_it = []

    def summariser(texts, budget):
        given_to_it.append(texts)
        return " ".join(word for text in texts for word in text.split() if word.startswith("#"))

    with opened(folder, summariser=summariser) as memory:
        history = (ann := memory.user("ann")).history("c")
        records = [
            history.add(HumanMessage(f"#{word} " + "padding " * 30)) for word in ("alpha", "beta", "gamma")
        ]
        assert history.context(100)[0].text.endswith("#alpha #beta")
        history.add_user_message("#delta " + "padding " * 30)
        assert history.context(100)[0].text.endswith("#alpha #beta #gamma")
        assert [len(texts) for texts in given_to_it] == [2, 2]
        assert forget(ann, message=records[1].id).ids == (records[1].id,)
        assert (in_files(folder, "#beta"), in_files(folder, "#alpha #gamma") != []) == ([], True)
        assert history.context(100)[0].text.endswith("#alpha #gamma")


@given(st.lists(st.text("ab 。.\n示例", max_size=40), max_size=8), st.integers(0, 40))
def test_the_default_summary_only_quotes_and_keeps_to_its_budget(texts, budget):
    summary = extract(texts, budget)
    assert estimate_tokens(summary) <= budget
    assert all(any(line in text for text in texts) for line in summary.splitlines())
