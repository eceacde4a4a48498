"""Which columns refer to which: foreign keys, and the links that the config declares."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from afterdelete.auditor.base.errors import choices
from afterdelete.auditor.config.keys import LinkKeys
from afterdelete.auditor.engine.store_run import StoreRun
from afterdelete.auditor.search.field_roles import (
    FieldRole,
    is_named_for_a_person,
    is_people_table,
    means_any_person,
    plain,
    role_of,
    versioned_table,
)
from afterdelete.auditor.search.id_places import IdPlaces, covers, is_typed_as
from afterdelete.auditor.snapshots.contents import Columns
from afterdelete.auditor.snapshots.ownership import Tables
from afterdelete.auditor.snapshots.sightings import Traces, database_name, store_of


class ColumnLink(NamedTuple):
    child: Columns
    parent: Columns
    #: Only the config says so.
    is_declared: bool = False
    #: Only the column's name says so.
    is_guess: bool = False


def _ends(link: ColumnLink) -> tuple[object, ...]:
    return tuple((end.store, end.table, end.names) for end in (link.child, link.parent))


class Links:
    def __init__(self, runs: Sequence[StoreRun], declared: Sequence[LinkKeys]) -> None:
        #: By store or by database in a file, each table's columns.
        self._columns: dict[str, dict[str, set[str]]] = {run.store.name: defaultdict(set) for run in runs}
        keys = []
        for run in runs:
            store, traces = run.store.name, run.tally.of(Traces)
            listed = (
                ("", place.place, c.lower()) for place, unit in run.tables.items() for c in unit.columns
            )
            for database, table, column in (*listed, *traces.columns_seen):
                self._columns.setdefault(database_name(store, database), defaultdict(set))[table].add(column)
            keys += [(store, location.place, unit.foreign_keys) for location, unit in run.tables.items()]
            keys += [(database_name(store, d), table, own) for d, table, own in sorted(traces.foreign_keys)]
        for run in runs:  # A live store may have lost a foreign key that its backup still has.
            original = run.store.keys.backup_of or ""
            for _, table, own in sorted(run.tally.of(Traces).foreign_keys):
                if twin := self.twin(original, table):
                    twins = [
                        (column, self.twin(original, parent) or parent, key) for column, parent, key in own
                    ]
                    keys.append((original, twin, twins))
        #: Each with its store. They name no identifier, but for what the config itself says.
        self.problems: list[tuple[str, str]] = []
        each = (link for own in keys if own[0] in self._columns for link in self._foreign_keys(*own))
        links = list({_ends(link): link for link in each}.values())
        #: By table, those with a foreign key that are named like a person's id.
        self.keyed_columns: dict[str, set[str]] = defaultdict(set)
        for link in (
            link for link in links if is_named_for_a_person(link.child.names[0], [link.child.names[0]])
        ):
            self.keyed_columns[plain(link.child.table)].add(link.child.names[0])
        known = {_ends(link) for link in links}
        for link in (*self._histories(), *self._declared(declared), *self._by_id_fields(runs)):
            links += [link] * (_ends(link) not in known)
            known.add(_ends(link))
        self._children: dict[tuple[str, str], list[ColumnLink]] = defaultdict(list)
        self._parents: dict[tuple[str, str], list[ColumnLink]] = defaultdict(list)
        self.tables = Tables(defaultdict(list), defaultdict(list))
        for link in links:
            self._children[link.parent.store, link.parent.table].append(link)
            self._parents[link.child.store, link.child.table].append(link)
        for link in links:
            if self.is_of_people(link.parent.store, link.parent.table):
                self.tables.people_columns[plain(link.child.table)] += link.child.names
        self._guesses: dict[tuple[str, str], list[ColumnLink]] = defaultdict(list)
        for link in self._by_names(runs):
            self._guesses[link.parent.store, link.parent.table].append(link)

    def guessed_children_of(self, store: str, table: str) -> Sequence[ColumnLink]:
        return self._guesses.get((store, table), ())

    def children_of(self, store: str, table: str) -> Sequence[ColumnLink]:
        return self._children.get((store, table), ())

    def parents_of(self, store: str, table: str) -> Sequence[ColumnLink]:
        return self._parents.get((store, table), ())

    def is_of_people(self, store: str, table: str) -> bool:
        owners = (role_of(link.child.names[0]) is FieldRole.OWNER for link in self.children_of(store, table))
        return is_people_table(table) or any(owners)

    def tables_with(self, store: str, column: str) -> list[str]:
        return sorted(table for table, columns in self._columns[store].items() if column in columns)

    def tables_for(self, store: str, word: str) -> list[str]:
        """Those that are named for this thing."""
        names = (word, f"{word}s", f"{word}es", f"{word[:-1]}ies")
        return [table for own in names for table in self._by_last_word.get((store, own), ())]

    @cached_property
    def _by_last_word(self) -> dict[tuple[str, str], list[str]]:
        tables = defaultdict(list)
        for store, own in self._columns.items():
            for table in own:
                tables[store, plain(table).rpartition("_")[2]].append(table)
        return tables

    def _by_names(self, runs: Sequence[StoreRun]) -> Iterator[ColumnLink]:
        """`order_id` without a foreign key, beside one table of orders. `user_id` may cross stores."""
        stores = {run.store.name: IdPlaces(run.store.keys, ()) for run in runs}
        everywhere = [(store, table) for store in stores for table in self._people_in(store)]
        for store, tables in self._columns.items():
            places, people = (
                stores[store_of(store)],
                [(store, own) for own in self._people_in(store)],
            )
            for table, columns in tables.items():
                linked = {name for link in self.parents_of(store, table) for name in link.child.names}
                for column in sorted(columns - linked):
                    if means_any_person(column):
                        parents = people or everywhere * (store in stores)
                    else:
                        word = column.removesuffix("_id").rpartition("_")[2] if column.endswith("_id") else ""
                        parents = [
                            (store, own) for own in self.tables_for(store, word) if word and own != table
                        ]
                    if len(parents) != 1 or "id" not in self._columns[parents[0][0]][parents[0][1]]:
                        continue
                    if not places.is_excluded([table, plain(table)], column):
                        parent = Columns(store=parents[0][0], table=parents[0][1], names=("id",))
                        yield ColumnLink(
                            Columns(store=store, table=table, names=(column,)), parent, is_guess=True
                        )

    def _people_in(self, store: str) -> list[str]:
        """Of several such tables, that of users."""
        people = [table for table in self._columns[store] if is_people_table(table)]
        return [table for table in people if table in self.tables_for(store, "user")] or people

    def twin(self, store: str, table: str) -> str | None:
        """The live table of which this is a copy. A dump may or may not name the schema."""
        names = (table, table.partition(".")[2]) if store in self._columns else ()
        return next(filter(None, (self._table(store, name) for name in names if name)), None)

    def _histories(self) -> Iterator[ColumnLink]:
        """A table of old versions has no foreign key, since it outlives its rows."""
        for store, tables in self._columns.items():
            for table in tables:
                if original := versioned_table(table, tables):
                    child, parent = (Columns(store=store, table=t, names=("id",)) for t in (table, original))
                    yield ColumnLink(child, parent)

    def _by_id_fields(self, runs: Sequence[StoreRun]) -> Iterator[ColumnLink]:
        """They say where one kind of id lives. It is that of the one table of people that they name."""
        homes, children = [], []
        for run in runs:
            store, patterns, places = run.store.name, run.store.keys.id_fields, IdPlaces(run.store.keys, ())
            for table, columns in self._columns[store].items():
                for column in sorted(c for c in columns if places.patterns_for([table, plain(table)], c)):
                    if role_of(column) is FieldRole.OWN_ID and is_people_table(table):
                        homes.append(Columns(store=store, table=table, names=(column,)))
                    elif role_of(column) is not FieldRole.OWN_ID:
                        # Also in a table that the deletion itself makes, such as an archive.
                        is_anywhere = any(covers(pattern, ["\0"], column) for pattern in patterns)
                        is_anywhere &= not run.store.keys.not_id_fields
                        children.append(
                            Columns(store=store, table="" if is_anywhere else table, names=(column,))
                        )
        for position, child in enumerate(children if len(homes) == 1 else ()):
            if child not in children[:position]:
                yield ColumnLink(child, homes[0], is_declared=True)

    def _table(self, store: str, name: str) -> str | None:
        tables = self._columns[store]
        fitting = [table for table in tables if table.lower() == name.lower()] or [
            table for table in tables if is_typed_as(table, name)
        ]
        return min(fitting, key=lambda table: (not table.startswith("public."), table), default=None)

    def _foreign_keys(
        self, store: str, child: str, keys: Sequence[tuple[str, str, str]]
    ) -> Iterator[ColumnLink]:
        by_parent = defaultdict(list)
        for column, table, target in keys:
            by_parent[self._table(store, table) or table].append((column.lower(), target.lower()))
        for parent, pairs in by_parent.items():
            # Pairs that all have different targets are one key of several columns.
            is_one_key = (
                len({target for _, target in pairs}) == len(pairs) > 1 and "id" not in dict(pairs).values()
            )
            for key in [pairs] if is_one_key else [[pair] for pair in pairs]:
                own, targets = zip(*key, strict=True)
                yield ColumnLink(
                    Columns(store=store, table=child, names=own),
                    Columns(store=store, table=parent, names=targets),
                )

    def _declared(self, declared: Sequence[LinkKeys]) -> Iterator[ColumnLink]:
        for number, link in enumerate(declared, 1):
            ends = (
                (link.store, link.table, link.column),
                (link.parent_store or link.store, link.parent_table, link.parent_column),
            )
            if all(store in self._columns for store, _, _ in ends):
                child, parent = (self._end(number, *end) for end in ends)
                if child and parent:
                    yield ColumnLink(child, parent, is_declared=True)

    def _end(self, number: int, store: str, name: str, column: str) -> Columns | None:
        table = self._table(store, name)
        if table and column.lower() in self._columns[store][table]:
            return Columns(store=store, table=table, names=(column.lower(),))
        what = "column" if table else "table"
        wrong, known = (column, self._columns[store][table]) if table else (name, self._columns[store])
        self.problems.append(
            (store, f"links[{number}] names no such {what}. {choices(wrong, sorted(known))}")
        )
        return None
