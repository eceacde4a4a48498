"""Decides whether a match stands whole, from the folded text on either side of it."""

import re
from enum import IntEnum
from itertools import accumulate

from afterdelete.auditor.matching.characters import is_letter_or_digit, is_mark, is_unspaced
from afterdelete.auditor.matching.file_paths import is_generated
from afterdelete.auditor.matching.forms import UUID, Form
from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.connectors.patterns import regex


class Edge(IntEnum):
    CLEAR = 0
    JOINED = 1  # By a hyphen or the like: part of a longer value, or only its neighbour.
    TOUCHING = 2  # In text, part of a longer value. In binary data, that may be a length byte.
    OTHER = 3  # Certainly part of something else.


# None of these ends an email domain in common use.
_EXTENSIONS = frozenset(
    """
    7z avro bak bin bz2 crt csv dat db dmp doc docx dump eml enc gif gpg gz heic htm html ics jpeg jpg
    json jsonl key log lz4 mbox md mov mp3 mp4 msg ndjson npy odp ods odt old orc parquet pdf pem pickle
    pkl png ppt pptx pub rtf sql sqlite sqlite3 svg tar tgz tif tiff tmp toml tsv txt vcf wav webp xls
    xlsx xml xz yaml yml zip zst
    """.split()  # noqa: SIM905
)
DOMAIN_ENDINGS = frozenset(["com", "org", "net", "edu", "gov", "info", "biz", "example", "test"])
_DOMAIN_REST = regex(r"(?:[.-]+[a-z0-9]+)+")
_WHOLE_PART = regex(r"(?<![\w.-])-?\d+\.\Z")
_FRACTION = regex(r"\.0*[1-9]\d*(?:e[+-]?\d+)?(?![\w-]|\.\w)")
PHONE_WORDS = "tel|phone|mob|cell|fax|call|sms|whatsapp|voice|contact|msisdn"
_PHONE_WORD = regex(PHONE_WORDS)
#: What programs put before or after a login, to name a key or a file.
_OF_A_LOGIN = regex(
    "u|users?|username|login|accounts?|profiles?|members?|owner|author|by|home|avatars?|photos?|sessions?|cache"
    "|exports?|backups?|uploads?|data|logs?|settings|history|deleted|removed|old|tmp|db|key|token|inbox"
)
_DIALLED = r"[ ./()\[\]-]{0,3}"


def edges(form: Form, before: str, span: str, after: str, weak: bool) -> tuple[Edge, Edge]:
    left = Edge.TOUCHING if _one_word(_last_letter(before), span[0]) else Edge.CLEAR
    right = Edge.TOUCHING if _one_word(_last_letter(span), after[:1]) else Edge.CLEAR
    if form.kind is Kind.EMAIL:
        return left or _email_left(before, after), right or _email_right(after)
    if form.kind is Kind.NAME:
        return (
            left or _joined(re.search(r"[a-z]-\Z", before) and not is_unspaced(span[0])),
            right or _joined(re.match(r"-[a-z]", after) and not is_unspaced(_last_letter(span))),
        )
    if form.kind is Kind.IP:
        return left or _ip_left(span, before), right or _ip_right(span, after)
    if form.kind is Kind.FILE:
        is_longer = re.search(r"\w[._-]\Z", before) and not is_generated(span)
        return left or (Edge.OTHER if is_longer else Edge.CLEAR), right
    if form.kind is Kind.USERNAME and not span.isdecimal():
        return left or _login_left(before), right or _login_right(after)
    if form.kind is Kind.PHONE or span.isdecimal():
        if form.kind is Kind.PHONE and re.match(r"(?:x|ext)\.? ?\d{1,6}(?!\w)", after):
            right = Edge.CLEAR
        if _inside_number(before, span, after):
            return Edge.OTHER, Edge.OTHER
        if weak or form.kind is Kind.PHONE:
            signs = "-.:/" if weak else "-."  # Dates and times are full of short numbers.
            left = left or _joined(re.search(rf"\d[{signs}]\Z", before) and span[0] != "+")
            right = right or _joined(re.match(rf"(?!\.0+\b)[{signs}]\d", after))
        if form.kind is Kind.PHONE and _is_in_a_machine_name(form, before, span, after):
            left = left or Edge.JOINED
    return left, right


def _is_in_a_machine_name(form: Form, before: str, span: str, after: str) -> bool:
    """As in `runner-west-20794600-00`: tied to a word, and not grouped as its country writes phones."""
    import phonenumbers

    groups = re.findall(r"\d+", span)
    word = re.search(r"[a-z][a-z\d]*[_.-]\Z", before) or re.match(r"[_-][a-z]\w*", after)
    if not word or _PHONE_WORD.search(word[0]) or not re.fullmatch(r"\d+(?:[_.-]\d+)+", span):
        return False
    if not form.country_code:
        return len(groups[0]) > 5
    if "".join(groups).lstrip("0").startswith(form.country_code + form.core[:1]):
        return False
    number = phonenumbers.parse(f"+{form.country_code}{form.core}")
    usual = re.findall(r"\d+", phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL))
    return not any(_cuts(own) <= _cuts(other) for own, other in ((groups, usual), (usual, groups)))


def _cuts(groups: list[str]) -> set[int]:
    """Counted from the end, where no prefix moves them."""
    return set(accumulate(map(len, reversed(groups[1:]))))


def dialling_prefix(form: Form, before: str) -> str | None:
    """The country code and trunk prefix that `before` ends with; None if it is another country's."""
    code = _DIALLED.join(form.country_code)
    abroad = rf"(?:\+|00|011){_DIALLED}"
    country = rf"(?:{abroad})?{code}" if code else rf"{abroad}[1-9]\d{{0,2}}"
    trunk = rf"(?:{form.trunk_prefix}|0){_DIALLED}"
    prefix = rf"(?:{country}{_DIALLED}(?:{trunk})?|{trunk})\Z"
    found = re.search(rf"(?:(?<!\d)|(?=\+)){prefix}", before) or re.search(prefix, before)
    if not found and not code and (digits := re.search(r"(?<!\d)[1-9]\d{0,2}\Z", before)):
        found = digits if _is_a_number_abroad(digits[0] + form.core) else None
    start = found.start() if found else len(before)
    if not (found and found[0][0] == "+") and re.search(rf"\+[1-9]\d{{0,2}}{_DIALLED}\Z", before[:start]):
        return None
    return before[start:]


def _is_a_number_abroad(digits: str) -> bool:
    import phonenumbers

    try:
        return phonenumbers.is_valid_number(phonenumbers.parse("+" + digits))
    except phonenumbers.NumberParseException:
        return False


def _joined(condition: object) -> Edge:
    return Edge.JOINED if condition else Edge.CLEAR


def _last_letter(text: str) -> str:
    return next((character for character in reversed(text) if not is_mark(character)), "")


def _one_word(first: str, second: str) -> bool:
    return all(is_letter_or_digit(c) and not is_unspaced(c) for c in (first, second))


def _email_left(before: str, after: str) -> Edge:
    if re.search(r"[a-z0-9]\.\Z", before):
        return Edge.TOUCHING
    if re.search(r"\b[od]'\Z", before) and not after.startswith("'"):
        return Edge.TOUCHING  # o'brien@, unlike the quoted b'ann@'.
    return _joined(re.search(r"[a-z0-9][_+-]\Z", before))


def _email_right(after: str) -> Edge:
    rest = _DOMAIN_REST.match(after)
    if not rest or rest[0].startswith(".."):
        return Edge.CLEAR
    glued, *labels = rest[0].split(".")
    if not labels or (not glued and labels[0] in _EXTENSIONS):
        return Edge.CLEAR
    if not glued and re.fullmatch("[a-z]{2}", labels[0]):
        return Edge.TOUCHING
    if labels[-1] in _EXTENSIONS or not labels[-1].isalpha():
        return Edge.CLEAR
    # Any other word may as well start the next sentence.
    return Edge.TOUCHING if len(labels[-1]) == 2 or labels[-1] in DOMAIN_ENDINGS else Edge.JOINED


def _ip_left(span: str, before: str) -> Edge:
    goes_on = re.search(r"(?<!\w)[0-9a-f]{1,4}:\Z" if ":" in span else r"\d[.-]\Z", before)
    return Edge.OTHER if goes_on else Edge.CLEAR


def _ip_right(span: str, after: str) -> Edge:
    """After the four numbers of IPv4, a fifth may be a port."""
    return Edge.OTHER if ":" in span and re.match(r":[0-9a-f]{1,4}:", after) else Edge.CLEAR


def _login_left(before: str) -> Edge:
    found = re.search(r"([\w.-]*?)([^\W_]+)([._-])\Z", before)
    if not found or _OF_A_LOGIN.fullmatch(found[2]):
        return Edge.CLEAR
    # `mary.jsmith` is another login. With more parts or other signs, it may be a key or a file of theirs.
    return Edge.TOUCHING if found[3] == "." and found[2].isalpha() and not found[1] else Edge.JOINED


def _login_right(after: str) -> Edge:
    if re.match(r"(?:[._+-][\w.+-]*)?@[\w-]+\.[a-z]", after):
        return Edge.OTHER  # An address, which is looked for as one.
    found = re.match(r"[._-]([^\W_]+)([._-]\d)?", after)
    if not found or found[1] in _EXTENSIONS or _OF_A_LOGIN.fullmatch(found[1]):
        return Edge.CLEAR
    return Edge.TOUCHING if found[1].isdecimal() and len(found[1]) <= 4 and not found[2] else Edge.JOINED


def _inside_number(before: str, span: str, after: str) -> bool:
    """Whether these digits are part of a decimal fraction or of a UUID."""
    if span.isdecimal() and (_WHOLE_PART.search(before) or _FRACTION.match(after)):
        return True
    if re.fullmatch(r"\d+\.\d+", span):
        return True
    if "-" not in before[-1:] + span + after[:1]:
        return False
    start, end = len(before), len(before) + len(span)
    return any(m.start() <= start and end <= m.end() for m in UUID.finditer(before + span + after))
