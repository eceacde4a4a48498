"""In a snapshot's worker: makes records of the vectors in a raw file, from the files beside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from posixpath import split

from afterdelete.auditor.matching.characters import decode
from afterdelete.auditor.matching.identifiers import Identifier, Origin
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.snapshots.fields import Fields
from afterdelete.auditor.snapshots.index import SnapshotIndex
from afterdelete.auditor.snapshots.sidecars import entries_with
from afterdelete.auditor.snapshots.sightings import ReachedRecord, Traces
from afterdelete.connectors import Reason, Stream, Unreadable
from afterdelete.connectors.formats import vector_files

#: A shorter number in a key could be any vector's.
_SHORTEST_ID = 15


@dataclass
class VectorRecords:
    index: SnapshotIndex
    store: str
    masker: Masker

    @cached_property
    def _identifiers(self) -> dict[str, Identifier]:
        known = (i for i in self.masker.matcher.identifiers if i.origin in (Origin.GIVEN, Origin.LEARNED))
        return {identifier.value.lower(): identifier for identifier in known if not identifier.weak}

    @cached_property
    def _keys(self) -> set[str]:
        return {key.value.lower() for key in self.index.keys()}  # noqa: SIM118

    def add(self, traces: Traces, stream: Stream, head: bytes) -> None:
        folder, _ = split(stream.location.place)
        traces.vector_folders.add(folder)
        try:
            traces.records += self._records(stream, head)
        except Unreadable as error:
            traces.problems.add(f"{self.masker.location(stream.location)}: {error.detail}")

    def _records(self, stream: Stream, head: bytes) -> Iterator[ReachedRecord]:
        assert stream.beside
        (folder, name), wanted = split(stream.location.place), {*self._keys, *self._identifiers}
        sidecars = self.index.sidecars.get((self.store, folder), set()) - {name}
        # In a folder of several indexes, each has the file of its own name.
        namesakes = {own for own in sidecars if own.partition(".")[0] == name.partition(".")[0]}
        paired = [
            entries
            for own in sorted(namesakes or sidecars)
            if (entries := entries_with(stream.beside(own), vector_files.count_in(head), wanted)) is not None
        ]
        if namesakes and not paired and vector_files.is_faiss(head):
            raise Unreadable(Reason.UNSUPPORTED, "The file beside it does not say which vector is whose.")
        numbered = {
            int(key): Fields((("id", key.encode()),))
            for key in self._keys
            if key.isdecimal() and len(key) >= _SHORTEST_ID and int(key) < 1 << 63
        }
        entries = {**numbered, **{number: own for each in paired for number, own in each.items()}}
        if not entries:
            return
        masked = self.masker.location(stream.location)
        for number, vector in vector_files.vectors_at(partial(stream.beside, name), entries).items():
            values = (decode(value).lower() for _, value in entries[number].filled())
            identifiers = frozenset(self._identifiers[own] for own in values if own in self._identifiers)
            yield ReachedRecord(stream.location.place, "", masked, entries[number], None, vector, identifiers)
