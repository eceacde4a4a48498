"""Reads dates, and settles the order of day and month from all the dates of a file."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from functools import cache
from typing import Any

from afterdelete.auditor.config.request_layout import DateOrder
from afterdelete.auditor.requests.files.table import Remarks
from afterdelete.auditor.requests.request import utc_day
from afterdelete.connectors.patterns import regex

_NUMERIC = regex(r"(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d\d)(?![\d./-])(.*)", re.DOTALL)
_ORDERS: dict[DateOrder, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_ZONES = {"UTC": 0, "GMT": 0, "Z": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_MONTHS = (
    "jan january januar janvier janv enero ene",
    "feb february februar fevrier fevr fev febrero",
    "mar march marz mrz mars marzo",
    "apr april avril avr abril abr",
    "may mai mayo",
    "jun june juni juin junio",
    "jul july juli juillet juil julio",
    "aug august aout agosto ago",
    "sep sept september septembre septiembre",
    "oct october okt oktober octobre octubre",
    "nov november novembre noviembre",
    "dec december dez dezember decembre diciembre dic",
)
_EXCEL_DAY_ZERO = date(1899, 12, 30)
#: A year in two digits must be one in which people could ask for an erasure.
_EARLIEST_SHORT_YEAR = 16


class Ambiguous(ValueError):
    pass


@cache
def _parser() -> Any:
    from dateutil import parser

    class Words(parser.parserinfo):
        MONTHS = [tuple(names.split()) for names in _MONTHS]  # type: ignore[misc]  # noqa: RUF012
        JUMP = [*parser.parserinfo.JUMP, "de", "er", "uhr"]  # noqa: RUF012

    return parser.parser(Words())


class Dates:
    def __init__(self, cells: Iterable[str], order: DateOrder | None, remarks: Remarks) -> None:
        self._order, self._remarks = order, remarks
        self._read: dict[str, date] = {}
        #: For each separator, the orders that fit every date written with it.
        self._fitting: dict[str, set[DateOrder]] = defaultdict(lambda: set(_ORDERS))
        for cell in set(cells):
            if (found := _NUMERIC.match(_plain(cell))) and (days := _days(found)):
                self._fitting[found[2]] &= set(days)

    def read(self, cell: str) -> date:
        if cell not in self._read:
            text = _plain(cell)
            if found := _NUMERIC.match(text):
                text = f"{self._settled(found)}{found[5]}"
            try:
                self._read[cell] = _unambiguous(text)
            except (ValueError, ArithmeticError):
                raise ValueError("this is no whole date. Write it as 2026-03-01") from None
        return self._read[cell]

    def _settled(self, found: re.Match[str]) -> date:
        days = _days(found)
        if not days:
            raise ValueError("there is no such day. Write it as 2026-03-01")
        if self._order:
            if self._order not in days:
                raise Ambiguous("this date does not fit `date_order` in the config's [requests]. Correct one")
            return days[self._order]
        if len(set(days.values())) == 1:
            return next(iter(days.values()))
        orders = self._fitting[found[2]]
        if found[2] == "." and "dmy" in orders:
            return days["dmy"]
        if len({days[order] for order in orders}) != 1:
            raise Ambiguous(
                "this date is ambiguous: the file does not show which part is the day. Write it as "
                '2026-03-01, or set `date_order` in the config\'s [requests] to "dmy" or "mdy"'
            )
        order = min(orders)
        self._remarks.assume(f"Dates were read {_ORDERS[order]}, the only order that fits all of them.")
        return days[order]


def _plain(cell: str) -> str:
    text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", cell)).strip().lstrip("'")
    return re.sub(r"^(\d{4}) ?年 ?(\d\d?) ?月 ?(\d\d?) ?日", r"\1-\2-\3 ", text).strip()


def _days(found: re.Match[str]) -> dict[DateOrder, date]:
    days = {}
    for order in _ORDERS:
        part = dict(zip(order, found.group(1, 3, 4), strict=True))
        year = int(part["y"])
        if len(part["d"]) <= 2 and year >= _EARLIEST_SHORT_YEAR:
            with suppress(ValueError):
                days[order] = date(year + 2000 if year < 100 else year, int(part["m"]), int(part["d"]))
    return days


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if offset is None and name and name not in _ZONES:
        raise ValueError
    return timezone(timedelta(seconds=offset if offset is not None else _ZONES.get(name or "", 0) * 3600))


def _unambiguous(text: str) -> date:
    if re.fullmatch(r"[3-6]\d{4}(?:[.,]\d+)?", text):
        return _EXCEL_DAY_ZERO + timedelta(days=int(text[:5]))
    if re.fullmatch(r"[12]\d{9}(?:\d{3}|\.\d+)?", text):
        return datetime.fromtimestamp(int(text[:10]), UTC).date()
    with suppress(ValueError):
        return utc_day(datetime.fromisoformat(text))
    if not re.match(r"\d{4}([./-]) ?\d\d?\1 ?\d|.*[A-Za-z]{3}", text):
        raise ValueError
    # dateutil reads "GMT+2" as two hours behind, and fills in what a date lacks.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)|\(.*\)$", "", text)
    if (
        not any(_parser().info.month(word) for word in re.findall("[A-Za-z]+", text))
        and not text[:4].isdigit()
    ):
        raise ValueError
    defaults = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001
    dayfirst = not text[:4].isdigit()
    (day,) = {utc_day(_parser().parse(text, d, tzinfos=_zone, dayfirst=dayfirst)) for d in defaults}
    return day
