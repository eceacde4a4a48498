"""What a worker reports of the records that a snapshot leads to. Only all of them together decide."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple, Self

from afterdelete.auditor.engine.tally import Result, Revision, add_fields
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.search.results import FindingKey, Matches, Tie
from afterdelete.auditor.snapshots.contents import KnownFile
from afterdelete.auditor.snapshots.fields import Fields
from afterdelete.auditor.snapshots.ownership import Owner


class Item(NamedTuple):
    """One key, run of words or vector of a request."""

    request: int
    tie: Tie
    name: bytes
    step: int | None


class Holder(NamedTuple):
    """A record that has a learned value too, and is not the subject's."""

    table: str
    #: If not, it only hangs on a row that is not theirs.
    is_a_person: bool = True


class Clue(NamedTuple):
    key: FindingKey
    #: Empty but for the record's row key or line.
    where: Matches
    items: tuple[Item, ...] = ()
    #: It is about one column of a row that is exempt for others.
    is_of_a_column: bool = False


@dataclass
class Sighting:
    request: int
    owner: Owner
    clues: list[Clue]
    #: It has one of the request's identifiers, and so is a finding already.
    is_identified: bool = False
    #: It is an ordinary row of the store, and no old one or copy in a backup.
    is_current: bool = False
    #: By position, the anchors that it has as its own key, and those that it refers to.
    holds: tuple[int, ...] = ()
    refers_to: tuple[int, ...] = ()
    #: Those that it has in a field which is only named like a reference.
    guessed: tuple[int, ...] = ()
    #: For a row in a backup of the anchors' store, its database. There, keys are as they were then.
    copy: str = ""
    #: The step of the known row whose marks it has, and whether it equals a known row in every cell.
    known_at: int | None = None
    is_identical: bool = False
    #: It was changed, and what it keeps proves little.
    is_faint: bool = False
    #: How many records were seen to be like this.
    count: int = 1


def database_name(store: str, database: str) -> str:
    """Links hold within one database, be it a store or a file in one."""
    return f"{store}\0{database}" if database else store


def store_of(database: str) -> str:
    return database.partition("\0")[0]


@dataclass(frozen=True)
class ReachedRecord:
    """Unmasked. Only a snapshot's passes send these."""

    #: As the store calls its table, or its file's path.
    place: str = field(repr=False)
    #: The plain name of its table, which in a file is the file's.
    table: str = field(repr=False)
    masked_place: str
    fields: Fields = field(repr=False)
    #: The column that has its row key.
    id_column: str | None
    vector: bytes = field(repr=False)
    identifiers: frozenset[Identifier]
    id_fields: frozenset[str] = frozenset()
    is_current: bool = False
    #: It was pieced together from dead space or an index.
    is_recovered: bool = False
    is_common: bool = False
    #: For a row of a database or dump inside a file, a digest of that. `place` is then its table.
    database: str = ""
    made: date | None = None


@dataclass
class Traces(Result):
    sightings: list[Sighting] = field(default_factory=list)
    #: Those that stand in someone else's record.
    shared: set[Item] = field(default_factory=set)
    #: Keys that another owner's record has as its own too, and files that may be another's too.
    contested: set[Item] = field(default_factory=set)
    #: By request, the records with one of its identifiers.
    identified: Counter[int] = field(default_factory=Counter)
    records: list[ReachedRecord] = field(default_factory=list)
    #: How many rows have each of the values that a snapshot asked about, by database, table, column and
    #: value. Without a column and a value, how many rows there are.
    values: Counter[tuple[str, str, str, bytes]] = field(default_factory=Counter, repr=False)
    #: Each after its database and table.
    columns_seen: set[tuple[str, str, str]] = field(default_factory=set, repr=False)
    foreign_keys: set[tuple[str, str, tuple[tuple[str, str, str], ...]]] = field(
        default_factory=set, repr=False
    )
    #: A request, a value that was learned for it, and who else has that.
    holders: set[tuple[int, tuple[Kind, bytes], Holder]] = field(default_factory=set, repr=False)
    #: Those with a file of bare vectors.
    vector_folders: set[str] = field(default_factory=set, repr=False)
    #: Each after its request.
    files: set[tuple[int, KnownFile]] = field(default_factory=set, repr=False)
    #: Masked sentences on what could not be followed.
    problems: set[str] = field(default_factory=set)

    _alike: dict[object, Sighting] = field(default_factory=dict, repr=False)

    def note(self, new: Sighting) -> None:
        """A text may have a million copies, so sightings that will be judged alike are kept as one."""
        clues = tuple((clue.key, clue.items, frozenset(clue.where.kept)) for clue in new.clues)
        row = (
            new.is_current,
            new.holds,
            new.refers_to,
            new.guessed,
            new.copy,
            new.known_at,
            new.is_identical,
            new.is_faint,
        )
        if not (
            known := self._alike.get(likeness := (new.request, new.owner, new.is_identified, clues, row))
        ):
            # A copy, since the other traces may be kept too.
            own = [clue._replace(where=Matches()) for clue in new.clues]
            self._alike[likeness] = known = replace(new, clues=own, count=0)
            self.sightings.append(known)
        known.count += new.count
        for clue, other in zip(known.clues, new.clues, strict=True):
            clue.where.add(other.where)

    def add(self, other: Self) -> None:
        for sighting in other.sightings:
            self.note(sighting)
        add_fields(self, other, but=("sightings", "_alike"))

    def with_earlier(self, attempt: Self) -> Self:
        return max(self, attempt, key=lambda traces: len(traces.sightings))

    def revised(self, revision: Revision) -> Self:
        new, position = type(self)(), revision.position
        new.shared, new.contested = (
            {i._replace(request=now) for i in items if (now := position(i.request)) is not None}
            for items in (self.shared, self.contested)
        )
        new.identified.update(
            {now: n for then, n in self.identified.items() if (now := position(then)) is not None}
        )
        for sighting in self.sightings:
            if (request := position(sighting.request)) is not None:
                clues = [
                    Clue(
                        key.revised(request, revision),
                        where,
                        tuple(i._replace(request=request) for i in items),
                        is_of_a_column,
                    )
                    for key, where, items, is_of_a_column in sighting.clues
                ]
                new.note(replace(sighting, request=request, clues=clues))
        return new
