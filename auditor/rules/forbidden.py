"""Finds card numbers, IBANs, national ids and credentials, whoever's they are.

One number in ten passes a check digit by chance. So a number that is only digits also needs an issuer's
prefix or a word that says what it is, and one that is called an order or an id does not count.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from afterdelete.auditor.matching.characters import decode, encode
from afterdelete.auditor.matching.escapes import readings
from afterdelete.connectors.batches import CELL_SEPARATOR

Span = tuple[int, int, str]


class _NationalId(NamedTuple):
    module: str
    #: A spelling that hardly anything else has.
    telling: str
    #: One that needs a cue before it.
    bare: str = ""
    cues: str = ""


_ANY_ID = r"national.?id|id.?(?:number|card)|tax.?id|personal.?(?:id|number)|social.?(?:security|insurance)"
NATIONAL_IDS = (
    _NationalId("cn.ric", r"[1-9]\d{5}(?:19|20)\d{9}[\dXx]"),
    _NationalId("it.codicefiscale", r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]"),
    _NationalId("fr.nir", r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d", r"[12]\d{14}", "nir|insee|sécu"),
    _NationalId("ch.ssn", r"756\.\d{4}\.\d{4}\.\d\d", r"756\d{10}", "ahv|avs"),
    _NationalId("kr.rrn", r"\d{6}-[1-8]\d{6}", r"\d{13}", "rrn|주민"),
    _NationalId("in_.aadhaar", "", r"\d{4}[ -]?\d{4}[ -]?\d{4}", "aadhaa?r"),
    _NationalId("br.cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d", r"\d{11}", "cpf"),
    _NationalId("be.nn", r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d", r"\d{11}", "rijksregister|niss"),
    _NationalId("de.idnr", "", r"\d\d ?\d{3} ?\d{3} ?\d{3}", "steuer|idnr"),
    _NationalId("pl.pesel", "", r"\d{11}", "pesel"),
    _NationalId("se.personnummer", "", r"(?:\d\d)?\d{6}-?\d{4}", "personn"),
    _NationalId("gb.nhs", "", r"\d{3}[ -]?\d{3}[ -]?\d{4}", "nhs"),
    _NationalId("us.ssn", r"\d{3}-\d\d-\d{4}", r"\d{3} ?\d\d ?\d{4}", "ssn"),
    _NationalId("ca.sin", "", r"\d{3}[ -]?\d{3}[ -]?\d{3}", r"sin(?![a-z])"),
    _NationalId("nl.bsn", "", r"\d{9}", "bsn|burgerservice"),
    _NationalId("es.dni", "", r"\d{8}-?[A-Z]", "dni|nif"),
    _NationalId("es.nie", r"[XYZ]-?\d{7}-?[A-Z]"),
)
_CARD = r"\d{14,19}|\d{4}(?: \d{4}){3}|\d{4}(?:-\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{4,5}"
#: Visa, Mastercard and Mir, American Express, Diners, JCB, Discover and UnionPay.
_ISSUED = re.compile(
    r"(?:4\d|62)\d{14}(?:\d{3})?|(?:5[1-5]|2[2-7]|35|6[045])\d{14}|3[47]\d{13}|3[068]\d{12}", re.ASCII
)
_CARD_CUE = r"card|visa|amex|credit|debit|karte|carte|tarjeta|pan(?![a-z])|cc(?![a-z])|卡"
_OTHER_NUMBER = re.compile(
    r"(?:order|invoice|tracking|parcel|ticket|serial|imei|iccid|sku|part|hash|seed|nonce|trace|(?<![a-z])ids?"
    r"|(?<=[a-z])(?-i:Ids?)|订单号?|单号)[\W_]{0,3}(?:no|nr|number)?(?: is|是)?[\W_]{0,5}\Z",
    re.IGNORECASE,
)
_SHAPES = dict.fromkeys([_CARD, *(shape for n in NATIONAL_IDS for shape in (n.telling, n.bare) if shape)])
_START, _END = r"(?<![0-9A-Za-z+])(?<![0-9]\.)(?<![0-9A-Za-z]-)", r"(?![0-9A-Za-z@]|[.-][0-9A-Fa-f]{2,}\b)"
_NUMBER = re.compile(rf"{_START}(?=[A-Z]{{0,6}}-?\d)(?:{'|'.join(_SHAPES)}){_END}".encode())
_IBAN = re.compile(rb"(?a)\b[A-Za-z]{2}\d\d(?:[ -]?[^\W_]{4}){2,7}(?:[ -]?[^\W_]{1,3})?\b")
_TOKEN = re.compile(
    rb"(?<![0-9A-Za-z])(?:A[KS]IA[A-Z2-7]{16}\b|gh[pousr]_[0-9A-Za-z]{36}|github_pat_\w{22,}|glpat-[\w-]{20}"
    rb"|sk-(?=[\w-]{0,99}[0-9])(?=[\w-]{0,99}[A-Z]|[0-9a-f]{32})[\w-]{20,}|[sr]k_live_[0-9A-Za-z]{16,}"
    rb"|xox[abprs]-\d[\w-]{10,}|AIza[\w-]{35}|hf_[A-Za-z]{34}\b|npm_[0-9A-Za-z]{36}"
    rb"|eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{16,}|-----BEGIN [A-Z ]{0,20}PRIVATE KEY)"
)
_SECRET_NAME = r"pass(?:word|wort|wd|phrase|code)|api[ _-]?key|secret(?:[ _-]?access)?(?:[ _-]?key)?"
_SECRET_NAME += r"|(?:access|auth|refresh|api)[ _-]?token|密码|密钥|口令"
_TOLD = re.compile(
    rf"(?:(?:{_SECRET_NAME})[\"']?(?: for [\w .]{{1,30}}?)?(?: is:? | ist | ?[:=] ?|是|为|：)[\"']?"
    r"|bearer (?=\S{20})"
    r"|://[^\s:/@]{1,64}:(?=[^\s/@]{1,128}@))(?P<secret>[!#-&(-+\--?A-~]{6,200})".encode(),
    re.IGNORECASE,
)
_SECRET_COLUMN = re.compile(rf".*(?:{_SECRET_NAME})", re.IGNORECASE)
_WHOLE_CELL = re.compile(rb"(?:\A|(?<=\x1f))[!-~]{6,200}(?=\x1e|\Z)")
#: A word, a placeholder, a piece of code or a password's hash.
_NO_SECRET = re.compile(
    rb"[A-Za-z][a-z_-]*[.!?;:)]*|[A-Z_]+|[*x.#]+|[$<{\[%(!].*|[A-Za-z_.]+[(\[].*|[A-Za-z_]+(?:\.[A-Za-z_]+)+"
    rb"|(?:pbkdf2|scrypt|argon2|bcrypt|sha\d+|md5)[\w-]*[$:].*|https?:.*|\d+-\w+"
)
#: In a column of passwords: a hash, a ciphertext or a placeholder.
_NO_STORED_SECRET = re.compile(
    rb"\$[\w-]+\$.*|(?:pbkdf2|scrypt|argon2|bcrypt|sha\d+|md5)[\w-]*[$:].*|[0-9a-f]{32,}|[\w+/=:.-]{44,}|!\w{40}"
    rb"|[*x.#]+|\$\{.*|[<\[{].*[>\]}]|[A-Za-z][a-z_-]*|[A-Z_]+|\d{4}-\d\d-\d\d.*"
)
_CUE_BYTES = 48


def forbidden_data(text: str) -> set[str]:
    """Which of `card`, `iban`, `national_id` and `credential` a text holds, as a `forbidden` rule sees it."""
    return {sort for _, _, sort in forbidden_in(encode(unicodedata.normalize("NFKC", text)))}


def forbidden_in(data: bytes, column: str = "") -> Iterator[Span]:
    """`column` is the name of the one whose cells these are."""
    text = readings(data)[0]
    ibans = list(_ibans(text.data))
    inside = {at for start, end, _ in ibans for at in range(start, end)}
    numbers = (span for span in _numbers(text.data, column) if span[0] not in inside)
    for start, end, sort in (*ibans, *numbers, *_credentials(text.data, column)):
        yield (*(text.span(start, end) if text.steps else (start, end)), sort)


@cache
def _checker(module: str) -> Any:
    return import_module(f"stdnum.{module}").is_valid


def _ibans(data: bytes) -> Iterator[Span]:
    for found in _IBAN.finditer(data):
        # The words after one may look like more of it.
        for end in (len(found[0]), *(space.start() for space in re.finditer(b" ", found[0]))):
            if end >= 15 and _checker("iban")(found[0][:end].decode()):
                yield found.start(), found.start() + end, "iban"
                break


def _numbers(data: bytes, column: str) -> Iterator[Span]:
    for found in _NUMBER.finditer(data):
        near = data[max(found.start() - _CUE_BYTES, 0) : found.start()]
        before = decode(near.rpartition(CELL_SEPARATOR)[2].rpartition(b"\n")[2])
        if sort := _sort_of(found[0].decode(), f"{column} {before}"):
            yield *found.span(), sort


def _sort_of(number: str, before: str) -> str | None:
    def is_called(cues: str) -> bool:
        return bool(re.search(rf"(?<![a-z])(?:{cues})", before.lower()))

    is_other = bool(_OTHER_NUMBER.search(before))
    digits = re.sub("[ -]", "", number)
    if _ISSUED.fullmatch(digits) and _checker("luhn")(digits) and (not is_other or is_called(_CARD_CUE)):
        return "card"
    is_an_id = is_called(_ANY_ID) or "身份证" in before
    for kind in NATIONAL_IDS:
        is_cued = is_an_id or (kind.cues and is_called(kind.cues))
        fits = (re.fullmatch(kind.telling, number) and (is_cued or not is_other)) or (
            is_cued and re.fullmatch(kind.bare, number)
        )
        if fits and _checker(kind.module)(number):
            return "national_id"
    return None


def _credentials(data: bytes, column: str) -> Iterator[Span]:
    for found in _TOKEN.finditer(data):
        if not found[0].endswith(b"EXAMPLE"):
            yield *found.span(), "credential"
    for found in _TOLD.finditer(data):
        if not _NO_SECRET.fullmatch(found["secret"]):
            yield *found.span("secret"), "credential"
    for found in _WHOLE_CELL.finditer(data) if _SECRET_COLUMN.fullmatch(column) else ():
        if not _NO_STORED_SECRET.fullmatch(found[0]):
            yield *found.span(), "credential"
