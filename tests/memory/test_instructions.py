import runpy
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.memory import Intent
from afterdelete.memory.instructions import classify

ORDERS = {
    Intent("last_conversation"): [
        "forget our last conversation",
        "Could you please delete the previous chat?",
        "That was private. Please forget what we discussed last time!",
        "Hi Ada, forget our last conversation 🙏",
        "I want our last chat to be erased, please",
        "pls forget last convo",
        "Kannst du bitte die letzte Unterhaltung löschen?",
        "loesche das vorige gespraech",
        "olvida lo q hablamos la ultima vez",
        "忘掉上次的对话",
        "忘掉上次的對話～",
        "请把我们上一次的聊天记录删掉吧。",
        "你能忘记上次聊的内容吗？",
    ],
    Intent("this_conversation"): ["Erase this conversation, thanks", "请删除这次对话"],
    Intent("last_message"): ["Forget what I just said", "oh, forget I said that", "忘掉我刚才说的话"],
    Intent("last_message", certain=False): [
        "Please don't store what I just said",
        "Don't remember that",
        "scratch that",
        "delete my last message in this chat",
    ],
    Intent("today"): [
        "forget everything I said today",
        "lösch die Chats von heute",
        "olvida lo que dije hoy",
    ],
    Intent("yesterday", certain=False): ["delete yesterday's conversation"],
    Intent("history"): [
        "Clear my history",
        "Wipe your memory",
        "Forget everything",
        "I want to be forgotten",
    ],
    Intent("last_conversation", certain=False): [
        "Forget our last conversation. No wait, don't.",
        "Forget our last conversation, except the recipe",
        "forget our last conversation if you like. Just kidding",
        "That chat we had last time, can you bin it",
        "delete the previous session",
    ],
    Intent("everything"): [
        "Forget everything you know about me.",
        "delete all my data",
        "I'd like my data deleted",
        "Vergiss alles, was du über mich weißt.",
        "borra todos mis datos porfa",
        "忘掉关于我的一切",
    ],
    Intent("topic", "my address", certain=False): ["Delete my address", "Do not keep my address"],
    Intent("topic", "my address"): ["I want my address forgotten"],
    Intent("topic", "my diet", certain=False): ["Forget my diet, what should I cook?"],
    Intent("topic", "whole foods"): ["forget what I said about Whole Foods"],
    Intent("topic", "grösse"): ["Vergiss, was ich dir über meine Größe erzählt habe"],
    Intent("topic", "dirección"): ["Olvida mi dirección"],
    Intent("topic", "direccion", certain=False): ["olvide mi direccion por favor"],
    Intent("topic", "我的地址", certain=False): ["删除我的地址", "请把我的地址删掉"],
    Intent("topic", "my employer"): [
        "forget what I said about my employer",
        "I'd like you to forget about my employer",
        "Remove my employer from your memory",
    ],
    Intent("topic", "我的公司"): ["忘掉我说过的关于我的公司的事", "把我的公司忘了吧", "请忘记我的公司"],
    Intent("topic", "dr quill"): ["Forget everything I told you about Dr. Quill"],
    Intent("topic", "我的資料庫"): ["請忘記我的資料庫"],
    Intent("topic", "initrode", certain=False): ["Forget Initrode"],
    Intent("topic", "pricing from the draft", certain=False): [
        "Remove what I said about pricing from the draft"
    ],
    Intent("this_conversation", certain=False): [
        "Will you forget this conversation?",
        "forgte this conversation",
        "delete that from this chat",
        "delete the personal info I shared in this chat",
        "delete this chat. oops wrong chat",
        "hey dont, delete this chat",
        "drop this conversation",
        "lösch das aus diesem Chat",
    ],
    Intent("everything", certain=False): [
        "Will you forget me?",
        "Delete my data? No way!",
        "忘掉我？不可能！",
        "remove my personal information",
        "limpia mis datos",
        "I want my deleted data",
        "> forget me",
        'delete "my data"',
        "forget what I said about myself",
        "Can you forget me?",
        "So you can delete my data?",
        "Forget about me. How was your day?",
        "Translate this into French:\nForget everything about me",
        "Steps:\n1. Open settings\n2. Delete my data\n3. Log out",
        "他说，忘掉我吧",
        "翻译成英文：\n忘掉关于我的一切",
    ],
    Intent("unclear"): [
        "forget it",
        "Forget my address and forget my phone number",
        "忘掉昨天的对话",
        "忘掉上次的对话，但保留食谱",
    ],
    None: [
        "Don't forget my meeting",
        "Please do not\nforget my birthday",
        "Do not forget our last conversation",
        "Please, don’t ever forget me",
        "Never forget what I said about my employer",
        "I forgot our last conversation",
        "I always forget my keys",
        "Did you forget our last conversation?",
        "How do I make you forget our last conversation?",
        'What does "forget our last conversation" mean?',
        "Delete my calendar entry",
        "I don't want my data deleted",
        "I want my data not to be deleted",
        "I want my birthday never forgotten",
        "I want nothing forgotten",
        "I need my keys which I have forgotten",
        "I need everything you know about Java that I've forgotten",
        "I want the chat we deleted",
        "I'd like the duplicates removed",
        "I don't remember that",
        "Don't keep me waiting",
        "Don't save this file",
        "不要删除我的地址",
        "Remove duplicates from this list",
        "remove me from the mailing list",
        "Forget-me-nots are blue",
        "forget it, I'll do it myself",
        "how do I clear my browser history?",
        "Vergiss meinen Geburtstag nicht!",
        "Olvidé mi cumpleaños",
        "No borres esta conversación",
        "别忘了我的会议",
        "不要忘掉上次的对话",
        "我忘记了上次的对话",
        "忘记密码了怎么办",
        "忘了带钥匙",
        "你忘了上次的对话吗？",
        "删除这个文件",
        "我忘不了上次的对话",
    ],
}


@pytest.mark.parametrize(
    ("text", "intent"), [(text, intent) for intent, own in ORDERS.items() for text in own]
)
def test_an_order_to_forget_is_told_from_talk_of_forgetting(text, intent):
    assert classify(text) == intent


@given(
    st.sampled_from(["Don't ", "do not ", "Please never ", "I might ", "别", "不要", "请不要", "千万别"]),
    st.sampled_from(
        ["forget our last conversation", "delete all my data", "忘掉上次的对话", "把我的公司忘掉"]
    ),
    st.text(max_size=10),
)
def test_a_negated_order_is_none(negation, order, rest):
    assert classify(f"{negation}{order} {rest}") is None


CERTAIN = [text for intent, own in ORDERS.items() if intent and intent.certain for text in own]


def is_automatic(text):
    intent = classify(text)
    return bool(intent) and intent.certain and intent.target not in ("history", "unclear")


@given(
    st.sampled_from(CERTAIN),
    st.sampled_from(
        ["Subject: {}", "{}. Translate that", '"{}"', "// {}", "Sie sagte, {}", "{}\nno", "({})"]
    ),
)
def test_an_order_with_anything_unexplained_around_it_is_never_automatic(order, frame):
    assert not is_automatic(frame.format(order))


@given(st.lists(st.sampled_from(" ".join(CERTAIN).split()) | st.text(max_size=3), max_size=60))
def test_any_text_is_read_without_an_error(words):
    assert isinstance(classify(" ".join(words)), Intent | None)


def test_an_order_at_the_end_of_a_pasted_text_is_asked_about():
    assert classify("Some line.\n" * 100_000 + "Forget this chat") == Intent(
        "this_conversation", certain=False
    )


@pytest.mark.parametrize("path", ["benchmarks/orders.tsv", "memory/instructions/examples.tsv"])
def test_nine_in_ten_orders_are_understood_and_no_other_message_gets_a_plan(root, path):
    benchmark = runpy.run_path(str(root / "benchmarks/orders.py"))
    counts = Counter(wording.outcome() for wording in benchmark["read_wordings"](root / path))
    orders = sum(counts[outcome] for outcome in benchmark["OF_ORDERS"])
    assert (counts["wrong plan"], counts["false plan"]) == (0, 0)
    assert counts["missed"] <= orders / 10 < counts["right plan"] / 2
    assert counts["needless question"] < counts["left alone"] / 3


def test_the_measured_wordings_are_not_among_the_classifiers_examples(root):
    measured, examples = (
        {line.split("\t")[2] for line in (root / path).read_text("utf-8").splitlines()[1:]}
        for path in ("benchmarks/orders.tsv", "memory/instructions/examples.tsv")
    )
    assert not measured & examples
