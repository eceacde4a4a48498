"""What goes with a forgotten record though nothing declares it, and what must stay."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage

from afterdelete.memory import Forgotten
from afterdelete.memory.repeating import Likeness, Wording, marks_of

from support.memory import forget, in_files, recalled, said, states, tell


def chat(user, conversation, *texts):
    """Questions and answers in turn. Returns the first."""
    history = user.history(conversation)
    first, *_ = (history.add((HumanMessage, AIMessage)[n % 2](text)) for n, text in enumerate(texts))
    return first


def call(**arguments):
    return AIMessage("", tool_calls=[{"name": "note", "args": arguments, "id": "call-1"}])


@pytest.mark.parametrize(
    ("told", "reply", "goes"),
    [
        ("My locker phrase is purple walrus banjo", "It was purple walrus banjo.", True),
        ("I have just joined Initrode", "Ask someone at Initrode.", True),
        ("Ring me on 555-0100", "Try 555-0100.", True),
        ("我换工作了，新公司是数据动力", "你在数据动力上班", True),
        ("I had a good time on Monday", "Monday is good for me.", False),
        ("I have just joined Initrode", "Join the queue.", False),
    ],
)
def test_a_later_reply_goes_if_it_repeats_the_message(ann, told, reply, goes):
    first = chat(ann, "c", told, "Noted.", "And?", reply)
    forget(ann, message=first)
    assert said(ann, "c") == ["And?", *[reply] * (not goes)]


def test_a_reply_stays_if_the_user_has_told_its_words_elsewhere(ann):
    staying = ["Who founded Initrode?", "Initrode was a family's.", "When?", "Initrode dates from the war."]
    forget(ann, message=chat(ann, "c", "I have just joined Initrode", "Noted.", *staying))
    assert said(ann, "c") == staying


@pytest.mark.parametrize(
    "rest",
    [
        [HumanMessage("Any tips?"), AIMessage("Congratulations!")],
        [SystemMessage("Be kind."), AIMessage("Congratulations!")],
        [ChatMessage("Congratulations!", role="assistant")],
    ],
)
def test_a_reply_belongs_to_every_message_since_the_last_answer(ann, rest):
    first = chat(ann, "c", "I have a new job")
    ann.history("c").add_messages(message for message in rest)
    forget(ann, message=first)
    assert said(ann, "c") == [message.text for message in rest[:-1]]


def test_a_reply_that_quotes_a_memory_goes_however_the_model_got_it(ann):
    fact = ann.remember("Works at Initrode")
    chat(ann, "c", "Is Initrode a good place?", "You work at Initrode, so you know.")
    chat(ann, "d", "Who works at Initrode?", "Engineers work at Initrode.")
    forget(ann, memory=fact)
    assert (len(said(ann, "c")), len(said(ann, "d"))) == (1, 2)


def test_one_word_of_a_memory_in_the_context_is_enough_also_in_a_long_conversation(ann):
    fact, history = ann.remember("Allergic to walnuts", pinned=True), ann.history("c")
    history.add_messages([HumanMessage("And?")] * 600)
    history.context(10_000)
    history.add_ai_message("Leave out the walnuts.")
    forget(ann, memory=fact)
    assert set(said(ann, "c")) == {"And?"}


def test_a_colleagues_reply_goes_only_if_it_quotes_the_shared_memory(memory):
    ann, bob = (memory.user(name, teams="t") for name in ("ann", "bob"))
    ann.remember("Standup is on Monday morning", scope="team:t", pinned=True, conversation="private")
    assert [record.conversation for record in (*bob.memories(), *ann.memories())] == [None, "private"]
    for conversation, reply in (
        ("a", "The dentist is on Monday morning."),
        ("b", "Standup: Monday morning."),
    ):
        chat(bob, conversation, "What is next?")
        bob.history(conversation).context(500)
        bob.history(conversation).add_ai_message(reply)
    forget(ann, everything=True)
    assert (len(said(bob, "a")), len(said(bob, "b"))) == (2, 1)


def test_a_colleague_who_said_the_same_keeps_it(memory):
    ann, bob = (memory.user(name, teams="t") for name in ("ann", "bob"))
    for user in (ann, bob):
        user.remember("Builds use Java 17", topic="jdk", scope="team:t")
    assert recalled(ann, "Java") == ["Builds use Java 17"]
    forget(bob, everything=True)
    assert recalled(ann, "Java") == ["Builds use Java 17"]


def test_a_topic_is_found_behind_jsons_escapes(ann, folder):
    ann.history("a").add(call(note="Employer:\nInitrode"))
    ann.history("b").add_messages(
        [call(), ToolMessage(r'{"note": "Employer:\nInitrode"}', tool_call_id="call-1")]
    )
    forget(ann, about="Initrode")
    assert (in_files(folder, "Initrode"), said(ann, "b")) == ([], [])


def test_a_plan_takes_what_was_added_or_corrected_while_it_waited(ann):
    wrong = ann.remember("Drives a tractor")
    plans = [ann.plan(memory=wrong)]
    ann.remember("Works at Initrode")
    plans.append(ann.plan(about="Initrode"))
    ann.remember("Initrode pays well")
    ann.update(ann.update(wrong, text="Drives a van"), text="Drives a red van")
    mended = ann.update(typo := ann.remember("Keeps beas"), text="Keeps bees")
    for plan in (*plans, ann.plan(memory=typo)):
        ann.forget(plan, audit=False)
    assert ann.memories() == [mended]


@pytest.mark.parametrize("is_stored_first", [True, False])
def test_an_acknowledgement_does_not_write_it_back(ann, folder, is_stored_first):
    tell(ann, "a", "I work at Initrode")
    order, history = HumanMessage("forget that I work at Initrode"), ann.history("b")
    history.add_messages([order] * is_stored_first)
    ann.forget(ann.understand(order.text, "b"), audit=False)
    history.add_messages([order] * (not is_stored_first) + [AIMessage("I no longer know of Initrode.")])
    assert in_files(folder, "Initrode") == []
    chat(ann, "b", "What is Initrode?", "Initrode is a firm.")
    assert len(said(ann, "b")) == 2


def test_a_cleared_history_refuses_a_late_reply_and_takes_an_unrelated_one(ann):
    chat(ann, "c", "I like green tea from Quillton", "Good choice.")
    history = ann.history("c")
    assert len(history.messages) == 2
    history.clear()
    with pytest.raises(Forgotten):
        history.add_ai_message("Quillton, was it?")
    first = chat(ann, "c", "I like green tea", "Good choice.")
    assert len(history.messages) == 2
    forget(ann, message=first)
    chat(ann, "c", "How do I boil beans?", "Until they are good and green.")
    assert len(history.messages) == 2


def test_a_reply_that_repeats_a_short_lived_message_expires_too(memory, ann, folder, wait):
    ann.history("c").add(HumanMessage("I take warfarin daily"), sensitivity="medical")
    ann.history("c").add_ai_message("Noted.")
    chat(ann, "c", "What was it?", "You take warfarin daily.", "A joke?", "Knock, knock.")
    wait(minutes=16)
    memory.purge_expired()
    assert (in_files(folder, "warfarin"), len(said(ann, "c"))) == ([], 3)


def test_an_expired_value_does_not_take_the_earlier_one(memory, ann, wait):
    ann.remember("Eats everything", topic="diet")
    ann.remember("Eats no salt", topic="diet", sensitivity="medical")
    wait(minutes=16)
    assert (memory.purge_expired(), states(ann)) == (1, {"Eats everything": "invalid"})


@given(
    st.lists(st.sampled_from(["walrus", "Banjo", "painted", "4711", "数据动力"]), min_size=2, unique=True),
    st.text("xy z.", max_size=12),
)
def test_a_quotation_is_seen_in_any_surroundings_unless_it_is_the_questions(words, other):
    text = " ".join(words)
    trace, reply = Wording.of(text), marks_of(f"{other} {text.upper()} {other}")
    assert trace.likeness(reply, set()) is Likeness.QUOTE
    assert trace.likeness(reply, marks_of(text)) is trace.likeness(marks_of(other), set()) is Likeness.NONE


def test_a_doubtful_order_asks_first(ann):
    tell(ann, "c", "I keep bees")
    plan = ann.understand("Will you forget me?", "c")
    assert (plan.records, [len(option.records) for option in plan.options]) == ((), [3])
