"""Tells an instruction to forget from any other message, by rules for English and Chinese.

A wrong yes deletes data. So a sentence must be an order or a request that is addressed to the agent.
"""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Literal, get_args

Target = Literal["last_conversation", "this_conversation", "last_message", "topic", "everything", "unclear"]


@dataclass(frozen=True)
class Intent:
    target: Target
    #: For a topic, such as "my employer".
    about: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if self.target not in get_args(Target) or (self.target == "topic") != bool(self.about.strip()):
            raise ValueError(f"A target is one of {', '.join(get_args(Target))}. Only a topic has `about`.")


_UNCLEAR = Intent("unclear")
_QUOTED = re.compile(r"""["“「『‘`][^"”」』’`]*(?:forget|delete|erase|忘|删)[^"”」』’`]*["”」』’`]""")
_SENTENCE_END = re.compile(r"[.!?;](?:\s+|\Z)|[。\n]|[!?;](?=[^\x00-\x7f])")
_RESERVATION = re.compile(
    r"\b(?:except|but (?:keep|not)|apart from|other than|unless|if|after|tomorrow)\b|除了|但|保留|如果|明天"
)
_RETRACTION = re.compile(
    r"\b(?:just kidding|never ?mind|actually,? (?:don't|no|keep))|开玩笑|算了,?(?:别|不)"
)

_LEAD = (
    r"(?:(?:please|pls|ok|okay|now|hey|hi|oh|also|and|so|actually|just|kindly|sorry|thanks|then)\b[ ,]*"
    r"|(?:can|could|would|will) you |i(?: want| need| would like|'d like) you to |you (?:can|should|must) )*"
)
_ORDER = re.compile(
    rf"{_LEAD}(?:(?P<forget>forget|stop remembering)|delete|erase|remove|wipe|clear|purge)\b ?(?P<rest>.*?)"
    r"(?P<memory> from (?:your|the) (?:memory|memories|records|history))?"
    r"(?:[ ,]+(?:please|thanks|thank you|now|for good|completely|entirely|permanently|for me))*"
)
_CHAT = r"(?:conversation|chat|session|talk|discussion|dialog(?:ue)?)"
_SAID = (
    r"(?:i|we)(?:'ve| have)?(?: ever| just)? (?:said|told you|mentioned|shared|wrote|discussed|talked|know)"
)
_ENGLISH: list[tuple[Target, str]] = [
    (
        "last_conversation",
        rf"(?:(?:our|the|my|that) )?(?:last|previous|prior|most recent) {_CHAT}(?: we had)?",
    ),
    (
        "last_conversation",
        rf"(?:what|everything) {_SAID}(?: about)? (?:last time|in (?:our|the) (?:last|previous) {_CHAT})",
    ),
    (
        "this_conversation",
        rf"(?:(?:everything|what {_SAID}) in )?(?:this|(?:the|our) current)(?: whole| entire)? {_CHAT}",
    ),
    (
        "last_message",
        r"(?:my|the) (?:last|previous) message|what i just (?:said|told you|wrote)"
        r"|(?:that )?i (?:just )?said that",
    ),
    ("everything", r"me|who i am|(?:all (?:of )?)?my (?:personal )?(?:data|information|memories)"),
    (
        "everything",
        rf"(?:everything|all|what)(?: that)?(?: you know| you have| you remember| {_SAID})? (?:about|on) me",
    ),
    ("everything", r"everything (?:that )?i(?:'ve| have)? ever (?:said|told you)"),
    (
        "unclear",
        rf".*\b(?:{_CHAT}s?|(?:chat|our) history)(?: (?:from|of|on|we) .*)?"
        rf"|(?:everything|what) {_SAID}(?: earlier| before| yesterday)?",
    ),
    (
        "topic",
        rf"(?:what|everything|anything|all)(?: that)? (?:{_SAID}|you know|you remember) "
        r"(?:about|regarding|on) (?P<about>.+)",
    ),
    ("topic", rf"(?:our|the) {_CHAT} about (?P<about>.+)"),
]
#: These could mean a file or a list, unless the verb is "forget" or the sentence names the memory.
_ENGLISH_OF_MEMORY: list[tuple[Target, str]] = [
    ("unclear", r"|it|that|this|all|everything|it all|all (?:of )?(?:it|that|this)"),
    (
        "topic",
        r"(?:(?:everything|anything|all) (?:about|regarding|related to)|(?:the fact )?that) (?P<about>.+)",
    ),
    ("topic", r"(?P<about>(?:my|where i|what i|who my|i ever) .+)"),
    ("unclear", r".+"),
]

_VERB = r"(?:彻底|完全|全部|永久|都|给)*(?:(?P<forget>忘掉|忘记|忘了|忘)|删除|删掉|删了|清除|清空|抹掉|抹去)"
_ASKING = (
    r"(?:请你?|麻烦你?|帮我|帮忙|你可以|你能|可以|能不能|能否|我(?:想|希望|要)(?:让|请)?你"
    r"|好的|现在|那么?|还有|另外|,)*"
)
_ENDING = r"(?:吧|好吗|好不好|可以吗|行吗|,?谢谢)*"
_CHINESE_ORDERS = [
    re.compile(
        rf"(?P<lead>{_ASKING})(?:把|将)(?P<rest>.+?)(?P<memory>从你?的?记忆[里中])?"
        rf"{_VERB}掉?了?{_ENDING}(?P<question>吗)?"
    ),
    re.compile(
        rf"(?P<lead>{_ASKING})(?P<memory>从你?的?记忆[里中])?{_VERB}(?P<rest>.*?){_ENDING}(?P<question>吗)?"
    ),
]
_TALK, _TOLD = "(?:对话|聊天|会话|谈话)(?:记录|内容)?", "(?:跟你|和你)?(?:说|讲|提|聊|告诉你)(?:过|到|起)?"
_CHINESE: list[tuple[Target, str]] = [
    (
        "last_conversation",
        rf"(?:我们|咱们|我)?的?(?:上一?[次回个段轮]|前一[次个段]|最近一次)(?:的?{_TALK}|(?:我们)?{_TOLD}的(?:内容|话|事情?)?)",
    ),
    ("this_conversation", rf"(?:我们|咱们)?的?(?:这一?[次个段轮]|本次|当前)的?{_TALK}"),
    ("last_message", rf"我?(?:刚才|刚刚|刚){_TOLD}的(?:话|那句话?|内容)?|我?的?上一[条句](?:消息|话)?"),
    (
        "everything",
        r"我(?:这个人)?|(?:所有)?(?:关于|有关)我的(?:一切|所有.{0,3}|全部.{0,3}|信息|记忆|数据)"
        r"|我的(?:一切|(?:所有|全部)(?:个人)?(?:信息|数据|记忆|资料))",
    ),
    (
        "topic",
        rf"(?:我(?:之前|以前)?{_TOLD}的)?(?:所有)?(?:关于|有关)(?P<about>.+?)的(?:事情?|内容|话|信息|一切|记忆|{_TALK})",
    ),
    ("topic", rf"我(?:之前|以前)?{_TOLD}的(?P<about>(?!话|内容|事).+)"),
    ("unclear", rf".*{_TALK}|.*{_TOLD}的(?:话|内容|事情?)?"),
]
_CHINESE_OF_MEMORY: list[tuple[Target, str]] = [
    ("unclear", r"|它|这个|那个|一切|所有|[这那]件事"),
    ("topic", r"(?P<about>我.+?)(?:的事情?|这件事)?"),
    ("unclear", r".+"),
]
#: "忘记密码了" and "忘了带钥匙" tell of the speaker's own forgetting.
_CHINESE_TELLING = re.compile(r"了$|怎么|如何|为什么|是不是|[会很真太]|^不")


def classify(text: str) -> Intent | None:
    text = _QUOTED.sub("…", unicodedata.normalize("NFKC", text).casefold().replace("’", "'"))
    sentences = [" ".join(sentence.split()) for sentence in _SENTENCE_END.split(text)]
    clauses = [clause for sentence in sentences for clause in _clauses(sentence)]
    intents = {intent for clause in clauses if (intent := _english(clause) or _chinese(clause))}
    if not intents:
        return None
    is_plain = len(intents) == 1 and not (_RESERVATION.search(text) or _RETRACTION.search(text))
    return intents.pop() if is_plain else _UNCLEAR


def _clauses(sentence: str) -> list[str]:
    """An order may follow its reason, as in "That was private, please forget it"."""
    parts = re.split(
        r", ?(?=please |so |请|帮我|麻烦|把|忘掉)"
        r"|,? (?:and|but) (?=(?:also )?(?:don't |do not )?(?:forget|delete) )",
        sentence,
    )
    return [part.strip(" ,") for part in parts if part]


def _matched(rest: str, rules: list[tuple[Target, str]]) -> Intent | None:
    for target, pattern in rules:
        if found := re.fullmatch(pattern, rest):
            return Intent(target, found.groupdict().get("about") or "")
    return None


def _english(clause: str) -> Intent | None:
    if not (order := _ORDER.fullmatch(clause)) or re.match(r"to |-|me[ -]not", order["rest"]):
        return None
    rest = order["rest"].removeprefix("about ").strip(" ,")
    is_of_memory = order["forget"] or order["memory"]
    if rest == "me" and not is_of_memory:
        return None
    intent = _matched(rest, _ENGLISH) or (_matched(rest, _ENGLISH_OF_MEMORY) if is_of_memory else None)
    # "Forget my diet, what should I cook?" is a manner of speaking.
    return _UNCLEAR if intent and "," in intent.about else intent


def _chinese(clause: str) -> Intent | None:
    clause = re.sub(r"(?<![a-z0-9]) | (?![a-z0-9])", "", clause)
    for pattern in _CHINESE_ORDERS:
        if not (order := pattern.fullmatch(clause)):
            continue
        rest, is_asked = order["rest"], bool(re.search("请|麻烦|帮|可以|能|你", order["lead"]))
        is_bare = not is_asked and order["forget"] in ("忘记", "忘了", "忘") and not clause.endswith("吧")
        if (order["question"] and not is_asked) or (
            is_bare and (clause.endswith("了") or order["forget"] != "忘记")
        ):
            return None
        if not is_asked and _CHINESE_TELLING.search(rest):
            return None
        is_of_memory = (order["forget"] and (not is_bare or rest.startswith("我"))) or order["memory"]
        intent = _matched(rest, _CHINESE) or (_matched(rest, _CHINESE_OF_MEMORY) if is_of_memory else None)
        return _UNCLEAR if intent and "," in intent.about else intent
    return None
