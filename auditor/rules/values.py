"""How a rule reads a cell: as a key, as a list of keys, as yes or no."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from afterdelete.auditor.matching.characters import decode, encode, fold

_NULL = {b"", b"null", b"none", b"nan", b"\\n", b"[]", b"{}", b'""'}
_EMPTY = {*_NULL, b"n/a", b"unknown", b"undefined", b"-"}
_NO = {*_NULL, b"0", b"0.0", b"false", b"f", b"no", b"n", b"\0"}
#: What MySQL, Go, PostgreSQL and temporal tables write for a time that has not come.
NEVER = re.compile(rb"0000-00-00|0001-01-01|9999-|-?infinity", re.IGNORECASE)
_YES = {b"1", b"1.0", b"true", b"t", b"yes", b"y", b"\1"}
_WHOLE = re.compile(rb"(-?\d+)\.0+")
_UUID = re.compile(rb"(?:urn:uuid:|\{)?([0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12})\}?", re.IGNORECASE)
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1f]")


def is_filled(cell: bytes) -> bool:
    return len(cell) > 32 or cell.strip().lower() not in _EMPTY


def is_set(cell: bytes) -> bool:
    """Whether a flag is on, or a field such as `deleted_at` has a value."""
    return cell.strip().lower() not in _NO and not NEVER.match(cell)


def plain(cell: bytes) -> str:
    """For comparing words, in which case and spacing make no difference."""
    return " ".join(fold(decode(as_key(cell))).split())


def equals(cell: bytes, wanted: tuple[str, ...]) -> bool:
    return any(
        cell.strip().lower() in (_YES if value.lower() == "true" else _NO)
        if value.lower() in ("true", "false")
        else plain(cell) == plain(encode(value))
        for value in wanted
    )


def is_binary(cell: bytes) -> bool:
    return bool(_CONTROL.search(cell)) or cell.decode(errors="ignore").encode() != cell


def says_something(cell: bytes) -> bool:
    """A list or an object of nothing but empty values does not."""
    if cell[:1] == b"{" and isinstance(members := parsed(cell), dict):
        return any(is_filled(written(value)) for value in members.values())
    return any(map(is_filled, items_of(cell)))


def as_key(cell: bytes) -> bytes:
    """The same for a number or a UUID in any type that a store may give it, and an email in any case."""
    if cell.isdigit():
        return cell
    if len(cell) == 16 and is_binary(cell):
        return cell.hex().encode()
    if not is_filled(cell := cell.strip()):
        return b""
    if uuid := _UUID.fullmatch(cell):
        return uuid[1].replace(b"-", b"").lower()
    if whole := _WHOLE.fullmatch(cell):
        return whole[1]
    return cell.lower() if b"@" in cell else cell


def parsed(cell: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(decode(cell), strict=False)
    return None


def written(value: Any) -> bytes:
    if isinstance(value, dict) and len(value) == 1 and next(iter(value)).startswith("$"):
        return written(*value.values())  # MongoDB wraps its ids and dates.
    if value is None:
        return b""
    return encode(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def items_of(cell: bytes) -> list[bytes]:
    """Those of a JSON list or a PostgreSQL array, or else the cell itself."""
    if cell[:1] == b"[" and isinstance(items := parsed(cell), list):
        return list(map(written, items))
    if cell[:1] == b"{" and cell[-1:] == b"}" and not isinstance(parsed(cell) or None, dict):
        return [quoted or bare for quoted, bare in re.findall(rb'"((?:[^"\\]|\\.)*)"|([^,{}]+)', cell)]
    return [cell]


@lru_cache(maxsize=256)
def id_pattern(pattern: str) -> re.Pattern[bytes]:
    before, after = (b".*?".join(map(re.escape, encode(part).split(b"*"))) for part in pattern.split("{id}"))
    return re.compile(b"%s(.+?)%s" % (before, after), re.DOTALL)
