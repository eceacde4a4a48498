"""Redis and Valkey, as one server or as a cluster."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import ClassVar

from afterdelete.connectors.batches import Batch, Depth, Gap, Limit, Location, Reason, Unreadable
from afterdelete.connectors.changes import Change, Script
from afterdelete.connectors.documents import check_count
from afterdelete.connectors.formats.redis.layout import Families, Rows
from afterdelete.connectors.interface import Connector, Planned, Reach, Scanned, Traits, Unit
from afterdelete.connectors.redis import slow_log
from afterdelete.connectors.redis.keys import scanned, values_of
from afterdelete.connectors.redis.nodes import Link, Node, cluster_of, has_every_slot, link_to, named_database
from afterdelete.connectors.redis.options import RedisOptions
from afterdelete.connectors.redis.script import script
from afterdelete.connectors.scope import Scope

_LIMITS = (
    "The server's dump and log keep deleted keys until they are rewritten. Audit its folder as a `files` "
    "store to cover them.",
    "A stream keeps a deleted entry in memory while its neighbours live. Only a dump shows it.",
)
_KEY_BYTES = 256
_PROBED_PAGES = 20
#: Tables past these are still read, and are only not listed.
_MOST_LISTED = 10_000
#: Keys that come and go meanwhile may be missed by a scan, and still be in both counts.
_SHARE_THAT_STAYS = 0.9


class Redis(Connector[RedisOptions]):
    interface_version = 1
    layer = "database"
    options_type = RedisOptions
    engine_depths = (Depth.HISTORY,)
    remedies: ClassVar = {
        Depth.LIVE: "Delete the person's keys, and take them out of shared lists, sets, hashes and streams. "
        "A key with an expiry is stored until then. Then add it to the application's deletion routine."
    }
    traits = Traits(
        title="Redis, Valkey",
        below="The slow log",
        schemes=("redis", "rediss", "valkey", "valkeys"),
        has_tables=True,
        has_databases=True,
        extra="redis",
        hints=(
            "Keys that start alike are a table, and users:7 has the id 7 in users:",
            'id_fields = ["users.id", "*.user_id"]',
            'exclude = ["ratelimit"]',
        ),
    )

    def plan(self) -> Iterator[Planned]:
        yield Reach([Depth.LIVE] if self._skips_logs else [Depth.LIVE, Depth.HISTORY], _LIMITS)
        with link_to(self.options) as link:
            is_cluster = link.info("cluster").get("cluster_enabled") == "1"
            nodes: Sequence[Node | None] = cluster_of(link) if is_cluster else [None]
        if is_cluster and not has_every_slot([node for node in nodes if node]):
            fix = "Repair the cluster, and scan again."
            yield Gap(Location(), Reason.UNLISTED, "Some of the cluster's slots are on no node.", fix)
        listed: dict[tuple[int, str], bool] = {}
        for node in nodes:
            try:
                yield from self._plan_node(node, listed)
            except Unreadable as error:
                if not node:
                    raise
                yield error.at(Location(f"node {node.id[:8]}"))

    def _plan_node(self, node: Node | None, listed: dict[tuple[int, str], bool]) -> Iterator[Planned]:
        with link_to(self.options, node) as link:
            # First, since a slow read of ours would push an entry out.
            if not (self.context.rows_only or self.context.scope.excludes(slow_log.PLACE)):
                yield from slow_log.read(link)
            if node and not node.is_master:
                return
            if link.info("replication").get("master_link_status") == "down":
                detail = "This replica has lost its master, which may have newer keys."
                yield Gap(
                    Location(), Reason.UNLISTED, detail, "Audit the master, or a replica that follows it."
                )
            for number, keys in _databases(link).items():
                if named_database(self.options) in (None, number):
                    yield from self._plan_database(link, node, number, keys[0], listed)

    def _plan_database(
        self, link: Link, node: Node | None, number: int, keys: int, listed: dict[tuple[int, str], bool]
    ) -> Iterator[Planned]:
        """It goes through the keys' names once, for the tables that they make."""
        families, own, is_whole = Families(self.options.prefixes), set[str](), True
        try:
            link.select(number)
            for count, page in enumerate(scanned(link), 1):
                own.update(families.of(key)[0] for key in page)
                self.context.pulse(0)
                if len(own) > _MOST_LISTED or (self.context.probing and count == _PROBED_PAGES):
                    is_whole = False
                    break
        except Unreadable as error:
            if error.retry:
                raise
            yield error.at(Location(f"db{number}"))
            return
        for family in sorted(own):
            if (number, family) not in listed:
                listed[number, family] = self.context.scope.admits(*_names(number, family))
        left_out = {family for family in own if not listed[number, family]}
        if own - left_out or not is_whole:
            detail = node and (node.id, node.slots), number, frozenset(left_out)
            yield Unit(Location(f"db{number}"), detail, keys * _KEY_BYTES, is_portable=True)

    @property
    def _skips_logs(self) -> bool:
        return Scope(exclude=self.options.exclude).excludes(slow_log.PLACE)

    def read(self, unit: Unit) -> Iterator[Batch | Gap | Limit]:
        planned, number, left_out = unit.detail
        with link_to(self.options, planned and self._node(*planned)) as link:
            link.select(number)
            before, read = _lasting_keys(link, number), 0
            rows = Rows(partial(_location, number), prefixes=self.options.prefixes)
            families, scope = (
                Families(self.options.prefixes),
                Scope(self.options.include, self.options.exclude),
            )
            is_wanted = cache(lambda family: family not in left_out and scope.admits(*_names(number, family)))
            has_patterns = left_out or self.options.include or self.options.exclude
            for page in scanned(link):
                read += len(page)
                wanted = [key for key in page if is_wanted(families.of(key)[0])] if has_patterns else page
                yield from _read_page(link, wanted, rows)
                self.context.pulse(0)
            yield from rows.rest()
            check_count(read, before, partial(_lasting_keys, link, number), "keys or more")
        if planned:
            self._node(*planned)

    def _node(self, node_id: str, slots: tuple[str, ...]) -> Node:
        """A key that moves to a node that was read already would be missed."""
        with link_to(self.options) as link:
            node = next((node for node in cluster_of(link) if node.id == node_id), None)
        if node and node.slots == slots:
            with link_to(
                self.options, node
            ) as link:  # Only a node itself tells of the slots that it is moving.
                (own,) = (other for other in cluster_of(link) if not other.address)
            if own.id == node_id and not any(slot.startswith("[") for slot in own.slots):
                return node
        detail = "The cluster moved slots between its nodes during the scan."
        raise Unreadable(Reason.CHANGED, detail, "Scan again once it has settled.")

    def script(self, changes: Sequence[Change], scan: Scanned) -> Script:
        return script(self.options, changes)


def _read_page(link: Link, keys: Sequence[bytes], rows: Rows) -> Iterator[Batch | Gap]:
    for key, parts in values_of(link, keys):
        try:
            if isinstance(parts, Unreadable):
                raise parts
            yield from rows.add(key, parts)
        except Unreadable as error:
            if error.retry:
                raise
            yield from rows.add(key, ())
            yield error.at(rows.location_of(key))


def _names(number: int, family: str) -> tuple[str, str]:
    return f"db{number}.{family}", family


def _location(number: int, family: str) -> Location:
    return Location(_names(number, family)[0])


def _databases(link: Link) -> dict[int, tuple[int, int]]:
    """Those that have keys, with how many, and how many of those will expire."""
    counts = {
        name: dict(pair.split("=") for pair in text.split(","))
        for name, text in link.info("keyspace").items()
    }
    return {int(name[2:]): (int(own["keys"]), int(own["expires"])) for name, own in counts.items()}


def _lasting_keys(link: Link, number: int) -> int:
    keys, expiring = _databases(link).get(number, (0, 0))
    return int((keys - expiring) * _SHARE_THAT_STAYS)
