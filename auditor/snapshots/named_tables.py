"""Which table of which database a batch or a text belongs to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from afterdelete.auditor.config.file import Store
from afterdelete.auditor.matching.characters import encode
from afterdelete.auditor.search.field_roles import plain
from afterdelete.auditor.search.id_places import is_typed_as
from afterdelete.auditor.search.records import names_of
from afterdelete.auditor.snapshots.contents import Columns
from afterdelete.auditor.snapshots.digests import Digester
from afterdelete.auditor.snapshots.index import FRAMEWORK
from afterdelete.auditor.snapshots.sightings import database_name
from afterdelete.connectors import Depth, Location, Table
from afterdelete.connectors.formats.frames import Frame

#: The files of one folder or tar of pg_dump or mongodump are one database.
_PART_OF_A_DUMP = re.compile(r"/?(?<![^/])(?:(?:\d+\.dat|[^/]+\.bson)(?:\.\w+)?|toc\.dat|restore\.sql)\Z")


@dataclass(frozen=True)
class NamedTable:
    location: Location
    names: Sequence[str]
    table: str
    is_current: bool = False
    is_recovered: bool = False
    #: For a table of a database or dump inside a file, a digest of that.
    database: str = ""
    #: The same, if the config says which store that is a copy of.
    copy: str = ""

    @property
    def own_name(self) -> str:
        return self.names[0] if self.database else self.location.place

    @classmethod
    def of_table(cls, table: Table, frame: Frame, store: Store, digester: Digester) -> Self:
        location, names, database = table.location, names_of(table.location, table.aliases), ""
        if table.foreign_keys is not None and location.is_path and not frame.cell:
            file = _PART_OF_A_DUMP.sub("", "/".join([location.place, *location.inner[:-1]]))
            database = digester(b"database", encode(file), encode(location.version or "")).hex()
        is_live = not (location.is_path or frame.cell or table.salvage) and frame.depth is Depth.LIVE
        copy = database if store.keys.backup_of else ""
        return cls(
            location, names, plain(names[0]), is_live or bool(database), bool(table.salvage), database, copy
        )

    @classmethod
    def of_text(cls, location: Location, frame: Frame) -> Self:
        return cls(
            location, names_of(location, frame.aliases), plain(frame.aliases[0]) if frame.aliases else ""
        )

    def has(self, columns: Columns, store: Store) -> bool:
        """Whether they are this very table's. A backup has its original's, under any schema."""
        own, table = self.own_name, columns.table
        if self.copy and columns.store == store.keys.backup_of:
            return not table or is_typed_as(own, table) or is_typed_as(table, own)
        is_this_table = table in (own, "", FRAMEWORK) or (columns.is_as_typed and is_typed_as(own, table))
        if not columns.store:  # A framework's table, of any store but in no file.
            return is_this_table and not self.database
        return is_this_table and columns.store == database_name(store.name, self.database)
