"""Small real stores to plant records in."""

import sqlite3
from contextlib import closing

import chromadb

from support.servers import unique


def sqlite_store(path, script, *inserts, **options):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(f"pragma synchronous = off; begin; {script};")
        for statement, rows in inserts:
            db.executemany(statement, rows)
        db.execute("commit")
    return {"kind": "sql", "url": f"sqlite:///{path}", **options}


def notes_store(folder, *values, **options):
    rows = ("insert into notes(body) values (?)", [[value] for value in values])
    return sqlite_store(
        folder / "app.db", "create table notes(id integer primary key, body)", rows, **options
    )


def files_store(folder, files, **options):
    root = folder / "files"
    root.mkdir(exist_ok=True)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return {"kind": "files", "path": str(root), **options}


def chroma_client(folder, **where):
    return chromadb.PersistentClient(str(folder), chromadb.Settings(anonymized_telemetry=False), **where)


def remember(client, name, documents, **more):
    collection = client.get_or_create_collection(name, embedding_function=None)
    ids = more.pop("ids", None) or [unique("m") for _ in documents]
    collection.add(ids=ids, documents=documents, embeddings=[[i, 1.0] for i in range(len(ids))], **more)
    return collection


class Bucket:
    def __init__(self, client, versioned=True, **settings):
        self.client, self.name = client, unique("bucket")
        self.port = int(client.meta.endpoint_url.rpartition(":")[2])
        client.create_bucket(Bucket=self.name, **settings)
        if versioned:
            client.put_bucket_versioning(Bucket=self.name, VersioningConfiguration={"Status": "Enabled"})

    def put(self, key, body="", **options):
        return self.client.put_object(Bucket=self.name, Key=key, Body=body, **options).get("VersionId")

    def store(self, prefix="", port=None, **options):
        endpoint = f"http://127.0.0.1:{port or self.port}"
        return {"kind": "s3", "url": f"s3://{self.name}/{prefix}", "endpoint_url": endpoint, **options}
