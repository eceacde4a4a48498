import gzip
from datetime import UTC, datetime, timedelta

import bson
import gridfs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor import Request

from support.containers import in_mongodump_archive, tarred
from support.document_servers import mongod
from support.engines import PEOPLE
from support.inspecting import in_file
from support.people import EMAIL, NAME, PHONE, audit, filler, found, gaps
from support.servers import data_folder
from support.snapshots import KEY, Scene

NOTES = [{"_id": number, "body": text} for number, text in enumerate(filler(20))]
FORMS = {
    "folder": ["--out={}/dump"],
    "gzip folder": ["--out={}/dump", "--gzip"],
    "archive": ["--archive={}/dump"],
    "gzip archive": ["--archive={}/dump", "--gzip"],
}


def encoded(documents):
    return b"".join(map(bson.encode, documents))


def fields_in(report):
    return {location.rpartition(" › ")[2] for location in found(report)}


@pytest.mark.server
@pytest.mark.parametrize("form", FORMS)
def test_a_dump_is_read_by_field_with_its_gridfs_files_whole(mongo, tmp_path, form):
    db = mongo.client.shop
    db.users.insert_many({"_id": n, "age": 41, **person} for n, person in enumerate(PEOPLE))
    db.orders.insert_one({"user_id": 41, "phone": bson.Int64(PHONE[1:])})
    for last in (EMAIL, "nobody"):
        gridfs.GridFS(db).put(gzip.compress("\n".join([*filler(), last]).encode()), chunkSize=50)
    # Out of order, and taking turns.
    db.fs.chunks.aggregate([{"$sort": {"n": -1}}, {"$out": "fs.chunks"}])
    mongo.dump(*(option.format(tmp_path) for option in FORMS[form]))
    store = {"kind": "files", "path": str(tmp_path), "id_fields": ["shop.users._id", "orders.user_id"]}

    report = audit(store, Request(request_id="R1", email=EMAIL, phone=PHONE, id="41"))
    assert (fields_in(report), report.gaps) == ({"_id", "user_id", "phone", "data"}, [])
    assert found(report, "review") == set()
    report = audit(store, [Request(request_id=f"R{n}", **person) for n, person in enumerate(PEOPLE)])
    assert [request.verdict for request in report.requests] == ["fail"] * 200
    assert audit(store, Request(request_id="R1", email="nobody@example.org")).verdict == "pass"


@pytest.mark.server
@pytest.mark.parametrize("form", ["folder", "archive"])
def test_a_snapshot_can_be_taken_from_a_dump(mongo, tmp_path, monkeypatch, form):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    db = mongo.client.shop
    db.users.insert_many([{"_id": 41, "email": EMAIL}, {"_id": 42, "email": "bo.other@example.com"}])
    db.orders.insert_many({"_id": n, "user_id": owner, "total": 41} for n, owner in enumerate([41, 42, 42]))
    (tmp_path / "backups").mkdir()
    mongo.dump(*(option.format(tmp_path / "backups") for option in FORMS[form]))
    db.users.delete_one({"_id": 41})
    backups = {"kind": "files", "path": str(tmp_path / "backups"), "backup_of": "s"}
    stores = {"s": mongo.store | {"id_fields": ["users._id", "orders.user_id"]}, "backups": backups}
    report = Scene(tmp_path, stores, Request(request_id="R1", email=EMAIL)).scan()
    assert {(f.location.partition(" ")[0], f.count) for f in report.findings if f.store == "s"} == {
        ("shop.orders", 1)
    }


@pytest.mark.server
def test_a_dumped_oplog_is_history_and_a_dumped_time_series_is_a_gap(tmp_path):
    with data_folder() as folder, mongod(folder, "--replSet=r") as server:
        server.initiate()
        db, start = server.client.shop, datetime(2024, 1, 1, tzinfo=UTC)
        db.users.insert_one({"email": EMAIL})
        db.users.drop()
        server.dump("--db=local", "--collection=oplog.rs", f"--out={tmp_path}/log")
        series = db.create_collection("visits", timeseries={"timeField": "at"})
        series.insert_many({"at": start + timedelta(seconds=n), "who": f"p{n}@example.org"} for n in range(9))
        server.dump("--oplog", f"--archive={tmp_path}/whole")
    report = audit({"kind": "files", "path": str(tmp_path / "log")})
    assert [(f.location, f.depth) for f in report.findings] == [
        ("local/oplog.rs.bson › shop.users › oplog › email", "history")
    ]
    assert report.gaps == []
    report = audit(
        {"kind": "files", "path": str(tmp_path / "whole")}, Request(request_id="R1", email="p5@example.org")
    )
    assert [reason for _, reason in gaps(report)] == ["unsupported"]


def test_a_dump_is_read_inside_an_archive_and_without_ids():
    dump = encoded([{"phone": bson.Int64(PHONE[1:])}])
    assert in_file(tarred({"dump/shop/users.bson.gz": gzip.compress(dump)})) == (
        {"f › dump/shop/users.bson.gz › shop.users › phone"},
        set(),
    )


def test_a_repeated_field_and_a_string_that_is_not_utf_8_are_read():
    twice = bson.encode({"_id": 1, "own": {"to": EMAIL, "tx": "nobody"}}).replace(b"tx\0", b"to\0")
    assert in_file(encoded(NOTES) + twice) == ({"f › own"}, set())
    latin = bson.encode({"_id": 1, "name": "#" * len(NAME)}).replace(b"#" * len(NAME), NAME.encode("latin-1"))
    assert in_file(encoded(NOTES) + latin) == ({"f › name"}, set())


def test_a_damaged_document_is_a_gap_and_hides_neither_itself_nor_the_next():
    broken = bson.encode({"_id": 1, "to": f" {EMAIL} "}).replace(b"\x02to", b"\x55to")
    places, reasons = in_file(encoded(NOTES) + broken + encoded([{"_id": 2, "name": NAME}]))
    assert (places, "damaged" in reasons) == ({"f › document.binary1", "f › name"}, True)


@given(st.data())
def test_a_dump_that_is_cut_anywhere_is_a_gap(data):
    archive = in_mongodump_archive(NOTES)
    assert "damaged" in in_file(archive[: data.draw(st.integers(4, len(archive) - 1))])[1]
    last = bson.encode(NOTES[0])
    assert "damaged" in in_file(encoded(NOTES) + last[: data.draw(st.integers(1, len(last) - 1))])[1]


@given(st.integers(0, 700), st.sampled_from([1, 1.5, "a", bson.ObjectId(bytes(12))]), st.integers(1, 99))
def test_no_length_makes_a_document_look_like_another_format(padding, key, size):
    first = {"_id": key, "pad": " " * padding}
    assert in_file(encoded([first, {"_id": 2, "phone": bson.Int64(PHONE[1:])}]), size) == (
        {"f › phone"},
        set(),
    )
