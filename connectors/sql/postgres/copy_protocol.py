"""Reads a range of rows with COPY."""

import ctypes
import inspect
from collections.abc import Iterator
from itertools import islice, repeat, takewhile
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from afterdelete.connectors import fast_path
from afterdelete.connectors.batches import CHUNK_BYTES, Table
from afterdelete.connectors.fast_path import count_lines
from afterdelete.connectors.fast_path.protocol import Kernels
from afterdelete.connectors.formats.copied_rows import CopiedRows
from afterdelete.connectors.interface import Unit
from afterdelete.connectors.sql.postgres.statements import TAG
from afterdelete.connectors.sql.relations import Holds, KeyRange

_WIDEST_ROW = 1000
#: So many are fetched with no Python between them, which halves the time.
_ROWS_AT_ONCE = 64
#: libpq's answer after the last row.
_DONE = -1


def suits(part: KeyRange) -> bool:
    """One statement lasts until its last row is searched, so only for a range that is known to be small."""
    relation, key = part.relation, part.relation.shown_key
    return (
        part.high is not None
        and key in relation.columns
        and bool(key and key.holds is Holds.INTEGER)
        and relation.size < _WIDEST_ROW * relation.rows
        and all(column.holds is not Holds.BYTES for column in relation.columns)
    )


def table_of(data: bytes, rows: int, unit: Unit, key_at: int) -> Table:
    columns = (block := CopiedRows(data, rows, len(unit.columns))).columns
    return block.filled(Table(unit.location, unit.columns, columns, columns[key_at], aliases=unit.aliases))


def read(connection: sa.Connection, unit: Unit, whole: sa.Select[Any]) -> Iterator[Table]:
    """`whole` selects all of the table."""
    import psycopg

    part: KeyRange = unit.detail
    key, query = part.relation.key[0], whole
    # COPY takes no parameters, and a literal would stay in pg_stat_statements.
    for name, bound in (("low", part.low), ("high", part.high)):
        if bound is not None:
            connection.execute(sa.select(sa.func.set_config(f"afterdelete.{name}", str(bound), True)))
            value: sa.ColumnElement[Any] = sa.literal_column(f"current_setting('afterdelete.{name}')::bigint")
            query = query.where(key.sql >= value if name == "low" else key.sql < value)
    # The dialect doubles each percent sign, for a driver that is bypassed here.
    statement = f"COPY ({str(query.compile(connection)).replace('%%', '%')}) TO STDOUT{TAG}"
    try:
        for data in _blocks(connection.connection.driver_connection.pgconn, statement):  # type: ignore[union-attr]
            yield table_of(data, count_lines(data), unit, part.relation.columns.index(key))
    except psycopg.Error as error:
        connection.invalidate()
        raise sa.exc.DBAPIError("COPY", None, error, connection_invalidated=not error.sqlstate) from error
    except BaseException:
        connection.invalidate()  # It is in the middle of the rows.
        raise


def _blocks(wire: Any, statement: str) -> Iterator[bytes]:
    """Through libpq, since psycopg's own reader takes longer for a row than searching it does."""
    from psycopg import errors, pq

    result = wire.exec_(statement.encode())
    if result.status == pq.ExecStatus.COPY_OUT:
        kernels = fast_path.kernels if pq.__impl__ in ("binary", "c") else None
        yield from _fetched_in_c(wire, kernels) if kernels else _fetched(wire)
        result = wire.get_result()
        while wire.get_result() is not None:
            pass
    if result.status != pq.ExecStatus.COMMAND_OK:
        raise errors.error_from_result(result)


def _fetched(wire: Any) -> Iterator[bytes]:
    rows = takewhile(bool, map(itemgetter(1), map(wire.get_copy_data, repeat(0))))
    held, size = list[bytes](), 0
    while some := b"".join(islice(rows, _ROWS_AT_ONCE)):
        held.append(some)
        if (size := size + len(some)) >= CHUNK_BYTES:
            yield b"".join(held)
            held, size = [], 0
    if held:
        yield b"".join(held)


def _fetched_in_c(wire: Any, kernels: Kernels) -> Iterator[bytes]:
    """The functions are looked up through the driver's own module, and so are those of its libpq."""
    from psycopg import OperationalError

    driver, last = ctypes.CDLL(inspect.getfile(type(wire))), 1
    get, free = (
        ctypes.cast(own, ctypes.c_void_p).value or 0 for own in (driver.PQgetCopyData, driver.PQfreemem)
    )
    while last > 0:
        rows, last = kernels.copied_rows(get, free, wire.pgconn_ptr, CHUNK_BYTES)
        if rows:
            yield rows
    if last != _DONE:
        raise OperationalError(f"receiving copy data failed: {wire.get_error_message()}")
