"""Real engines that store a crowd of invented people. Each gives its folder, and the files that hold them."""

import itertools
import json
import subprocess
from contextlib import contextmanager

import pymysql

from support import document_servers, servers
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
    with data_folder() as folder:
        with document_servers.mongod(folder) as server:
            server.client.shop.people.insert_many([dict(person) for person in PEOPLE])
            (stats,) = server.client.shop.people.aggregate([{"$collStats": {"storageStats": {}}}])
        yield folder, [stats["storageStats"]["wiredTiger"]["uri"].rpartition(":")[2] + ".wt"]


@contextmanager
def opensearch():
    with data_folder() as folder:
        with document_servers.opensearch(folder) as server:
            server.index("people", dict(enumerate(PEOPLE)))
            server.client.indices.flush(index="people")
            (index,) = server.client.cat.indices(index="people", format="json")
        data = folder / "data"
        segments = data.glob(f"nodes/0/indices/{index['uuid']}/0/index/*")
        yield data, [str(file.relative_to(data)) for file in segments if file.suffix in (".cfs", ".fdt")]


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
