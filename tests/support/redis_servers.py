"""Real Redis and Valkey servers on loopback."""

import os
import shutil
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import redis

from support.servers import data_folder, free_port, running, wait_until

#: The system's Redis, the newest one, and Valkey.
RELEASES = ["installed", "newest", "valkey"]


def program(release):
    variable, name = ("VALKEY_BIN", "valkey-server") if release == "valkey" else ("REDIS_BIN", "redis-server")
    folder = None if release == "installed" else os.environ.get(variable, "")
    return shutil.which(name, path=folder) or pytest.skip(f"{name} ({release}) is not installed")


class RedisServer:
    def __init__(self, port, folder):
        self.port, self.folder = port, Path(folder)
        self.url = f"redis://127.0.0.1:{port}"
        self.store = {"kind": "redis", "url": self.url}
        self.client = self.database(0)

    def database(self, number):
        return redis.Redis("127.0.0.1", self.port, number, protocol=2)

    def call(self, *command):
        return self.client.execute_command(*command)

    def is_up(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

    def emptied(self):
        self.client.flushall()
        self.client.config_set("slowlog-log-slower-than", -1)
        self.client.slowlog_reset()
        return self

    def dump(self):
        self.client.save()
        return (self.folder / "dump.rdb").read_bytes()


@contextmanager
def redis_server(release="installed", *options):
    """Its slow log is off, since a busy machine makes any command slow."""
    daemon = program(release)
    with data_folder() as folder:
        own = ["--bind", "127.0.0.1", "--port", str(port := free_port()), "--dir", folder, "--save", ""]
        with running(daemon, *own, "--slowlog-log-slower-than", "-1", *options, stop_with=9) as process:
            wait_until((server := RedisServer(port, folder)).is_up)
            server.process = process
            yield server


@contextmanager
def redis_cluster():
    """Two masters, and a replica of the first."""
    with ExitStack() as stack:
        buses = [free_port() for _ in range(3)]
        settings = ["--cluster-enabled", "yes", "--cluster-node-timeout", "60000", "--cluster-port"]
        nodes = [stack.enter_context(redis_server("installed", *settings, str(bus))) for bus in buses]
        nodes[0].call("CLUSTER ADDSLOTSRANGE", 0, 8191)
        nodes[1].call("CLUSTER ADDSLOTSRANGE", 8192, 16383)
        for node in nodes:
            for other, bus in zip(nodes, buses, strict=True):
                node.call("CLUSTER MEET", "127.0.0.1", other.port, bus)
        ids = [node.call("CLUSTER MYID") for node in nodes]
        wait_until(lambda: all(own in node.call("CLUSTER", "NODES") for node in nodes for own in ids))
        nodes[2].call("CLUSTER REPLICATE", ids[0])
        wait_until(lambda: all(b"cluster_state:ok" in node.call("CLUSTER", "INFO") for node in nodes))
        wait_until(lambda: all(b"slave" in node.call("CLUSTER", "NODES") for node in nodes))
        yield nodes
