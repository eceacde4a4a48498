"""The config's [[rules]], with a table of keys for each kind."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from afterdelete.auditor.config.policy import Texts
from afterdelete.auditor.config.tables import ConfigTable, Text
from afterdelete.auditor.rules.times import seconds_in

#: The fields of a file or object itself begin so.
FILE = "file."
Sort = Literal["card", "iban", "national_id", "credential"]


def _share(value: Any) -> float:
    try:
        is_percent = isinstance(value, str) and value.strip().endswith("%")
        share = float(value.strip()[:-1]) / 100 if is_percent else float(value)
    except (TypeError, ValueError):
        share = math.nan
    if isinstance(value, bool) or not 0 <= share <= 1:
        raise ValueError('write a share as "5%" or as 0.05')
    return share


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError('write a time zone such as "Europe/Berlin"') from None
    return name


def _written(value: Any) -> Any:
    values = value if isinstance(value, list | tuple) else [value]
    if not values or not all(isinstance(each, str | int | float) for each in values):
        raise ValueError('write a value or a list of them. Put a name with dots in quotes: "a.b" = 1')
    return tuple(str(each) for each in values)


Period = Annotated[float, BeforeValidator(seconds_in)]
Ttl = Annotated[float, BeforeValidator(lambda value: math.inf if value == "forever" else seconds_in(value))]
Share = Annotated[float, BeforeValidator(_share)]
Where = dict[str, Annotated[tuple[str, ...], BeforeValidator(_written)]]


class KeyFields(ConfigTable):
    """One field, several that only identify together, or the part of one that stands for {id}."""

    field: Annotated[Texts, Field(min_length=1)]
    pattern: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _may_be_a_name(cls, value: Any) -> Any:
        return {"field": value} if isinstance(value, str | list) else value

    @model_validator(mode="after")
    def _has_one_place_for_the_id(self) -> Self:
        if self.pattern and (self.pattern.count("{id}") != 1 or len(self.field) > 1):
            raise ValueError('a `pattern` takes one field, and {id} once, as in "support-{id}"')
        return self


class Rule(ConfigTable):
    #: The keys whose values are names of fields.
    naming: ClassVar[tuple[str, ...]] = ()

    kind: str
    name: Text | None = None
    store: Text
    table: Texts = ()
    path: Texts = ()
    where: Where = Field(default_factory=dict)
    #: Fields that a record need not have.
    optional: Texts = ()
    timezone: Annotated[str, AfterValidator(_zone)] | None = None

    @model_validator(mode="after")
    def _is_about_files_or_records(self) -> Self:
        if self.path and len({name.startswith(FILE) for _, name in self.fields()}) > 1:
            raise ValueError(
                "name either a file's own fields or its records'. For records, give a `timestamp`"
            )
        return self

    def fields(self, of_parent: bool = False) -> Iterator[tuple[str, str]]:
        """Each with the key that names it."""
        for key in ("where", "parent_where", *self.naming):
            if key.startswith("parent_") == of_parent and (value := getattr(self, key, None)):
                names = (
                    value.field
                    if isinstance(value, KeyFields)
                    else [value]
                    if isinstance(value, str)
                    else value
                )
                yield from ((key, name) for name in names)


class Counting(Rule):
    max_count: Annotated[int, Field(ge=0, strict=True)] = 0


class Bounded(Counting):
    max_share: Share | None = None

    @model_validator(mode="after")
    def _has_one_threshold(self) -> Self:
        if self.max_share is not None and "max_count" in self.model_fields_set:
            raise ValueError("give `max_count` or `max_share`, not both")
        return self


class Live(Rule):
    """It is about the records that are in use."""

    ended: Texts = ()
    expires: Text | None = None


class Linked(Rule):
    column: KeyFields | None = None
    parent_store: Text | None = None
    parent_table: Texts = ()
    parent_path: Texts = ()
    parent_column: KeyFields = KeyFields(field=("id",))
    parent_where: Where = Field(default_factory=dict)

    @property
    def has_parent(self) -> bool:
        return bool(self.parent_table or self.parent_path)

    @property
    def needs_parent(self) -> bool:
        return True

    @model_validator(mode="after")
    def _leads_somewhere(self) -> Self:
        if not (self.needs_parent or self.has_parent):
            return self
        if not (self.column and self.has_parent):
            raise ValueError("give the `column` that refers to another record, and that one's `parent_table`")
        if len(self.column.field) != len(self.parent_column.field):
            raise ValueError("`column` and `parent_column` must name the same number of fields")
        return self


class Retention(Bounded):
    naming = ("timestamp", "expires", "sensitivity")

    timestamp: Text | None = None
    ttl: Ttl | None = None
    expires: Text | None = None
    sensitivity: Text | None = None
    ttls: dict[str, Ttl] = Field(default_factory=dict)
    grace: Period = 0

    @model_validator(mode="before")
    @classmethod
    def _files_have_a_time(cls, table: Any) -> Any:
        is_of_files = table.get("path") and not table.keys() & {"table", "timestamp", "expires"}
        return {**table, "timestamp": FILE + "modified"} if is_of_files else table

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        limits = [limit for limit in (self.ttl, *self.ttls.values()) if limit not in (None, math.inf)]
        if bool(self.sensitivity) != bool(self.ttls):
            raise ValueError('`sensitivity` names a field, and goes with ttls = { medical = "15m" }')
        if not (limits or self.expires) or (limits and not self.timestamp):
            raise ValueError("give `timestamp` and `ttl`, or the field in which a record `expires`")
        return self


class SoftDelete(Bounded):
    naming = ("timestamp", "flag")

    timestamp: Text
    flag: Text | None = None
    grace: Period


class Orphans(Bounded, Live, Linked):
    naming = ("column", "ended", "expires", "parent_column", "parent_ended", "parent_expires")

    parent_ended: Texts = ()
    parent_expires: Text | None = None


class Leaks(Bounded, Linked):
    naming = ("owner", "column", "parent_column", "parent_owner")

    owner: KeyFields
    parent_owner: KeyFields


class DeletionLog(Counting, Linked):
    naming = ("action", "actor", "timestamp", "column", "parent_column", "parent_timestamp")

    action: Text
    actor: Text
    timestamp: Text
    actions: Texts = ()
    free_text: Texts = ("reason",)
    grace: Period = 0
    parent_timestamp: Text | None = None


class Forbidden(Counting):
    naming = ("columns",)

    sorts: Annotated[
        tuple[Sort, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v), Field(min_length=1)
    ] = ("card", "iban", "national_id", "credential")
    columns: Texts = ()
    skip_columns: Texts = ()

    @model_validator(mode="after")
    def _reads_every_record(self) -> Self:
        if self.where:
            raise ValueError("this kind reads every record, and takes no `where`")
        return self


class Provenance(Live):
    naming: ClassVar[tuple[str, ...]] = ("source", "ended", "expires")

    source: KeyFields
    min_share: Share = 1


class Erasability(Rule):
    naming = ("owner", "source")

    owner: KeyFields
    source: KeyFields | None = None
    min_share: Share = 1


class Staleness(Rule):
    naming = ("timestamp", "expires", "ended")

    timestamp: Text | None = None
    max_age: Period | None = None
    expires: Text | None = None
    ended: Texts = ()
    max_share: Share = 0

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        if (self.timestamp is None) != (self.max_age is None) or not (self.timestamp or self.expires):
            raise ValueError("give `timestamp` and `max_age`, or the field in which a record `expires`")
        return self


class Contradictions(Bounded, Live):
    naming = ("owner", "topic", "value", "ended", "expires")

    owner: KeyFields
    topic: KeyFields
    value: Text | None = None


class TimeToInvalidate(Linked):
    naming = ("changed", "invalidated", "timestamp", "column", "parent_column", "parent_changed")

    invalidated: Text
    changed: Text | None = None
    timestamp: Text | None = None
    parent_changed: Text | None = None
    max_time: Period
    percentile: Annotated[float, Field(gt=0, le=100)] = 100

    @property
    def needs_parent(self) -> bool:
        return bool(self.parent_changed)

    @model_validator(mode="after")
    def _says_when_it_changed(self) -> Self:
        is_linked = (bool(self.parent_changed), bool(self.timestamp), self.has_parent, not self.changed)
        if len(set(is_linked)) > 1:
            raise ValueError(
                "give either `changed`, or `timestamp` and the `parent_changed` of a `parent_table`"
            )
        return self


KINDS: dict[str, type[Rule]] = {
    "retention": Retention,
    "soft_delete": SoftDelete,
    "orphans": Orphans,
    "erasability": Erasability,
    "leaks": Leaks,
    "deletion_log": DeletionLog,
    "forbidden": Forbidden,
    "staleness": Staleness,
    "contradictions": Contradictions,
    "provenance": Provenance,
    "time_to_invalidate": TimeToInvalidate,
}
