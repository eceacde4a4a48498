"""Reads Chinese orders. It has no spaces between words, and so has rules of its own."""

import re

from afterdelete.memory.instructions.intent import LIKELY, SURE, Reading, Target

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
_ORDERS = [
    re.compile(
        rf"(?P<lead>{_ASKING})(?:把|将)(?P<rest>.+?)(?P<memory>从你?的?记忆[里中])?"
        rf"{_VERB}掉?了?{_ENDING}(?P<question>吗)?"
    ),
    re.compile(
        rf"(?P<lead>{_ASKING})(?P<memory>从你?的?记忆[里中])?{_VERB}(?P<rest>.*?){_ENDING}(?P<question>吗)?"
    ),
]
_TALK, _TOLD = "(?:对话|聊天|会话|谈话)(?:记录|内容)?", "(?:跟你|和你)?(?:说|讲|提|聊|告诉你)(?:过|到|起)?"
_OBJECTS: list[tuple[Target, str]] = [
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
_DETAILS: list[tuple[Target, str]] = [
    (
        "topic",
        r"(?P<doubt>)(?P<about>我的(?:(?:家庭)?[地住]址|(?:电话|手机)(?:号码?)?|邮箱|名字|姓名|生日|位置|公司|工资|偏好))",
    )
]
_OF_MEMORY: list[tuple[Target, str]] = [
    ("unclear", r"|它|这个|那个|一切|所有|[这那]件事"),
    ("topic", r"(?P<about>我.+?)(?:的事情?|这件事)?"),
    ("topic", r"(?P<about>(?P<doubt>).+)"),
]
#: "忘记密码了" and "忘了带钥匙" tell of the speaker's own forgetting.
_TELLING = re.compile(r"了$|怎么|如何|为什么|是不是|[会很真太]|^不")
_ASIDE = re.compile(r"(?:(?:你好|您好|谢谢|好的|再见)\W*)+")
#: A question that is an order all the same.
_REQUEST = re.compile("请|麻烦|帮|能|可以|好吗|好不好|行吗")
#: In a topic, these show a remark on forgetting, an exception or a condition.
_RESERVATION = re.compile("是不|好难|的人|除了|但|保留|如果|明天|开玩笑|…")


def is_aside(clause: str) -> bool:
    return bool(_ASIDE.fullmatch(clause.translate(_SIMPLIFIED)))


def read(clause: str) -> Reading | None:
    written = re.sub(r"(?<![a-z0-9]) | (?![a-z0-9])", "", clause)
    clause = written.translate(_SIMPLIFIED)
    if not (order := next(filter(None, (pattern.fullmatch(clause) for pattern in _ORDERS)), None)):
        return None
    rest, is_asked = order["rest"], bool(re.search("请|麻烦|帮|可以|能|你", order["lead"]))
    is_bare = not is_asked and order["forget"] in ("忘记", "忘了", "忘") and not clause.endswith("吧")
    if is_bare and (clause.endswith("了") or order["forget"] != "忘记"):
        return None
    if not is_asked and (order["question"] or _TELLING.search(rest)):
        return None
    is_of_memory = (order["forget"] and (not is_bare or rest.startswith("我"))) or order["memory"]
    for target, pattern in _OBJECTS + (_OF_MEMORY if is_of_memory else _DETAILS):
        if found := re.fullmatch(pattern, rest):
            about = found.groupdict().get("about") or ""
            if "," in about:  # What follows the comma is another thought.
                return Reading("unclear", LIKELY)
            start = clause.find(about)
            return Reading(
                target,
                LIKELY if "doubt" in found.groupdict() or _RESERVATION.search(about) else SURE,
                written[start : start + len(about)],  # As the records spell it.
                is_request=bool(_REQUEST.search(clause)),
                may_ask_ability=clause.endswith("吗") and "请" not in clause,
            )
    return None
