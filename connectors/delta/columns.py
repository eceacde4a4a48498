"""What a table calls its columns. With column mapping, its files and its log call them otherwise."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

_PHYSICAL = "delta.columnMapping.physicalName"


@dataclass(frozen=True)
class Columns:
    #: By the names in files, in lower case: the top-level columns that the table has now.
    live: Mapping[str, str]
    #: The same for nested and dropped ones too.
    known: Mapping[str, str]

    @classmethod
    def of(cls, schemas: Sequence[str]) -> Self:
        """The latest is last."""
        parsed = [json.loads(schema) for schema in schemas]
        live = {_stored_name(field): field["name"] for field in parsed[-1]["fields"]}
        mapped = (field for schema in parsed for field in _fields(schema) if _PHYSICAL in field["metadata"])
        return cls(live, {_stored_name(field): field["name"] for field in mapped} | live)

    def name_of(self, stored: str) -> str:
        return self.known.get(stored.lower(), stored)

    def named(self, batch: Any) -> Iterator[tuple[str, bool, Any]]:
        """Each column's name, whether the table still has it, and its values."""
        for stored, column in zip(batch.schema.names, batch.columns, strict=True):
            is_mapped = (name := self.name_of(stored)) != stored and column.type.num_fields
            yield (
                name,
                stored.lower() in self.live,
                column.view(self._type(column.type)) if is_mapped else column,
            )

    def _type(self, kind: Any) -> Any:
        import pyarrow
        from pyarrow import types

        if types.is_struct(kind):
            return pyarrow.struct(
                [f.with_name(self.name_of(f.name)).with_type(self._type(f.type)) for f in kind]
            )
        if types.is_map(kind):
            return pyarrow.map_(self._type(kind.key_type), self._type(kind.item_type))
        return pyarrow.list_(self._type(kind.value_type)) if types.is_list(kind) else kind


def _stored_name(field: Mapping[str, Any]) -> str:
    return str(field["metadata"].get(_PHYSICAL, field["name"])).lower()


def _fields(kind: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(kind, dict):
        for field in kind.get("fields", ()):
            yield field
            yield from _fields(field["type"])
        for inner in ("elementType", "keyType", "valueType"):
            yield from _fields(kind.get(inner))
