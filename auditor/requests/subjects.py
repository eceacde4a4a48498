"""The requests of one audit, ready to be searched for and to be named in evidence."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from os import PathLike
from pathlib import Path

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.request_layout import RequestLayout
from afterdelete.auditor.matching.characters import fold
from afterdelete.auditor.matching.identifiers import Identifier
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.matching.name_parts import resembles
from afterdelete.auditor.requests.files.table import LeftOutRow as LeftOutRow
from afterdelete.auditor.requests.files.table import Remarks
from afterdelete.auditor.requests.request import Request, identifiers_of, particulars_of

Requests = str | PathLike[str] | Request | Sequence[Request]

_PERSON_PREFIX = re.compile(r"^(?:user|uid|cust|customer|member|account)[\W_]*")


@dataclass(frozen=True)
class Subject:
    request_id: str
    row: int
    identifiers: Sequence[Identifier]
    received: date | None = None
    erased: date | None = None
    regime: str = ""
    extension: bool = False
    #: The day on which the person signed up again. Only the register knows it.
    returned: date | None = None


@dataclass(frozen=True)
class Subjects:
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
        safe = [subject.request_id if _is_safe(subject, masker) else "" for subject in self.each]
        taken = set(safe)
        for position, subject in enumerate(self.each):
            if not safe[position]:
                safe[position] = f"row-{subject.row}"
                while safe[position] in taken:
                    safe[position] += "+"
                taken.add(safe[position])  # Two sheets have the same row numbers.
        return safe


def _is_safe(subject: Subject, masker: Masker) -> bool:
    text = subject.request_id
    words = set(re.findall(r"\w+", fold(text)))
    return not (
        masker.label(text) != text
        or resembles(text, subject.identifiers)
        or re.fullmatch(r"[+0(][\d ().-]{9,}|(\d[ .-])?\d{3}[ .-]\d{3}[ .-]\d{4}", text)
        or any(fold(i.value) == _PERSON_PREFIX.sub("", fold(text)) for i in subject.identifiers)
        or any(fold(i.value) == fold(text) for i in subject.identifiers)
        or any(
            not i.is_number and set(re.findall(r"\w+", fold(i.value))) <= words for i in subject.identifiers
        )
    )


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
