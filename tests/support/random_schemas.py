"""A database of random shape, filled with invented people, in which every row's owner is known."""

import json
import random
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from support.people import EMAIL, NAME

PEOPLE = 8
_TABLES = [
    "orders",
    "notes",
    "tickets",
    "parcels",
    "entries",
    "drafts",
    "ratings",
    "lines",
    "bookings",
    "visits",
]
_ODD_NAMES = ["it's; -- odd", 'say "hi"', "back`tick\\", "two\nlines", "$$ :x %s", "größe"]
_TEXTS = ["plain", "it's 'quoted'", 'a "b" \\ c', "two\nlines\r\n", "100% $$ :x", "雪 ☃", "x" * 400, "", None]
_TYPES = {
    "sqlite": {"bytes": "blob", "json": "text", "time": "datetime", "real": "real"},
    "postgres": {"bytes": "bytea", "json": "jsonb", "time": "timestamptz", "real": "float8"},
    "mysql": {"bytes": "blob", "json": "json", "time": "datetime(6)", "real": "double"},
}


@dataclass
class Link:
    column: str
    parent: "Table"
    is_required: bool
    on_delete: str


@dataclass
class Table:
    name: str
    key: str | None = "integer"
    #: The first says whose a row is. Any other leads to anyone's.
    links: list[Link] = field(default_factory=list)
    #: By name, each column's sort.
    columns: dict[str, str] = field(default_factory=dict)
    #: Each with its owner.
    rows: list[tuple[int, dict]] = field(default_factory=list)
    is_retained: bool = False

    @property
    def names(self):
        return [*["id"] * bool(self.key), *(link.column for link in self.links), *self.columns]


class RandomDatabase:
    def __init__(self, seed, dialect):
        self.pick, self.dialect = (pick := random.Random(seed)), dialect
        self.subject, self.namesake = pick.sample(range(1, PEOPLE + 1), 2)
        self.gives_id, self.takes_snapshot = pick.random() < 0.6, pick.random() < 0.5
        self.users = Table("users", columns={"email": "email", "full_name": "name", "bio": "text"})
        self.users.links = [Link("referred_by", self.users, False, self._action(False))]
        self.tables = [self.users]
        for name in pick.sample(_TABLES, pick.randint(4, 7)):
            self.tables.append(self._table(name))
        for table in self.tables:
            self._fill(table)

    def _action(self, is_required):
        return self.pick.choice(["cascade", "restrict", "no action", *["set null"] * (not is_required)])

    def _table(self, name):
        pick, keyed = self.pick, [table for table in self.tables if table.key and not table.is_retained]
        table = Table(name, pick.choice(["integer", "integer", "varchar(40)", None]))
        parent, is_required = pick.choice([self.users, *keyed]), pick.random() < 0.7
        column = pick.choice(["user_id", "author_id"]) if parent is self.users else f"{parent.name[:-1]}_id"
        table.links.append(Link(column, parent, is_required, self._action(is_required)))
        if parent is self.users and table.key and pick.random() < 0.6:
            table.links.append(Link("parent_id", table, False, self._action(False)))
        if pick.random() < 0.3:
            table.links.append(Link("approved_by", self.users, False, self._action(False)))
        sorts = pick.sample(["bytes", "json", "time", "real", "text"], pick.randint(1, 4))
        titles = [
            pick.choice([f"{sort}_part", odd])
            for sort, odd in zip(sorts, pick.sample(_ODD_NAMES, 4), strict=False)
        ]
        table.columns = {"body": "text", **dict(zip(titles, sorts, strict=True))}
        if parent is self.users and table.key and pick.random() < 0.2:
            table.is_retained, table.links = True, table.links[:1]
            table.columns |= {"billed_to": "name", "contact_email": "email"}
        return table

    def _fill(self, table):
        pick, keys = self.pick, self.pick.sample(range(1, 60), 59)
        parents = table.links[0].parent.rows * 2 if table is not self.users else ()
        for owner, parent in pick.sample(parents, min(len(parents), 24)) or [
            (n, None) for n in range(1, PEOPLE + 1)
        ]:
            key = owner if table is self.users else keys.pop()
            row = {"id": key if table.key == "integer" else f"k'{key}"} if table.key else {}
            for link in table.links:
                anyone = pick.choice([None, *(own["id"] for _, own in link.parent.rows)])
                row[link.column] = parent["id"] if parent and link is table.links[0] else anyone
            table.rows.append(
                (owner, row | {c: self._value(sort, owner) for c, sort in table.columns.items()})
            )

    def _value(self, sort, owner):
        pick = self.pick
        mention = f"Ask {EMAIL} about teapot {pick.randrange(100, 999)}" if pick.random() < 0.15 else None
        return {
            "email": EMAIL if owner == self.subject else f"member{owner}x@example.com",
            "name": NAME
            if owner == self.subject or (self.gives_id and owner == self.namesake)
            else "Omar Quill",
            "text": mention or pick.choice(_TEXTS),
            "json": json.dumps({"remark": mention or pick.choice(_TEXTS), "weights": [0.5, 1e3]}),
            "bytes": b"\x01\x02" + pick.choice([b"\xff\x00'", b"plain", b"\\x00"]),
            "time": str(datetime(2020, 1, 1, tzinfo=None) + timedelta(seconds=pick.random() * 1e8)),  # noqa: DTZ001
            "real": pick.choice([0.1, 1e22, 1 / 3, pick.random() * 1e-7]),
        }[sort]

    def quoted(self, name):
        mark = "`" if self.dialect == "mysql" else '"'
        return mark + name.replace(mark, 2 * mark) + mark

    def create(self, execute):
        types = {
            "text": "text",
            "name": "varchar(80)",
            "email": "varchar(80) not null",
            **_TYPES[self.dialect],
        }
        for table in self.tables:
            parts = [f"id {table.key} primary key"] * bool(table.key)
            parts += [
                f"{link.column} {link.parent.key}{' not null' * link.is_required}" for link in table.links
            ]
            parts += [f"{self.quoted(name)} {types[sort]}" for name, sort in table.columns.items()]
            parts += ["unique (email)"] * (table is self.users)
            parts += [
                f"foreign key ({link.column}) references {self.quoted(link.parent.name)} (id) "
                f"on delete {link.on_delete}"
                for link in table.links
            ]
            execute(f"create table {self.quoted(table.name)} ({', '.join(parts)})")
            marks = ", ".join("?" if self.dialect == "sqlite" else "%s" for _ in table.names)
            for _, row in table.rows:
                execute(
                    f"insert into {self.quoted(table.name)} values ({marks})", [row[n] for n in table.names]
                )

    def contents(self, execute):
        """By table, in an order that a redaction does not change."""
        return {
            table.name: [
                dict(zip(table.names, row, strict=True))
                for row in execute(f"select * from {self.quoted(table.name)}")
            ]
            for table in self.tables
        }

    @property
    def request(self):
        return {"email": EMAIL, "name": NAME} | ({"id": str(self.subject)} if self.gives_id else {})

    @property
    def id_fields(self):
        return ["users.id", "*.user_id", "*.author_id", "*.approved_by", "*.referred_by"]

    @property
    def exemptions(self):
        terms = {"store": "db", "basis": "17(3)(b)", "approver": "Head of Finance", "until": "2099-12-31"}
        kept = [(t.name, [t.links[0].column, "billed_to"]) for t in self.tables if t.is_retained]
        kept += [("users", ["id"])] * bool(kept and self.gives_id)
        return [{"table": table, "columns": columns, **terms} for table, columns in kept]
