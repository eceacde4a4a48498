"""Passes on bytes that no reader takes, and says if they hide something."""

import math
import re
from collections.abc import Iterable, Iterator
from importlib.util import find_spec

from afterdelete.connectors.batches import CHUNK_BYTES, Gap, Location, Reason, Stream, Unreadable
from afterdelete.connectors.formats import control_bytes, entropy, headerless, limits, opacity
from afterdelete.connectors.formats.clear_formats import recognise_clear
from afterdelete.connectors.formats.engines import engine_by_mark, engine_of
from afterdelete.connectors.formats.inner_archives import has_inner_archive
from afterdelete.connectors.formats.parts import Found, Opening, Plain, missing_extra, pieces_of
from afterdelete.connectors.formats.pictures.reader import obstacle
from afterdelete.connectors.formats.signatures import (
    HEAD_BYTES,
    PICTURE_READER,
    Signature,
    recognise_end,
)
from afterdelete.connectors.formats.source import Source
from afterdelete.connectors.patterns import regex

_HAS_ARCHIVE = "It has compressed data in its middle, which was not opened."
#: Icons, Windows metafiles and Photoshop's. Their marks are too weak to overrule any other verdict.
_PICTURE = regex(
    rb"\0\0[\x01\x02]\0[\x01-\x20]\0...[\0\xff]|icns\0|\x01\0\0\0.{36} EMF|\xd7\xcd\xc6\x9a|8BPS\0\x01",
    re.DOTALL,
)


def read(opening: Opening, signature: Signature | None) -> Iterator[Found]:
    """What stands as plain text in a closed format is still found."""
    if not signature:
        yield from read_rest(opening, has_lines=True)
        return
    head = opening.source.peek(HEAD_BYTES)
    yield Plain(opening.location, opening.source.rest(), has_lines=True, is_excused=True)
    engine = engine_by_mark(head)
    yield Gap(opening.location, signature.reason, signature.detail, engine.fix if engine else "")


def read_checksums(opening: Opening) -> Iterator[Found]:
    yield Plain(opening.location, opening.source.rest(), is_excused=True)


def read_rest(opening: Opening, has_lines: bool = False) -> Iterator[Found]:
    """Also what a format's reader has left: data after its end, or after damage."""
    source, location = opening.source, opening.location
    head = source.peek(HEAD_BYTES)
    clear = recognise_clear(head, _path(location))
    if clear and clear.code_size:
        yield Plain(location, _code(source, clear.code_size(head)), has_lines=has_lines, is_excused=True)
        yield Plain(location, watched(source.rest(), head, location))
        return
    is_understood = bool(clear)
    if not clear and control_bytes.may_be_binary(head):
        whole = source.peek(limits.EMBEDDED_BYTES + 1)
        if output := headerless.decompressed(whole):
            source.skip(len(whole))
            yield Stream(location, pieces_of(output))
            return
        is_understood = opacity.is_wire_format(whole)
    chunks = watched(source.rest(), head, location)
    yield Plain(location, chunks, has_lines=has_lines, is_excused=bool(clear), is_understood=is_understood)


def is_short_text(head: bytes, location: Location) -> bool:
    """Whether this is all of a file, and `read` would only pass it on. That saves a third of its time."""
    if len(head) >= HEAD_BYTES or control_bytes.may_be_binary(head) or recognise_clear(head, _path(location)):
        return False
    return not (has_inner_archive(head) or recognise_end(head[-16:]) or engine_by_mark(head))


def _code(source: Source, size: float) -> Iterator[bytes]:
    """Where its header does not say where it ends, an archive in it may have been appended."""
    end, tail, has_archive = source.tell() + size, b"", False
    while chunk := source.read(int(min(CHUNK_BYTES, end - source.tell()))):
        yield chunk
        has_archive = has_archive or (size == math.inf and has_inner_archive(tail + chunk))
        tail = (tail + chunk[-16:])[-16:]
    if has_archive:
        raise Unreadable(Reason.UNSUPPORTED, _HAS_ARCHIVE)


def probe(opening: Opening, signature: Signature | None) -> Iterator[Gap]:
    if signature is None:
        head = opening.source.peek(HEAD_BYTES)
        clear = recognise_clear(head, _path(opening.location))
        chunks = iter(()) if clear and clear.code_size else watched([head], head, opening.location)
        try:  # The start of another binary file may be that of one which is understood as a whole.
            list(judged(chunks, opening.location) if engine_by_mark(head) else chunks)
        except Unreadable as error:
            yield error.at(opening.location)
    elif not signature.reader:
        yield signature.gap(opening.location)
    elif signature.reader == PICTURE_READER and (problem := obstacle(opening)):
        yield problem.at(opening.location)
    elif signature.library and not find_spec(signature.library):
        yield missing_extra(signature.name, signature.extra).at(opening.location)


def watched(chunks: Iterable[bytes], head: bytes, location: Location) -> Iterator[bytes]:
    """Passes all chunks on, and then raises if they held something compressed or encrypted."""
    tail, has_archive, problem = b"", False, None
    try:
        for chunk in entropy.watch(iter(chunks)):
            yield chunk
            has_archive = has_archive or has_inner_archive(tail + chunk[:16]) or has_inner_archive(chunk)
            tail = (tail + chunk[-16:])[-16:]
    except Unreadable as error:
        if error.reason is not Reason.HIGH_ENTROPY:
            raise
        problem = error
    if signature := recognise_end(tail):
        raise Unreadable(signature.reason, signature.detail)
    if has_archive and not problem:
        problem = Unreadable(Reason.UNSUPPORTED, _HAS_ARCHIVE)
    if problem:
        raise _named(problem, head, location)


def judged(chunks: Iterable[bytes], location: Location) -> Iterator[bytes]:
    """Passes all chunks on, and then raises if they were not understood."""
    head, blocks = b"", opacity.Blocks()
    for chunk in chunks:
        yield chunk
        head += chunk[: HEAD_BYTES - len(head)]
        blocks.add(chunk)
    if blocks.are_opaque() and _PICTURE.match(head):
        raise Unreadable(Reason.IMAGE, "This format was not opened: an icon or a drawing.")
    if blocks.are_opaque() or (len(head) > opacity.TOO_SHORT and engine_by_mark(head)):
        raise _named(Unreadable(Reason.OPAQUE, opacity.DETAIL), head, location)


def _named(problem: Unreadable, head: bytes, location: Location) -> Unreadable:
    if not (engine := engine_of(head, _path(location))):
        return problem
    return Unreadable(problem.reason, f"It belongs to {engine.name}, and was not decoded.", engine.fix)


def _path(location: Location) -> str:
    """Of the innermost file."""
    return (location.inner or [location.place])[-1] if location.is_path else ""
