"""The config's tables that state a policy."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from afterdelete.auditor.config.tables import ConfigTable, Text
from afterdelete.reports.model import GapReason, Regime, Role

_DAYS_IN = {"d": 1, "w": 7, "y": 365}


def days_in(period: object) -> int:
    found = re.fullmatch(r"([0-9]{1,5}) ?(d|w|y|days?|weeks?|years?)", str(period).strip().lower())
    if not found or int(found[1]) * _DAYS_IN[found[2][0]] > 36_500:
        raise ValueError('write days, weeks or years, such as "35d", "6w" or "1y", up to 100 years')
    return int(found[1]) * _DAYS_IN[found[2][0]]


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_texts(keys: Any) -> Any:
    return list(map(str, keys)) if isinstance(keys, list) else keys


def _not_a_number(value: Any) -> Any:
    """Pydantic would take a number for seconds since 1970."""
    if isinstance(value, int | float) or str(value).isdecimal():
        raise ValueError("write a date, such as 2030-12-31")
    return value


def _is_a_finding_id(text: str) -> str:
    if not re.fullmatch("[0-9a-f]{16}", text):
        raise ValueError("write the finding's id, as the report prints it under the finding")
    return text


Days = Annotated[int, BeforeValidator(days_in)]
Day = Annotated[date, BeforeValidator(_not_a_number)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_as_list)]
Count = Annotated[int, Field(ge=1)]


class ControllerKeys(ConfigTable):
    name: Text | None = None
    contact: Text | None = None
    regime: Annotated[Regime, BeforeValidator(lambda value: str(value).lower())] = "gdpr"


class ExemptionKeys(ConfigTable):
    store: str
    table: Text | None = None
    columns: Texts = ()
    path: Text | None = None
    form: (
        Literal["hash", "email", "name", "phone", "id", "text", "username", "ip", "iban", "address", "file"]
        | None
    ) = None
    #: Empty is all of them.
    requests: Texts = ()
    description: Text | None = None
    basis: Text
    approver: Text
    until: Day | None = None
    review: Day | None = None

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if bool(self.table) == bool(self.path) or (self.path and self.columns):
            raise ValueError("give either `table` and `columns`, or `path`")
        if self.table and not self.columns:
            raise ValueError('list the `columns` that must be kept, or write columns = ["*"] for all')
        if not (self.until or self.review):
            raise ValueError("give the day on which it ends (`until`) or is looked at again (`review`)")
        if "requests" in self.model_fields_set and not self.requests:
            raise ValueError("name at least one of the `requests`, or remove the key to cover all")
        return self


class DismissalKeys(ConfigTable):
    finding: Annotated[str, AfterValidator(_is_a_finding_id)]
    #: What was looked at. Anything beyond it brings the finding back.
    status: Literal["fail", "review"] = "review"
    count: Count
    rows: Annotated[tuple[str, ...], BeforeValidator(_as_texts)] = ()
    reason: Text
    expires: Day


class AcceptedGapKeys(ConfigTable):
    store: str
    location: str
    gap: GapReason
    reason: Text
    count: Count | None = None
    expires: date | None = None


class SystemKeys(ConfigTable):
    name: Text
    role: Role = "system"
    owner: Text | None = None
    note: Text | None = None
