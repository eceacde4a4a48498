"""The config's [requests] table: what a requests file does not say about itself."""

import unicodedata
from enum import StrEnum
from typing import Any, Literal

from pydantic import Field, field_validator

from afterdelete.auditor.base.errors import choices
from afterdelete.auditor.config.tables import ConfigTable
from afterdelete.connectors.patterns import regex

_NO_LETTER = regex(r"[\W_]")
DateOrder = Literal["dmy", "mdy", "ymd"]


class ColumnRole(StrEnum):
    """What a column holds. The values are our column names."""

    REQUEST_ID = "request_id"
    EMAIL = "email"
    NAME = "name"
    FIRST_NAME = "first_name"
    MIDDLE_NAME = "middle_name"
    LAST_NAME = "last_name"
    PHONE = "phone"
    ID = "id"
    #: An email, a name or an id, told apart cell by cell.
    IDENTIFIER = "identifier"
    TEXT = "text"
    USERNAME = "username"
    IP = "ip"
    IBAN = "iban"
    ADDRESS = "address"
    SHARED = "shared"
    RECEIVED = "received"
    ERASED = "erased"
    REGIME = "regime"
    EXTENSION = "extension"
    TYPE = "type"
    STATUS = "status"
    TEST = "test"
    IGNORE = "ignore"


NAME_PARTS = frozenset({ColumnRole.FIRST_NAME, ColumnRole.MIDDLE_NAME, ColumnRole.LAST_NAME})
IDENTIFYING = NAME_PARTS | {
    ColumnRole.EMAIL,
    ColumnRole.NAME,
    ColumnRole.PHONE,
    ColumnRole.ID,
    ColumnRole.IDENTIFIER,
    ColumnRole.TEXT,
    ColumnRole.USERNAME,
    ColumnRole.IP,
    ColumnRole.IBAN,
    ColumnRole.ADDRESS,
    ColumnRole.SHARED,
}


def key_of(title: str) -> str:
    """Titles are compared without case, accents, spaces and punctuation."""
    return _NO_LETTER.sub("", unicodedata.normalize("NFKD", title).casefold()) or title.strip()


class RequestLayout(ConfigTable):
    columns: dict[str, ColumnRole] = Field(default_factory=dict)
    encoding: str | None = None
    date_order: DateOrder | None = None
    #: Names, or positions from 1.
    sheet: tuple[str | int, ...] = ()

    @field_validator("columns", mode="before")
    @classmethod
    def _name_our_columns(cls, columns: Any) -> Any:
        if not isinstance(columns, dict):
            raise ValueError('write a table, such as { "Contact" = "email" }')
        roles: dict[str, str] = {}
        for title, role in columns.items():
            if role not in list(ColumnRole):
                fix = choices(str(role), map(str, ColumnRole)).removesuffix(".")
                raise ValueError(f"put the file's title on the left, and our column on the right. {fix}")
            if not (key := key_of(str(title))):
                raise ValueError('a title is empty. Call a column without a title "column 3"')
            if roles.setdefault(key, role) != role:
                raise ValueError("two titles differ only in case or punctuation. Keep one")
        return columns

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding if encoding is not None else "utf-8")
        except (LookupError, ValueError):
            raise ValueError('write an encoding, such as "windows-1252", "gb18030" or "cp932"') from None
        return encoding

    @field_validator("sheet", mode="before")
    @classmethod
    def _name_sheets(cls, given: Any) -> Any:
        sheets = given if isinstance(given, list | tuple) else [given]
        if not all((isinstance(s, str) and s.strip()) or (type(s) is int and s > 0) for s in sheets):
            raise ValueError("write a sheet's name, its position from 1, or a list of these")
        return sheets
