"""The requests of one audit, ready to be searched for and to be named in evidence."""

import re
from collections.abc import Hashable, Sequence
from datetime import date, timedelta
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.request_layout import RequestLayout
from afterdelete.auditor.matching.characters import fold
from afterdelete.auditor.matching.identifiers import Identifier
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.matching.name_parts import resembles
from afterdelete.auditor.requests.files.table import LeftOutRow as LeftOutRow
from afterdelete.auditor.requests.files.table import Remarks
from afterdelete.auditor.requests.request import Request, identifiers_of, particulars_of
from afterdelete.connectors.patterns import regex

Requests = str | PathLike[str] | Request | Sequence[Request]

_PERSON_PREFIX = regex(r"^(?:user|uid|cust|customer|member|account)[\W_]*")
_PHONE_SHAPE = regex(r"[+0(][\d ().-]{9,}|(\d[ .-])?\d{3}[ .-]\d{3}[ .-]\d{4}")
_WORD = regex(r"\w+")
#: Too few letters in a row to be part of a name.
_NO_NAME = regex(r"(?:[0-9_-]|[A-Za-z]{1,2}(?![A-Za-z]))*")
#: Nothing in it can escape, quote or join what stands beside it.
_PLAIN = regex(r"[\w-]{1,64}", re.ASCII)
_IDS_AT_ONCE = 100


class Subject(NamedTuple):
    request_id: str
    row: int
    identifiers: Sequence[Identifier]
    received: date | None = None
    erased: date | None = None
    regime: str = ""
    extension: bool = False
    #: The day on which the person signed up again. Only the register knows it.
    returned: date | None = None

    @property
    def likeness(self) -> Hashable:
        """All that a report says of the request itself, but for its id."""
        kinds = [identifier.kind for identifier in self.identifiers]
        return self.received, self.erased, self.regime, self.extension, self.returned, *kinds


class Subjects(NamedTuple):
    each: Sequence[Subject] = ()
    ignored_columns: Sequence[str] = ()
    left_out: Sequence[LeftOutRow] = ()
    #: What had to be assumed in reading the file, in sentences.
    assumptions: Sequence[str] = ()

    @property
    def identifiers(self) -> list[Identifier]:
        return [identifier for subject in self.each for identifier in subject.identifiers]

    def public_ids(self, masker: Masker) -> list[str]:
        """The row number stands in for a request id that is missing, or is an identifier itself."""
        masked = _masked([subject.request_id for subject in self.each if subject.request_id], masker)
        safe = ["" if own.request_id in masked or _gives_away(own) else own.request_id for own in self.each]
        taken = set(safe)
        for position, subject in enumerate(self.each):
            if not safe[position]:
                safe[position] = f"row-{subject.row}"
                while safe[position] in taken:
                    safe[position] += "+"
                taken.add(safe[position])  # Two sheets have the same row numbers.
        return safe


def _masked(ids: list[str], masker: Masker) -> set[str]:
    """Plain ones are tried together, and alone only if something in them is masked."""
    plain = list(filter(_PLAIN.fullmatch, ids))
    suspects = {*ids} - {*plain}
    for some in (plain[at : at + _IDS_AT_ONCE] for at in range(0, len(plain), _IDS_AT_ONCE)):
        # With a word between, so that two numbers do not read as one.
        if masker.label(text := " / zq / ".join(some)) != text:
            suspects.update(some)
    return {text for text in suspects if masker.label(text) != text}


def _gives_away(subject: Subject) -> bool:
    """Whether its request id says who it is, in a way that masking lets through."""
    if not (text := subject.request_id):
        return False
    if _PHONE_SHAPE.fullmatch(text) or (
        not _NO_NAME.fullmatch(text) and resembles(text, subject.identifiers)
    ):
        return True
    folded = fold(text)
    words, wholes = set(_WORD.findall(folded)), (folded, _PERSON_PREFIX.sub("", folded))
    for identifier in subject.identifiers:
        if (first := (value := fold(identifier.value))[:1]).isalnum() and first not in folded:
            continue
        if value in wholes or (words.issuperset(_WORD.findall(value)) and not identifier.is_number):
            return True
    return False


def load_subjects(requests: Requests, layout: RequestLayout | None = None) -> Subjects:
    remarks = Remarks()
    if isinstance(requests, str | PathLike):
        from afterdelete.auditor.requests.files.reader import read_requests

        placed = read_requests(Path(requests), layout or RequestLayout(), remarks)
    else:
        given = [requests] if isinstance(requests, Request) else requests
        placed = [(number, f"request {number}", request) for number, request in enumerate(given, 1)]
    if not placed:
        raise InputError("There is no request. Give at least one.")
    named = [request.request_id for _, _, request in placed if request.request_id]
    if len(set(named)) < len(named):
        raise InputError(
            "Two requests have the same request_id. Put one person's identifiers in one request."
        )
    each = [
        Subject(
            request.request_id, row, identifiers_of(request, position, where), *particulars_of(request, where)
        )
        for position, (row, where, request) in enumerate(placed)
    ]
    return Subjects(each, list(dict.fromkeys(remarks.ignored_columns)), remarks.left_out, remarks.assumptions)


def deadline(received: date, regime: str, extension: bool) -> date:
    """A deadline on a weekend or holiday is not moved, since that depends on the country."""
    from dateutil.relativedelta import relativedelta

    if regime == "ccpa":
        return received + timedelta(90 if extension else 45)
    return received + relativedelta(months=3 if extension else 1)
