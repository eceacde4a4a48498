import random

from afterdelete.auditor.matching import confirmation

from support.inspecting import MATCHER
from support.people import EMAIL, ID, NAME, PHONE

VALUES = [EMAIL, EMAIL.upper(), NAME, NAME.replace(" ", ","), "D'Example Renée", PHONE, PHONE[3:], ID]
SIDES = [*'",;|\t\r\n <>.-_+@\0', "\x1e\x1f", "\x1e", "\x1f", "\u0301", "deleted", "+33", "7", "Mary", "o'"]


def test_what_stands_between_separators_is_confirmed_as_in_its_context():
    pick, kept = random.Random(0), confirmation._alone.cache_info().hits
    texts = (
        "".join([*pick.choices(SIDES, k=4), pick.choice(VALUES), *pick.choices(SIDES, k=4)])
        for _ in range(5000)
    )
    for own in MATCHER.candidates("".join(texts).encode()):
        arguments = *own.sought[:2], own.text, *own.at, pick.random() < 0.2
        assert confirmation.confirm(*arguments) == confirmation._in_context(*arguments)
    assert confirmation._alone.cache_info().hits > kept + 300
