"""The forms in which an identifier is looked for: a name in both orders, a phone without its prefix."""

import re
from collections.abc import Iterator
from functools import cache
from ipaddress import ip_address
from typing import TYPE_CHECKING, NamedTuple

from afterdelete.auditor.matching import file_paths, streets
from afterdelete.auditor.matching.characters import bare, decode, encode, fold, is_mark, is_unspaced
from afterdelete.auditor.matching.escapes import readings
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.mailboxes import GMAIL, untagged
from afterdelete.auditor.matching.mojibake import damaged
from afterdelete.auditor.matching.skeleton import letters_of
from afterdelete.connectors.patterns import regex

if TYPE_CHECKING:
    from phonenumbers import PhoneMetadata, PhoneNumber

UUID = regex(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_INCIDENTAL = " \t\r\n.,;:!?。、\"'“”«»#()[]{}<>"
_TITLES = regex(r"^(?:(?:mr|mrs|ms|mx|miss|dr|prof|herr|frau|mme)\.? )+(?=\w\S* \w)")
_MAY_ESCAPE = regex(r"[%&\\\x1b]")
_EXTENSION, _EXIT_CODE, NO_DIGIT = regex(r"\s*(?:x|ext\.?|#)\s*\d+$"), regex(r"^\W*00"), regex(r"\D")
_INTERNATIONAL = regex(r"\+[1-9][0-9]{7,14}")
_UMLAUTS = regex("([aou])\u0308")


class Form(NamedTuple):
    """`core` runs from the first letter or digit to the last; `lead` and `trail` are what is left."""

    kind: Kind
    core: str
    lead: str = ""
    trail: str = ""
    inverted: bool = False
    country_code: str = ""
    trunk_prefix: str = ""
    #: An address without the `+tag` that the request gives it. A family may share a mailbox by tags.
    lacks_tag: bool = False
    #: Those of a file, whose name is the core.
    folders: tuple[str, ...] = ()

    def __repr__(self) -> str:
        """It must not show the identifier."""
        return f"Form({self.kind})"

    @property
    def letters(self) -> bytes:
        return letters_of(self.core)

    def anchor_length(self, letters: bytes) -> int:
        if self.kind is Kind.EMAIL:
            return max(len(letters_of(self.core.partition("@")[0])) + 2, 10)
        return len(letters)


def forms_of(identifier: Identifier, phone_region: str | None) -> set[Form]:
    if identifier.kind is Kind.FILE:
        *folders, name = map(fold, file_paths.parts_of(identifier.value))
        return {_trimmed(Kind.FILE, name)._replace(folders=tuple(folders))}
    if identifier.kind is Kind.ADDRESS:
        lines = streets.spellings(identifier.value)
        return {_trimmed(Kind.ADDRESS, own) for line in lines for own in (line, with_umlauts_spelled(line))}
    if identifier.kind is Kind.IP:
        address = ip_address(identifier.value)
        written = (address.compressed, address.exploded, re.sub(r"\b0+(?=\w)", "", address.exploded))
        return {Form(Kind.IP, own.strip(":")) for own in written}
    text = identifier.value
    if not text.isascii() or _MAY_ESCAPE.search(text):
        text = decode(readings(encode(text))[0].data)
    text = " ".join(fold(text).split())
    if identifier.kind is Kind.PHONE:
        return set(_phone_forms(text, phone_region))
    form = _trimmed(identifier.kind, text.removeprefix("@") if identifier.kind is Kind.USERNAME else text)
    if identifier.kind is Kind.EMAIL:
        return set(_email_forms(form))
    if identifier.kind is Kind.NAME:
        return {
            ordered if core == ordered.core else ordered._replace(core=core)
            for ordered in _name_orders(without_titles(form.core))
            for core in (ordered.core, with_umlauts_spelled(ordered.core))
        }
    if identifier.is_id and re.fullmatch("[0-9a-f]{32}", digits := form.core.replace("-", "")):
        dashed = "-".join([digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]])
        return {form, form._replace(core=digits), form._replace(core=dashed)}
    return {form}


def without_titles(folded: str) -> str:
    return _TITLES.sub("", folded)


def with_umlauts_spelled(folded: str) -> str:
    return folded if folded.isascii() else _UMLAUTS.sub(r"\1e", folded)


def sought_forms(identifier: Identifier, phone_region: str | None) -> set[Form]:
    """Also what is left of a name or a text in mojibake that lost bytes."""
    forms = forms_of(identifier, phone_region)
    if identifier.kind in (Kind.NAME, Kind.TEXT) and not (identifier.value.isascii() or identifier.weak):
        forms |= {_trimmed(identifier.kind, fold(text)) for text in damaged(identifier.value)}
    return forms


def _trimmed(kind: Kind, text: str) -> Form:
    if text.isascii() and text[:1].isalnum() and text[-1].isalnum():
        return Form(kind, text)
    inner = [i for i, character in enumerate(text) if bare(character).strip()]
    if not inner:
        return Form(kind, "")
    start, end = inner[0], inner[-1] + 1
    while end < len(text) and is_mark(text[end]):
        end += 1
    return Form(kind, text[start:end], text[:start].lstrip(_INCIDENTAL), text[end:].rstrip(_INCIDENTAL))


def _email_forms(form: Form) -> Iterator[Form]:
    local, at, domain = form.core.rpartition("@")
    for own in GMAIL if domain in GMAIL else (domain,):
        address = local + at + own
        yield form if own == domain else form._replace(core=address)
        if "+" in address and untagged(address) != address:
            yield form._replace(core=untagged(address), lacks_tag=True)


def _name_orders(name: str) -> Iterator[Form]:
    family, comma, given = (part.strip() for part in name.partition(","))
    if comma:
        yield Form(Kind.NAME, f"{family}, {given}")
        yield _trimmed(Kind.NAME, f"{given} {family}")
        return
    yield Form(Kind.NAME, name)
    words = name.split()
    if len(words) == 1 and len(name) > 2 and is_unspaced(name[0]):
        # Written without a space, the family name is the first character or two.
        for cut in (1, 2):
            yield _trimmed(Kind.NAME, f"{name[cut:]}, {name[:cut]}")._replace(inverted=True)
    for cut in range(1, len(words)):
        turned = _trimmed(Kind.NAME, f"{' '.join(words[cut:])}, {' '.join(words[:cut])}")
        yield Form(Kind.NAME, turned.core, inverted=True)


def _phone_forms(text: str, region: str | None) -> Iterator[Form]:
    import phonenumbers

    text = _EXIT_CODE.sub("+", _EXTENSION.sub("", text))
    digits = NO_DIGIT.sub("", text)
    number = _parsed(text, region)
    if number and phonenumbers.is_possible_number(number):
        yield from _dialled_forms(number)
    else:
        yield Form(Kind.PHONE, digits.lstrip("0") or digits, trunk_prefix="0")
    if "+" in text or (number and phonenumbers.is_valid_number(number) and len(digits) <= 10):
        return
    # A spreadsheet drops the plus sign, and the separators with it.
    abroad = _parsed("+" + digits, None)
    if abroad and phonenumbers.is_valid_number(abroad) and (len(digits) > 10 or text.isdecimal()):
        yield from _dialled_forms(abroad)


def _parsed(text: str, region: str | None) -> "PhoneNumber | None":
    """Most of a large batch's numbers need none of the parser's work, which is a fifth of preparing them."""
    import phonenumbers

    digits = text.replace(" ", "")
    for size in (1, 2, 3) if _INTERNATIONAL.fullmatch(digits) else ():
        code, national = int(digits[1 : 1 + size]), digits[1 + size :]
        if (prefix := _prefix_of(code)) and not prefix.match(national):
            return phonenumbers.PhoneNumber(code, int(national))
    try:
        return phonenumbers.parse(text, region)
    except phonenumbers.NumberParseException:
        return None


@cache
def _prefix_of(code: int) -> re.Pattern[str] | None:
    """What may stand between a country's code and its numbers. None if it is no country's code."""
    rules = _rules_of(code)
    return re.compile(f"0|{rules.national_prefix_for_parsing or 0}") if rules else None


def _rules_of(code: int) -> "PhoneMetadata | None":
    import phonenumbers

    region = phonenumbers.region_code_for_country_code(code)
    return phonenumbers.PhoneMetadata.metadata_for_region_or_calling_code(code, region)


def _dialled_forms(number: "PhoneNumber") -> Iterator[Form]:
    import phonenumbers

    code = number.country_code or 0
    trunk, keeps_digits = _habits_of(code)
    significant = phonenumbers.national_significant_number(number)
    form = Form(Kind.PHONE, significant.lstrip("0"), country_code=str(code), trunk_prefix=trunk or "0")
    yield form
    if keeps_digits:
        return
    national = re.sub(r"\D", "", phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL))
    if not national.endswith(significant):  # Argentina dials its mobiles with other digits at home.
        yield form._replace(core=national.removeprefix(trunk))


@cache
def _habits_of(code: int) -> tuple[str, bool]:
    """A country's trunk prefix, and whether all its formats only put separators between the digits."""
    import phonenumbers

    region, rules = phonenumbers.region_code_for_country_code(code), _rules_of(code)
    keeps_digits = all(
        re.findall(r"\\?\d", own.format or "")
        == [rf"\{n + 1}" for n in range(re.compile(own.pattern or "").groups)]
        and not re.search(r"\\1.*\d", own.national_prefix_formatting_rule or "")
        for own in (rules.number_format if rules else ())
    )
    return phonenumbers.ndd_prefix_for_region(region, True) or "", keeps_digits
