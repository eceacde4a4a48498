"""The commands that a server remembers, with their arguments, for having been slow or large."""

from collections.abc import Iterator, Sequence

from afterdelete.connectors.batches import Advice, Depth, Gap, Location, Salvage, Table, Unreadable
from afterdelete.connectors.formats import control_bytes
from afterdelete.connectors.formats.redis import commands
from afterdelete.connectors.formats.redis.layout import Rows
from afterdelete.connectors.redis.nodes import Link

PLACE = "slow log"
#: Valkey has these two as well, from 8.1 on.
FURTHER_LOGS = ("LARGE-REQUEST", "LARGE-REPLY")

_ALL = 2**31 - 1
_ADVICE = Advice(
    "The server's slow log keeps the start of each argument.",
    "Reset it on every node, replicas too. On Valkey, also reset both COMMANDLOGs of large commands.",
    ("SLOWLOG RESET",),
    "It forgets all other slow commands too.",
    is_routine=True,
)
_FIX = f'Grant +slowlog|get, and on Valkey +commandlog|get. Or add "{PLACE}" to the store\'s `exclude`.'


def read(link: Link) -> Iterator[Table | Gap]:
    logs: list[tuple[str | int, ...]] = [("SLOWLOG", "GET", _ALL)]
    version = link.info("server").get("valkey_version", "0.0").split(".")
    if (int(version[0]), int(version[1])) >= (8, 1):
        logs += [("COMMANDLOG", "GET", _ALL, name) for name in FURTHER_LOGS]
    for entries in link.each(logs):
        if isinstance(entries, Unreadable):
            yield Gap(Location(PLACE), entries.reason, entries.detail, _FIX)
        else:
            yield from _tables([entry[3] for entry in entries])


def _tables(logged: Sequence[Sequence[bytes]]) -> Iterator[Table]:
    location = Location(PLACE, advice=_ADVICE)
    rows, scraps = Rows(location.inside, Depth.HISTORY), []
    for command in logged:
        # A packed value is cut short there, and cannot be opened.
        if control_bytes.may_be_binary(line := b" ".join(command)) or command[0].upper().startswith(
            b"RESTORE"
        ):
            scraps.append(line)
        else:
            yield from (table for key in commands.keys_of(command) for table in rows.add(*key))
    yield from rows.rest()
    if scraps:
        yield Table(location, ["command"], [scraps], depth=Depth.HISTORY, salvage=Salvage(undecoded=True))
