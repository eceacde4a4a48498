"""What the names of a field and of its table say about whose value it holds."""

import re
from enum import IntEnum
from functools import lru_cache

from afterdelete.auditor.search.field_roles import TableSort, history_of, is_people_table
from afterdelete.auditor.search.labels import simplified


class Whose(IntEnum):
    """Of several signs, the lowest decides."""

    ANOTHERS = 0
    UNKNOWN = 1
    THEIRS = 2


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{'|'.join(words.split())})(?:e?s)?")


_STRANGERS = _any_of(
    r"""refer(?!ence)\w* invit\w* recipient receiver addressee to from cc bcc by reply sender
    gift\w* friend emergency spouse partner guardian parent child children kin relative manager
    supervisor boss approv\w* reviewer assign\w* agent admin staff support moderator doctor
    physician lawyer landlord payee payer beneficiar\w* counterpart\w* creditor debtor merchant
    seller vendor supplier store warehouse pickup courier driver server host proxy gateway
    upstream destination target blocked blocklist reported mention\w* follow\w* guest attendee
    participant passenger dependent collaborator colleague lead candidate other peer callee
    empfaenger empfanger destinataire destinatario parrain filleul 收件人 收货人 推荐人 邀请人"""
)
_STRANGERS_TABLES = _any_of(
    "contact book share sharing seat outbox inbox message mail sms call transfer payout forward report block"
)
_OF_CORRESPONDENCE = _any_of("sent outgoing outbound incoming inbound received blocked invited forwarded")
_OWN = _any_of(
    """old new previous prev former earlier original current last first primary secondary second
    third backup recovery alt alternate alternative additional extra work home personal private
    business mobile cell billing shipping delivery mailing postal contact login signin sign in
    signup registration user customer account member buyer profile unconfirmed unverified
    verified confirmed pending normalized normalised canonical notification newsletter receipt
    invoice paypal value before after id number no nr e mail email address addr street line
    phone telephone tel fax whatsapp msisdn iban bank name username handle screen detail data
    metadata meta change object field attribute property properties info setting preference
    trait claim payload alte neue adresse telefon handy strasse anschrift courriel correo
    telefono author comment 邮箱 电话 手机 地址"""
)
#: These only say which version of a value it is.
_VERSIONS = frozenset({"old", "new", "from", "to", "before", "after", "previous", "current", "value"})
_CHANGES = _any_of(r"change\w* diff old previous before")
#: A value there names something that many people may have to do with.
_SHARED_THINGS = _any_of(
    """product sku ean isbn gtin variant price plan tier model version release build commit revision tenant
    org organi[sz]ation company workspace team group project agent assistant bot app application client
    template coupon promo discount voucher campaign utm category tag currency region zone cluster node host
    server instance worker queue bucket collection index namespace channel role policy feature flag
    experiment course lesson venue flight route shop store merchant seller vendor type kind status code
    error exception locale hash checksum digest etag md sha fingerprint password secret salt signature token
    nonce"""
)
_SHARED_TABLES = _any_of("account room board household family families forum page setting config option")
_OWN_THINGS = _any_of(
    r"""file upload attachment doc\w* chunk segment node vector embedding point memory image photo scan
    media blob payment charge intent invoice subscription mandate order shipment tracking ticket customer
    task job"""
)
_PERSONAL = _any_of(
    r"""\w*name birth\w* born dob age gender sex address addr street city town zip zipcode
    postcode postal phone mobile tel mail email iban ssn passport national\w* tax bio about
    lat\w* lon lng longitude ip avatar photo geburt\w* strasse plz ort naissance prenom nom
    adresse nacimiento nombre apellido direccion 姓名 生日 地址"""
)
_NAME_PART = _any_of("given family middle maiden full display nick legal")
_HOUSEKEEPING = re.compile(
    r"creat|updat|modif|join|insert|regist|last_(?:login|seen|sign)|timestamp|history_"
)


@lru_cache(maxsize=10_000)
def words_of(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W\d_]+", simplified(name)))


def _has(words: re.Pattern[str], name: str) -> bool:
    return any(map(words.fullmatch, words_of(name)))


@lru_cache(maxsize=10_000)
def without_version(field: str) -> str:
    """`changes.email.from` is `changes.email`."""
    *outer, last = field.split(".")
    is_of_a_field = outer and (last.lower() not in ("from", "to") or _has(_CHANGES, field))
    return ".".join(outer) if is_of_a_field and last.lower() in _VERSIONS else field


def is_a_change(field: str) -> bool:
    return _has(_CHANGES, field)


def names_a_stranger(field: str) -> bool:
    return _has(_STRANGERS, without_version(field))


@lru_cache(maxsize=10_000)
def whose_field(field: str) -> Whose:
    """`billing_email` is theirs, and `accountant_email` may be anyone's."""
    if names_a_stranger(field):
        return Whose.ANOTHERS
    parts = without_version(field).split(".")
    words = [word for part in (parts[1:] or parts)[-2:] for word in words_of(part)]
    return Whose.THEIRS if all(map(_OWN.fullmatch, words)) else Whose.UNKNOWN


@lru_cache(maxsize=1000)
def keeps_own_details(table: str) -> bool:
    """A table of people's addresses and logins, or of the old versions of those and of their own rows."""
    original = (history_of(table) or ("", ""))[1]
    is_of_details = is_people_table(original) or any(map(TableSort.IDENTITIES.has, (table, original)))
    return is_of_details and not _has(_OF_CORRESPONDENCE, table)


def describes_a_person(table: str) -> bool:
    return is_people_table(table) or keeps_own_details(table)


@lru_cache(maxsize=1000)
def lists_strangers(table: str) -> bool:
    """Its rows are filed under a person, and are about other people."""
    last = words_of(table)[-1:]
    if _has(_OF_CORRESPONDENCE, table):
        return True
    return bool(last) and any(words.fullmatch(last[0]) for words in (_STRANGERS, _STRANGERS_TABLES))


@lru_cache(maxsize=10_000)
def names_a_shared_thing(field: str) -> bool:
    """By its last word but `id`: `index_node_id` is a node of the person's, and `product.id` is a product."""
    words = [
        w for w in words_of(field) if w not in ("id", "uuid", "guid", "ref", "key", "name", "number", "no")
    ]
    if "api" in words[-1:] or words_of(field)[-2:] == ("node", "name"):
        return True
    return bool(words and _SHARED_THINGS.fullmatch(words[-1]) and not _OWN_THINGS.fullmatch(words[-1]))


def names_an_own_thing(field: str) -> bool:
    return _has(_OWN_THINGS, field.rpartition(".")[2])


@lru_cache(maxsize=10_000)
def is_personal(column: str) -> bool:
    """Whether it describes a person, and so tells who they were even if others have the same value."""
    words = words_of(column)
    is_of_a_thing = (
        "name" in words[1:] and not all(map(_OWN.fullmatch, words)) and not _has(_NAME_PART, column)
    )
    return _has(_PERSONAL, column) and not is_of_a_thing


def is_housekeeping(column: str) -> bool:
    return bool(_HOUSEKEEPING.search(simplified(column)))


@lru_cache(maxsize=1000)
def holds_shared_things(table: str) -> bool:
    """As a table of products or teams does. A row there may name a person without being theirs."""
    last = "".join(words_of(table)[-1:])
    is_shared = _SHARED_THINGS.fullmatch(re.sub(r"ies\Z", "y", last)) or _SHARED_TABLES.fullmatch(last)
    return bool(is_shared) and not _OWN_THINGS.fullmatch(last)
