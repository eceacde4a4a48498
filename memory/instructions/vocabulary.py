"""The roles that words play in an order. Each language fills them with its own."""

import re
import unicodedata
from dataclasses import dataclass


def folded(text: str) -> str:
    """As people type in a hurry: without accents and apostrophes, and with "ö", "oe" and "o" alike."""
    return re.sub(r"[\u0300-\u036f']|(?<=[aou])e\B", "", unicodedata.normalize("NFD", text.casefold()))


@dataclass(frozen=True, kw_only=True)
class Vocabulary:
    """Each role is a list of phrases with commas between them. A phrase may be a regular expression."""

    #: Words and what they stand for, as in "u=you". One with an accent fits only with it.
    spellings: str

    # Words that change nothing. The first two may stand anywhere.
    please: str
    filler: str
    greeting: str
    opening: str
    #: Whole clauses that leave an order certain. A `preface` must come first, or it may take the order back.
    aside: str
    preface: str
    #: Anywhere else in the message, these make a faint order worth a question.
    regret: str

    # Before the verb.
    can_you: str
    i_want_you_to: str
    #: A wish or a permission, which may be about what the user will do.
    maybe: str
    question: str
    #: Right before a verb, these show that it is no order.
    narration: str

    # Verbs.
    imperative: str
    #: The other forms, as they follow a request. Their object may come first.
    requested: str
    #: Forms that order nothing by themselves, and other words that are no typing error for a verb.
    telling: str
    #: With a `ban`, these are an order to forget.
    keep: str
    ban: str
    negation: str
    #: The verbs that can only be about memory, and those that are as usual for a text or a table.
    mental: str
    editing: str
    #: Other words that make a message worth comparing with the examples.
    hint: str

    # Objects.
    the: str
    this: str
    that: str
    it: str
    my: str
    our: str
    me: str
    all: str
    what: str
    which: str
    last: str
    chat: str
    #: A chat, or something technical.
    session: str
    chats: str
    we_had: str
    message: str
    history: str
    data: str
    things: str
    profile: str
    speaker: str
    said: str
    just: str
    ever: str
    you: str
    know: str
    about: str
    #: "About", among other meanings.
    on: str
    of: str
    inside: str
    today: str
    yesterday: str
    last_time: str
    earlier: str
    from_memory: str
    #: What leads into a fact about the user, as in "forget that I smoke".
    that_i: str
    #: Personal details, which an agent is likely to have noted.
    detail: str

    # Topics.
    #: Left off a topic's ends, since a record need not have them.
    small: str
    #: These join another thought to a topic, or limit it.
    link: str
    #: What else people delete. The list only spares questions: no plan is certain because a word is missing.
    elsewhere: str
