"""Opens a private SQLite file for a scrub, and tells its kinds of table apart."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from afterdelete.auditor.remedies.outcome import DISK_FULL, ScrubError

FULL_TEXT = ("fts3", "fts4", "fts5")
SPATIAL = ("rtree", "rtree_i32")
#: These show other tables, and store nothing.
VIEWING = ("fts5vocab", "fts4aux", "fts3tokenize", "dbstat")
#: The planner's samples of indexed values.
SAMPLES = ("sqlite_stat2", "sqlite_stat3", "sqlite_stat4")

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/|('(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^]]*]|[\w$]+|\S)""", re.DOTALL
)
_LACKING = re.compile(r"(?:no such|unknown) (collation sequence|module|tokenizer|function): (\w{1,40})")
_CAUSES = {
    sqlite3.SQLITE_FULL: DISK_FULL,
    sqlite3.SQLITE_CORRUPT: "The database is damaged.",
    sqlite3.SQLITE_NOTADB: "The database is damaged.",
    sqlite3.SQLITE_IOERR: "SQLite could not read or write a file. A disk may be full.",
}


@dataclass(frozen=True)
class SqliteTable:
    name: str
    #: Empty for an ordinary table.
    module: str = ""
    #: The `content` option of a full-text index, if it has one.
    content: str | None = None
    options: frozenset[str] = frozenset()

    @property
    def rewritten_parts(self) -> list[str]:
        """Its own tables whose rows a scrub changes."""
        if self.module in SPATIAL:
            parts = ["node"]
        elif self.module == "fts5":
            parts = ["data", "idx"] + ["docsize"] * ("columnsize=0" not in self.options)
        elif self.module in FULL_TEXT:
            parts = ["segments", "segdir", "stat"] + ["docsize"] * (self.module == "fts4")
        else:
            parts = []
        return [f"{self.name}_{part}" for part in parts]


@contextmanager
def opened(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(file, isolation_level=None)) as db:
            db.text_factory = lambda data: data.decode("utf-8", "surrogateescape")
            db.executescript(
                "pragma secure_delete = on; pragma synchronous = off; pragma ignore_check_constraints = on"
            )
            yield db
    except sqlite3.Error as error:
        raise ScrubError(_explained(error)) from None


def _explained(error: sqlite3.Error) -> str:
    """SQLite's own message can quote a table's name or a value."""
    if found := _LACKING.search(str(error)):
        return (
            f"The database needs the {found[1]} '{found[2]}', which only its application has. "
            "Run VACUUM INTO from there."
        )
    other = f"SQLite reported {getattr(error, 'sqlite_errorname', type(error).__name__)}."
    return _CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, other)


def relations(db: sqlite3.Connection) -> list[SqliteTable]:
    listed = db.execute("select name, rootpage, sql from sqlite_master where type = 'table' order by name")
    return [SqliteTable(name) if page else _virtual(name, sql) for name, page, sql in listed.fetchall()]


def _virtual(name: str, sql: str) -> SqliteTable:
    tokens = [token.lower() for token in _TOKEN.findall(sql) if token]
    module, *words = (token.strip("'\"`[]") for token in tokens[tokens.index("using") + 1 :])
    options = {
        words[at - 1]: "" if words[at + 1] in (",", ")") else words[at + 1]
        for at, word in enumerate(words)
        if word == "="
    }
    content = None if module == "fts3" else options.get("content")
    return SqliteTable(name, module, content, frozenset(map("=".join, options.items())))


def columns_of(db: sqlite3.Connection, table: str) -> list[str]:
    return [
        name for (name,) in db.execute("select name from pragma_table_xinfo(?) where hidden != 1", [table])
    ]
