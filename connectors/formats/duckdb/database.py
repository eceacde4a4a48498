"""Opens a private copy of a database, so that nothing in it can run or reach out."""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.sql_text import literal, quoted

LOG_SUFFIX = ".wal"
_SETTINGS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "threads": 1,
    "memory_limit": "2GB",
}
_LOG_FIX = "Run CHECKPOINT on the database, or close it cleanly, and scan again."


@dataclass(frozen=True)
class Database:
    connection: Any
    #: It is attached under a name that nothing in it can know, and is not on the search path. So none of
    #: its macros can take the place of a function, or be called by its log.
    name: str

    def rows(self, query: str, *values: object) -> list[Any]:
        return list(self.connection.execute(query, values).fetchall())

    def listing(self, function: str, columns: str, condition: str = "true") -> list[Any]:
        return self.rows(
            f"select {columns} from {function}() where database_name = ? and {condition}", self.name
        )

    def table(self, schema: str, name: str) -> str:
        return quoted(self.name, schema, name)


@contextmanager
def opened(copy: Path) -> Iterator[Database]:
    import duckdb

    try:
        with closing(duckdb.connect(config=dict[str, Any](_SETTINGS))) as connection:
            connection.execute(f"set allowed_directories = [{literal(str(copy.parent))}]")
            connection.execute(
                "set TimeZone = 'UTC'; set enable_external_access = false; set lock_configuration = true"
            )
            database = Database(connection, f"d{secrets.token_hex(8)}")
            connection.execute(f"attach {literal(str(copy))} as {database.name} (type duckdb, read_only)")
            yield database
    except duckdb.Error as error:
        raise _explained(error) from error


def _explained(error: Exception) -> Unreadable:
    """Its messages quote data."""
    if "encrypt" in str(error).partition("\n")[0].lower():
        return Unreadable(Reason.ENCRYPTED, "The database is encrypted.")
    if "replaying WAL" in str(error):
        return Unreadable(
            Reason.UNSUPPORTED, "Its log is damaged, or needs a macro or an extension.", _LOG_FIX
        )
    detail = (
        f"DuckDB could not read it ({type(error).__name__}). It is damaged, newer, or needs an extension."
    )
    return Unreadable(Reason.LIMIT if "Memory" in type(error).__name__ else Reason.DAMAGED, detail)
