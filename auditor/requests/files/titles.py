"""What the title of a column says about it."""

import re
import unicodedata
from functools import lru_cache

from afterdelete.auditor.config.request_layout import IDENTIFYING, ColumnRole, key_of
from afterdelete.connectors.patterns import regex

# "Date", "Reference", "Contact" and the like are missing on purpose: they could mean anything.
_SYNONYMS = {
    ColumnRole.REQUEST_ID: """request no, request nr, request number, request ref, request reference, req id,
        privacy request id, dsar id, dsr id, Antragsnummer, Anfrage-ID, Anfragenummer, numéro de demande,
        id de la demande, id de solicitud, número de solicitud, 请求编号, 申请编号, 请求ID""",
    ColumnRole.EMAIL: """emails, email address, email addresses, email addr, email id, mail, mail address,
        E-Mail-Adresse, Mailadresse, courriel, adresse e-mail, adresse mail, adresse électronique, correo,
        correo electrónico, dirección de correo, 邮箱, 电子邮箱, 电子邮件, 邮箱地址, 電子郵件, メール,
        メールアドレス""",
    ColumnRole.NAME: """names, full name, legal name, display name, alias, aliases, also known as,
        first and last name, vollständiger Name, Vor- und Nachname, Kundenname, nom, nom complet,
        nom et prénom, nombre, nombre completo, nombre y apellidos, 姓名, 客户姓名, 氏名, 名前, お名前""",
    ColumnRole.FIRST_NAME: """first names, given name, given names, forename, forenames, fname, Vorname,
        prénom, prénoms, nombre de pila, 名, 名字""",
    ColumnRole.MIDDLE_NAME: "middle names, middle initial, zweiter Vorname, deuxième prénom, segundo nombre",
    ColumnRole.LAST_NAME: """surname, family name, lname, maiden name, birth name, Nachname, Familienname,
        Geburtsname, nom de famille, nom de naissance, apellido, apellidos, 姓, 姓氏""",
    ColumnRole.PHONE: """phones, phone number, phone numbers, phone no, telephone, telephone number, tel,
        tel no, mobile, mobile number, mobile no, mobile phone, mobile phone number, cell, cell phone,
        cell phone number, cell number, contact number, landline, msisdn, whatsapp, Telefon, Telefonnummer,
        Rufnummer, Handy, Handynummer, Mobil, Mobilnummer, Mobiltelefon, numéro de téléphone,
        téléphone portable, portable, teléfono, número de teléfono, teléfono móvil, móvil, celular, 电话,
        电话号码, 联系电话, 手机, 手机号, 手机号码, 電話, 電話番号, 携帯電話""",
    ColumnRole.ID: "ids",
    ColumnRole.IDENTIFIER: """identifiers, identity, core identifier, uid, Kundennummer,
        Kundennr, Kunden-ID, Benutzer-ID, Mitgliedsnummer, numéro client, numéro de client,
        id client, identifiant, identifiant client, id de cliente, id cliente, número de cliente,
        id de usuario, 用户ID, 用户编号, 客户ID, 客户编号, 会员号, 顧客ID, 会員番号""",
    ColumnRole.USERNAME: """usernames, login, login name, screen name, Benutzername, nom d'utilisateur,
        nombre de usuario, 用户名""",
    ColumnRole.IP: "ips, ip address, ip addresses, last ip, IP-Adresse, adresse IP, dirección IP, IP地址",
    ColumnRole.IBAN: "ibans, iban number",
    ColumnRole.ADDRESS: """addresses, postal address, street address, mailing address, billing address,
        shipping address, Adresse, Anschrift, adresse postale, dirección, 地址, 住所""",
    ColumnRole.RECEIVED: """date received, received on, received at, received date, time received,
        date of receipt, request date, date of request, date requested, requested on, requested at,
        submitted on, submitted at, date submitted, created at, Eingang, Eingangsdatum, eingegangen am,
        Antragsdatum, reçu le, date de réception, date de la demande, fecha de recepción, fecha de solicitud,
        收到日期, 接收日期, 申请日期, 请求日期, 受付日""",
    ColumnRole.ERASED: """erased on, erased at, erased date, date erased, erasure date, date of erasure,
        deleted on, deleted at, date deleted, deletion date, completed on, completed at, date completed,
        completion date, successfully completed at, gelöscht am, Löschdatum, supprimé le, effacé le,
        date de suppression, date d'effacement, fecha de eliminación, fecha de supresión, fecha de borrado,
        删除日期, 削除日""",
    ColumnRole.REGIME: "regulation, law, jurisdiction",
    ColumnRole.EXTENSION: "extended, deadline extended, Fristverlängerung, prolongation, prórroga, 延期",
    ColumnRole.TYPE: """request type, type of request, action type, policy key, Typ, Antragsart,
        Art der Anfrage, type de demande, tipo, tipo de solicitud, 类型, 请求类型, 申请类型""",
    ColumnRole.STATUS: "request status, statut, estado, 状态",
    ColumnRole.TEST: "is test, is test request, test request",
}
_ROLES = {key_of(role): role for role in ColumnRole if role is not ColumnRole.IGNORE} | {
    key_of(title): role for role, titles in _SYNONYMS.items() for title in titles.split(",")
}
_SUBJECT = "data subject|subject|customer|cust|user|client|member|subscriber|person|consumer|patient|contact"
_QUALIFIER = regex(
    rf"\b(?:{_SUBJECT}|requester|requestor|custom field|your|s|primary|secondary|second|work|home|business|"
    r"personal|private|privat|other|additional|alternate|alternative|alt|old|previous|former|new|current|"
    r"known|optional|required|value|utc|\d\d?)\b"
)
_PERSON_ID = regex(rf"\b(?:{_SUBJECT}|account|external|device) ?(?:id|ids|uuid|identifier|number|no|nr|ref)$")
#: Objects whose members describe the subject, as in `identity.email`.
_HOLDER = regex(r"^(?:subject )?(?:identity|identities|identifiers) (?=.)")
_STAFF = regex(
    r"\b(?:agent|assignee|assigned|reviewer|approver|handler|operator|dpo|staff|admin|representative|lawyer|"
    r"solicitor|caseworker|(?:case|ticket|request|task) (?:owner|manager)|account manager|"
    r"(?:reviewed|approved|denied|handled|processed|completed|closed|verified|erased|deleted|updated|"
    r"modified|exported|prepared|checked|finalized) by|(?:sach)?bearbeiter(?:in)?|bearbeitet von|"
    r"traite par|gestionnaire|agente|asignado a|revisado por)\b|^owner\b|处理人|审核人|负责人|经办人|担当者"
)


def words_of(text: str) -> str:
    """Lower-case words without accents, also from camelCase and snake_case."""
    text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    text = re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", text)
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def is_staff(title: str) -> bool:
    return bool(_STAFF.search(words_of(title)))


@lru_cache(maxsize=4096)
def role_of(title: str) -> ColumnRole | None:
    if role := _ROLES.get(key_of(title)):
        return role
    if is_staff(title):
        return ColumnRole.IGNORE
    words = words_of(re.sub(r"\((?:e?s|optional|required|utc)\)", "", title, flags=re.IGNORECASE))
    if role := _ROLES.get(key_of(words)):
        return role
    if _HOLDER.match(words):
        if words.endswith(" label"):
            return ColumnRole.IGNORE
        role = role_of(_HOLDER.sub("", words).removesuffix(" value"))
        return role if role in IDENTIFYING else role or ColumnRole.IDENTIFIER
    if _PERSON_ID.search(words.removesuffix(" value")):
        return ColumnRole.IDENTIFIER
    # Only identifiers take a qualifier: "Customer status" is not the status of a request.
    role = _ROLES.get(key_of(_QUALIFIER.sub("", words)))
    if role is ColumnRole.NAME and re.search(r"\b(?:business|work|second)\b", words):
        return None
    if role is ColumnRole.ID:
        return ColumnRole.IDENTIFIER
    return role if role in IDENTIFYING - {ColumnRole.TEXT, ColumnRole.SHARED} else None
