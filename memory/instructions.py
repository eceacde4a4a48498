"""Tells an instruction to forget from any other message, by rules for English and Chinese.

A wrong yes deletes data. So a sentence must be an order or a request that is addressed to the agent.
"""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

Target = Literal[
    "last_conversation",
    "this_conversation",
    "last_message",
    "today",
    "yesterday",
    "topic",
    "history",
    "everything",
    "unclear",
]


@dataclass(frozen=True)
class Intent:
    target: Target
    #: For a topic, such as "my employer".
    about: str = field(default="", repr=False)
    #: If not, the plan asks first.
    certain: bool = True

    def __post_init__(self) -> None:
        if self.target not in get_args(Target) or (self.target == "topic") != bool(self.about.strip()):
            raise ValueError(f"A target is one of {', '.join(get_args(Target))}. Only a topic has `about`.")


_UNCLEAR = Intent("unclear")
_QUOTED = re.compile(r"""["“「『‘`][^"”」』’`]*(?:forget|delete|erase|忘|删)[^"”」』’`]*["”」』’`]""")
_ABBREVIATION = re.compile(r"\b(dr|mrs?|ms|st|prof|jr|sr|mt|vs|[a-z])\.(?= \w)")
_WRAPPED_NEGATION = re.compile(r"(\bnot|n't|\bnever|别|不要)[\s,]+")
#: Emphasis, emoji and tildes.
_DECORATION = re.compile(r"[*~\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|(?<=[。\n])|(?<=[!?;])(?=[^\x00-\x7f])")
_COURTESY = re.compile(
    r"(?:(?:hi|hello|hey|thanks|thank you|please|sorry|ok|okay|bye|你好|您好|谢谢|好的|再见)\W*)*"
)
#: Before an order, these show that it is someone else's, or a text to work on.
_REPORTING = re.compile(
    r"\b(?:sa(?:ys?|id)|wr[oi]tes?|texted|tells?|told|asks?|asked|translate)\b|```|:\s*\n|说|问|写|翻译|怎么|如何"
)
#: A question that is an order all the same.
_REQUEST = re.compile(
    r"\b(?:can|could) you\b|please|would you (?!forget me)|请|麻烦|帮|能|可以|好吗|好不好|行吗"
)
_ABILITY = re.compile(r"can you (?!please).*|[^请]*吗")
_REFUSAL = re.compile(r"\W*(?:(?:no|nope|never|wait|don't|do not|i hope not)\b|不|别|等等|算了)")
#: A deletion from a text or a program is no forgetting.
_ELSEWHERE = re.compile(
    r"\b(?:from|in) (?:the|this|that|my|our) | and (?:make|plan|write|tell|give)\b|是不|好难|的人"
)
_RESERVATION = re.compile(
    r"\b(?:except|but (?:keep|not)|apart from|other than|unless|if|after(?!-)|tomorrow)\b"
    r"|除了|但|保留|如果|明天"
)
_RETRACTION = re.compile(
    r"\b(?:just kidding|never ?mind|actually,? (?:don't|no|keep))|开玩笑|算了,?(?:别|不)"
)

_LEAD = (
    r"(?:(?:hi|hey|hello) \w+, )?"
    r"(?:(?:please|pls|ok|okay|now|hey|hi|oh|also|and|so|actually|just|kindly|sorry|thanks|then)\b[ ,]*"
    r"|(?:can|could|would|will) you |i(?: want| need| would like|'d like) you to |you (?:can|should|must) )*"
)
_TAIL = r"(?:[ ,]+(?:please|thanks|thank you|now|for good|completely|entirely|permanently|for me))*"
_FROM_MEMORY = r"(?P<memory> from (?:your|the) (?:memory|memories|records|history))?"
_ORDER = re.compile(
    rf"{_LEAD}(?:(?P<forget>forget|stop remembering)|delete|erase|remove|wipe|clear|purge|scratch)\b"
    rf" ?(?P<rest>.*?){_FROM_MEMORY}{_TAIL}"
)
_WISH = re.compile(
    rf"{_LEAD}i(?: want| need| would like|'d like) (?:to have )?(?P<rest>.+?)(?: to be)?"
    rf" (?:(?P<forget>forgotten)|deleted|erased|removed|wiped){_FROM_MEMORY}{_TAIL}"
)
#: A negation, or a clause of its own as in "I need the file that I deleted".
_NO_WISH = re.compile(r"\b(?:no|not|none|nothing|never)\b|\b(?:i|we|you|have|has|had|ve|was|were|been|got)$")
#: "Don't remember that" may also be short for "I don't", or speak only of the future. So the plan asks.
_BAN = re.compile(
    rf"{_LEAD}(?:don't|do not) (?:(?P<remember>remember)|store|retain|keep|save) (?P<rest>.+?){_TAIL}"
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
        r"(?:my|the) (?:last|previous) message|what i just (?:said|told you|wrote)|the last thing i said"
        r"|(?:that )?i (?:just )?said that",
    ),
    ("everything", r"me|who i am|(?:all (?:of )?)?my (?:personal |account )?(?:data|information|memories)"),
    (
        "everything",
        rf"(?:everything|all|what)(?: that)?(?: you know| you have| you remember| {_SAID})? (?:about|on) me",
    ),
    ("everything", r"everything (?:that )?i(?:'ve| have)? ever (?:said|told you)"),
    (
        "unclear",
        rf".*\b(?:{_CHAT}s?|(?:chat|our) history|your memor(?:y|ies))(?: (?:from|of|on|we) .*)?"
        rf"|(?:everything|what) {_SAID}(?: earlier| before| yesterday)?",
    ),
    (
        "topic",
        rf"(?:what|everything|anything|all)(?: that)? (?:{_SAID}|you know|you remember) "
        r"(?:about|regarding|on) (?P<about>.+)",
    ),
    ("topic", rf"(?:our|the) {_CHAT} about (?P<about>.+)"),
]
#: "Delete my address" may be about a form or an account, so the plan asks.
_ENGLISH_DETAILS: list[tuple[Target, str]] = [
    (
        "topic",
        r"(?P<doubt>)(?P<about>my (?:(?:home |work |e-?mail )?address|(?:phone|mobile)(?: number)?"
        r"|(?:full |real )?name|birthday|date of birth|location|employer|salary|preferences))",
    )
]
#: These could mean a file or a list, unless the verb is "forget" or the sentence names the memory.
_ENGLISH_OF_MEMORY: list[tuple[Target, str]] = [
    ("unclear", r"|it|that|this|all|everything|it all|all (?:of )?(?:it|that|this)"),
    (
        "topic",
        r"(?:(?:everything|anything|all) (?:about|regarding|related to)|(?:the fact )?that) (?P<about>.+)",
    ),
    ("topic", r"(?P<about>(?:my|where i|what i|who my|i ever) .+)"),
    ("topic", r"(?P<about>(?P<doubt>).+)"),
]

#: The traditional characters of the words in these rules.
_SIMPLIFIED = str.maketrans(
    "對話記請刪們會談這個輪當剛說講過關於數據資憶幫煩別麼嗎內從裡將徹錄條",
    "对话记请删们会谈这个轮当刚说讲过关于数据资忆帮烦别么吗内从里将彻录条",
)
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
_CHINESE_DETAILS: list[tuple[Target, str]] = [
    (
        "topic",
        r"(?P<doubt>)(?P<about>我的(?:(?:家庭)?[地住]址|(?:电话|手机)(?:号码?)?|邮箱|名字|姓名|生日|位置|公司|工资|偏好))",
    )
]
_CHINESE_OF_MEMORY: list[tuple[Target, str]] = [
    ("unclear", r"|它|这个|那个|一切|所有|[这那]件事"),
    ("topic", r"(?P<about>我.+?)(?:的事情?|这件事)?"),
    ("topic", r"(?P<about>(?P<doubt>).+)"),
]
#: "忘记密码了" and "忘了带钥匙" tell of the speaker's own forgetting.
_CHINESE_TELLING = re.compile(r"了$|怎么|如何|为什么|是不是|[会很真太]|^不")


def classify(text: str) -> Intent | None:
    written = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    text = _DECORATION.sub("", _QUOTED.sub("…", written.translate(_SIMPLIFIED)))
    text = _WRAPPED_NEGATION.sub(r"\1 ", _ABBREVIATION.sub(r"\1", text))
    clauses = [clause for sentence in _SENTENCE_END.split(text) for clause in _clauses(sentence)]
    bare = [" ".join(clause.split()).strip(" ,.!?;。") for clause in clauses]
    intents = {
        at: intent for at, clause in enumerate(bare) if (intent := _english(clause) or _chinese(clause))
    }
    if not intents:
        return None
    at, intent = next(iter(intents.items()))
    before, after = "".join(clauses[:at]), clauses[at + 1 :]
    is_retracted = _RESERVATION.search(text) or _RETRACTION.search(text) or any(map(_REFUSAL.match, after))
    if len({*intents.values()}) > 1 or is_retracted or intent == _UNCLEAR:
        return _UNCLEAR
    is_alone = all(_COURTESY.fullmatch(clause) for n, clause in enumerate(bare) if n not in intents)
    is_doubtful = (
        ("?" in clauses[at] and not _REQUEST.search(bare[at]))
        or _REPORTING.search(before)
        or _ELSEWHERE.search(intent.about)
        or (intent.target == "everything" and (not is_alone or _ABILITY.fullmatch(bare[at])))
    )
    if (start := written.translate(_SIMPLIFIED).find(intent.about)) >= 0:  # As the records spell it.
        intent = replace(intent, about=written[start : start + len(intent.about)])
    return replace(intent, certain=intent.certain and not is_doubtful)


def _clauses(sentence: str) -> list[str]:
    """An order may follow its reason, as in "That was private, please forget it"."""
    return re.split(
        r"(?<=,) ?(?=please |so |请|帮我|麻烦|把|忘掉)"
        r"|,? (?:and|but) (?=(?:also )?(?:don't |do not )?(?:forget|delete) )",
        sentence,
    )


def _matched(rest: str, rules: list[tuple[Target, str]]) -> Intent | None:
    for target, pattern in rules:
        if found := re.fullmatch(pattern, rest):
            groups = found.groupdict()
            return Intent(target, groups.get("about") or "", certain="doubt" not in groups)
    return None


def _english(clause: str) -> Intent | None:
    if ban := _BAN.fullmatch(clause):
        is_pronoun = ban["remember"] and ban["rest"] in ("it", "that", "this")
        intent = _UNCLEAR if is_pronoun else _matched(ban["rest"], _ENGLISH + _ENGLISH_DETAILS)
        return replace(intent, certain=False) if intent and intent != _UNCLEAR else intent
    order = _ORDER.fullmatch(clause) or _WISH.fullmatch(clause)
    if not order:
        return None
    rest = order["rest"]
    if order.re is _WISH:
        if _NO_WISH.search(rest):
            return None
        rest = "me" if rest == "to be" else rest
    if re.match(r"to |-|me[ -]not", rest):
        return None
    rest = rest.removeprefix("about ").strip(" ,")
    is_of_memory = order["forget"] or order["memory"]
    if rest == "me" and not is_of_memory:
        return None
    intent = _matched(rest, _ENGLISH + (_ENGLISH_OF_MEMORY if is_of_memory else _ENGLISH_DETAILS))
    if intent and intent.about and order.re is _WISH:
        intent = replace(intent, certain=False)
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
        intent = _matched(rest, _CHINESE + (_CHINESE_OF_MEMORY if is_of_memory else _CHINESE_DETAILS))
        return _UNCLEAR if intent and "," in intent.about else intent
    return None
