"""Real MongoDB and OpenSearch servers on loopback."""

import os
import socket
import subprocess
from contextlib import contextmanager

from support.servers import USER, free_port, program_in, running, wait_until


def _wait_for(port, seconds=60):
    wait_until(lambda: socket.create_connection(("127.0.0.1", port)), seconds).close()


class Mongo:
    def __init__(self, port, folder):
        self.port, self.folder = port, folder
        self.store = self.store_for()
        self.client = self.connect()

    def store_for(self, login=""):
        return {"kind": "mongodb", "url": f"mongodb://{login}127.0.0.1:{self.port}/?directConnection=true"}

    def connect(self, login=""):
        import pymongo

        return pymongo.MongoClient(self.store_for(login)["url"], uuidRepresentation="standard")

    def initiate(self):
        self.client.admin.command("replSetInitiate")
        wait_until(lambda: self.client.admin.command("hello")["isWritablePrimary"])
        # A client that has seen it before this takes it to have no sessions.
        self.client.close()
        self.client = self.connect()

    def wipe(self):
        for name in set(self.client.list_database_names()) - {"admin", "config", "local"}:
            self.client[name].command("profile", 0)
            self.client.drop_database(name)

    def dump(self, *options):
        address = ["--host=127.0.0.1", f"--port={self.port}", "--quiet"]
        subprocess.run([program_in("MONGO_TOOLS_BIN", "mongodump"), *address, *options], check=True)


@contextmanager
def mongod(folder, *options, program="mongod"):
    port = free_port()
    options = [
        *options,
        "--bind_ip=127.0.0.1",
        f"--port={port}",
        "--nounixsocket",
        f"--logpath={folder}/{port}.log",
    ]
    if program == "mongod":
        options += [f"--dbpath={folder}", "--wiredTigerCacheSizeGB=0.25"]
    # Otherwise a member waits 15 seconds for its clients before it stops.
    options += [
        f"--setParameter={'mongosS' if program == 'mongos' else 's'}hutdownTimeoutMillisForSignaledShutdown=0"
    ]
    with running(program_in("MONGODB_BIN", program), *options, user=USER, cwd="/"):
        _wait_for(port)
        server = Mongo(port, folder)
        try:
            yield server
        finally:
            server.client.close()


class Search:
    def __init__(self, port, folder):
        from opensearchpy import OpenSearch

        self.port, self.folder = port, folder
        self.store = {"kind": "opensearch", "url": f"http://127.0.0.1:{port}"}
        self.client = OpenSearch(self.store["url"], timeout=240)

    def index(self, name, documents, **definition):
        """`documents` are by their ids."""
        if definition:
            self.client.indices.create(index=name, body=definition)
        lines = [line for key, fields in documents.items() for line in ({"index": {"_id": str(key)}}, fields)]
        assert not self.client.bulk(index=name, body=lines, refresh=True)["errors"]

    def wipe(self):
        self.client.indices.delete_data_stream(name="*")
        self.client.indices.delete(index="*", expand_wildcards="all")


@contextmanager
def opensearch(folder, *java_options):
    prefix, port = program_in("OPENSEARCH_BIN", "opensearch").parent.parent, free_port()
    home = prefix / "libexec/opensearch"
    subprocess.run(["cp", "-r", home / "config", folder], user=USER, check=True)
    # The others write logs into its installation.
    options = (home / "config/jvm.options").read_text().splitlines()
    (folder / "config/jvm.options").write_text("\n".join(o for o in options if "logs/" not in o))
    settings = {
        "path.data": folder / "data",
        "path.logs": folder / "logs",
        "network.host": "127.0.0.1",
        "http.port": port,
        "transport.port": free_port(),
        "discovery.type": "single-node",
        "cluster.routing.allocation.disk.threshold_enabled": "false",
    }
    environment = {
        "PATH": os.defpath,
        "OPENSEARCH_JAVA_HOME": prefix / "lib/jvm",
        "OPENSEARCH_PATH_CONF": folder / "config",
        "OPENSEARCH_TMPDIR": folder,
        "OPENSEARCH_JAVA_OPTS": " ".join(java_options) or "-Xms384m -Xmx384m -XX:TieredStopAtLevel=1",
    }
    arguments = [f"-E{key}={value}" for key, value in settings.items()]
    with running(home / "bin/opensearch", *arguments, user=USER, cwd="/", env=environment):
        _wait_for(port, 240)
        server = Search(port, folder)
        server.client.cluster.health(wait_for_status="yellow")
        yield server
