"""Unwraps streams and tables, by their content and in any order, until plain bytes and cells are left."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from pathlib import Path

from afterdelete.connectors import frameworks
from afterdelete.connectors.batches import (
    Depth,
    Gap,
    Limit,
    Location,
    Piece,
    Reason,
    Stream,
    Table,
    Unreadable,
)
from afterdelete.connectors.formats import (
    cells,
    companions,
    limits,
    opacity,
    pg_dump,
    raw_bytes,
    serialised,
    wide_text,
)
from afterdelete.connectors.formats.frames import Cell, Frame
from afterdelete.connectors.formats.git import history
from afterdelete.connectors.formats.inner_archives import has_inner_archive, inner_archives
from afterdelete.connectors.formats.lance import paths as lance_paths
from afterdelete.connectors.formats.parts import (
    Found,
    Label,
    Member,
    Opening,
    Plain,
    Reader,
    Spool,
    Version,
    as_gap,
    chunks_of,
    ended,
    pieces_of,
)
from afterdelete.connectors.formats.signatures import (
    HEAD_BYTES,
    SQLITE,
    SQLITE_LOG,
    Signature,
    recognise,
)
from afterdelete.connectors.formats.source import Source

Part = tuple[Plain | Table | Label | Gap | Limit, Frame]

_UUID_BYTES = 16


def parts_of_stream(
    location: Location, chunks: Iterable[bytes], frame: Frame, head_only: bool = False
) -> Iterator[Part]:
    """A `Plain` must be read to its end before the next part is asked for. Raises `limits.Spent`.

    `head_only` only says whether its start can be read.
    """
    if frame.level > limits.NESTING:
        yield Gap(location, Reason.LIMIT, f"It is nested deeper than the limit of {limits.NESTING}."), frame
        for _ in frame.budget.counted(frame.level, chunks):  # Whatever is around it goes on after it.
            pass
        return
    chunks = frame.watch(location, chunks, frame) if frame.watch else chunks
    source = Source(frame.budget.counted(frame.level, chunks))
    signature, is_broken = None, False

    def opening() -> Opening:
        return Opening(location, source, frame.budget, frame.level, frame.aliases, frame.pictures)

    try:
        head = source.peek(HEAD_BYTES)
        signature = recognise(head)
        if head_only:
            gaps = () if _lance_place(signature, head, frame) else raw_bytes.probe(opening(), signature)
            yield from ((gap, frame) for gap in gaps)
        elif not (signature or frame.rows_reader) and raw_bytes.is_short_text(head, location):
            source.skip(len(head))
            yield Plain(location, [head], has_lines=True), frame.deeper()
        else:
            reader = _reader(signature, head, frame)
            with ended(_followed(reader(opening()), opening(), frame)) as parts:
                for part in parts:
                    is_broken |= isinstance(gap := part[0], Gap) and gap.reason is Reason.DAMAGED
                    yield part
    except Exception as error:
        is_broken = True
        yield as_gap(error, location, signature.name if signature else "text"), frame
    if not head_only and source.peek(1):
        around = frame._replace(is_excused=frame.is_excused or is_broken)
        yield from _followed(raw_bytes.read_rest(opening()), opening(), around)
    if source.failure:
        yield source.failure.at(location), frame


def parts_of_repository(
    location: Location, files: Iterable[tuple[Location, Iterable[bytes]]], frame: Frame
) -> Iterator[Part]:
    """From the files that hold a git repository's objects."""
    opening = Opening(location, Source([]), frame.budget, frame.level)
    with Spool(frame.budget) as spool:
        repository = history.Repository(opening, spool)
        for place, chunks in files:
            yield from _into(repository, place, Source(frame.budget.counted(frame.level, chunks)), frame)
        yield from _followed(repository.read(), opening, frame)


def parts_of_companions(files: Iterable[tuple[Location, Iterable[bytes]]], frame: Frame) -> Iterator[Part]:
    """From a folder's files that only make sense together."""
    with Spool(frame.budget) as spool:
        kept: dict[str, tuple[Opening, Path]] = {}
        for location, chunks in files:
            source = Source(frame.budget.counted(frame.level, chunks))
            opening = Opening(location, Source([]), frame.budget, frame.level)
            kept[location.place] = opening, spool.add(str(len(kept)), source.rest())
            if source.failure:
                yield source.failure.at(location), frame
        yield from _together(kept, frame)


def _together(files: companions.Files, frame: Frame) -> Iterator[Part]:
    for path, found in companions.read(files):
        yield from _followed(found, files[path][0], frame._replace(path=path, rows_reader=None))


def _into(repository: history.Repository, location: Location, source: Source, frame: Frame) -> Iterator[Part]:
    """What is no object, or follows one, is read as any file is."""
    try:
        repository.add(location, source)
    except Unreadable as error:
        yield as_gap(error, location, "a git object"), frame
    if source.peek(1):
        yield from parts_of_stream(location, source.rest(), frame.deeper())
    if source.failure:
        yield source.failure.at(location), frame


def parts_of_piece(location: Location, chunks: Iterable[bytes], piece: Piece, frame: Frame) -> Iterator[Part]:
    chunks = raw_bytes.watched(frame.budget.counted(frame.level, chunks), piece.head, location)
    source = Source(raw_bytes.judged(chunks, location))
    yield Plain(location, source.rest(), has_lines=True, piece=piece), frame
    for _ in source.rest():  # The context after it, which the last window may not have needed.
        pass
    if source.failure:
        yield source.failure.at(location), frame


def parts_of_table(table: Table, frame: Frame) -> Iterator[Part]:
    if table.salvage and table.salvage.undecoded:
        yield from _parts_of_scraps(table, frame)
        return
    if not (table.salvage or frame.cell):  # Here, so that a blob in a cell has its table's advice.
        table = table.advised(frameworks.advice_for(table))
    columns, blobs = list(table.columns), list[tuple[Cell, Frame, bytes | None]]()
    is_changed = False
    for index, (rows, unsure) in cells.looked_over(table).items():
        name, column = table.names[index], table.columns[index]
        changed = {}
        for row in rows:
            kept, inner = _opened_in_place(value := column[row], row in unsure)
            if kept is not value:
                changed[row] = kept
            if inner:
                key = table.keys[row] if table.keys else None
                cell = Cell(table.location.inside(name), key, table.aliases, (table, row))
                blobs += [(cell, frame.in_row(table, row, 0, 0, name), blob) for blob in inner]
        if changed:
            columns[index], is_changed = [changed.get(row, own) for row, own in enumerate(column)], True
    yield replace(table, columns=columns) if is_changed else table, frame
    for cell, around, blob in blobs:
        if blob is not None:
            yield from parts_of_blob(cell.location, blob, around, cell)
        elif not around.is_excused:
            yield Gap(cell.location, Reason.OPAQUE, opacity.DETAIL), around.deeper(cell=frame.cell or cell)


def _parts_of_scraps(table: Table, frame: Frame) -> Iterator[Part]:
    """Compressed data may start anywhere in them."""
    yield table, frame
    cell = Cell(table.location.inside(table.names[0]), None, table.aliases)
    for row, scrap in enumerate(table.columns[0] if has_inner_archive(b"".join(table.columns[0])) else ()):
        marks = sorted(inner_archives(scrap))
        for (start, end), (stop, _) in zip(marks, [*marks[1:], (None, None)], strict=False):
            yield from parts_of_blob(
                cell.location, scrap[start:stop], frame.in_row(table, row, start, end), cell
            )


def parts_of_blob(location: Location, blob: bytes, frame: Frame, cell: Cell | None = None) -> Iterator[Part]:
    """A store's own cell has a budget to itself, so that a bomb in it costs no other row."""
    inner = frame.deeper(cell=frame.cell or cell, path="", rows_reader=None)
    if frame.level or not cell:
        yield from parts_of_stream(location, pieces_of(blob), inner)
        return
    try:
        yield from parts_of_stream(
            location, pieces_of(blob), inner._replace(budget=limits.Budget(frame.budget.pulse, len(blob)))
        )
    except limits.Spent as error:
        yield error.at(location), inner


def _opened_in_place(cell: bytes, is_unsure: bool) -> tuple[bytes, Sequence[bytes | None]]:
    """What stays in its row, and what is opened apart from it. None stands for what is opaque."""
    if (packed := serialised.packed_object(cell)) and packed[2] == len(cell):
        text, blobs, _ = packed
        if not (blobs and opacity.is_key_sized(len(cell))) or cells.has_container(blobs, is_whole=True):
            return text, blobs
    if not cells.is_plain(cell):
        return serialised.pickled_object(cell) or (b"", [cell])
    output, is_opaque = cells.unpacked(cell) if is_unsure else (None, False)
    if output:  # A UUID may decompress by chance, and must still be found.
        return cell if len(cell) == _UUID_BYTES else b"", [output]
    return cell, [None] if is_opaque else []


def _lance_place(signature: Signature | None, head: bytes, frame: Frame) -> tuple[str, str] | None:
    """A file in a table may start with any value. Outside one, `.lance` may name an archive or a folder."""
    place = lance_paths.split(frame.path) if head else None
    return place if place and (place[1] or not signature) else None


def _reader(signature: Signature | None, head: bytes, frame: Frame) -> Reader:
    if frame.rows_reader and not (signature and signature.is_compression):
        return frame.rows_reader
    if place := _lance_place(signature, head, frame):
        from afterdelete.connectors.formats.lance import alone

        return lambda opening: alone.read(opening, *place)
    if signature and signature.reader:
        return _loaded(signature.reader)
    if encoding := not signature and wide_text.wide_encoding(head):
        return lambda opening: iter(
            [Plain(opening.location, wide_text.transcode(opening.source.rest(), encoding), has_lines=True)]
        )
    return lambda opening: raw_bytes.read(opening, signature)


@cache
def _loaded(name: str) -> Reader:
    module, _, function = name.rpartition(".")
    reader: Reader = getattr(import_module(f"afterdelete.connectors.formats.{module}"), function)
    return reader


def _followed(found: Iterator[Found], opening: Opening, frame: Frame) -> Iterator[Part]:
    with Spool(frame.budget) as spool, ended(found):
        archive, own = _Archive(opening, frame, spool), frame
        try:
            for item in found:
                if isinstance(item, Member):
                    yield from archive.parts_of(item)
                    continue
                # A reader that has failed hands on the file's bytes, which need no second gap.
                is_whole_file = isinstance(item, Plain | Stream) and item.location == opening.location
                yield from _parts_of(item, opening, own if is_whole_file else frame)
                if isinstance(item, Gap):
                    own = frame._replace(is_excused=True)
        except Exception as error:
            as_gap(error, opening.location, "")  # Raises what ends the whole file.
            yield from archive.held_back()
            raise
        yield from archive.held_back()


def _parts_of(
    item: Plain | Table | Label | Gap | Limit | Stream | Version, opening: Opening, frame: Frame
) -> Iterator[Part]:
    if isinstance(item, Stream):
        kept = frame.rows_reader if item.location == opening.location else None
        yield from parts_of_stream(item.location, item.chunks, frame.deeper(item.depth, rows_reader=kept))
    elif isinstance(item, Version):
        inner = frame.deeper(Depth.HISTORY, path=item.path, rows_reader=None)
        yield from parts_of_stream(item.location, item.chunks, inner)
    elif isinstance(item, Table):
        inner = frame.deeper(item.depth)
        frame.budget.produce(inner.level, item.size + len(item) * len(item.columns))
        yield from parts_of_table(item, inner)
    elif isinstance(item, Plain):
        inner = frame.deeper(item.depth, is_excused=frame.is_excused or item.is_excused)
        chunks = frame.budget.counted(inner.level, item.chunks)
        is_settled = inner.is_excused or item.is_understood
        source = Source(chunks if is_settled else raw_bytes.judged(chunks, item.location))
        yield item._replace(chunks=source.rest()), inner
        # What is cut short is not understood for that reason.
        if source.failure and not (source.failure.reason is Reason.OPAQUE and opening.source.failure):
            yield source.failure.at(item.location), frame
    else:
        yield item, frame if isinstance(item, Gap | Limit) else frame.deeper(item.depth)


@dataclass
class _Archive:
    """Keeps together the members that only make sense together."""

    opening: Opening
    frame: Frame
    spool: Spool
    _directories: dict[str, pg_dump.Directory] = field(default_factory=dict)
    #: A SQLite file's number in the spool, by its name, and the files by their suffix.
    _numbers: dict[str, int] = field(default_factory=dict)
    _files: dict[tuple[int, str], tuple[str, Path]] = field(default_factory=dict)
    #: By the path of their `objects` folder.
    _repositories: dict[str, history.Repository] = field(default_factory=dict)
    _companions: dict[str, tuple[Opening, Path]] = field(default_factory=dict)

    def parts_of(self, member: Member) -> Iterator[Part]:
        location, frame = (
            self.opening.location.inside(member.name),
            self.frame.deeper(path=member.name, rows_reader=None),
        )
        self.frame.budget.add_member(frame.level)
        yield Label(location, {"name": member.name}), frame
        source, folder = Source(member.chunks), member.name.rpartition("/")[0]
        signature, chunks = recognise(source.peek(HEAD_BYTES)), source.rest()
        log = "-wal" if signature is SQLITE_LOG else "" if signature else "-journal"
        if signature is SQLITE or (log and member.name.endswith(log)):
            self._keep(member.name, log, frame.budget.counted(frame.level, chunks))
        elif companions.may_have_some(member.name, signature) and member.name not in self._companions:
            self.frame.budget.add_copy(frame.level)
            copy = self.spool.add(f"c{len(self._companions)}", frame.budget.counted(frame.level, chunks))
            self._companions[member.name] = self.opening._replace(location=location), copy
        elif signature and (objects := history.objects_folder(member.name)):
            counted = Source(frame.budget.counted(frame.level, chunks))
            yield from _into(self._repository(objects), location, counted, frame)
        else:
            if re.fullmatch(r"(?s)(?:.*/)?toc\.dat", member.name):
                self._directories[folder] = pg_dump.Directory([source.peek(limits.EMBEDDED_BYTES)])
            if folder in self._directories:
                frame = frame._replace(rows_reader=self._directories[folder].reader_of(member.name))
            yield from parts_of_stream(location, chunks, frame)
        if source.failure:
            yield source.failure.at(location), frame

    def held_back(self) -> Iterator[Part]:
        """Last, since a SQLite file's newest rows are in a log that may come before or after it.

        So may the commit that gives a git blob its name.
        """
        files, self._files = self._files, {}
        while self._repositories:
            yield from _followed(self._repositories.popitem()[1].read(), self.opening, self.frame)
        kept, self._companions = self._companions, {}
        yield from _together(kept, self.frame.deeper()) if kept else ()
        for (number, suffix), (name, file) in files.items():
            from afterdelete.connectors.formats.sqlite import embedded

            opening = self.opening._replace(location=self.opening.location.inside(name))
            frame = self.frame.deeper(path=name, rows_reader=None)
            if not suffix:
                yield from _followed(embedded.read_file(opening, file), opening, frame)
            elif (number, "") not in files:
                yield from parts_of_stream(opening.location, chunks_of(file), frame)

    def _repository(self, objects: str) -> history.Repository:
        if objects not in self._repositories:
            opening = self.opening._replace(location=self.opening.location.inside(objects))
            self._repositories[objects] = history.Repository(opening, self.spool)
        return self._repositories[objects]

    def _keep(self, name: str, suffix: str, chunks: Iterable[bytes]) -> None:
        self.frame.budget.add_copy(self.frame.level + 1)
        database = name.removesuffix(suffix)
        if database not in self._numbers or (self._numbers[database], suffix) in self._files:
            self._numbers[database] = len(self._files)  # An archive may hold a name twice.
        number = self._numbers[database]
        self._files[number, suffix] = name, self.spool.add(f"{number}{suffix}", chunks)
