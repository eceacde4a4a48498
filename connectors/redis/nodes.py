"""Connections to a server and to the other nodes of its cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.redis.options import RedisOptions

Command = Sequence[bytes | str | int]

_SLOTS = 16384
_GRANTS = "Give the audit's user the grants in docs/redis.md."
_BUSY = ("LOADING", "BUSY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN")


class Link:
    """One connection, with the server's own replies. A refusal is an `Unreadable` in its reply's place."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def select(self, database: int) -> None:
        """A cluster, and some hosted servers, refuse the command even for the first."""
        if database != self._connection.db:
            self.call("SELECT", database)
            self._connection.db = database

    def each(self, commands: Sequence[Command]) -> list[Any]:
        self._connection.send_packed_command(self._connection.pack_commands(commands))
        return self._replies([command[0] for command in commands])

    def for_keys(self, command: Command, keys: Sequence[bytes]) -> list[Any]:
        """Each key is put after the command's name. Packing each command anew would double a scan's time."""
        packed = b"".join(self._connection.pack_command(command[0], b"", *command[1:]))
        start, _, end = packed.partition(b"$0\r\n\r\n")
        commands = (b"%s$%d\r\n%s\r\n%s" % (start, len(key), key, end) for key in keys)
        self._connection.send_packed_command([b"".join(commands)])
        return self._replies([command[0]] * len(keys))

    def _replies(self, names: Sequence[object]) -> list[Any]:
        from redis import ResponseError

        replies, read = [], self._connection.read_response
        for name in names:
            try:
                replies.append(read())
            except ResponseError as error:
                replies.append(_refusal(error, name))
        return replies

    def call(self, *command: bytes | str | int) -> Any:
        (reply,) = self.each([command])
        if isinstance(reply, Unreadable):
            raise reply
        return reply

    def info(self, section: str) -> dict[str, str]:
        lines = self.call("INFO", section).decode(errors="replace").splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)


def _refusal(error: Exception, command: object) -> Unreadable:
    """The server's own message may quote a key."""
    from redis import exceptions

    if isinstance(error, exceptions.NoPermissionError):
        return Unreadable(Reason.DENIED, f"This user may not run {command} here.", _GRANTS)
    if isinstance(error, exceptions.AskError) or str(error).startswith(("WRONGTYPE", "no such key")):
        detail = "A key was moved or replaced while it was read."
        return Unreadable(Reason.CHANGED, detail, retry=True)
    unready = (exceptions.ClusterDownError, exceptions.TryAgainError)
    if isinstance(error, unready) or str(error).startswith(_BUSY):
        return Unreadable(Reason.UNREACHABLE, "The server is busy, or its cluster is down.", retry=True)
    return Unreadable(Reason.ERROR, f"The server refused {command}.")


def _settings(options: RedisOptions) -> dict[str, Any]:
    from redis.connection import parse_url

    return dict(parse_url(options.url))


def named_database(options: RedisOptions) -> int | None:
    return _settings(options).get("db")


@contextmanager
def link_to(options: RedisOptions, node: "Node | None" = None) -> Iterator[Link]:
    """Without a node, to the server of the URL."""
    import redis

    waits = {"socket_timeout": options.timeout, "socket_connect_timeout": options.timeout}
    # An application's URL may ask for replies in other forms.
    own = {"protocol": 2, "decode_responses": False, **(node.address if node else {})}
    connection = redis.ConnectionPool(**waits | _settings(options) | own).make_connection()
    try:
        link = Link(connection)
        # From Redis 7.2 on, reading then leaves the order of eviction as it is.
        link.each([("CLIENT", "NO-TOUCH", "ON")])
        yield link
    except redis.AuthenticationError as error:
        fix = "Check the user and the password in the store's `url`."
        raise Unreadable(Reason.DENIED, "The server refused the login.", fix) from error
    except (redis.ConnectionError, redis.TimeoutError) as error:
        detail = f"The server did not answer, or broke off ({type(error).__name__})."
        raise Unreadable(Reason.UNREACHABLE, detail, retry=True) from error
    except redis.ResponseError as error:
        raise _refusal(error, "SELECT") from error
    finally:
        connection.disconnect()


@dataclass(frozen=True)
class Node:
    id: str
    #: Empty for the node that was asked.
    address: dict[str, Any]
    is_master: bool
    #: Ranges such as `0-5460`, and in brackets those on their way to or from another node.
    slots: tuple[str, ...]


def cluster_of(link: Link) -> list[Node]:
    nodes = []
    for line in link.call("CLUSTER", "NODES").decode().splitlines():
        name, where, flags, _, _, _, _, _, *slots = line.split()
        host, _, port = where.partition("@")[0].rpartition(":")
        announced = [*where.split(","), ""][1]
        address = {} if "myself" in flags else {"host": announced or host, "port": int(port)}
        if slots or not {"noaddr", "handshake"}.intersection(flags.split(",")):
            nodes.append(Node(name, address, "master" in flags, tuple(slots)))
    return sorted(nodes, key=lambda node: node.id)


def has_every_slot(nodes: Sequence[Node]) -> bool:
    ranges = [own.split("-") for node in nodes for own in node.slots if not own.startswith("[")]
    return sum(int(ends[-1]) - int(ends[0]) + 1 for ends in ranges) == _SLOTS
