"""The records that one pass of a snapshot has brought in, by the values of their fields."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from afterdelete.auditor.matching.characters import encode
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.search import field_roles
from afterdelete.auditor.snapshots.contents import Columns
from afterdelete.auditor.snapshots.digests import Digester
from afterdelete.auditor.snapshots.index import FRAMEWORK
from afterdelete.auditor.snapshots.links import Links
from afterdelete.auditor.snapshots.ownership import Claims, claims_of
from afterdelete.auditor.snapshots.roots import Found, identified_fields
from afterdelete.connectors import Location, Table, frameworks

_LONGEST_KEY = 200


class Pool:
    def __init__(
        self, found: Sequence[Found], schema: Links, matcher: Matcher, masker: Masker, digester: Digester
    ) -> None:
        self.schema, self.masker, self.digester = schema, masker, digester
        self.identified = identified_fields(found, matcher)
        self.by_request: dict[int, list[Found]] = defaultdict(list)
        for each, fields in self.identified.items():
            for request in {filled.identifier.request for filled in fields}:
                self.by_request[request].append(each)
        self.by_identifier: dict[Identifier, list[Found]] = defaultdict(list)
        for each in found:
            for identifier in each.record.identifiers:
                self.by_identifier[identifier].append(each)
        self.by_value: dict[bytes, list[tuple[Found, str]]] = defaultdict(list)
        #: A chunk's id or source may have its document's id inside it.
        self.by_part: dict[bytes, list[tuple[Found, str]]] = defaultdict(list)
        for each in (each for each in found if not each.record.fields.is_loose):
            for name, value in each.record.fields.filled():
                if len(value) <= _LONGEST_KEY:
                    self.by_value[value].append((each, name))
                    for key in field_roles.keys_inside(name, value):
                        self.by_part[key].append((each, name))
        self._claims: dict[Found, Claims] = {}

    def claims(self, found: Found) -> Claims:
        if found not in self._claims:
            record = found.record
            self._claims[found] = claims_of(
                record.fields, record.table, record.id_fields.__contains__, self.schema.tables, self.digester
            )
        return self._claims[found]

    def referring(self, columns: Columns, value: tuple[bytes, ...]) -> Iterator[Found]:
        for found, name in self.by_value.get(value[0], ()):
            record = found.record
            if not record.is_current or columns.store not in ("", found.database):
                continue
            if columns.table == FRAMEWORK:
                if name == _thread_column(found):
                    yield found
            elif (
                name.lower() == columns.names[0]
                and columns.table in ("", record.place)
                and value_in(found, columns.names) == value
            ):
                yield found


def selves_of(identifiers: Sequence[Identifier], digester: Digester) -> set[bytes]:
    return {digester.owner(encode(i.value)) for i in identifiers if i.is_id or i.kind is Kind.EMAIL}


def value_in(found: Found, names: Sequence[str]) -> tuple[bytes, ...] | None:
    cells = {name.lower(): value for name, value in found.record.fields.own}
    value = tuple(cells.get(name, b"") for name in names)
    return value if all(0 < len(part) <= _LONGEST_KEY for part in value) else None


def _thread_column(found: Found) -> str | None:
    names, cells = zip(*found.record.fields.own, strict=True)
    layout = frameworks.layout_of(
        Table(Location(), names, [[cell] for cell in cells], aliases=[found.record.table])
    )
    return layout.thread if layout else None
