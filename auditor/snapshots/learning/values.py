"""Tells which kind of identifier a field's value is, if any."""

import re
from contextlib import suppress
from ipaddress import ip_address

from afterdelete.auditor.matching import file_paths
from afterdelete.auditor.matching.characters import encode, fold
from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.auditor.matching.streets import street_line
from afterdelete.auditor.requests.request import cleaned, is_blank
from afterdelete.auditor.search.field_names import names_a_shared_thing, without_version, words_of
from afterdelete.auditor.search.field_roles import FieldRole, is_alias, is_distinctive, role_of
from afterdelete.auditor.search.labels import speaks_of_a_phone

_EMAIL = re.compile(r"[\w.+'-]{1,64}@[\w-]+(?:\.[\w-]+)+")
_IP = re.compile(r"[\da-fA-F:.\[\]]{7,50}(?:/\d+)?")
_IBAN = re.compile(r"[A-Za-z]{2}\d\d[ A-Za-z0-9]{11,40}")
_PHONE = re.compile(r"[+(]?\d(?:[ ()./-]{0,2}\d){6,14}")
_LOGIN = re.compile(r"@?(?=.*[^\W\d])\w[\w.-]{2,63}")
_NUMBER = re.compile(r"(?=(?:\D*\d){6})[A-Za-z0-9][A-Za-z0-9 -]{7,33}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}")
_FILE_NAME = re.compile(r"[^\n<>{}|*\"]*[^\W_][^\n<>{}|*\"/]*\.(?=\d?[A-Za-z])\w{2,5}")
#: What an application writes where it has no value, or ships itself.
_PLACEHOLDER = re.compile(
    r"(?i)no-?reply|do-?not-?reply|\.invalid\Z|\A(?:deleted|anonym|redacted|removed|unknown|guest\Z|admin\Z)"
)
_SHIPPED = re.compile(
    r"(?i)default|placeholder|blank|no[_-]?(?:image|photo|avatar)|(?:\A|/)(?:static|assets)/"
)
_NO_UPLOAD = re.compile(r"(?i)\.(?:py|js|ts|rb|go|java|css|php|aspx?|jsp|html?|com|org|net|io|example)\Z")
_OF_A_LOGIN = {"username", "login", "handle", "nickname", "benutzername", "用户名"}
_OF_A_STREET = {"address", "addr", "street", "line", "strasse", "anschrift", "adresse", "direccion", "地址"}
_OF_A_FILE = {
    *("file", "filename", "upload", "attachment", "avatar", "photo", "picture", "image", "scan", "document"),
    *("doc", "licence", "license", "resume", "cv", "pdf", "signature", "recording", "export", "receipt"),
    *("thumbnail", "key"),
}
_OF_A_PAGE = {"referer", "referrer", "page", "template", "module", "script", "next", "redirect", "route"}
_OF_AN_OUTSIDE_ID = {"customer", "uid", "sub", "device", "advertising", "anonymous", "visitor", "distinct"}
_OF_A_DOCUMENT = {"ssn", "tax", "passport", "licence", "license", "national", "insurance", "account", "bank"}
_OF_AN_ID = {"id", "uuid", "ref", "number", "no", "nr", "card"}
_OF_A_DEVICE = {"device", "push", "fcm", "apns"}
_NO_VALUE_OF_IT = {"at", "on", "count", "date", "time", "code", "type", "id", "status", "method", "provider"}

Value = tuple[Kind, str]


def identifier_in(field: str, text: str, is_of_a_person: bool = False) -> Value | None:
    """In a row that describes a person, any long id that is not a thing's is theirs in some system."""
    text, words = text.strip(), words_of(without_version(field).rpartition(".")[2])
    if len(text) < 3 or is_blank(text) or _PLACEHOLDER.search(text) or _DATE.match(text):
        return None
    if _EMAIL.fullmatch(text) and not _is_an_image_scale(text):
        return Kind.EMAIL, text
    for kind, shape in ((Kind.IP, _IP), (Kind.IBAN, _IBAN)):
        with suppress(ValueError):
            if shape.fullmatch(text) and "version" not in words:
                return _unless_local(kind, cleaned(kind, text))
    if _is_an_outside_id(field, words, text, is_of_a_person):
        return Kind.ID, text
    if _is_a_file(words, text):
        return Kind.FILE, "/".join(file_paths.parts_of(text))
    if words and words[-1] in _NO_VALUE_OF_IT:
        return None
    if (
        _PHONE.fullmatch(text)
        and len(set(text)) > 3
        and (speaks_of_a_phone(" ".join(words)) or text[0] == "+")
    ):
        return Kind.PHONE, text
    is_a_login = _OF_A_LOGIN.intersection(words[-1:]) or words[-2:] in (("user", "name"), ("screen", "name"))
    if is_a_login and _LOGIN.fullmatch(text):
        return Kind.USERNAME, text.removeprefix("@")
    if is_of_a_street(field) and (line := street_line(text)):
        return Kind.ADDRESS, line
    return None


def is_of_a_street(field: str) -> bool:
    words = set(words_of(without_version(field).rpartition(".")[2]))
    return bool(words & _OF_A_STREET) and not words & {
        "ip",
        "mac",
        "mail",
        "email",
        "wallet",
        "subject",
        "item",
    }


def _is_an_image_scale(text: str) -> bool:
    return bool(re.search(r"@\dx\.\w+\Z", text))


def _unless_local(kind: Kind, value: str) -> Value | None:
    address = ip_address(value) if kind is Kind.IP else None
    return None if address and (address.is_loopback or address.is_unspecified) else (kind, value)


def _is_an_outside_id(field: str, words: tuple[str, ...], text: str, is_of_a_person: bool) -> bool:
    if not (is_distinctive(encode(text.replace("|", ":"))) or _NUMBER.fullmatch(text)) or not words:
        return False
    thing, is_called_an_id = (
        next((w for w in reversed(words) if w not in _OF_AN_ID), ""),
        words[-1] in _OF_AN_ID,
    )
    is_of_a_document = thing in _OF_A_DOCUMENT and (words[-1] != "id" or thing in ("tax", "national"))
    if is_alias(field) or thing in _OF_AN_OUTSIDE_ID or (is_of_a_document and not _FILE_NAME.fullmatch(text)):
        return True
    if words[-1] == "token":
        return bool(_OF_A_DEVICE.intersection(words))
    is_a_key = role_of(field) is not FieldRole.NONE or speaks_of_a_phone(" ".join(words))
    return is_of_a_person and is_called_an_id and not (is_a_key or names_a_shared_thing(field))


def _is_a_file(words: tuple[str, ...], text: str) -> bool:
    *folders, name = file_paths.parts_of(text) or [""]
    if not _FILE_NAME.fullmatch(name) or _NO_UPLOAD.search(name) or _SHIPPED.search(text):
        return False
    if _OF_A_PAGE.intersection(words) or "\n" in text:
        return False
    is_a_path = folders and " " not in "".join(folders) and not text.startswith("http")
    is_named = _OF_A_FILE.intersection(words)
    return bool(is_named or is_a_path or (" " not in text and file_paths.is_generated(fold(name))))
