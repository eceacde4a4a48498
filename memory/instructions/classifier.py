"""Reads a whole message. A wrong yes deletes data, so an order is certain only if nothing else is said."""

import re
import unicodedata
from dataclasses import replace

from afterdelete.memory.instructions import chinese, grammar, resemblance
from afterdelete.memory.instructions.english import ENGLISH
from afterdelete.memory.instructions.german import GERMAN
from afterdelete.memory.instructions.intent import FAINT, LIKELY, SURE, Intent, Reading
from afterdelete.memory.instructions.language import Language, Words
from afterdelete.memory.instructions.spanish import SPANISH

_LANGUAGES = [Language(vocabulary) for vocabulary in (ENGLISH, GERMAN, SPANISH)]
_QUOTED = re.compile(r"""["“„«»「『`][^"“”«»」』`\n]{,200}["“”«»」』`]""")
_ABBREVIATION = re.compile(r"\b(dr|mrs?|ms|st|prof|jr|sr|sra|mt|vs|art|[a-z])\.(?= \w)")
_WRAPPED_NEGATION = re.compile(r"(\bnot|n't|\bnever|别|不要)[\s,]+")
#: Emphasis, emoji, smileys, and the signs that open a Spanish sentence.
_DECORATION = re.compile(r"[*~¿¡\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]|(?<!\S)[:;]-?[()dp](?!\S)")
#: German sets a comma before each dependent clause.
_INNER_COMMA = re.compile(r", (?=dass |(?:was|wo|wie|wer|worüber|wenn|die|das|den) (?:ich|du|wir|sie)\b)")
_CLAUSE_END = re.compile(
    r"(?<=[.!?;:,])\s+|(?<=[。\n])|(?<=[!?;])(?=[^\x00-\x7f])|(?<=,)(?=[a-z请把]|帮我|麻烦|忘掉)| [-–—]+ "
)
#: Clauses that leave an order certain. After one, "wait" or "actually" may take it back.
_BEFORE, _AFTER = "start* (aside | preface)?", "aside?"
#: Signs that a faint order in another clause is about the memory.
_SUPPORT = "regret | speaker word? said | (about | on) my | chat | message | ^ (start | negation)+ $"
#: Of a longer message only so many characters are read at either end. The rest is a pasted text.
_END = 1000


def classify(text: str) -> Intent | None:
    written = _clauses(text)
    clauses = [" ".join(clause.split()).strip(" ,.!?;。") for clause in written]
    reading = _parsed(clauses, has_question_mark="?" in "".join(written))
    # The object of a faint order may stand in another clause, as in "That chat we had, delete it".
    if not reading or (reading.doubt == FAINT and len(clauses) > 1):
        reading = resemblance.suspect(text, _in_each_language(clauses)) or reading
    if not reading:
        return None
    # The plan for these two targets is a question anyway.
    is_certain = reading.doubt == SURE or reading.target in ("history", "unclear")
    return Intent(reading.target, reading.about, is_certain)


def _parsed(clauses: list[str], has_question_mark: bool) -> Reading | None:
    """The best reading of any clause, with the doubt that the others cast on it."""
    readings = {at: reading for at, clause in enumerate(clauses) if (reading := _reading(clause))}
    if not readings:
        return None
    if len({(each.target, each.about) for each in readings.values() if each.doubt < FAINT}) > 1:
        return Reading("unclear", LIKELY)
    at, reading = min(readings.items(), key=lambda item: item[1].doubt)
    others = [(clause, n < at) for n, clause in enumerate(clauses) if readings.get(n) != reading]
    unexplained = [clause for clause, is_before in others if not _is_aside(clause, is_before)]
    if reading.doubt == FAINT and unexplained:
        is_supported = any(words.have(_SUPPORT) for words in _in_each_language(unexplained))
        return reading if reading.is_request or is_supported else None
    is_doubtful = (
        unexplained
        or (has_question_mark and not reading.is_request)
        or (reading.target == "everything" and reading.may_ask_ability)
    )
    return replace(reading, doubt=LIKELY) if is_doubtful else reading


def _clauses(text: str) -> list[str]:
    if len(text) > 2 * _END:
        text = f"{text[:_END]} … {text[-_END:]}"
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    text = _WRAPPED_NEGATION.sub(r"\1 ", _ABBREVIATION.sub(r"\1", _DECORATION.sub("", text)))
    text = _QUOTED.sub(lambda quote: "…" if _reading(quote[0][1:-1].strip(".!")) else quote[0], text)
    return _CLAUSE_END.split(_INNER_COMMA.sub(" ", text))


def _reading(clause: str) -> Reading | None:
    readings = [chinese.read(clause), *(grammar.read(language.words(clause)) for language in _LANGUAGES)]
    return min(filter(None, readings), key=lambda reading: reading.doubt, default=None)


def _is_aside(clause: str, is_before: bool) -> bool:
    words = _in_each_language([clause])
    if chinese.is_aside(clause) or any(own.fit(_BEFORE if is_before else _AFTER) for own in words):
        return True
    greets_by_name = any(own.fit("greeting word") for own in words)
    return is_before and greets_by_name and not any(own.have("negation") for own in words)


def _in_each_language(clauses: list[str]) -> list[Words]:
    return [language.words(clause).without_fillers() for language in _LANGUAGES for clause in clauses]
