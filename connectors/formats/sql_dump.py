"""Reads the rows of a dump in SQL: pg_dump's COPY blocks, and the INSERTs of any database.

Whatever it does not understand is searched as text, so a misreading can cost a column's name and no data.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from afterdelete.connectors.batches import CHUNK_BYTES, Gap, Location, Reason, Table
from afterdelete.connectors.fast_path import count_lines
from afterdelete.connectors.formats import sql_syntax as syntax
from afterdelete.connectors.formats.copied_rows import CopiedRows, ends_of_cells
from afterdelete.connectors.formats.parts import Found, Opening, Plain
from afterdelete.connectors.formats.source import Source

_STATEMENT = re.compile(
    rb"^(?:COPY |(?:INSERT|REPLACE) (?:\w+ ){0,2}INTO |CREATE (?:\w+ )?TABLE |ALTER TABLE )",
    re.MULTILINE | re.IGNORECASE,
)
_LOOKAHEAD = 1 << 16
_END_OF_COPY = re.compile(rb"^\\\.\r?$\n?", re.MULTILINE)
_MORE_THAN_NULL = re.compile(rb"\\(?:(?<=[^\t\n]\\)|(?!N[\t\n]))")
_CUT_SHORT = "The dump ends in the middle of a table."
_SMALL = 1 << 16


def read(opening: Opening) -> Iterator[Found]:
    return Dump(opening.location).read(opening.source)


class Dump:
    def __init__(self, location: Location) -> None:
        self._location = location
        #: By table, from its CREATE TABLE.
        self._columns: dict[str, list[str]] = {}
        self._foreign_keys: dict[str, list[tuple[str, str, str]]] = defaultdict(list)

    def read(self, source: Source) -> Iterator[Found]:
        yield from _gathered(self._statements(source))
        yield from self.links()

    def links(self) -> Iterator[Table]:
        """The foreign keys met so far, in tables without rows: pg_dump writes them after the data."""
        while self._foreign_keys:
            table, keys = self._foreign_keys.popitem()
            named = [(column, parent, target or self._key_of(parent)) for column, parent, target in keys]
            yield replace(_table(self._location.inside(table), table, [], []), foreign_keys=named)

    def _key_of(self, table: str) -> str:
        columns = self._columns.get(table) or ["id"]
        return "id" if "id" in columns else columns[0]

    def _statements(self, source: Source) -> Iterator[Found]:
        while source.peek(1):
            if copy := syntax.COPY.match(source.peek(_LOOKAHEAD)):
                yield Plain(self._location, [source.read(copy.end())])
                yield from self._copied(
                    source, syntax.name_of(copy["table"]), syntax.names_in(copy["columns"] or b"")
                )
            elif target := self._target(source):
                yield from self._inserted(source, *target)
            else:
                yield Plain(self._location, self._other_text(source))

    def learn(self, definition: bytes) -> None:
        if found := syntax.created_table(definition):
            self._columns[found[0]] = found[1]
        if (linked := syntax.foreign_keys_in(definition)) and linked[1]:
            self._foreign_keys[linked[0]] += linked[1]

    def _target(self, source: Source) -> tuple[re.Match[bytes], str, list[str]] | None:
        """Of the INSERT that comes next, if its columns are known."""
        insert = syntax.INSERT.match(source.peek(512)) or syntax.INSERT.match(source.peek(_LOOKAHEAD))
        if not insert:
            return None
        table = syntax.name_of(insert["table"])
        columns = syntax.names_in(insert["columns"]) if insert["columns"] else self._columns.get(table)
        return (insert, table, columns) if columns else None

    def _other_text(self, source: Source) -> Iterator[bytes]:
        """Up to the next statement whose rows can be read."""
        while ahead := source.peek(_LOOKAHEAD):
            found = _STATEMENT.search(ahead, 1)
            self.learn(ahead[: found.start()] if found else ahead)
            # Not to the very end, where a statement's first words may be cut in two.
            yield source.read(found.start() if found else len(ahead) - 64 * (len(ahead) == _LOOKAHEAD))
            if found and (syntax.COPY.match(source.peek(_LOOKAHEAD)) or self._target(source)):
                return

    def _copied(self, source: Source, table: str, columns: Sequence[str]) -> Iterator[Found]:
        location, columns, size = (
            self._location.inside(table),
            columns or self._columns.get(table, ()),
            1 << 12,
        )
        while ahead := source.peek(size):
            is_last = len(ahead) < size
            whole = len(ahead) if is_last else ahead.rfind(b"\n") + 1
            end = _END_OF_COPY.search(ahead, 0, whole) if b"\\" in ahead and b"\\." in ahead else None
            source.skip(end.end() if end else whole)
            text = ahead[: end.start() if end else whole]
            yield from _copied_rows(location, table, columns, text)
            if end:
                return
            size = min(4 * size, CHUNK_BYTES) if whole else 2 * size
        yield Gap(location, Reason.DAMAGED, _CUT_SHORT)

    def _inserted(
        self, source: Source, first: re.Match[bytes], table: str, columns: Sequence[str]
    ) -> Iterator[Found]:
        """Goes on through the statements that start alike: there may be one for each row."""
        location, start, dialect = self._location.inside(table), first[0], syntax.dialect_of(first["table"])
        yield Plain(self._location, [source.read(len(start))])
        size, goes_on = 1 << 12, True
        while goes_on:
            ahead, at, rows = source.peek(size), 0, []
            while goes_on and (row := dialect.row.match(ahead, at)) and (row.end() + len(start) < size):
                cells = dialect.cells(row["values"])
                if len(cells) != len(columns):
                    break
                rows.append(cells)
                at = row.end()
                if row["end"] != b",":
                    goes_on = ahead.startswith(start, at)
                    at += len(start) * goes_on
            source.skip(at)
            if rows:
                yield _table(location, table, columns, list(zip(*rows, strict=True)))
            elif (row and row.end() + len(start) < size) or ahead[:1] not in b"(":
                return
            elif not row and (closed := dialect.values.match(ahead)) and closed.end() + 64 < size:
                return  # Something follows the row that no dump has, such as RETURNING.
            elif len(ahead) < size:
                if not row and b";\n" not in ahead and not ahead.rstrip().endswith(b";"):
                    yield Gap(location, Reason.DAMAGED, _CUT_SHORT)
                return
            size = min(4 * size, CHUNK_BYTES) if rows else 2 * size


def _copied_rows(location: Location, name: str, columns: Sequence[str], text: bytes) -> Iterator[Found]:
    count, has_escapes = count_lines(text), b"\\" in text
    layout = (b"\t" * (len(columns) - 1) + b"\n") * count
    is_even = len(columns) > 1 and text.endswith(b"\n") and ends_of_cells(text) == layout
    if is_even and not (has_escapes and _MORE_THAN_NULL.search(text)):
        block = CopiedRows(text, count, len(columns))
        yield block.filled(_table(location, name, columns, block.columns))
        return
    cells, odd = _copied_columns(text, len(columns), is_even)
    if odd:
        yield Plain(location, [odd])
    if cells:
        yield _table(location, name, columns, [*map(syntax.copied_cells, cells)] if has_escapes else cells)


def _copied_columns(text: bytes, width: int, is_even: bool) -> tuple[Sequence[Sequence[bytes]], bytes]:
    """The cells of COPY's lines by column, and the lines that have another number of them."""
    if is_even:
        cells = text.replace(b"\n", b"\t").split(b"\t")
        return [cells[column:-1:width] for column in range(width)], b""
    rows = [line.split(b"\t") for line in text.split(b"\n") if line]
    odd = b"\n".join(b"\t".join(row) for row in rows if len(row) != width)
    return list(zip(*(row for row in rows if len(row) == width), strict=True)), odd


def _table(location: Location, name: str, columns: Sequence[str], cells: Sequence[Sequence[bytes]]) -> Table:
    keys = cells[columns.index("id")] if "id" in columns else None
    return Table(location, columns, cells, keys, aliases=[name, name.rpartition(".")[2]], foreign_keys=())


def _gathered(items: Iterator[Found]) -> Iterator[Found]:
    """Joins many small batches into few, since each costs a search its fixed overhead."""
    texts: dict[Location, list[bytes]] = defaultdict(list)
    tables: dict[tuple[Location, tuple[str, ...]], list[Table]] = defaultdict(list)
    size = 0

    def held() -> Iterator[Found]:
        yield from (Plain(location, [b"\n".join(parts)]) for location, parts in texts.items())
        yield from map(_joined, tables.values())
        texts.clear()
        tables.clear()

    try:
        for item in items:
            if isinstance(item, Table):
                tables[item.location, tuple(item.names)].append(item)
                size += item.size + 32 * len(item) * len(item.columns)
            elif isinstance(item, Plain):
                chunks, start = iter(item.chunks), bytearray()
                while len(start) < _SMALL and (chunk := next(chunks, None)) is not None:
                    start += chunk
                if len(start) < _SMALL:
                    texts[item.location].append(bytes(start))
                    size += len(start)
                else:
                    yield item._replace(chunks=chain([bytes(start)], chunks))
            else:
                yield item
            if size > CHUNK_BYTES:
                yield from held()
                size = 0
    except Exception:
        yield from held()
        raise
    yield from held()


def _joined(tables: Sequence[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    columns = [list(chain(*parts)) for parts in zip(*(table.columns for table in tables), strict=True)]
    return replace(
        tables[0], columns=columns, keys=[key for table in tables for key in table.keys or ()] or None
    )
