"""Deletes and redacts DuckDB's rows, each only if it is still as it was read, and rewrites the file."""

import os
import shutil
import sys

import duckdb

from afterdelete.connectors.document_cells import is_unchanged, redacted

#: By a column's name: how it was selected, and its type.
Columns = dict[str, tuple[str, str]]


class Database:
    def __init__(self, path: str) -> None:
        if not os.path.exists(path):
            sys.exit(f"There is no database at {path!r}.")
        self.path, self.db = path, duckdb.connect()
        self.db.execute(f"SET TimeZone = 'UTC'; ATTACH {literal(path)} AS used; USE used")

    def change(
        self,
        table: str,
        columns: Columns,
        expected: dict[str, bytes],
        new: dict[str, bytes | None] | None = None,
    ) -> None:
        """Without `new`, the row is deleted."""
        texts = [name for name, (selected, _) in columns.items() if selected.endswith("::VARCHAR")]
        guards = [f"coalesce({columns[name][0]}, '') = ?" for name in texts if name in expected]
        alike = self.db.execute(
            f"SELECT rowid, {', '.join(selected for selected, _ in columns.values())} FROM {table} "
            f"WHERE {' AND '.join(guards) or 'true'}",
            [expected[name].decode() for name in texts if name in expected],
        ).fetchall()
        rows = {rowid: dict(zip(columns, values, strict=True)) for rowid, *values in alike}
        rows = {rowid: row for rowid, row in rows.items() if is_unchanged(row, expected)}
        if not rows:
            print(f"Left alone, since it has changed or was changed already: a row of {table}")
            return
        if self.has_own_rowid(table):
            print(f"Left alone, since a column called rowid hides which row it is: a row of {table}")
            return
        where = f"WHERE rowid IN ({', '.join(map(str, rows))})"
        try:
            if new is None:
                self.db.execute(f"DELETE FROM {table} {where}")
                return
            values = redacted(next(iter(rows.values())), new)
            settings = (f"{quoted(name)} = ?{'::JSON' * ('::JSON::' in columns[name][0])}" for name in values)
            self.db.execute(f"UPDATE {table} SET {', '.join(settings)} {where}", list(values.values()))
        except (duckdb.ConstraintException, duckdb.ConversionException):
            print(f"Left alone, since another row refers to it, or its column refuses that: a row of {table}")

    def has_own_rowid(self, table: str) -> bool:
        query = "SELECT name FROM pragma_table_info(?) WHERE lower(name) = 'rowid'"
        return bool(self.db.execute(query, [table]).fetchall())

    def rewrite(self) -> None:
        """The new file keeps the old one's format, so that whatever could open that still can."""
        if os.path.lexists(clean := f"{self.path}.clean"):
            sys.exit(f"Move {clean!r} away first. The rows are changed, and the file not yet rewritten.")
        query = "SELECT tags['storage_version'] FROM duckdb_databases() WHERE database_name = 'used'"
        version = self.db.execute(query).fetchall()[0][0].split()[0].rstrip("+")
        try:
            self.db.execute(f"ATTACH {literal(clean)} AS clean (STORAGE_VERSION {literal(version)})")
            self.db.execute("COPY FROM DATABASE used TO clean; CHECKPOINT used; CHECKPOINT clean")
            self.db.close()
            shutil.copymode(self.path, clean)
            before = os.stat(self.path)
            if (os.stat(clean).st_uid, os.stat(clean).st_gid) != (before.st_uid, before.st_gid):
                os.chown(clean, before.st_uid, before.st_gid)
            os.replace(clean, self.path)
        except duckdb.ConstraintException:
            sys.exit(
                "The rows are changed, and the file is not rewritten: DuckDB cannot copy a table whose rows "
                "refer to each other. Build the database anew, and insert such rows parents first."
            )
        finally:
            self.db.close()
            for own in filter(os.path.exists, (clean, f"{clean}.wal")):
                os.remove(own)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
