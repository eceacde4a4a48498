"""The little of SQL that dumps are written in."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from afterdelete.connectors.patterns import regex

_PART = rb"""(?:"(?:[^"]|"")++"|`(?:[^`]|``)++`|\[[^\]]++\]|[\w$\x80-\xff]++)"""
_TABLE = rb"(?P<table>%s(?:\.%s){0,2})" % (_PART, _PART)
_COLUMNS = rb"\s*+(?:\(\s*+(?P<columns>%s(?:\s*+,\s*+%s)*+)\s*+\)\s*+)?" % (_PART, _PART)
COPY = regex(rb"COPY " + _TABLE + _COLUMNS + rb"FROM stdin;\r?\n", re.IGNORECASE)
INSERT = regex(
    rb"(?:INSERT|REPLACE)\s++(?:(?:\w++\s++){0,3}?INTO\s++|(?=[\[`]))"
    + _TABLE
    + _COLUMNS
    + rb"(?:OVERRIDING SYSTEM VALUE\s++)?VALUES?\s*+(?=\()",
    re.IGNORECASE,
)
_CREATE = regex(
    rb"CREATE\s+(?:\w+\s+){0,3}?TABLE\s+(?:IF NOT EXISTS\s+)?" + _TABLE + rb"\s*\(", re.IGNORECASE
)
_ALTER = regex(rb"ALTER\s+TABLE\s+(?:ONLY\s+|IF EXISTS\s+)*" + _TABLE, re.IGNORECASE)
_NAMES = rb"\(\s*+(?P<%s>" + _PART + rb"(?:\s*+,\s*+" + _PART + rb")*+)\s*+\)"
#: A constraint, or a column's definition up to the word.
_FOREIGN_KEY = regex(
    rb"(?:FOREIGN\s+KEY\s*+%s|[(,]\s*+(?!CONSTRAINT\b|FOREIGN\b)(?P<column>%s)(?:[^,()]|\([^()]{0,200}\)){0,300}?)"
    rb"\s*+\bREFERENCES\s++%s\s*+(?:%s)?" % (_NAMES % b"columns", _PART, _TABLE, _NAMES % b"targets"),
    re.IGNORECASE,
)
_TOKEN = regex(rb"""'(?:[^'\\]|\\.)*+'|--[^\n]*+|%s|[(),]""" % _PART, re.DOTALL)
_NO_CONSTRAINT = rb"(?!(?i:check|references|default|as)\b)" + _PART
#: `key text` and `index numeric(5, 2)` are columns, and `key name (a, b)` is none.
_NO_COLUMN = regex(
    rb"(?:primary|foreign)\s+key\b|(?:unique|constraint)\b|period\s+for\b|(?:check|exclude)\s*(?:\(|using\b)"
    rb"|(?:key|index|fulltext|spatial)\b(?:\s*%s){0,3}\s*\(\s*(?!\d|max\b)" % _NO_CONSTRAINT,
    re.IGNORECASE,
)
_MYSQL_ESCAPES = {b"0": b"\0", b"b": b"\b", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"Z": b"\x1a"}
_BACKSLASHED = regex(rb"\\(.)", re.DOTALL)
_STRING_PREFIX, _CAST = regex(rb"(?:_\w+ ?|[NnEe])(?=')"), regex(rb"'::[\w ]+\Z")
_ESCAPED_BYTEA = regex(rb"(?:[^\\]++|\\\\[0-3][0-7]{2}|\\{4})++")
_HEX = regex(rb"(?:0x|[xX]'|'\\x)((?:[0-9a-fA-F]{2})++)(?:'(?:::bytea)?)?")


def names_in(text: bytes) -> list[str]:
    return [_unquoted(part) for part in re.findall(_PART, text)]


def name_of(text: bytes) -> str:
    return ".".join(names_in(text))


def _unquoted(part: bytes) -> str:
    inner = part[1:-1].replace(part[-1:] * 2, part[-1:]) if part[:1] in b'"`[' else part
    return inner.decode("utf-8", "surrogateescape")


def created_table(text: bytes) -> tuple[str, list[str]] | None:
    """The name and the columns, if the text starts with a CREATE TABLE."""
    if not (create := _CREATE.match(text)):
        return None
    columns, level, is_first = list[str](), 1, True
    for found in _TOKEN.finditer(text, create.end()):
        token = found[0]
        level += (token == b"(") - (token == b")")
        if not level:
            return name_of(create["table"]), columns
        if not token.startswith(b"--"):
            if is_first and not _NO_COLUMN.match(text, found.start()):
                columns.append(_unquoted(token))
            is_first = token == b"," and level == 1
    return None


def foreign_keys_in(text: bytes) -> tuple[str, list[tuple[str, str, str]]] | None:
    """The table and its keys, if the text starts with a CREATE or ALTER TABLE. A target may be unnamed."""
    if not (start := _CREATE.match(text) or _ALTER.match(text)):
        return None
    statement, keys = re.split(rb";[ \r]*\n", text, maxsplit=1)[0], []
    for found in (
        _FOREIGN_KEY.finditer(statement, start.end() - 1) if b"references" in statement.lower() else ()
    ):
        columns = names_in(found["columns"] or found["column"])
        targets = names_in(found["targets"]) if found["targets"] else [""]
        keys += [
            (column, name_of(found["table"]), own) for column, own in zip(columns, targets, strict=False)
        ]
    return name_of(start["table"]), keys


def copied_cells(column: Sequence[bytes]) -> Sequence[bytes]:
    """COPY's other escapes stay: the matcher undoes them."""
    if b"\\" not in b"".join(column):
        return column
    return [b"" if cell == b"\\N" else _bytea(cell) if b"\\\\" in cell else cell for cell in column]


def _bytea(cell: bytes) -> bytes:
    """In hex, or in the older escape format, which has to hold a control byte to be told from text."""
    try:
        if cell.startswith(b"\\\\x"):
            return bytes.fromhex(cell[3:].decode())
        if cell.isascii() and re.search(rb"\\\\0[0-3][0-7]", cell) and _ESCAPED_BYTEA.fullmatch(cell):
            return cell.replace(b"\\\\", b"\\").decode("unicode_escape").encode("latin-1")
        return cell
    except ValueError:
        return cell


class Dialect(NamedTuple):
    row: re.Pattern[bytes]
    values: re.Pattern[bytes]
    value: re.Pattern[bytes]
    has_backslashes: bool

    @classmethod
    def with_strings(cls, string: bytes, has_backslashes: bool) -> "Dialect":
        call = rb"\((?:%s|[^'()]++|\((?:%s|[^'()]++)*+\))*+\)" % (string, string)
        value = rb"(?:%s|[^'(),]++|%s)++" % (string, call)
        values = rb"\((?P<values>(?:%s|,)++)\)" % value
        row = values + rb"\s*+(?:ON CONFLICT DO NOTHING)?(?P<end>[,;])\s*+"
        return cls(
            regex(row, re.DOTALL),
            regex(values, re.DOTALL),
            regex(value, re.DOTALL),
            has_backslashes,
        )

    def cells(self, values: bytes) -> list[bytes]:
        return [
            value if value.isdigit() else self._cell(value.strip()) for value in self.value.findall(values)
        ]

    def _cell(self, value: bytes) -> bytes:
        if digits := _HEX.fullmatch(value):
            return bytes.fromhex(digits[1].decode())
        if value[:1] != b"'" and (prefix := _STRING_PREFIX.match(value)):
            value = value[prefix.end() :]
        if value[-1:] != b"'" and (cast := _CAST.search(value)):
            value = value[: cast.start() + 1]
        if not (value.startswith(b"'") and value.endswith(b"'")):
            return b"" if value == b"NULL" else value
        if self.has_backslashes and b"\\" in value:
            return _BACKSLASHED.sub(lambda found: _MYSQL_ESCAPES.get(found[1], found[1]), value[1:-1])
        return value[1:-1] if self.has_backslashes else value[1:-1].replace(b"''", b"'")


_MYSQL = Dialect.with_strings(rb"'(?:[^'\\]++|\\.)*+'", has_backslashes=True)
_STANDARD = Dialect.with_strings(rb"'[^']*+'", has_backslashes=False)


def dialect_of(table: bytes) -> Dialect:
    return _MYSQL if table.startswith(b"`") else _STANDARD
