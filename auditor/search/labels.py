"""The field names, in the main European languages and Chinese, for the parts of a name and for a phone."""

import re
from enum import Enum, auto
from functools import lru_cache

from afterdelete.auditor.matching.characters import bare, fold
from afterdelete.connectors.patterns import regex


class NamePart(Enum):
    GIVEN = auto()
    MIDDLE = auto()
    FAMILY = auto()
    #: Beside "Vorname" it is the family name, and beside "surname" the given one.
    EITHER = auto()


# Without accents, and with `_` between words. The first that fits counts.
_PARTS = {
    NamePart.MIDDLE: "middle(?:_?(?:names?|initial))?|mname|zweiter_?vorname|deuxieme_?prenom|segundo_?nombre"
    "|tussenvoegsel|patronymic|отчество",
    NamePart.GIVEN: "(?:first|given|fore|christian)_?names?|f_?name|name_?first|first|given|vorname"
    "|rufname|prenoms?|nombre_de_pila|primer_?nombre|primeiro_?nome|nome_?proprio|voornaam|fornamn|fornavn"
    "|etunimi|imie|keresztnev|prenume|имя|名字|名",
    NamePart.FAMILY: "(?:last|family|sur|maiden|birth)_?name|l_?name|name_?last|last|family|sn|nachname"
    "|(?:familien|geburts|zu)_?name|nom_?(?:de_)?(?:famille|naissance|usage)|(?:(?:primer|segundo)_?)?apellidos?"
    "(?:_?(?:[12]|[pm]aterno))?|cognome|sobrenome|apelido|achternaam|efternamn|e[ft]ternavn|sukunimi|nazwisko"
    "|prijmeni|vezeteknev|фамилия|姓氏|姓",
    NamePart.EITHER: "name|nom|nombres?|nome|naam|namn|navn|jmeno|nume",
}
_PATTERNS = {part: regex(rf"(.*?)(?<![a-z0-9])(?:{words})(?![a-z0-9])(.*)") for part, words in _PARTS.items()}
_PHONE = regex(
    r"phone|mobil|(?<![a-z])(?:tel|tlf|tfno|cell|fax|sms|gsm|call(?:e[der]|s|ing)?|dial\w*|ani|dnis)(?![a-z])"
    r"|telef|msisdn|whatsapp|handy|rufnummer|portable|movil|cell?ular|telemovel|puhelin|landline"
    r"|contact_?(?:no|num)|телефон|电话|電話|手机|手機|联系方式"
)


def simplified(name: str) -> str:
    """`billingFirstName`, `Billing first name` and `Prénom` as `billing_first_name` and `prenom`."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return "_".join("".join(map(bare, fold(apart))).split())


@lru_cache(maxsize=10_000)
def name_part(field: str) -> tuple[NamePart, tuple[str, str]] | None:
    """Also what stands around the label. The parts of one name have that in common."""
    name = simplified(field)
    for part, pattern in _PATTERNS.items():
        if found := pattern.fullmatch(name):
            # As in {"name": {"first": …}}.
            return part, (found[1].removesuffix("name_").strip("_"), found[2].strip("_"))
    return None


def speaks_of_a_phone(text: str) -> bool:
    return bool(_PHONE.search(simplified(text)))
