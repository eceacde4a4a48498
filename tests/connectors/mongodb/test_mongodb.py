import gzip
import json
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import bson
import gridfs
import pytest
from bson.raw_bson import RawBSONDocument

from afterdelete.auditor import Request
from afterdelete.auditor.config.file import read_config
from afterdelete.auditor.contract import ConnectorContract
from afterdelete.connectors import Context, Unit
from afterdelete.connectors.mongodb import listing

from support.citizens import Citizen, Tables
from support.people import EMAIL, NAME, PHONE, audit, filler, found, gaps, leaked
from support.proxy import always_after, once_after, proxy_to
from support.remedies import Remedy, run_python
from support.servers import free_port
from support.snapshots import KEY, SECRET, Scene, vector

pytestmark = pytest.mark.server
DAY = datetime(2024, 1, 1, tzinfo=UTC)


class TestContract(ConnectorContract):
    @pytest.fixture
    def build(self, mongo):
        def build(texts):
            mongo.client.shop.notes.insert_many({"body": text} for text in texts)
            return mongo.store, {"url": f"mongodb://127.0.0.1:{free_port()}", "timeout": 1}

        return build


class Collections(Tables):
    key, has_vectors = "_id", True

    def __init__(self, server):
        self.db, self.store, self.address = server.client.shop, server.store, server.store["url"]

    def write(self, table, records):
        self.db[table].insert_many({"_id" if k == "id" else k: v for k, v in own.items()} for own in records)

    def delete(self, table, record_id):
        self.db[table].delete_one({"_id": record_id})

    def read(self, table):
        return {own.pop("_id"): own for own in self.db[table].find()}


class TestCommands(Citizen):
    @pytest.fixture
    def tables(self, mongo):
        return Collections(mongo)


def test_the_person_is_found_in_every_type_and_in_any_database(mongo):
    fields = {
        "nested": {"contacts": [{"mail": EMAIL}]},
        "keyed": {EMAIL: 1},
        "number": bson.Int64(PHONE[1:]),
        "packed": [{"blob": bson.Binary(gzip.compress(EMAIL.encode()), 128)}],
        "reference": bson.DBRef("users", EMAIL),
        "code": bson.Code("send(to)", {"to": EMAIL}),
        "far": [bson.DatetimeMS(2**62), bson.Decimal128("1.5"), bson.MinKey(), uuid.uuid4(), NAME],
    }
    mongo.client.shop.things.insert_many({name: value} for name, value in fields.items())
    mongo.client.admin.odd.insert_one({"_id": EMAIL})
    report = audit(mongo.store | {"url": mongo.store["url"].replace("/?", "/other?")})
    mongo.client.admin.odd.drop()
    columns = {f"shop.things › {name}" for name in fields.keys() - {"packed"}}
    assert found(report) == {*columns, "shop.things › packed.binary1", "admin.odd › _id"}
    assert report.gaps == []


def test_a_finding_names_its_documents_by_their_object_ids(mongo):
    key = mongo.client.shop.notes.insert_one({"body": EMAIL}).inserted_id
    assert str(key) in audit(mongo.store).model_dump_json()


def test_an_encrypted_field_is_a_gap_and_a_vector_is_none(mongo):
    packed = bson.Binary.from_vector(vector(1).tolist(), bson.binary.BinaryVectorDtype.FLOAT32)
    small = bson.Binary.from_vector(list(range(-99, 99, 3)), bson.binary.BinaryVectorDtype.INT8)
    mongo.client.shop.users.insert_one({"ssn": bson.Binary(bytes(82), 6), "a": packed, "b": small})
    assert gaps(audit(mongo.store)) == {("shop.users › ssn", "encrypted")}


def test_a_time_series_is_read_as_its_measurements(mongo):
    series = mongo.client.shop.create_collection("visits", timeseries={"timeField": "at"})
    # Short strings are stored as differences from the one before.
    series.insert_many({"at": DAY + timedelta(seconds=n), "who": f"p{n}@example.org"} for n in range(9))
    report = audit(mongo.store, Request(request_id="R1", email="p5@example.org"))
    assert (found(report), report.gaps) == ({"shop.visits › who"}, [])


def test_definitions_are_searched_and_a_view_is_run_only_without_its_source(mongo):
    db = mongo.client.shop
    db.users.insert_one({"name": NAME})
    db.users.create_index("name", partialFilterExpression={"email": EMAIL})
    db.create_collection("others", viewOn="users", pipeline=[{"$match": {"email": {"$ne": EMAIL}}}])
    assert found(audit(mongo.store)) == {
        "shop.users › name",
        "shop.users › indexes",
        "shop.others › definition",
    }
    only_the_view = audit(mongo.store | {"include": ["others"]})
    assert found(only_the_view) == {"shop.others › name", "shop.others › definition"}


def test_the_profiler_keeps_a_query_until_its_steps_are_run(mongo):
    db = mongo.client.shop
    db.users.insert_many({"email": email} for email in (EMAIL, "bo.other@example.com"))
    db.command("profile", 2)
    db.users.delete_one({"email": EMAIL})
    (finding,) = audit(mongo.store).findings
    assert (finding.location, finding.depth) == ("shop.users › profiler › command", "history")
    db.command("profile", 0)
    db.system.profile.drop()
    assert audit(mongo.store).verdict == "pass"


def test_gridfs_files_are_read_whole_also_without_their_entry(mongo):
    db, packed = mongo.client.shop, gzip.compress("\n".join([*filler(300), EMAIL]).encode())
    files = gridfs.GridFS(db, "uploads")
    whole, orphan = (files.put(packed, filename="export.gz", chunkSize=100) for _ in range(2))
    short = files.put(b"a" * 300, filename="short.txt", chunkSize=100)
    db.uploads.files.delete_one({"_id": orphan})
    db.uploads.chunks.delete_one({"files_id": short, "n": 2})
    db.uploads.chunks.insert_one({"files_id": 0, "note": NAME})
    db.manual.chunks.insert_one({"text": NAME})
    report = audit(mongo.store)
    assert found(report) == {
        f"shop.uploads/export.gz (version {whole})",
        f"shop.uploads/(no name) (version {orphan})",
        "shop.uploads.chunks › note",
        "shop.manual.chunks › text",
    }
    assert gaps(report) == {("shop.uploads/*", "damaged")}


def test_a_snapshot_follows_object_ids_to_nameless_documents(mongo, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    db = mongo.client.shop
    theirs, others = db.users.insert_many({"email": own} for own in (EMAIL, "bo@example.com")).inserted_ids
    db.orders.insert_many({"userId": owner, "total": 5} for owner in (theirs, others, others))
    db.posts.insert_many(
        {"author": bson.DBRef("users", owner), "body": "hello"} for owner in (theirs, others)
    )
    scene = Scene(tmp_path, {"s": mongo.store}, Request(request_id="R1", email=EMAIL))
    db.users.delete_one({"_id": theirs})
    assert {(place.partition(" ")[0], count) for place, _, count in scene.left()} == {
        ("shop.orders", 1),
        ("shop.posts", 1),
    }


def test_stretches_give_each_document_once_and_send_no_stored_id(mongo, tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "UNIT_ROWS", 100)
    ids = [bson.ObjectId((10**9 + n // 3).to_bytes(4) + b"invented"[:6] + n.to_bytes(2)) for n in range(600)]
    ids += [EMAIL, 7, {"a": 1}, None, DAY, True, bson.ObjectId(bytes(12))]
    mongo.client.shop.notes.insert_many({"_id": own, "n": n} for n, own in enumerate(ids))
    with proxy_to(mongo.port) as proxy:
        keys = mongo.store | {"url": mongo.store["url"].replace(str(mongo.port), str(proxy.port))}
        (store,) = read_config({"stores": {"s": keys}}).stores
        connector = store.connector(store.options, Context(tmp_path))
        units = [unit for unit in connector.plan() if isinstance(unit, Unit) and not unit.is_auxiliary]
        read = [int(n) for unit in units for table in connector.read(unit) for n in table.columns[1]]
    assert (len(units) > 4, sorted(read)) == (True, list(range(len(ids))))
    assert b"invent" not in proxy.requests
    assert not leaked(proxy.requests.decode("latin-1"))


def failing(mongo, command, code, times):
    data = {"failCommands": [command], "errorCode": code, "appName": "afterdelete"}
    mongo.client.admin.command("configureFailPoint", "failCommand", mode={"times": times}, data=data)


def test_an_expired_cursor_or_a_cut_connection_is_tried_again_and_then_a_gap(mongo):
    mongo.client.shop.notes.insert_many({"body": text} for text in [*filler(10_050), EMAIL])
    failing(mongo, "getMore", 43, times=1)
    report = audit(mongo.store)
    assert ([finding.count for finding in report.findings], report.gaps) == ([1], [])
    failing(mongo, "getMore", 43, times=1)
    assert gaps(audit(mongo.store | {"retries": 0})) == {("shop.notes", "changed")}
    for fault, verdict in [(once_after(100_000), "fail"), (always_after(100_000), "incomplete")]:
        with proxy_to(mongo.port, fault=fault) as proxy:
            url = mongo.store["url"].replace(str(mongo.port), str(proxy.port))
            assert audit(mongo.store | {"url": url, "timeout": 2, "retries": 1}).verdict == verdict


def test_a_database_that_is_declared_and_missing_is_a_gap(mongo):
    mongo.client.shop.notes.insert_one({"body": "a parcel"})
    mongo.client.other.notes.insert_one({"body": EMAIL})
    report = audit(mongo.store | {"databases": ["shop", "shpo"]})
    assert (report.findings, gaps(report)) == ([], {("shpo", "missing")})


def test_a_remedy_finds_any_sort_of_id_and_keeps_the_types_of_what_stays(mongo, run):
    db, own = mongo.client.shop, uuid.uuid4()
    ids = [bson.ObjectId(), own, {"day": DAY, "n": bson.ObjectId()}, 2.5, DAY, b"\xff\0", 7, "8"]
    db.users.insert_many(
        [*({"_id": key, "email": EMAIL} for key in ids), {"_id": "7", "email": "bo@example.com"}]
    )
    packed = bson.Binary.from_vector([0.5, 1.5], bson.binary.BinaryVectorDtype.FLOAT32)
    stays = [
        bson.Int64(1),
        DAY,
        own,
        bson.Decimal128("1.10"),
        packed,
        bson.DBRef("users", ids[0]),
        b"\0",
        2.0,
    ]
    note = {"_id": 1, "user_id": 55, "a.b": 1, "thread": {"stays": stays, "text": f"ask {EMAIL} soon"}}
    db.notes.insert_one(note)
    (script,) = Remedy(run, {"s": mongo.store}).write()
    db.command("profile", 2)
    assert run_python(script) == ""
    assert [user["_id"] for user in db.users.find()] == ["7"]
    note["thread"]["text"] = "ask (erased) soon"
    options = db.codec_options.with_options(document_class=RawBSONDocument)
    assert db.get_collection("notes", options).find_one().raw == bson.encode(note, codec_options=options)
    assert not leaked(json.dumps(list(db.system.profile.find()), default=str))


def test_a_remedy_deletes_their_gridfs_files_with_the_chunks(mongo, run):
    db = mongo.client.shop
    files = gridfs.GridFS(db)
    files.put(SECRET.encode(), filename=f"{EMAIL}/diary.txt", chunkSize=10)
    files.put(SECRET.encode(), filename="scan.txt", metadata={"email": EMAIL}, chunkSize=10)
    shared = files.put(f"{EMAIL}\nbo.other@example.com\n".encode(), filename="list.txt")
    remedy = Remedy(run, {"s": mongo.store})
    (script,) = remedy.write()
    run_python(script)
    assert (db.fs.files.distinct("_id"), db.fs.chunks.distinct("files_id")) == ([shared], [shared])
    assert "upload a copy" in Path("scripts/by-hand.csv").read_text("utf-8")


def test_a_remedy_deletes_orphaned_chunks_that_a_snapshot_knows_and_their_measurements(
    mongo, run, monkeypatch
):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    db, files = mongo.client.shop, gridfs.GridFS(mongo.client.shop)
    theirs = files.put(SECRET.encode() * 20, filename=f"{EMAIL}/diary.txt", chunkSize=500)
    others = files.put(b"a parcel", filename="other.txt")
    visits = db.create_collection("visits", timeseries={"timeField": "at"})
    visits.insert_many({"at": DAY, "email": email} for email in (EMAIL, "bo@example.com"))
    remedy = Remedy(run, {"s": mongo.store}).snapshot()
    db.fs.files.delete_one({"_id": theirs})
    (script,) = remedy.write()
    run_python(script)
    assert (db.fs.chunks.distinct("files_id"), visits.distinct("email")) == ([others], ["bo@example.com"])
