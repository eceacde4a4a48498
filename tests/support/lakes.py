"""Lance and Delta tables, written by their makers' libraries, in a folder or in a bucket."""

import base64
import json
import string
import struct
import uuid
import zlib
from datetime import timedelta

import deltalake
import lance
import pyarrow as pa
from pyroaring import BitMap64

from support.citizens import Tables
from support.containers import tarred
from support.people import EMAIL, NAME
from support.remedies import WITH_NAME, Remedy, run_python
from support.snapshots import vector

THEIR_ROW = 7


def people(count=40, email=EMAIL, name=NAME):
    rows = [
        {"id": 5000 + n, "email": f"pavel{n}@example.org", "name": f"Pavel Nobod{n}"} for n in range(count)
    ]
    rows[THEIR_ROW] |= {"email": email, "name": name}
    return pa.Table.from_pylist(rows)


def others(count=40):
    return people(count, f"jo{EMAIL}", "Bo Other")


def places(report, status="fail"):
    return {(f.location, str(f.depth)) for f in report.findings if f.status == status}


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def as_files(folder, way, request):
    """A store that is no lake, and holds the folder's files."""
    if way == "bucket":
        bucket = request.getfixturevalue("bucket")
        for name, data in files_in(folder).items():
            bucket.put(name, data)
        return bucket.store()
    if way == "archive":
        (archive := folder.with_suffix(".tar")).write_bytes(tarred(files_in(folder)))
    return {"kind": "files", "path": str(archive if way == "archive" else folder)}


def remedied(run, store, **more):
    remedy = Remedy(run, {"s": store}, WITH_NAME | more)
    assert "Left alone" not in run_python(*remedy.write())
    return remedy.left()


def clean_up(table):
    table.cleanup_old_versions(timedelta(0), delete_unverified=True)


class Lake(Tables):
    def __init__(self, place):
        """`place` is a folder or a `Bucket`."""
        if hasattr(place, "store"):
            self.store = place.store("lake") | {"kind": self.kind, "region": "us-east-1"}
            self.root, self.address = self.store["url"], f"{self.kind}+{self.store['url']}"
            self.storage = {
                "endpoint": self.store["endpoint_url"],
                "allow_http": "true",
                "region": "us-east-1",
            }
        else:
            self.root = self.address = str(place)
            self.store, self.storage = {"kind": self.kind, "path": self.root}, {}

    def read(self, table):
        return {row.pop("id"): row for row in self.rows(table).to_pylist()}


class LanceTables(Lake):
    kind, has_vectors = "lancedb", True

    def write(self, table, records):
        rows = pa.Table.from_pylist([{"vector": vector(100 + own["id"]).tolist()} | own for own in records])
        rows = rows.set_column(0, "vector", rows["vector"].cast(pa.list_(pa.float32(), 64)))
        lance.write_dataset(rows, f"{self.root}/{table}.lance", mode="append", storage_options=self.storage)

    def table(self, name):
        return lance.dataset(f"{self.root}/{name}.lance", storage_options=self.storage)

    def delete(self, table, record_id):
        self.table(table).delete(f"id = {record_id}")

    def rows(self, table):
        return self.table(table).to_table()


class DeltaTables(Lake):
    kind, has_vectors = "delta", True

    def write(self, table, records):
        rows = pa.Table.from_pylist(records)
        deltalake.write_deltalake(f"{self.root}/{table}", rows, mode="append", storage_options=self.storage)

    def table(self, name):
        return deltalake.DeltaTable(f"{self.root}/{name}", storage_options=self.storage)

    def delete(self, table, record_id):
        self.table(table).delete(f"id = {record_id}")

    def rows(self, table):
        # A query holds the interpreter's lock, which moto's thread needs to answer it.
        return self.table(table).to_pyarrow_table()


def delta_rows(table):
    return pa.table(deltalake.QueryBuilder().register("t", table).execute("select * from t").read_all())


def actions(folder, kind):
    lines = (
        line for file in sorted(folder.glob("_delta_log/*.json")) for line in file.read_text().splitlines()
    )
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def commit(folder, *more):
    version = max(int(file.stem) for file in folder.glob("_delta_log/*.json")) + 1
    (folder / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, more)))


def _z85(data):
    usual = f"{string.digits}{string.ascii_uppercase}{string.ascii_lowercase}!#$%&()*+-;<=>?@^_`{{|}}~"
    own = f"{string.digits}{string.ascii_letters}.-:+=^!/*?&<>()[]{{}}@%$#"
    return base64.b85encode(data, pad=True).decode().translate(str.maketrans(usual, own))


def delete_by_vector(folder, rows, is_inline=False):
    """As Spark does, which cannot be had here. The tests have deltalake confirm which rows are left."""
    data = struct.pack("<I", 1681511377) + BitMap64(rows).serialize()
    own = {
        "storageType": "i",
        "pathOrInlineDv": _z85(data),
        "sizeInBytes": len(data),
        "cardinality": len(rows),
    }
    if not is_inline:
        name = uuid.UUID(int=12345678901234567890123456789)
        (folder / "ab").mkdir()
        stored = struct.pack(f">BI{len(data)}sI", 1, len(data), data, zlib.crc32(data))
        (folder / f"ab/deletion_vector_{name}.bin").write_bytes(stored)
        own |= {"storageType": "u", "pathOrInlineDv": "ab" + _z85(name.bytes), "offset": 1}
    (add,) = actions(folder, "add")
    removal = {"path": add["path"], "dataChange": True, "deletionTimestamp": 1}
    commit(folder, {"add": add | {"deletionVector": own}}, {"remove": removal})
