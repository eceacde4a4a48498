"""Periods as the config writes them, and moments as stores do. Both become seconds."""

import math
import re
from collections.abc import Sequence
from datetime import datetime, tzinfo
from email.utils import parsedate_to_datetime

import numpy as np

from afterdelete.auditor.matching.edits import Array

_UNITS = {
    "s|secs?|seconds?": 1,
    "m|mins?|minutes?": 60,
    "h|hours?": 3600,
    "d|days?": 86_400,
    "w|weeks?": 7 * 86_400,
    "y|years?": 365 * 86_400,
}
_NO_MOMENT = re.compile(rb"|null|none|nat|0(?:\.0*)?|\\n|(?:0000-00-00|0001-01-01).*", re.IGNORECASE)
_NUMBER = re.compile(r"\d+(?:\.\d*)?(?:e\+?\d+)?")
_COMPACT = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)([0-2]\d[0-5]\d[0-5]\d)?")
#: From 1998 to 5138. So the same digits are never both seconds and milliseconds, and the times of .NET and of
#: Apple, which count from other years, are unreadable and do not pass for old.
_EPOCH_SECONDS = (9e8, 1e11)
_JULIAN_DAYS, _JULIAN_1970 = (2_440_000, 2_500_000), 2_440_587.5


def seconds_in(period: object) -> float:
    found = re.fullmatch(
        r"([0-9]{1,9}(?:\.[0-9]+)?) ?([a-z]+)", str(period).strip().replace("M", "?").lower()
    )
    for names, seconds in _UNITS.items():
        if found and re.fullmatch(names, found[2]):
            return float(found[1]) * seconds
    raise ValueError('write a number and its unit, such as "15m", "12h", "30d", "6w" or "2y"')


def moments(cells: Sequence[bytes], zone: tzinfo) -> tuple[Array, Array]:
    """Seconds since 1970, with NaN for none, and which cells hold something that is no time."""
    known = {cell: _moment(cell.strip(b' \t\r"'), zone) for cell in set(cells)}
    values = np.array([known[cell] for cell in cells], float)
    unreadable = values == -math.inf
    values[unreadable] = math.nan
    return values, unreadable


def _moment(cell: bytes, zone: tzinfo) -> float:
    if _NO_MOMENT.fullmatch(cell):
        return math.nan
    if cell == b"infinity":
        return math.inf
    try:
        text = cell.decode("ascii")
        if compact := _COMPACT.fullmatch(text):
            text = "T".join(filter(None, compact.groups()))
        elif _NUMBER.fullmatch(text):
            return _of_number(float(text))
        if text[3:5] == ", ":  # As in mail and HTTP.
            return parsedate_to_datetime(text).timestamp()
        if not text[-1].isdigit():  # Go and Java name the zone after its offset.
            text = re.sub(r"(?<=[+-]\d{4}) [A-Z]{3,5}\Z|(?<=[Z\d])\[[\w/+-]+\]\Z", "", text)
            text = re.sub(r"(?i) ?(?:z|utc|gmt)\Z", "+00:00", text)
        moment = datetime.fromisoformat(text.replace(" +", "+").replace(" -", "-"))
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    except (ValueError, OverflowError):
        return -math.inf


def _of_number(number: float) -> float:
    if _JULIAN_DAYS[0] <= number < _JULIAN_DAYS[1]:  # SQLite's julianday().
        return (number - _JULIAN_1970) * 86_400
    for per_second in (1, 1e3, 1e6, 1e9):
        if _EPOCH_SECONDS[0] <= number / per_second < _EPOCH_SECONDS[1]:
            return number / per_second
    return -math.inf
