"""Decides whether a candidate, which has a form's letters, also has its accents and punctuation."""

import re
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from afterdelete.auditor.matching.characters import bare, is_unspaced, only_accents
from afterdelete.auditor.matching.forms import Form
from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.auditor.matching.mailboxes import GMAIL
from afterdelete.connectors.patterns import regex

FIELD = "\x1f"


class How(StrEnum):
    EXACT = "exact"
    NORMALISED = "normalised"
    ESCAPED = "escaped"
    ACCENTS = "other_accents"
    INVERTED = "family_name_first"
    SPLIT = "split_over_fields"
    PHONE_FORMAT = "other_phone_format"
    BINARY = "in_binary_data"
    PATH = "id_path"
    HASH = "hashed"
    ARMOURED = "base64_or_hex"
    LEGACY = "other_encoding"
    MAILBOX = "same_mailbox"
    PIECES = "in_pieces"
    MOJIBAKE = "mojibake"
    HEADER = "mail_header_encoding"
    NUMBERS = "bytes_as_numbers"
    TOKENS = "index_tokens"
    LINK = "by_link"
    KEY = "by_key"
    FINGERPRINT = "by_fingerprint"
    MEANING = "by_meaning"
    LEARNED = "learned"
    PICTURE = "in_a_picture"


class Doubt(StrEnum):
    """Why a match cannot be told from a coincidence."""

    WEAK = "weak_identifier"
    OTHER_OWNER = "record_of_someone_else"
    VARIANT = "similar_spelling"
    JOINED = "part_of_longer_value"
    BARE = "bare_digits"
    OTHER_TAG = "address_without_its_tag"
    UNRELATED = "pieces_may_be_unrelated"
    FOREIGN = "database_unknown"
    REUSED = "key_may_be_reused"
    SIMILAR = "similar_meaning"
    NOT_THEIRS = "value_may_be_someone_elses"
    OTHER_FOLDER = "file_in_another_folder"
    UNDECLARED = "field_not_declared"
    CONTRADICTION = "keys_contradict"
    FEW_VALUES = "few_values_left"
    OLD_CONFIG = "linked_by_an_earlier_config"
    MISREAD = "may_be_misread"


class Spelling(NamedTuple):
    how: How = How.NORMALISED
    doubt: Doubt | None = None
    #: What stands for an address's @, as the = does in a return path.
    at_sign: str = ""


_BETWEEN_FIELDS = regex(rf"""(?:["']?[,;|{FIELD}]["']?)+|["'], ["']| ?{FIELD}+ ?| \| """)
_WIDEST_GAP = 4
_AT_SIGNS = frozenset("=%_+#.-")
_PHONE_SEPARATOR = regex(r"(?:[ ./()_·•\[\]+~*-]|(?<=-)\r?\n)*")


def _take_apart(text: str) -> tuple[str, dict[int, str], dict[int, str]]:
    """The bare letters; and by position among them, the accents on one and the gap before one."""
    letters = ""
    accents: dict[int, str] = {}
    gaps: dict[int, str] = {}
    for character in text:
        plain, position = bare(character), len(letters)
        if plain == " ":
            gaps[position] = gaps.get(position, "") + character
            continue
        letters += plain
        if plain != character:
            accents[len(letters)] = accents.get(len(letters), "") + character
    tidy = {at: re.sub(r"""(['"])\1+""", r"\1", re.sub("[ \t\r\n]+", " ", gap)) for at, gap in gaps.items()}
    return letters, accents, tidy


@lru_cache(maxsize=4096)
def compare(form: Form, span: str) -> Spelling | None:
    """How the folded `span` spells the form, or None if it is something else."""
    if span == form.core and not form.inverted:
        return Spelling()
    letters, wanted_accents, wanted_gaps = _take_apart(form.core)
    found, accents, gaps = _take_apart(span)
    if found != letters:
        return None
    if form.kind is Kind.PHONE:
        separated = _PHONE_SEPARATOR.fullmatch(re.sub(r"\d", "", span))
        return Spelling() if separated and all(len(gap) <= 3 for gap in gaps.values()) else None

    differences = [
        _compare_gap(form, letters, at, wanted_gaps, gaps.get(at, ""))
        for at in sorted(wanted_gaps.keys() | gaps.keys())
    ]
    differences += [
        _compare_accents(form.kind, wanted_accents.get(at, ""), accents.get(at, ""))
        for at in sorted(wanted_accents.keys() | accents.keys())
    ]
    spellings = [spelling for spelling in differences if spelling]
    if len(spellings) < len(differences):
        return None
    hows = {spelling.how for spelling in spellings}
    how = next((h for h in (How.MAILBOX, How.SPLIT, How.INVERTED, How.ACCENTS) if h in hows), How.NORMALISED)
    doubt = next((spelling.doubt for spelling in spellings if spelling.doubt), None)
    return Spelling(how, doubt, "".join(spelling.at_sign for spelling in spellings))


def _compare_accents(kind: Kind, wanted: str, found: str) -> Spelling | None:
    if wanted.replace("\u0326", "\u0327") == found.replace("\u0326", "\u0327"):  # Romanian ș is often ş.
        return Spelling()
    # Either side may lack an accent. Two different ones make another name: Hùng is not Hưng.
    fewer = set(wanted) <= set(found) or set(found) <= set(wanted)
    if kind not in (Kind.NAME, Kind.TEXT, Kind.ADDRESS) or not fewer or not only_accents(wanted + found):
        return None
    return Spelling(How.ACCENTS, None if kind is Kind.NAME else Doubt.VARIANT)


def _compare_gap(form: Form, letters: str, at: int, gaps: dict[int, str], found: str) -> Spelling | None:
    wanted = gaps.get(at, "")
    if form.kind is Kind.EMAIL and found != wanted:
        in_local_part = all("@" not in gap for position, gap in gaps.items() if position <= at)
        if in_local_part and {wanted, found} == {"", "."} and form.core.rpartition("@")[2] in GMAIL:
            return Spelling(How.MAILBOX)
        return Spelling(How.MAILBOX, at_sign=found) if wanted == "@" and found in _AT_SIGNS else None
    if form.kind is Kind.IBAN:
        return Spelling() if found in ("", " ", "-", "+") else None
    if form.kind is Kind.IP:  # Reverse DNS has hyphens.
        return Spelling() if found == wanted or (wanted, found) == (".", "-") else None
    if form.kind is Kind.ADDRESS:
        splits_a_word = not wanted and letters[at - 1].isdecimal() == letters[at].isdecimal()
        joins_numbers = not found and (letters[at - 1] + letters[at]).isdecimal()
        return None if len(found) > _WIDEST_GAP or splits_a_word or joins_numbers else Spelling()
    if form.kind in (Kind.EMAIL, Kind.ID, Kind.USERNAME, Kind.FILE):
        return Spelling() if found == wanted else None

    found = found if "+" in wanted else found.replace("+", " ")  # A space, in a query string.
    unspaced = is_unspaced(letters[at - 1]) or is_unspaced(letters[at])
    if form.inverted and "," in wanted:
        if found.strip(" .") == ",":
            return Spelling(How.INVERTED)
        wanted = " "
        if found in (" ", "_", "-") or (unspaced and not found):
            return Spelling(How.INVERTED, Doubt.VARIANT)  # Martin Thomas need not be Thomas Martin.
        return Spelling(How.SPLIT) if _BETWEEN_FIELDS.fullmatch(found) else None
    if found == wanted or (unspaced and {wanted, found} <= {"", " ", "·", "・"}):
        return Spelling()
    if "," in wanted and found.replace(" ", "") == wanted.replace(" ", ""):
        return Spelling()
    if form.kind is Kind.TEXT:
        return Spelling(doubt=Doubt.VARIANT) if found in ("_", "-", " ") else None

    after_initial = at == 1 or at - 1 in gaps
    if (
        {wanted, found} <= {"'", ""}
        or (wanted in ("'", "-", ". ") and found == " ")
        or (after_initial and {wanted, found} <= {" ", ".", ". "})
    ):
        return Spelling()
    if (wanted in (" ", ". ", ", ") or unspaced) and _BETWEEN_FIELDS.fullmatch(found):
        return Spelling(How.SPLIT)
    if wanted and found in ("", "_", "-", ".", " "):
        return Spelling(doubt=Doubt.VARIANT)  # `john_smith.pdf` is a person, `max_price` is not.
    return None
