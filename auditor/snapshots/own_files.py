"""Knows the subject's own files by their bytes, under any name. A file is theirs if its path says so."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from afterdelete.auditor.matching.characters import decode, encode
from afterdelete.auditor.matching.identifiers import CONTROL, Identifier, Origin
from afterdelete.auditor.matching.matcher import Hit
from afterdelete.auditor.search.recorder import Spot
from afterdelete.auditor.search.results import Tie
from afterdelete.auditor.snapshots import fields
from afterdelete.auditor.snapshots.contents import KnownFile
from afterdelete.auditor.snapshots.leads import Leads
from afterdelete.auditor.snapshots.named_tables import NamedTable
from afterdelete.auditor.snapshots.ownership import Owner
from afterdelete.auditor.snapshots.sightings import Clue, Item, Sighting, Traces
from afterdelete.connectors import Location
from afterdelete.connectors.formats.frames import Frame

#: Smaller files are equal by chance, and hashing larger ones would slow every scan.
_SMALLEST, _LARGEST = 256, 128 * 10**6


@dataclass
class OwnFiles:
    leads: Leads
    store: str
    #: Gives those of the tally at hand.
    traces: Callable[[], Traces]

    def __post_init__(self) -> None:
        self._index = self.leads.index
        self._is_learning = self._index.asked is not None
        self._largest = _LARGEST if self._is_learning else self._index.largest_file

    def __bool__(self) -> bool:
        return bool(self._largest)

    def watched(self, location: Location, chunks: Iterable[bytes], frame: Frame) -> Iterator[bytes]:
        """Passes on a file, a member of an archive, an attachment or a blob."""
        hasher, size = hashlib.sha256(), 0
        for chunk in chunks:
            if (size := size + len(chunk)) <= self._largest:
                hasher.update(chunk)
            yield chunk
        if not _SMALLEST <= size <= self._largest or frame.may_be_foreign:
            return
        digest = self._index.digester(b"file", hasher.digest())
        path = (location.inner or [location.place])[-1] if location.is_path else ""
        if self._is_learning:
            self._learn(path, digest, size, NamedTable.of_text(location, frame))
        elif (items := self._index.files.get(digest)) and not frame.repeats_live():
            named = {identifier.request for identifier, _ in self._owners(path)}
            for item in (item for item in items if item.request not in named):
                self._note_copy(item, any(self._is_beside(path, own) for own in items[item]), location, frame)

    def _learn(self, path: str, digest: bytes, size: int, place: NamedTable) -> None:
        for identifier, before in () if self.leads.is_common(place) else self._owners(path):
            is_given = identifier.origin is Origin.GIVEN and identifier.key is None
            folders = takewhile(lambda name: not any(map(str.isdecimal, name)), before.split("/")[:-1])
            known = KnownFile(
                digest=digest,
                size=size,
                via=b"" if is_given else self._index.digester.learned(identifier.value),
                store=self.store,
                folder="".join(f"{name}/" for name in folders).encode("utf-8", "replace").decode(),
                depth=path.count("/"),
            )
            self.traces().files.add((identifier.request, known))

    def _owners(self, path: str) -> Iterator[tuple[Identifier, str]]:
        """What makes the path someone's, and the part of it before that."""
        yield from ((identifier, path) for identifier in self.leads.places.ids_in_path(path))
        written = encode(path)
        for hit in filter(_is_certain, self.leads.recorder.masker.matcher.search(written) if path else ()):
            yield hit.identifier, decode(written[: hit.start])

    def _is_beside(self, path: str, own: KnownFile) -> bool:
        """There, other people's files lie too, and two people may have uploaded the same."""
        return (self.store, path.count("/")) == (own.store, own.depth) and path.startswith(own.folder)

    def _note_copy(self, item: Item, is_beside: bool, location: Location, frame: Frame) -> None:
        traces, place = self.traces(), NamedTable.of_text(location, frame)
        claims = self.leads.claims(fields.with_outer_row(fields.Fields(()), frame), place)
        is_anothers = is_beside or self._index.circles[item.request].owner_of(claims) is Owner.OTHER
        traces.shared.update([item] * self.leads.is_common(place))
        traces.contested.update([item] * is_anothers)
        spot = Spot(location, frame, frame.aliases)
        clue = Clue(*self.leads.recorder.linked(item.request, Tie.FILE, spot, []), (item,))
        traces.note(Sighting(item.request, Owner.OTHER if is_anothers else Owner.NOBODY, [clue]))


def _is_certain(hit: Hit) -> bool:
    identifier, match = hit.identifier, hit.match
    is_theirs = identifier.request != CONTROL and identifier.origin in (Origin.GIVEN, Origin.LEARNED)
    return is_theirs and not (match.weak or match.doubt or match.touch or match.is_bare)
