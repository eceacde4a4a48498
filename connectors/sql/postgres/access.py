"""The ways to a database's raw pages and to the write-ahead log, and which of them the role has."""

from dataclasses import dataclass
from enum import Enum, auto

import sqlalchemy as sa

from afterdelete.connectors.sql.relations import in_text
from afterdelete.connectors.sql_text import quoted

#: Older servers cannot select a range of pages, and would prune the whole table at the first try.
_OLDEST_VERSION = 14

_SETTINGS = sa.text("""
    SELECT current_setting('server_version_num')::int / 10000 AS version,
           current_setting('block_size')::int AS page_size,
           current_setting('wal_block_size')::int AS log_page_size,
           (SELECT setting::int FROM pg_settings WHERE name = 'segment_size') AS pages_per_file,
           (SELECT oid FROM pg_database WHERE datname = current_database()) AS database,
           (SELECT n.nspname FROM pg_extension e JOIN pg_namespace n ON n.oid = e.extnamespace
            WHERE e.extname = 'pageinspect' AND e.extversion !~ '^1[.][0-8]$'
              AND current_setting('is_superuser')::bool) AS pageinspect,
           has_function_privilege('pg_read_binary_file(text, bigint, bigint)', 'EXECUTE') AS reads_files,
           has_function_privilege('pg_read_binary_file(text, bigint, bigint, boolean)', 'EXECUTE')
               AS reads_optional_files,
           has_function_privilege('pg_ls_waldir()', 'EXECUTE') AS lists_log,
           has_table_privilege('pg_statistic', 'SELECT') AND has_schema_privilege('pg_toast', 'USAGE')
               AS reads_all,
           -- A function that anyone else made is not to be called, whatever its name.
           ARRAY(SELECT p.proname::text FROM pg_proc p
                 JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_roles r ON r.oid = p.proowner
                 WHERE n.nspname = 'afterdelete' AND p.prosecdef AND r.rolsuper
                   AND has_schema_privilege(n.oid, 'USAGE') AND has_function_privilege(p.oid, 'EXECUTE'))
               AS wrapped
""")


class Way(Enum):
    PAGEINSPECT = auto()
    WRAPPER = auto()
    FILES = auto()


@dataclass(frozen=True)
class PageAccess:
    version: int
    page_size: int
    log_page_size: int
    pages_per_file: int
    database: int
    to_pages: Way | None
    to_log: Way | None
    #: The role may read the catalogues that hold other tables' values.
    reads_all: bool
    pageinspect_schema: str
    file_reader: str

    @classmethod
    def of(cls, connection: sa.Connection) -> "PageAccess":
        s = connection.execute(_SETTINGS).one()
        reads_files = s.reads_files or s.reads_optional_files
        to_pages = {
            Way.PAGEINSPECT: s.pageinspect,
            Way.WRAPPER: {"pages", "visible_chunks"} <= set(s.wrapped),
            Way.FILES: reads_files and s.reads_all,
        }
        to_log = {Way.FILES: reads_files and s.lists_log, Way.WRAPPER: {"wal_files", "wal"} <= set(s.wrapped)}
        pages, log = (
            next((way for way, is_open in ways.items() if is_open and s.version >= _OLDEST_VERSION), None)
            for ways in (to_pages, to_log)
        )
        reader = f"pg_read_binary_file({{}}, :at, :size{'' if s.reads_files else ', false'})"
        sizes = s.page_size, s.log_page_size, s.pages_per_file
        return cls(s.version, *sizes, s.database, pages, log, s.reads_all, s.pageinspect or "", reader)

    def page_count(self, connection: sa.Connection, oid: int) -> int:
        """Zero for a relation that was dropped meanwhile."""
        size = connection.scalar(sa.text("SELECT pg_relation_size(CAST(:oid AS oid))"), {"oid": oid})
        return int(size or 0) // self.page_size

    def pages(self, connection: sa.Connection, oid: int, first: int, count: int) -> bytes:
        relation = "CAST(CAST(:oid AS oid) AS regclass)"
        last = f"least(CAST(:first AS bigint) + :count, pg_relation_size({relation}) / {self.page_size}) - 1"
        file, at = divmod(first, self.pages_per_file)
        if self.to_pages is Way.WRAPPER:
            query = f"SELECT afterdelete.pages({relation}, CAST(:first AS bigint), CAST(:count AS integer))"
        elif self.to_pages is Way.PAGEINSPECT:
            function = f"{in_text(quoted(self.pageinspect_schema))}.get_raw_page"
            query = f"SELECT {function}({relation}::text, n) FROM generate_series(:first, {last}) n"
        else:
            path = f"pg_relation_filepath({relation}) || '{f'.{file}' if file else ''}'"
            query = f"SELECT {self.file_reader.format(path)} WHERE :first <= {last}"
        values = {"oid": oid, "first": first, "count": count}
        values |= {"at": at * self.page_size, "size": count * self.page_size}
        return b"".join(connection.scalars(sa.text(query), values))

    def visible_rows(self, connection: sa.Connection, oid: int, name: str, first: int, count: int) -> bytes:
        """Six bytes for each row of these pages that a SELECT sees. It may prune them, and no others."""
        if self.to_pages is Way.WRAPPER and name.startswith('"pg_toast".'):
            arguments = "CAST(CAST(:oid AS oid) AS regclass), CAST(:first AS bigint), CAST(:count AS integer)"
            query = f"SELECT afterdelete.visible_chunks({arguments})"
        else:
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off; SET LOCAL jit = off")
            query = (
                f"SELECT string_agg(tidsend(ctid), '') FROM ONLY {in_text(name)} "
                f"WHERE ctid >= '({first},0)' AND ctid < '({first + count},0)'"
            )
        return bytes(connection.scalar(sa.text(query), {"oid": oid, "first": first, "count": count}) or b"")

    def log_files(self, connection: sa.Connection) -> dict[str, int]:
        source = "afterdelete.wal_files()" if self.to_log is Way.WRAPPER else "pg_ls_waldir()"
        query = f"SELECT name, size FROM {source} WHERE name ~ '^[0-9A-F]{{24}}([.]partial)?$'"
        return {name: size for name, size in connection.execute(sa.text(query))}  # noqa: C416

    def log_bytes(self, connection: sa.Connection, name: str, at: int, size: int) -> bytes:
        """Nothing if a checkpoint has removed or renamed the file."""
        wrapped = "afterdelete.wal(CAST(:name AS text), CAST(:at AS bigint), CAST(:size AS integer))"
        call = wrapped if self.to_log is Way.WRAPPER else self.file_reader.format("'pg_wal/' || :name")
        try:
            return bytes(connection.scalar(sa.text(f"SELECT {call}"), {"name": name, "at": at, "size": size}))
        except sa.exc.DBAPIError as error:
            if state_of(error) != "58P01":
                raise
            return b""
        finally:
            connection.rollback()


def state_of(error: sa.exc.DBAPIError) -> str:
    return getattr(error.orig, "sqlstate", None) or getattr(error.orig, "pgcode", None) or ""
