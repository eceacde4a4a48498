"""Erasure requests, checked and turned into identifiers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from ipaddress import ip_address

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.matching.characters import fold
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.skeleton import letters_of
from afterdelete.connectors.patterns import regex

_EMAIL = regex(r"[^@\s<>,;]+@[^@\s<>,;()]+")
_PHONE = regex(r"[\d\s+()./\[\]·_-]+(?:(?:x|ext\.?|#)\s*\d+)?")
_ROUNDED = regex(r"\d[.,]\d+e\+?\d+|\de\+\d+")
_NOTHING = {"", "n/a", "none", "null", "nan", "unknown", "#n/a", "-", "--", "?"} | {
    *("n.a.", "tbd", "tbc", "pending", "missing", "not found", "not provided", "not given", "not known"),
    *("not available", "not applicable", "(blank)", "(none)", "k.a.", "unbekannt", "inconnu", "无", "未知"),
}
#: Values that need no cleaning. Most are such, and a file may hold half a million.
_CLEAN = {
    Kind.EMAIL: regex(r"[A-Za-z0-9][\w.+-]*@[\w.-]*[A-Za-z0-9]", re.ASCII),
    Kind.NAME: regex(r"[A-Za-zÀ-ÖØ-öø-ÿ]{2}[\w ,.'-]*"),
    Kind.PHONE: regex(r"\+?[0-9](?:[ -]?[0-9]){2,16}"),
    Kind.USERNAME: regex(r"[A-Za-z0-9][\w-]*", re.ASCII),
    Kind.ID: regex(r"[A-Za-z0-9][\w-]*", re.ASCII),
    Kind.TEXT: regex(r"[A-Za-z0-9]{2}[ -~]*"),
}
#: The kinds that a request may give.
KINDS = (*_CLEAN, Kind.IP, Kind.IBAN, Kind.ADDRESS)
_REGIMES = {
    "gdpr": regex(r"(?:(?:eu|uk)[ _-]?)?(?:gdpr|dsgvo|rgpd)"),
    "ccpa": regex(r"ccpa|cpra|ccpa ?/ ?cpra"),
}


@dataclass(frozen=True, kw_only=True)
class Request:
    """One person to look for. Each kind of identifier takes one string or several.

    `shared` lists those that other people have too: values, or the words `name`, `phone` and so on.
    """

    request_id: str = ""
    email: str | Sequence[str] = field(default=(), repr=False)
    name: str | Sequence[str] = field(default=(), repr=False)
    phone: str | Sequence[str] = field(default=(), repr=False)
    id: str | Sequence[str] = field(default=(), repr=False)
    text: str | Sequence[str] = field(default=(), repr=False)
    shared: str | Sequence[str] = field(default=(), repr=False)
    #: Days, or their ISO strings. Of a time with a zone, the day in UTC counts.
    received: date | str | None = None
    erased: date | str | None = None
    #: "gdpr" or "ccpa". Empty is the config's.
    regime: str = ""
    #: Whether the deadline for the response was extended.
    extension: bool = False
    username: str | Sequence[str] = field(default=(), repr=False)
    ip: str | Sequence[str] = field(default=(), repr=False)
    iban: str | Sequence[str] = field(default=(), repr=False)
    #: A postal address. Its line with the street and the number is looked for.
    address: str | Sequence[str] = field(default=(), repr=False)


def _values(given: object) -> list[str]:
    values = given if isinstance(given, (list, tuple, set)) else [given]
    return [text for value in values if value is not None and (text := str(value).strip())]


def is_blank(value: str) -> bool:
    """Whether a cell only says that there is no value."""
    return (value.lower() if value.isascii() else fold(value)).strip() in _NOTHING


def cleaned(kind: Kind, value: str) -> str:
    """The value without its wrapping. Raises ValueError with the cause and the fix, not the value."""
    if kind in _CLEAN and _CLEAN[kind].fullmatch(value):
        return value
    if kind is Kind.IP:
        return _ip(value)
    if kind is Kind.IBAN:
        return _iban(value)
    if kind is Kind.EMAIL:
        value = re.sub(r"(?i)^.*<(?=.*>$)|>$|mailto:", "", value).strip(" '\".")
        value = re.sub(r"\s*\([^()@]*\)$", "", value)  # A note, as in `ann@example.org (old)`.
        if not _EMAIL.fullmatch(value):
            raise ValueError("this is no email address. Correct it, or move it to `name`, `id` or `text`")
    if kind.reported in (Kind.PHONE, Kind.ID):
        if _ROUNDED.fullmatch(fold(value)):
            raise ValueError("a spreadsheet has rounded this number. Format the column as text and retype it")
        value = re.sub(r"^'(?=[+\d])|^tel:", "", value)
        value = re.sub(r"^(\d+)\.0+$", r"\1", value)
    if kind is Kind.PHONE and not (_PHONE.fullmatch(fold(value)) and 3 <= len(_phone_digits(value)) <= 17):
        raise ValueError("this is no phone number. Write one number, such as +44 20 7946 0000")
    if "\ufffd" in value or (kind is Kind.NAME and "?" in value):
        raise ValueError("some of its letters were lost in an export. Retype it and save the file as UTF-8")
    if kind is Kind.NAME and re.search(r"[<>()\[\]@\0-\x08\x0e-\x1f]", value):
        raise ValueError("it holds more than a name. Remove notes and markup, and put `;` between two names")
    if kind is Kind.ADDRESS and re.search(r"[<>\0-\x08\x0e-\x1f]", value):
        raise ValueError("it holds more than an address. Remove the markup")
    if len(letters_of(fold(value))) < (1 if kind.reported is Kind.ID else 2):
        raise ValueError("there is too little in it to search for. Complete it or remove it")
    return value


def _ip(value: str) -> str:
    """Also with a port, or as PostgreSQL writes one host."""
    host = re.sub(r"^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$|/(?:32|128)$", r"\1\2", value.strip())
    try:
        address = ip_address(host)
    except ValueError:
        raise ValueError("this is no IP address. Write one address, such as 203.0.113.7") from None
    return str(getattr(address, "ipv4_mapped", None) or address)


def _iban(value: str) -> str:
    from stdnum import iban

    if not iban.is_valid(number := re.sub(r"(?i)^iban:?|\s", "", value), check_country=False):
        raise ValueError("this is no IBAN, or it has a typo. Correct it, or move an account number to `id`")
    return str(iban.compact(number))


def _phone_digits(value: str) -> str:
    return re.sub(r"\D", "", re.split("[xe#]", fold(value))[0])


def _same(kind: Kind, value: str, other: str) -> bool:
    if kind is Kind.PHONE and _PHONE.fullmatch(fold(other)):
        shorter, longer = sorted((_phone_digits(v).lstrip("0") for v in (value, other)), key=len)
        return len(shorter) >= 5 and longer.endswith(shorter)
    return sorted(map(letters_of, fold(value).split())) == sorted(map(letters_of, fold(other).split()))


def _guess_kind(value: str) -> Kind:
    if "@" in value:
        return Kind.EMAIL
    if _PHONE.fullmatch(fold(value)) and len(_phone_digits(value)) >= 7:
        return Kind.PHONE
    return Kind.ID if any(map(str.isdigit, value)) else Kind.NAME


def identifiers_of(request: Request, position: int, where: str) -> list[Identifier]:
    """`where` says, for an error, where the user wrote this request."""

    def checked(kind: Kind, values: list[str], column: str) -> Iterator[tuple[Kind, str]]:
        for value in values:
            try:
                yield kind, cleaned(kind, value)
            except ValueError as error:
                raise InputError(f"{where}, `{column}`: {error}.") from None

    own = [
        pair
        for kind in KINDS
        if (given := getattr(request, kind)) != ()
        for pair in checked(kind, _values(given), kind)
    ]
    shared = set()
    for entry in _values(request.shared):
        if (word := letters_of(fold(entry)).decode()) in KINDS:
            shared |= {pair for pair in own if word in (pair[0], pair[0].reported)}
        elif same := {pair for pair in own if _same(*pair, entry)}:
            shared |= same
        else:
            own += (added := list(checked(_guess_kind(entry), [entry], "shared")))
            shared |= set(added)
    if not own:
        raise InputError(f"{where}: the request has no identifier. Give an email, name, phone, id or text.")
    distinct = {(kind.reported, " ".join(fold(value).split())): (kind, value) for kind, value in own}
    return [Identifier(position, *pair, shared=pair in shared) for pair in distinct.values()]


def utc_day(moment: datetime) -> date:
    return (moment.astimezone(UTC) if moment.tzinfo else moment).date()


def regime_of(value: str) -> str:
    word = value.strip().lower()
    for regime, spellings in _REGIMES.items():
        if spellings.fullmatch(word):
            return regime
    raise ValueError("write gdpr or ccpa, or leave it empty")


def _day(given: object, where: str, key: str) -> date | None:
    # Pandas' NaT is a datetime that does not equal itself.
    if given is None or given == "" or given != given:
        return None
    try:
        moment = datetime.fromisoformat(given.strip()) if isinstance(given, str) else given
        if isinstance(moment, date):
            return utc_day(moment) if isinstance(moment, datetime) else moment
    except (ValueError, OverflowError):
        pass
    raise InputError(f"{where}, `{key}`: this is no date. Write it as 2026-03-01.")


def particulars_of(request: Request, where: str) -> tuple[date | None, date | None, str, bool]:
    """The request's days of receipt and erasure, its regime and its extension, checked."""
    received, erased = _day(request.received, where, "received"), _day(request.erased, where, "erased")
    # A wrong day of erasure would excuse backups. One day ahead is today in some time zone.
    if erased and erased > datetime.now(UTC).date() + timedelta(days=1):
        raise InputError(f"{where}, `erased`: this date is in the future. Leave it empty until the erasure.")
    if erased and received and erased < received:
        raise InputError(f"{where}, `erased`: this date is before the request was received. Correct one.")
    try:
        regime = regime_of(str(request.regime)) if request.regime else ""
    except ValueError as error:
        raise InputError(f"{where}, `regime`: {error}.") from None
    if request.extension not in (True, False):
        raise InputError(f"{where}, `extension`: give True or False.")
    return received, erased, regime, bool(request.extension)
