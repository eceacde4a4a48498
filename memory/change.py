"""One transaction, and the ways to read and write records in it."""

import hashlib
import json
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from afterdelete.memory import schema
from afterdelete.memory.access import Access
from afterdelete.memory.records import Action
from afterdelete.memory.schema import among, records, without_vector


@dataclass
class Change:
    db: sa.Connection
    now: float

    def rows(self, *conditions: sa.ColumnElement[bool], table: sa.Table = records) -> list[Any]:
        """The oldest first, without their vectors."""
        query = sa.select(*without_vector(table)).where(*conditions)
        return sorted(self.db.execute(query), key=lambda row: row.id)

    def row(self, record_id: int) -> Any:
        return next(iter(self.rows(records.c.id == record_id)), None)

    def insert(self, **values: Any) -> Any:
        values = {"key": str(uuid.uuid4()), "created_at": self.now, "updated_at": self.now, **values}
        return self.db.execute(records.insert().returning(*without_vector(records)), values).one()

    def update(self, ids: Iterable[int], table: sa.Table = records, **values: Any) -> None:
        self.db.execute(table.update().where(among(table.c.id, ids)).values(**values))

    def delete(self, ids: Iterable[int], table: sa.Table = records) -> None:
        self.db.execute(table.delete().where(among(table.c.id, ids)))

    def log(self, action: Action, access: Access, reason: str, ids: Iterable[int]) -> None:
        """`reason` is one of this package's own words, so no content can get in."""
        if ids := sorted(ids):
            self.db.exec_driver_sql(
                f"insert into {schema.log.name}(at, action, actor, task, reason, ids) "
                "values (?, ?, ?, ?, ?, ?)",
                (self.now, action, access.actor, access.task, reason, json.dumps(ids)),
            )

    def setting(self, name: str) -> Any:
        query = f"select value from {schema.settings.name} where name = ?"
        value = self.db.exec_driver_sql(query, (name,)).scalar()
        return json.loads(value) if isinstance(value, str) else value

    def set(self, **values: Any) -> None:
        rows = [{"name": name, "value": value} for name, value in values.items()]
        self.db.execute(schema.settings.insert().prefix_with("or replace"), rows)

    def request_compaction(self) -> str:
        """Each request is another, so that a compaction which began before it does not count for it."""
        self.set(must_compact=(request := str(uuid.uuid4())))
        return request

    def alias(self, *names: str) -> str:
        """Stands for a user or their conversation in a row that may outlast them."""
        if "salt" not in self.db.info:
            self.db.info["salt"] = bytes.fromhex(self.setting("salt"))
        return hashlib.blake2b(
            json.dumps(names).encode(), key=self.db.info["salt"], digest_size=12
        ).hexdigest()
