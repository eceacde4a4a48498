"""What a field's name says of its value, where the config does not."""

import re
from collections.abc import Collection, Iterable, Mapping
from enum import Enum, auto
from functools import lru_cache

from afterdelete.auditor.search.labels import simplified
from afterdelete.connectors.patterns import regex

#: A field that is one address.
EMAIL = regex(rb"\s*[\w.+'-]{1,64}@[\w.-]{3,255}\s*")
_PEOPLE = (
    "user|customer|client|member|account|person|patient|subscriber|employee|profile|contact|buyer|student"
    "|kunden?|(?:be)?nutzer|mitglied(?:er|s)?|mitarbeiter|utilisateur|membre|abonne|cliente|usuario|socio|miembro"
    "|utente|utenti|clienti|utilizador|klant|gebruiker|klient|uzytkownik|kund|anvandare|bruger|用户|客户|会员"
)
_PEOPLE_TABLE = regex(rf"(?:\w+_)?(?:(?:{_PEOPLE})(?:s|en|表)?|people)")
#: As django-simple-history, Envers and triggers name the old versions of a table's rows.
_HISTORY_TABLE = regex(
    r"(\w+_)?historical_?(\w+)|()(\w+?)_(?:histor(?:y|ies)|hist|aud|audits?|versions?|revisions?|archive|log)"
)
#: Beside one of these, a history table's `id` is that of the row whose version it holds.
_VERSION_KEYS = {"history_id", "rev", "revision_id", "version_id", "transaction_id", "audit_id", "valid_from"}
_ID = "_?(?:id|uuid|nr|nummer|编号)"
#: As in `id_client` and `numero_de_cliente`.
_ID_FIRST = rf"(?:id|numero|num|codigo|codice)_(?:d[eiou]l?_)?(?:{_PEOPLE})"
_REFERENCE = regex(
    rf"(?:\w+_)?({_PEOPLE}|owner|author|sender|creator|actor|by)(?:{_ID})|(?:id|numero)_({_PEOPLE})"
    r"|(?:created|updated|modified)_(by)|(uid)|(?:\w+_)?(author|owner)"
)
#: These words mean a person whatever the table of people is called.
_ANY_PERSON = {"user", "person", "owner", "author", "sender", "creator", "actor", "by", "uid"}
_DISTINCTIVE = regex(rb"(?=(?:\D*\d){2})(?=(?:[^a-z]*[a-z]){2})[\w.:/@+=-]{10,128}|\d{15,40}", re.IGNORECASE)
_UUID = regex(rb"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_HANDLER = regex(
    r"(?:\w+_)?(?:(?:approved|updated|modified|edited|deleted|changed|handled|closed|verified)_by|approver"
    r"|assignee|assigned_to|history_user)(?:_id)?"
)
#: As in {"user": {"id": 7}}, and in MongoDB's embedded documents and references.
_INNER_ID = regex(r"\.[_$]?id\Z")
_NO_KEY = regex(rb"\d{4}-\d\d-\d\d.*|[0-]+|.*@.*\..*")


class FieldRole(Enum):
    OWN_ID = auto()
    #: Whose record it is.
    OWNER = auto()
    #: Someone else who has to do with it.
    THIRD_PARTY = auto()
    THREAD = auto()
    #: The id of a memory, a message or a document.
    OBJECT = auto()
    #: A path of keys, of which the owner's id may be one.
    NAMESPACE = auto()
    #: Words that programs wrote, and that strangers share.
    TECHNICAL = auto()
    NONE = auto()


_ROLES = {
    FieldRole.OWN_ID: "_?id|uuid|guid|key|pk",
    FieldRole.THIRD_PARTY: r"(?:.*_)?(?:refer(?!ence)\w*|invit\w*|manager|approv\w*|assign\w*|review\w*|"
    r"emergency|friend|partner|spouse|guardian|recipient|follow\w*|mention\w*|"
    r"cc|bcc|(?:updated|modified|edited|deleted|changed)_by|history_user|whodunnit|receiver)(?:_.*)?|to(?:_.*)?",
    FieldRole.OWNER: rf"(?:(?:{_PEOPLE}|owner|author|sender|creator|from_user)(?:{_ID}|_?email)|"
    rf"{_ID_FIRST}|courriel|correo(?:_electronico)?|e_?mail_?adresse|benutzername|邮箱|用户名|"
    rf"owner|created_by(?:{_ID})?|user|uid|username|e_?mail(?:_?address)?)",
    FieldRole.THREAD: rf"(?:thread|session|conversation|chat|run){_ID}|\w+_thread(?:{_ID})?",
    FieldRole.OBJECT: f"(?:memory|message|msg|(?:ref_|source_|parent_)?doc(?:ument)?|chunk|public|external)"
    f"{_ID}|(?:s3|object|storage|file|blob)_key",
    FieldRole.NAMESPACE: "prefix|namespace|session_scope",
    FieldRole.TECHNICAL: r"(?:.*_)?(?:user_?agent|ua|url|uri|path|stack(?:_?trace)?|"
    r"traceback|schema|sql|query_plan)",
}
_PATTERNS = {role: regex(pattern) for role, pattern in _ROLES.items()}


@lru_cache(maxsize=10_000)
def plain(name: str) -> str:
    """`metadata.userId` is `user_id`, and `public.users` is `users`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", name.rpartition(".")[2]).lower()


def _unaccented(name: str) -> str:
    return plain(name) if name.isascii() else simplified(plain(name))


@lru_cache(maxsize=10_000)
def role_of(field: str) -> FieldRole:
    *outer, name = _INNER_ID.sub(".id", field).split(".")
    if outer and plain(name) in ("id", "uuid", "email"):  # As in {"user": {"id": 7}}.
        inner = role_of(f"{outer[-1]}_{name}")
        if inner is not FieldRole.NONE or plain(name) != "email":
            return inner
    role = next(
        (role for role, pattern in _PATTERNS.items() if pattern.fullmatch(_unaccented(name))), FieldRole.NONE
    )
    if outer and role_of(outer[-1]) is FieldRole.THIRD_PARTY:
        return FieldRole.THIRD_PARTY
    return FieldRole.NONE if outer and role is FieldRole.OWN_ID else role


def is_people_table(table: str) -> bool:
    return bool(_PEOPLE_TABLE.fullmatch(_unaccented(table)))


def history_of(table: str) -> tuple[str, str] | None:
    """The prefix and the name of the table whose old rows this one seems to keep."""
    found = _HISTORY_TABLE.fullmatch(plain(table))
    return found and (found[1] or "", found[2] or found[4])


def versioned_table(table: str, columns: Mapping[str, Collection[str]]) -> str | None:
    """The table whose `id` this one's is, since it keeps the old versions of those rows."""
    if (
        not (named := history_of(table))
        or "id" not in columns[table]
        or _VERSION_KEYS.isdisjoint(columns[table])
    ):
        return None
    prefix, name = named
    own = [other for other in columns if plain(other) in (prefix + name, name)]
    originals = own or [other for other in columns if plain(other).endswith(f"_{name}")]
    return originals[0] if len(originals) == 1 and "id" in columns[originals[0]] else None


def _referred_to(field: str) -> str | None:
    """`customer`, for `customer_id` and for `customer.id`."""
    name = _INNER_ID.sub("_id", field)
    found = _REFERENCE.fullmatch(_unaccented(name))
    return found and next(filter(None, found.groups()))


def means_any_person(field: str) -> bool:
    return _referred_to(field) in _ANY_PERSON


def is_named_for_a_person(field: str, tables: Iterable[str] = ()) -> bool:
    """As `user_id` is, and `customer_id` if one of these tables or columns is named for customers."""
    word = _referred_to(field)
    return word in _ANY_PERSON or any(
        word and re.search(rf"(?<![a-z]){word}(?:s|en)?(?![a-z])", simplified(name)) for name in tables
    )


def means_the_person(column: str, table: str) -> bool:
    """Whether a row that refers to this table of people is about the person, and not just by them."""
    stem = re.sub(rf"\Aid_|(?:{_ID})\Z", "", _unaccented(column))
    return stem in ("", "owner", "uid") or bool(re.fullmatch(_PEOPLE, stem)) or stem in plain(table)


class TableSort(Enum):
    """Of table, by the last word of its name."""

    THREADS = "thread|conversation|chat|session|dialog"
    #: What hangs on a thread.
    TURNS = "message|turn|checkpoint|summar(?:y|ie)|histor(?:y|ie)|memor(?:y|ie)|attachment|feedback|run"
    #: A person's own addresses and logins, and no address book.
    IDENTITIES = "email|email_?address(?:e)?|identit(?:y|ie)|login|credential|social_?account|profile"
    MEMBERS = "member|membership|participant|collaborator|user"
    #: They say that someone has used a thing, which does not make it theirs.
    USES = "view|like|bookmark|favou?rite|read|click|visit|share|permission|citation|download|rating|event"

    #: A row refers to these, and they are a part of it unless another's row does too.
    PARTS = r"\w*address(?:e)?|blob|file|attachment|upload|image|photo|avatar|payment_?method|bank_?account"
    #: They say who changed what, and are filed under whoever did.
    CHANGES = (
        r"\w*log(?:_?entr(?:y|ie))?|audit(?:_?trail)?|version|revision|histor(?:y|ie)|change|activit(?:y|ie)"
    )

    def has(self, table: str) -> bool:
        return bool(re.fullmatch(rf"(?:\w+_)?(?:{self.value})s?", plain(table)))


def claiming_roles(names_a_record: bool) -> set[FieldRole]:
    """Those of the fields in which a stranger's record has a key as its own, and does not just quote it."""
    return {FieldRole.OWN_ID} if names_a_record else {*FieldRole} - {FieldRole.THIRD_PARTY}


def is_alias(column: str) -> bool:
    """In a person's own row: their id in another system, as `stripe_customer_id` or `auth0_sub`."""
    return bool(re.fullmatch(rf"(?:\w+_(?:customer|user)|public|external){_ID}|(?:\w+_)?sub", plain(column)))


def is_a_handler(column: str) -> bool:
    """Whoever approved or edited a record has no part in it, as a reviewer or a recipient has."""
    return bool(_HANDLER.fullmatch(plain(column)))


def is_byline(column: str) -> bool:
    return bool(re.fullmatch("(?:author|commenter|guest)(?:_?name|_?email)?|sender_?email", plain(column)))


def keys_inside(field: str, value: bytes) -> set[bytes]:
    if role_of(field) is not FieldRole.OWN_ID and plain(field) not in (
        "source",
        "path",
        "file",
        "filename",
        "uri",
    ):
        return set()
    return {*_UUID.findall(value), re.sub(rb"[_:#-]+(?:chunk[_-]?)?\d{1,5}\Z", b"", value)} - {value}


def is_distinctive(value: bytes) -> bool:
    """Whether no other thing is likely to have the same key."""
    return bool(_UUID.fullmatch(value) or _DISTINCTIVE.fullmatch(value)) and not _NO_KEY.fullmatch(value)
