"""Reads a repository's objects, reachable or not: packs, loose objects and bundles."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from afterdelete.connectors.batches import Advice, Depth, Location, Unreadable
from afterdelete.connectors.formats import compression
from afterdelete.connectors.formats.git import remedies
from afterdelete.connectors.formats.git.objects import GitObject, Kind, is_loose_object, loose_object
from afterdelete.connectors.formats.git.origins import Origins
from afterdelete.connectors.formats.git.pack import Cache, Pack
from afterdelete.connectors.formats.parts import (
    Found,
    Label,
    Opening,
    Plain,
    Spool,
    Version,
    as_gap,
    chunks_of,
    pieces_of,
)
from afterdelete.connectors.formats.source import Source
from afterdelete.connectors.patterns import regex

_HEAD_BYTES = 1024
_OBJECT_FILE = regex(r"(?s)((?:.*/)?objects)/(?:[0-9a-f]{2}/[0-9a-f]{38,62}|pack/[^/]+\.pack)")
_HEADER = regex(rb"(?m)^(\S+) ?(.*(?:\n .*)*)")
_SIGNER = regex(rb"(.*>) -?\d+ [+-]\d+")
_ONLY_AN_ID = regex(rb"(?:tree|parent|object) [0-9a-f]{40,64}|type \w{3,6}")
_SIGNATURE = regex(rb"(?m)^-----BEGIN (?:PGP SIGNATURE|SSH SIGNATURE|SIGNED MESSAGE)-----$")


def objects_folder(path: str) -> str | None:
    """If the path is that of a pack or a loose object."""
    return found[1] if (found := _OBJECT_FILE.fullmatch(path)) else None


def read_pack(opening: Opening) -> Iterator[Found]:
    with Spool(opening.budget) as spool:
        repository = Repository(opening, spool)
        opening.budget.add_copy(opening.level)
        repository.add_pack(opening.location, opening.source.rest())
        yield from repository.read()


def read_object(opening: Opening) -> Iterator[Found]:
    """A loose one that is met alone, and has been inflated."""
    with Spool(opening.budget) as spool:
        repository = Repository(opening, spool)
        repository.add_inflated(opening.location, opening.source.rest())
        yield from repository.read()


def read_bundle(opening: Opening) -> Iterator[Found]:
    def header() -> Iterator[bytes]:
        while (line := opening.source.readline()).strip(b"\n"):
            yield line

    yield Plain(_at(opening.location, remedies.REF, "refs"), header(), Depth.HISTORY)
    yield from read_pack(opening)


class Repository:
    """Takes copies of the files of objects, and then reads them together, since a blob has no name."""

    def __init__(self, opening: Opening, spool: Spool) -> None:
        self._opening, self._spool = opening, spool
        self._packs: list[tuple[Location, Path]] = []
        #: The loose objects lie one after the other in one file.
        self._loose: list[tuple[Location, int, int]] = []
        self._file = spool.add(f"{id(self)}", [])
        self._origins, self._signers = Origins(), set[bytes]()

    def add(self, location: Location, source: Source) -> None:
        """Takes a pack or a loose object from the source, and leaves anything else."""
        if source.peek(4) == b"PACK":
            self.add_pack(location, source.rest())
        elif is_loose_object(source.peek(_HEAD_BYTES)):
            inflated = compression.one_frame(source, compression.zlib_stream)
            self.add_inflated(location, self._opening.budget.counted(self._opening.level + 2, inflated))

    def add_pack(self, location: Location, chunks: Iterable[bytes]) -> None:
        self._packs.append((location, self._spool.add(f"{id(self)}.{len(self._packs)}", chunks)))

    def add_inflated(self, location: Location, chunks: Iterable[bytes]) -> None:
        with self._file.open("ab", buffering=0) as file:
            start = file.tell()
            try:
                for chunk in chunks:
                    self._spool.write(file, chunk)
            finally:
                self._loose.append((location, start, file.tell()))

    def read(self) -> Iterator[Found]:
        try:
            yield from self._read()
        except Exception as error:
            yield as_gap(error, self._opening.location, "a git repository")

    def _read(self) -> Iterator[Found]:
        budget, level, cache = self._opening.budget, self._opening.level, Cache()
        packs = [
            (location, Pack(file, lambda size: budget.produce(-1 - level, size), cache))
            for location, file in self._packs
        ]
        loose = list[GitObject]()
        for location, start, end in self._loose:
            budget.pulse()
            try:
                loose.append(loose_object(self._file, start, end, (location.place, *location.inner)[-1]))
            except Unreadable as error:
                yield error.at(location)
                yield _as_it_is(location, chunks_of(self._file, start, end))

        def objects(*kinds: Kind) -> Iterator[GitObject]:
            seen, own = set[bytes](), (each for each in loose if each.kind in kinds)
            for each in chain(*(pack.objects(kinds) for _, pack in packs), own):
                if each.id not in seen:
                    seen.add(each.id)
                    budget.add_member(level + 1)
                    yield each

        for each in objects(Kind.COMMIT, Kind.TAG, Kind.TREE):
            yield from self._structure(each)
        yield from self._paths()
        yield from map(self._version, objects(Kind.BLOB))
        for location, pack in packs:
            yield _as_it_is(location, pack.leftovers())
            yield from (problem.at(location) for problem in pack.problems.values())

    def _structure(self, own: GitObject) -> Iterator[Found]:
        if own.kind is Kind.TREE:
            self._origins.add_tree(own)
            return
        try:
            content = own.content()
        except Unreadable as error:
            yield from self._unparsed(own, error)
            return
        if own.kind is Kind.COMMIT:
            self._origins.add_commit(own.id, content)
        yield from self._commit_or_tag(self._place(own), content)

    def _commit_or_tag(self, place: Location, content: bytes) -> Iterator[Found]:
        headers, _, message = _in_utf8(content).partition(b"\n\n")
        others = []
        if signature := _SIGNATURE.search(message):
            message, others = message[: signature.start()], [message[signature.start() :]]
        for header in _HEADER.finditer(headers):
            if header[1] in (b"author", b"committer", b"tagger") and (signer := _SIGNER.fullmatch(header[2])):
                if signer[1] not in self._signers:
                    self._signers.add(signer[1])
                    yield Plain(_at(place, remedies.SIGNER, header[1].decode()), [signer[1]], Depth.HISTORY)
            elif not _ONLY_AN_ID.fullmatch(header[0]):
                others.append(header[0].replace(b"\n ", b"\n"))
        yield Plain(_at(place, remedies.MESSAGE, "message"), pieces_of(message), Depth.HISTORY)
        if rest := b"\n".join([*others, _HEADER.sub(b"", headers)]).strip():
            yield _as_it_is(_at(place, remedies.MESSAGE, "headers"), pieces_of(rest))

    def _paths(self) -> Iterator[Found]:
        for holder, path in self._origins.paths():
            self._opening.budget.add_member(self._opening.level + 1)
            advice = remedies.PATH if holder.startswith("commit") else remedies.UNCOMMITTED
            yield Label(_at(self._opening.location, advice, holder, path), {"name": path}, Depth.HISTORY)
        for tree, error in self._origins.broken:
            yield from self._unparsed(tree, error)

    def _version(self, blob: GitObject) -> Version:
        if not (origin := self._origins.of.get(blob.id)):
            return Version(_at(self._place(blob), remedies.UNCOMMITTED), "", blob.chunks())
        advice = remedies.FILE if origin.holder.startswith("commit") else remedies.UNCOMMITTED
        return Version(_at(self._opening.location, advice, *origin), origin.path, blob.chunks())

    def _unparsed(self, own: GitObject, error: Unreadable) -> Iterator[Found]:
        yield as_gap(error, self._place(own), "a git object")
        yield _as_it_is(self._place(own), own.chunks())

    def _place(self, own: GitObject) -> Location:
        return self._opening.location.inside(f"{own.kind.name.lower()} {own.short_id}")


def _at(location: Location, advice: Advice, *parts: str) -> Location:
    return replace(location, inner=(*location.inner, *parts), advice=advice)


def _as_it_is(location: Location, chunks: Iterable[bytes]) -> Plain:
    advised = location if location.advice.remedy else _at(location, remedies.UNCOMMITTED)
    return Plain(advised, chunks, Depth.HISTORY, is_excused=True)


def _in_utf8(content: bytes) -> bytes:
    """If the encoding that it names is wrong, its bytes are searched."""
    if named := re.search(rb"\nencoding ([\w-]+)\n", content[: content.find(b"\n\n") + 1]):
        with suppress(LookupError, ValueError):
            text = content.decode(named[1].decode()).encode()
            return text if text.startswith(content[:4]) else content
    return content
