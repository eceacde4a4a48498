"""Real engines that store a crowd of invented people. Each gives its folder, and the files that hold them."""

import itertools
import json
import os
import subprocess
import urllib.request
from contextlib import contextmanager

import pymysql

from support import servers
from support.servers import USER, data_folder, free_port, running, wait_until

_GIVEN = ["Abren", "Belka", "Corvin", "Dessa", "Elwin", "Farra", "Gorlan", "Hesper", "Ilvia", "Jorund"]
_FAMILY = [
    a + b for a in ("Quill", "Thistle", "Marrow", "Fenn") for b in ("by", "wick", "dale", "mere", "ton")
]
#: Their addresses share so much that a compressor keeps most only as references to others.
PEOPLE = [
    {"email": f"{given}.{family}@example.org".lower(), "name": f"{given} {family}"}
    for family, given in itertools.product(_FAMILY, _GIVEN)
]
ROWS = [(number, person["email"], person["name"]) for number, person in enumerate(PEOPLE)]
#: One long value, which engines compress even where they keep short ones in clear.
MAILING = json.dumps(PEOPLE)


@contextmanager
def _postgres():
    with servers.postgres_server(servers.postgres_programs(), segment_mb=1) as server:
        with server.connect() as db:
            db.execute("create table mailings(body text)")
            db.execute("insert into mailings values (%s)", [MAILING * 20])
            db.execute("checkpoint")
            toast = "select pg_relation_filepath(reltoastrelid) from pg_class where relname = 'mailings'"
            ((file,),) = db.execute(toast)
        yield server, file


@contextmanager
def postgres():
    with _postgres() as (server, file):
        yield server.folder, [file]


@contextmanager
def pg_basebackup():
    with _postgres() as (server, file), data_folder() as folder:
        source = ["-h", "127.0.0.1", "-p", str(server.port), "-U", "postgres"]
        server.run("pg_basebackup", *source, "-D", folder, "-Ft", "-z", "-Xnone", "-cfast", "-N")
        yield folder, [f"base.tar.gz › {file}"]


@contextmanager
def mysql():
    with data_folder() as folder:
        daemon, port = servers.program_in("MYSQL_BIN", "mysqld"), free_port()
        common = [daemon, "--no-defaults", f"--datadir={folder}/data", "--innodb-redo-log-capacity=8M"]
        subprocess.run(
            [*common, "--initialize-insecure"], user=USER, cwd="/", check=True, capture_output=True
        )
        address = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket", "--mysqlx=OFF"]
        with (
            running(*common, *address, user=USER, cwd="/"),
            wait_until(lambda: pymysql.connect(host="127.0.0.1", port=port, user="root")) as db,
            db.cursor() as cursor,
        ):
            cursor.execute("create database shop")
            for form in ("dynamic", "compressed"):
                table = f"shop.{form}"
                cursor.execute(f"create table {table}(id int key, email text, name text) row_format={form}")
                cursor.executemany(f"insert into {table} values (%s, %s, %s)", ROWS)
            db.commit()
        yield folder / "data", ["shop/dynamic.ibd", "shop/compressed.ibd"]


@contextmanager
def mongodb():
    import pymongo

    with data_folder() as folder:
        daemon, port = servers.program_in("MONGODB_BIN", "mongod"), free_port()
        address = ["--bind_ip=127.0.0.1", f"--port={port}", "--nounixsocket"]
        with (
            running(daemon, f"--dbpath={folder}", *address, user=USER, cwd="/"),
            pymongo.MongoClient("127.0.0.1", port, serverSelectionTimeoutMS=60_000) as client,
        ):
            client.shop.people.insert_many([dict(person) for person in PEOPLE])
            (stats,) = client.shop.people.aggregate([{"$collStats": {"storageStats": {}}}])
        yield folder, [stats["storageStats"]["wiredTiger"]["uri"].rpartition(":")[2] + ".wt"]


@contextmanager
def opensearch():
    prefix, port = servers.program_in("OPENSEARCH_BIN", "opensearch").parent.parent, free_port()
    home = prefix / "libexec/opensearch"

    def call(path, body=b""):
        headers = {"Content-Type": "application/x-ndjson"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/{path}", body or None, headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)

    with data_folder() as folder:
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
            "OPENSEARCH_JAVA_OPTS": "-Xms384m -Xmx384m -XX:TieredStopAtLevel=1",
        }
        arguments = [f"-E{key}={value}" for key, value in settings.items()]
        with running(home / "bin/opensearch", *arguments, user=USER, cwd="/", env=environment):
            wait_until(lambda: call("_cluster/health?wait_for_status=yellow"), 240)
            lines = "".join(f'{{"index": {{}}}}\n{json.dumps(person)}\n' for person in PEOPLE)
            assert not call("people/_bulk?refresh=true", lines.encode())["errors"]
            call("people/_flush")
            (index,) = call("_cat/indices/people?format=json")
        data = folder / "data"
        segments = data.glob(f"nodes/0/indices/{index['uuid']}/0/index/*")
        yield data, [str(file.relative_to(data)) for file in segments if file.suffix in (".cfs", ".fdt")]


@contextmanager
def duckdb():
    import duckdb

    with data_folder() as folder:
        with duckdb.connect(folder / "shop.duckdb") as db:
            db.execute("create table people(id int, email text, name text); begin")
            db.executemany("insert into people values (?, ?, ?)", ROWS)
            db.execute("commit")
        yield folder, ["shop.duckdb"]


@contextmanager
def kuzu():
    import kuzu

    with data_folder() as folder:
        with (
            kuzu.Database(folder / "shop", buffer_pool_size=1 << 27, max_db_size=1 << 30) as db,
            kuzu.Connection(db) as session,
        ):
            session.execute("create node table Person(id int64 primary key, email string, name string)")
            rows = [{"id": number, **person} for number, person in enumerate(PEOPLE)]
            session.execute(
                "unwind $rows as r create (:Person {id: r.id, email: r.email, name: r.name})", {"rows": rows}
            )
            session.execute("checkpoint")
        yield folder, ["shop"]
