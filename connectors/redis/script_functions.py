"""Deletes and redacts what Redis's keys hold, each only if it is still as it was read."""

import os
import secrets
from contextlib import suppress
from functools import cache
from typing import Any

import redis
import redis.crc

Fields = dict[bytes, bytes]
New = dict[bytes, bytes | None] | None
Commands = list[tuple[Any, ...]]


class Server:
    def __init__(self, url: str) -> None:
        login = {"username": os.environ.get("REDIS_USERNAME"), "password": os.environ.get("REDIS_PASSWORD")}
        self.settings = {**redis.connection.parse_url(url), **login, "protocol": 2}
        self.client = cache(self._client)
        #: Of a cluster's nodes, by their addresses.
        self.nodes: dict[str, Any] = {}
        if self.client().info("cluster").get("cluster_enabled"):
            self.nodes = self.client().cluster("nodes")

    def _client(self, address: str = "", database: int = 0) -> Any:
        host, _, port = address.rpartition(":")
        own = {"db": database, **({"host": host, "port": int(port)} if host else {})}
        return redis.Redis(connection_pool=redis.ConnectionPool(**self.settings | own))

    def address_for(self, key: bytes) -> str:
        slot = redis.crc.key_slot(key)
        ranges = ((address, ends) for address, node in self.nodes.items() for ends in node["slots"])
        return next((address for address, ends in ranges if int(ends[0]) <= slot <= int(ends[-1])), "")

    def change(self, database: int, key: bytes, part: bytes | None, expected: Fields, new: New) -> None:
        """`part` is a member, a position, a field or an entry. Without `new`, the record is deleted."""

        def attempt(pipe: Any) -> bool:
            commands = CHANGES.get(pipe.type(key), lambda *_: [])(pipe, key, part, expected, new)
            pipe.multi()
            for command in commands:
                pipe.execute_command(*command)
            return bool(commands)

        client = self.client(self.address_for(key), database)
        if not client.transaction(attempt, key, value_from_callable=True):
            print(f"Left alone, since it has changed: {key!r} {part or b''!r}")

    def reset_logs(self) -> None:
        for node in map(self.client, self.nodes or [""]):
            node.slowlog_reset()
            if "valkey_version" in node.info("server"):
                with suppress(redis.ResponseError):  # Before 8.1 it has no such logs.
                    node.execute_command("COMMANDLOG", "RESET", "LARGE-REQUEST")
                    node.execute_command("COMMANDLOG", "RESET", "LARGE-REPLY")


def new_value(new: New) -> bytes | None:
    return new.get(b"value") if new else None


def in_string(pipe: Any, key: bytes, part: bytes | None, expected: Fields, new: New) -> Commands:
    if part is not None or pipe.get(key) != expected.get(b"value", b""):
        return []
    return [("SET", key, value, "KEEPTTL") if (value := new_value(new)) else ("UNLINK", key)]


def in_json(pipe: Any, key: bytes, part: bytes | None, expected: Fields, new: New) -> Commands:
    if pipe.execute_command("JSON.GET", key) != expected.get(b"value"):
        return []
    return [("JSON.SET", key, "$", value) if (value := new_value(new)) else ("UNLINK", key)]


def in_hash(pipe: Any, key: bytes, part: bytes | None, expected: Fields, new: New) -> Commands:
    if part is None:
        if not expected.items() <= pipe.hgetall(key).items():
            return []
        if new is None:
            return [("UNLINK", key)]
        return [c for field, value in new.items() for c in replaced(pipe, key, field, field, value)]
    if (old := pipe.hget(key, part)) != expected.get(b"value", b""):
        return []
    field, value = (new.get(b"field", part), new.get(b"value", old)) if new else (None, None)
    return replaced(pipe, key, part, field, value)


def replaced(pipe: Any, key: bytes, old: bytes, field: bytes | None, value: bytes | None) -> Commands:
    """Setting a field would take its expiry away."""
    if field is None or value is None or (field != old and pipe.hexists(key, field)):
        return [("HDEL", key, old)]
    commands: Commands = [("HSET", key, field, value), *[("HDEL", key, old)] * (field != old)]
    with suppress(redis.ResponseError):  # Before Redis 7.4, no field has one.
        (end,) = pipe.execute_command("HPEXPIRETIME", key, "FIELDS", 1, old)
        commands += [("HPEXPIREAT", key, end, "FIELDS", 1, field)] * (end > 0)
    return commands


def in_set(pipe: Any, key: bytes, part: bytes, expected: Fields, new: New) -> Commands:
    if part is None or not pipe.sismember(key, part):
        return []
    # Added first, since a key goes with its last member, and its expiry with it.
    return [*[("SADD", key, new_value(new))] * bool(new_value(new)), ("SREM", key, part)]


def in_sorted_set(pipe: Any, key: bytes, part: bytes, expected: Fields, new: New) -> Commands:
    if part is None or (score := pipe.zscore(key, part)) is None:
        return []
    value = None if new and b"score" in new else new_value(new)
    return [*[("ZADD", key, "NX", score, value)] * bool(value), ("ZREM", key, part)]


def in_list(pipe: Any, key: bytes, part: bytes | None, expected: Fields, new: New) -> Commands:
    """By its value, since positions move."""
    if (position := pipe.lpos(key, expected.get(b"value", b""))) is None:
        return []
    if value := new_value(new):
        return [("LSET", key, position, value)]
    mark = secrets.token_hex()
    return [("LSET", key, position, mark), ("LREM", key, 1, mark)]


def in_stream(pipe: Any, key: bytes, part: bytes | None, expected: Fields, new: New) -> Commands:
    return [("XDEL", key, part)] if part and new is None and pipe.xrange(key, part, part) else []


def in_array(pipe: Any, key: bytes, part: bytes, expected: Fields, new: New) -> Commands:
    if part is None or pipe.execute_command("ARGET", key, part) != expected.get(b"value"):
        return []
    return [("ARSET", key, part, value) if (value := new_value(new)) else ("ARDEL", key, part)]


def in_vector_set(pipe: Any, key: bytes, part: bytes, expected: Fields, new: New) -> Commands:
    """A member cannot be renamed."""
    if part is None or (pipe.execute_command("VGETATTR", key, part) or b"") != expected.get(
        b"attributes", b""
    ):
        return []
    if new is None or new.get(b"value", part) is None:
        return [("VREM", key, part)]
    return [] if b"value" in new else [("VSETATTR", key, part, new[b"attributes"] or b"")]


CHANGES: dict[bytes, Any] = {
    b"string": in_string,
    b"hash": in_hash,
    b"set": in_set,
    b"zset": in_sorted_set,
    b"list": in_list,
    b"stream": in_stream,
    b"array": in_array,
    b"vectorset": in_vector_set,
    b"ReJSON-RL": in_json,
}
