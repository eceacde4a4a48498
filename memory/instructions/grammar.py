"""Parses a clause as an order: what asks for it, its verb and its object.

A clause is certain only if the grammar accounts for each of its words. Whatever is left over adds doubt.
"""

from dataclasses import dataclass, replace

from afterdelete.memory.instructions.intent import FAINT, LIKELY, SURE, Reading
from afterdelete.memory.instructions.language import Words
from afterdelete.memory.instructions.rules import RULES

_LONGEST_TOPIC = 5


@dataclass(frozen=True)
class _Frame:
    asking: Words
    verb: Words
    object: Words
    #: It may be only a wish, a permission or a rule for the future.
    is_tentative: bool
    #: It has words that the grammar does not know, or a verb that nothing makes an order.
    is_loose: bool


def read(words: Words) -> Reading | None:
    if reading := _read(words):
        return reading
    guess = _read(words.corrected())
    return replace(guess, doubt=max(guess.doubt, LIKELY)) if guess else None


def _read(words: Words) -> Reading | None:
    if not words.have("verb | keep"):
        return None
    is_polite, words = bool(words.have("please")), words.without_fillers()
    names_memory, words = bool(words.have("from_memory")), words.without("from_memory")
    if not (frame := _order(words, is_polite) if words.have("verb") else _ban(words)):
        return None
    is_of_memory = names_memory or bool(frame.verb.have("mental"))
    if not (reading := read_object(frame.object, is_of_memory, names_memory)):
        return None
    if reading.doubt == FAINT and frame.is_loose and not words.have("regret"):
        return None
    may_be_other = not is_of_memory and (frame.verb.have("editing") or frame.object.have("session"))
    # Without its accent, "olvide mi nombre" is also "I forgot my name".
    may_tell = reading.target in ("topic", "everything") and not (
        frame.asking or frame.verb.fit("imperative")
    )
    is_doubtful = frame.is_tentative or frame.is_loose or may_be_other or may_tell
    return replace(
        reading,
        doubt=max(reading.doubt, LIKELY if is_doubtful else SURE),
        is_request=is_polite or bool(frame.asking),
        may_ask_ability=bool(frame.asking.fit("can_you")) and not is_polite,
    )


def _parted(head: Words) -> tuple[Words, Words, Words]:
    """What stands before a verb, around the first and longest phrase that asks for something."""
    phrases = filter(None, map(head.have, ("can_you", "i_want_you_to", "maybe")))
    found = max(phrases, key=lambda phrase: (-phrase.start(), phrase.end()), default=None)
    before, asking, after = head.around(found) if found else (head.cut(0, 0), head.cut(0, 0), head)
    return before.without("^ start+"), asking, after.without("^ start+")


def is_negated(head: Words, tail: Words) -> bool:
    return bool(head.have("negation ((?! link) word){,3} $") or tail.have("^ negation | negation $"))


def _order(words: Words, is_polite: bool) -> _Frame | None:
    if not (found := words.have("(?P<order> imperative) | requested")):
        return None
    head, verb, tail = words.around(found)
    before, asking, rest = _parted(head)
    if (before + rest).have("^ word? question") or is_negated(head, tail):
        return None
    if rest.have("narration $") and not is_polite:
        return None
    is_tentative = bool(asking) and not asking.fit("can_you | i_want_you_to")
    if found["order"]:
        return _Frame(asking, verb, tail, is_tentative, is_loose=bool(before or rest))
    if not asking and (verb.fit("telling") or rest.have("^ narration")):
        return None
    # In "I want my deleted data", the verb describes the object.
    is_split = rest and tail and not tail.have("^ which")
    return _Frame(
        asking, verb, rest + tail, is_tentative, bool(before or is_split or not (asking or is_polite))
    )


def _ban(words: Words) -> _Frame | None:
    unbanned = words.without("ban")
    if unbanned == words or not (found := unbanned.have("keep")):
        return None
    head, verb, tail = unbanned.around(found)
    _, asking, rest = _parted(head)
    if rest.have("^ question | narration $"):
        return None
    return _Frame(asking, verb, rest + tail, is_tentative=True, is_loose=False)


def read_object(words: Words, is_of_memory: bool = False, names_memory: bool = False) -> Reading | None:
    for rule in RULES:
        if (is_of_memory or not rule.of_memory) and (found := words.fit(rule.object)):
            break
    else:
        return None
    doubt = rule.doubt
    if names_memory:
        doubt = SURE if rule.target == "topic" and words.have("^ my") else min(doubt, LIKELY)
    elif doubt != SURE and words.have("elsewhere"):
        return None
    if rule.target == "topic":
        return _topic(words.cut(*found.span("topic")), doubt)
    return Reading(rule.target, doubt)


def _topic(words: Words, doubt: int) -> Reading:
    core = words.without("^ small+").without("small+ $")
    if not core or core.have("imperative"):
        return Reading("unclear", max(doubt, LIKELY))
    is_odd = words.have("link | negation | elsewhere | day | talk | message | sign")
    is_plain = len(words.written) <= _LONGEST_TOPIC and not is_odd
    return Reading("topic", doubt if is_plain else max(doubt, LIKELY), " ".join(core.written))
