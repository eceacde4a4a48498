"""What may be forgotten, as rules that hold for every language.

A rule is a regular expression over words. A name in it is a role of the `Vocabulary`, or one of `PHRASES`.
"""

from dataclasses import dataclass

from afterdelete.memory.instructions.intent import FAINT, LIKELY, SURE, Target

PHRASES = {
    "word": r"\S+[ ]",
    "sign": r"\W[ ]",
    "start": "greeting | opening",
    "verb": "imperative | requested",
    "talk": "chat | session",
    "owner": "the | our | my",
    "whole": "all (the? things)? which? | what",
    "stuff": "whole | all? the? (data | things) which?",
    "this_chat": "all? (owner? this talk | (owner | this) talk this)",
    "last_chat": "all? (owner | that)? (last talk | talk last) we_had?",
    "day": "today | yesterday",
    # Spanish has one word for "me" and "my".
    "about_me": "(about | on) ((?! my) me | me (?= $ | link | know | said | inside))",
    "topic": "(?P<topic> word+?)",
    "my_topic": "(?P<topic> my word+?)",
}


def _told(what: str, when: str) -> str:
    """The verb comes first, or last as in German."""
    return f"{what} speaker? ever? (?P<early> said)? {when} (?(early) | said)"


def _known(about: str) -> str:
    return f"stuff you? (?P<knows> know)? (about | on) {about} (?(knows) | know)"


def _of_day(day: str) -> str:
    return f"{_told('whole', day)} | all? owner? (chats of {day} | {day} chats)"


@dataclass(frozen=True)
class Rule:
    target: Target
    doubt: int
    object: str
    #: It could mean a file or a list, unless the verb is "forget" or the clause names the memory.
    of_memory: bool = False


#: The first that fits the whole object counts.
RULES = [
    Rule("this_conversation", SURE, f"(all inside)? this_chat | {_told('whole', 'inside this_chat')}"),
    Rule("last_conversation", SURE, f"(all inside)? last_chat | {_told('whole', 'inside last_chat')}"),
    Rule("last_conversation", SURE, _told("whole", "last_time")),
    Rule("last_message", SURE, "my (last message | message last) | whole speaker? just said"),
    Rule("last_message", SURE, "(the | that) last message | which? speaker just? said that", of_memory=True),
    Rule("today", SURE, _of_day("today")),
    Rule("yesterday", SURE, _of_day("yesterday")),
    Rule("everything", SURE, f"all? my data | all (the? data)? (about | of) me | {_known('me')}"),
    Rule("everything", SURE, "(?! my) me | all which? speaker? ever said", of_memory=True),
    Rule("everything", LIKELY, "about? me", of_memory=True),
    Rule("topic", SURE, _told("stuff", "about (?! me (said | $) | day) topic")),
    Rule("topic", SURE, _known("my_topic")),
    Rule("topic", SURE, "(the | our) chat about (?! day) topic"),
    Rule("topic", SURE, "about? (?P<topic> my detail)", of_memory=True),
    Rule("topic", SURE, "about? stuff about my_topic", of_memory=True),
    Rule("topic", SURE, "that_i (?! word* said) topic", of_memory=True),
    # The rest are guesses.
    Rule("topic", LIKELY, "(?P<topic> my detail)"),
    Rule("topic", LIKELY, "word* my_topic from_memory"),
    Rule("everything", LIKELY, "word* ((all my word | my) (data | profile) | know (?! my) me) word*"),
    Rule("everything", LIKELY, "word* (stuff | know | said) word* about_me word*"),
    Rule("everything", LIKELY, "word* (data word{,3} (?! my) me | me word data) word*"),
    Rule("topic", LIKELY, "word* (said word? | know | stuff | that | talk | history) (about | on) my_topic"),
    Rule("topic", LIKELY, "(?P<topic> my word) (data | profile)"),
    Rule("topic", LIKELY, "word* things my_topic"),
    Rule("topic", LIKELY, _known("topic")),
    Rule("everything", LIKELY, "word* about_me word*", of_memory=True),
    Rule("last_message", LIKELY, "word* (last | my | that | this) word{,2} message word*"),
    Rule("last_message", LIKELY, "the? message word{,3}"),
    Rule("last_message", LIKELY, "word* (message (last | of just) | last which speaker? said) word*"),
    Rule("last_message", LIKELY, "word* (just word? said | what speaker? just | said that) word*"),
    Rule("last_conversation", LIKELY, "word* (last word? talk | talk last | last_time) word*"),
    Rule("this_conversation", LIKELY, "word* (this word? talk | talk this) word*"),
    Rule("today", LIKELY, "(?= word* (stuff | said | talk | chats | history)) word* today word*"),
    Rule("yesterday", LIKELY, "(?= word* (stuff | said | talk | chats | history)) word* yesterday word*"),
    Rule("history", LIKELY, "word* (chats | history | all word* (said | know) | you know) word*"),
    Rule("history", LIKELY, "all? my things"),
    Rule("history", LIKELY, "about? (it | that)? all (it | that)?", of_memory=True),
    Rule("unclear", LIKELY, "word* (chat | (our | the) session | earlier things) word*"),
    Rule("unclear", LIKELY, "word* (stuff | speaker) word* (said | earlier) word*"),
    Rule("last_message", FAINT, "about? that"),
    Rule("history", FAINT, "(it | that)? all (it | that)?"),
    Rule("unclear", FAINT, "about? it"),
    Rule("history", FAINT, ""),
    Rule("topic", LIKELY, "about? my_topic", of_memory=True),
    Rule("topic", FAINT, "(stuff about | about)? topic", of_memory=True),
]
