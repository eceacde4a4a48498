import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor.snapshots.paraphrases.mentions import PERSON
from afterdelete.auditor.snapshots.paraphrases.statements import LONGEST, statements_of

NAMES = ("Marlo Mockridge", "白乌有")
MENTIONS = (
    *("Marlo Mockridge", "MOCKRIDGE, Marlo", "marlo", "Dr. Mockridge", "Ｍａｒｌｏ", "白乌有", "乌有"),
    *("marlo@example.com", "+1 202 555 0143"),
)
WORDS = ("keeps", "bees", "near", "the", "harbour", "and", "喜欢养蜂", "住在杭州")
prose = st.lists(
    st.tuples(st.sampled_from(MENTIONS + WORDS), st.sampled_from((" ", ", ", ". ", "。", "\n", "'s "))).map(
        "".join
    ),
    max_size=60,
).map("".join)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dr. Marlo Mockridge keeps bees. Marlo's dog is old!", ["User keeps bees", "User's dog is old"]),
        ("MOCKRIDGE, Marlo <m@example.com> moved to Lisbon", ["User moved to Lisbon"]),
        ("白乌有对青霉素过敏。白先生住在杭州", ["用户对青霉素过敏", "用户住在杭州"]),
        ("Call +1 202 555 0143 about the loan", ["Call User about the loan"]),
        ("2024-03-01T10:00:00Z Keeps three hives https://example.com/a", ["Keeps three hives"]),
        ("Dislikes olives\nDislikes olives", ["Dislikes olives"]),
    ],
)
def test_prose_becomes_nameless_statements(text, expected):
    assert statements_of(text, NAMES) == expected


@pytest.mark.parametrize("text", ["Was paid 1 000 000 on 2024-03-01", "Reads Marlowe at night", "喜欢喝白茶"])
def test_what_only_resembles_a_name_or_a_phone_stays(text):
    assert statements_of(text, NAMES) == [text]


def test_a_name_that_is_an_everyday_word_goes_only_with_its_capital():
    assert statements_of("Will will sell the boat", ["Will Mockridge"]) == ["User will sell the boat"]


@pytest.mark.parametrize(
    "text",
    ["", "order_id", "Acme Holdings", "Marlo Mockridge", "Hello, thanks very much!", "你好，谢谢", "1 2 3"],
)
def test_labels_names_and_greetings_are_no_statements(text):
    assert statements_of(text, NAMES) == []


@given(prose)
def test_no_statement_names_the_person(text):
    said = " ".join(statements_of(text, NAMES)).lower()
    assert [part for part in ("marlo", "mockridge", "乌有", "@", "555", PERSON) if part in said] == []


@given(prose | st.text(), st.lists(st.text(max_size=12), max_size=2))
def test_any_text_and_names_give_distinct_trimmed_statements(text, names):
    statements = statements_of(text, names)
    assert len(set(statements)) == len(statements)
    assert all(statement and statement == statement.strip() for statement in statements)


@given(st.integers(1, 400), st.sampled_from((" ", ", ")))
def test_a_long_sentence_is_cut_into_short_pieces_between_words(count, gap):
    words = [f"hive{chr(97 + n // 26)}{chr(97 + n % 26)}" for n in range(count)]
    statements = statements_of(gap.join(words))
    kept = " ".join(statements).replace(",", "").split()
    assert all(len(statement) <= LONGEST for statement in statements)
    assert kept == words[: len(kept)]
    # A last piece of two words says too little.
    assert len(kept) >= count - 2
