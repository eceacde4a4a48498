import gzip
import io
import json
import os
import pickle
import tarfile
import zipfile

import fastavro
import pyarrow
import pyarrow.parquet
import pytest

from afterdelete.auditor import check

from support import frameworks
from support.people import digests
from support.rules import ago, breaches, checked, figures, gaps_of, iso
from support.stores import chroma_client, files_store, remember, sqlite_store

MONTH = {"kind": "retention", "timestamp": "created_at", "ttl": "30d"}


def test_every_way_to_write_a_time_expires_and_a_missing_one_is_a_gap(tmp_path):
    def spellings(moment):
        seconds = moment.timestamp()
        return [moment.isoformat(), f"{moment:%Y-%m-%d %H:%M:%S}", int(seconds), int(seconds * 1000), seconds]

    rows = {
        "old": [*spellings(ago(days=31)), iso(days=1)],
        "fresh": spellings(ago(days=29)),
        "odd": [iso(days=1), None, "last Tuesday", 7, iso(days=-9)],
    }
    store = sqlite_store(
        tmp_path / "app.db",
        "; ".join(f"create table {table}(id integer primary key, created_at)" for table in [*rows, "none"]),
        *((f"insert into {table}(created_at) values (?)", zip(own)) for table, own in rows.items()),
    )
    before = digests(tmp_path)
    rules = {table: {**MONTH, "table": table} for table in [*rows, "none"]}
    rules |= {
        "tolerant": {**MONTH, "table": "old", "max_count": 5},
        "with grace": {**MONTH, "table": "old", "grace": "2d"},
        "no match": {**MONTH, "table": "old", "where": {"id": 99}},
        "some": {**MONTH, "table": ["ol*", "fresh"], "where": {"id": [1, 6]}, "max_share": "33%"},
    }
    report = checked({"s": store}, rules)
    assert figures(report) == {
        "old": ("fail", 5),
        "fresh": ("pass", 0),
        "odd": ("incomplete", 0),
        "none": ("incomplete", None),
        "tolerant": ("pass", 5),
        "with grace": ("pass", 0),
        "no match": ("incomplete", None),
        "some": ("fail", pytest.approx(1 / 3)),
    }
    assert breaches(report, "old") == {("old", "expired", 5, *"12345")}
    assert gaps_of(report, "odd") == {("odd › created_at", "no_value", 4)}
    assert gaps_of(report, "none") == {("none", "empty", 1)}
    assert report.rules[0].ages[0].counts == [1, 0, 0, 0, 5, 0, 0, 0]
    assert (report.exit_code, report.layers, digests(tmp_path)) == (1, {"database": "fail"}, before)


def test_each_sensitivity_class_has_its_own_time_and_the_earlier_of_two_ends_counts(tmp_path):
    def record(label, minutes, **more):
        return {"class": label, "at": ago(minutes=minutes).timestamp(), **more}

    client = chroma_client(tmp_path)
    good = [record("medical", 5), record("preference", 600), record("other", 10**6)]
    remember(client, "good", ["a"] * 3, metadatas=good)
    bad = [
        record("Medical", 20),
        record(["preference", "medical"], 20),
        record("other", 1, until=iso(seconds=9)),
    ]
    remember(client, "bad", ["a"] * 3, metadatas=bad)
    rule = {"kind": "retention", "timestamp": "at", "sensitivity": "class"}
    rule["ttls"] = {"preference": "30d", "medical": "15m"}
    report = checked(
        {"s": {"kind": "chroma", "path": str(tmp_path)}},
        {
            "good": {**rule, "table": "good", "ttl": "forever"},
            "unknown class": {**rule, "table": "good"},
            "bad": {**rule, "table": "bad", "expires": "until"},
            "only expiry": {"kind": "retention", "table": "bad", "expires": "until"},
        },
    )
    assert figures(report) == {
        "good": ("pass", 0),
        "unknown class": ("incomplete", 0),
        "bad": ("fail", 3),
        "only expiry": ("fail", 1),
    }
    assert gaps_of(report, "only expiry") == {("bad › until", "no_value", 2)}
    assert [(ages.label, ages.limit) for ages in report.rules[2].ages] == [("medical", 900), ("", None)]


def test_native_times_and_members_of_json_in_database_servers(postgres, mariadb):
    database = postgres.database(
        "create table m(id int primary key, zoned timestamptz, local timestamp, day date, meta jsonb)",
        "insert into m select i, t, t at time zone 'Asia/Tokyo', t, json_build_object('at', t) from "
        "(values (1, now() - interval '2 hours'), (2, now() - interval '3 days')) v(i, t)",
    )
    postgres.execute(database, f"alter database {database} set datestyle = 'German'")
    name = mariadb.database(
        "create table m(id int primary key, at datetime) with system versioning",
        "insert into m values (1, utc_timestamp() - interval 3 day), (2, utc_timestamp())",
        "delete from m where id = 1",
    )
    rule = {"kind": "retention", "table": "m", "ttl": "2d"}
    rules = {field: {**rule, "timestamp": field} for field in ("zoned", "day", "meta.at")}
    rules["local"] = {**rule, "timestamp": "local", "timezone": "Asia/Tokyo", "ttl": "1h"}
    rules["long enough"] = {**rule, "timestamp": "zoned", "ttl": "4d"}
    rules["history"] = {**rule, "store": "maria", "timestamp": "at"}
    report = checked({"pg": postgres.store(database), "maria": mariadb.store(name)}, rules)
    assert figures(report) == dict.fromkeys(rules, ("fail", 1)) | {
        "local": ("fail", 2),
        "long enough": ("pass", 0),
    }
    assert [f.depth for f in report.findings if f.request == "history"] == ["history"]


def test_soft_deletes_fail_after_their_grace_period(tmp_path):
    store = sqlite_store(
        tmp_path / "app.db",
        "create table users(id integer primary key, deleted_at, is_deleted, updated_at)",
        (
            "insert into users values (?, ?, ?, ?)",
            [
                (1, None, 0, iso(days=99)),
                (2, iso(days=3), 1, iso(days=3)),
                (3, iso(days=40), "true", iso(days=40)),
            ],
        ),
    )
    rule = {"kind": "soft_delete", "table": "users", "timestamp": "deleted_at"}
    report = checked(
        {"s": store},
        {
            "month": {**rule, "grace": "30d"},
            "year": {**rule, "grace": "1y"},
            "flag": {**rule, "flag": "is_deleted", "timestamp": "updated_at", "grace": "1d"},
            "flag as time": {**rule, "timestamp": "is_deleted", "grace": "1d"},
        },
    )
    assert figures(report) == {
        "month": ("fail", 1),
        "year": ("pass", 0),
        "flag": ("fail", 2),
        "flag as time": ("incomplete", 0),
    }
    assert breaches(report, "month") == {("users", "soft_deleted", 1, "3")}


def test_expired_records_are_found_in_archives_of_every_shape(tmp_path, bucket, postgres):
    rows = [{"id": 1, "created_at": iso(days=40)}, {"id": 2, "created_at": iso(days=1)}]
    lines = "".join(json.dumps(row) + "\n" for row in rows).encode()
    sqlite_store(
        tmp_path / "app.db",
        "create table messages(id, created_at); create table other(x); insert into other values (1)",
        ("insert into messages values (:id, :created_at)", rows),
    )
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.add(tmp_path / "app.db", "app.db")
    sorts = pyarrow.DictionaryArray.from_arrays([0, 0], ["a", "unused"])
    pyarrow.parquet.write_table(
        pyarrow.table(
            {
                "created_at": [ago(days=40), ago(days=1)],
                "sort": sorts,
            }
        ),
        columnar := io.BytesIO(),
    )
    moment = {"type": "long", "logicalType": "timestamp-millis"}
    schema = {"type": "record", "name": "m", "fields": [{"name": "created_at", "type": moment}]}
    fastavro.writer(avro := io.BytesIO(), schema, [{"created_at": ago(days=40)}])
    database = postgres.database(
        "create table messages as select now() - i * interval '20d' created_at from generate_series(1, 2) i"
    )
    objects = {
        "lines/messages.jsonl.gz": gzip.compress(lines),
        "list/messages.json": json.dumps(rows, indent=2),
        "csv/messages.csv": "id;note;created_at\r\n"
        + "".join(f'{r["id"]};"a\nb";{r["created_at"]}\r\n' for r in rows),
        "sqlite/all.tgz": packed.getvalue(),
        "parquet/messages.parquet": columnar.getvalue(),
        "avro/messages.avro": avro.getvalue(),
        "dump/all.dump": postgres.dump(database, "-Fc"),
        "plain dump/messages.sql": postgres.dump(database, "-Fp"),
        "old/messages.jsonl": lines,
    }
    for key, body in objects.items():
        bucket.put(f"db/{key}", body)
    bucket.put("db/old/messages.jsonl", lines.splitlines()[1])
    bucket.put("db/text/messages.log", "It was a dark night, and stormy.")
    with zipfile.ZipFile(letter := io.BytesIO(), "w") as parts:
        parts.writestr("messages.pickle", pickle.dumps(["Dear all"]))
    bucket.put("db/text/letter.zip", letter.getvalue())
    rules = {key: {**MONTH, "table": "messages", "path": key.split("/")[0]} for key in objects}
    rules |= {"text": {**MONTH, "path": "text/"}, "year": {**MONTH, "path": "lines", "ttl": "1y"}}
    report = checked({"s": bucket.store("db/")}, rules)
    assert figures(report) == dict.fromkeys(objects, ("fail", 1)) | {
        "text": ("incomplete", None),
        "year": ("pass", 0),
    }
    assert [(gap.location, gap.count) for gap in report.gaps] == [("db/text/*", 2)]
    assert [f.location for f in report.findings if f.depth == "history"] == ["db/old/*"]


def test_files_and_objects_expire_by_their_own_age(tmp_path, bucket, travel):
    store = files_store(tmp_path, {"exports/Renée Example.csv": "", "exports/new": "", "keep/old": ""})
    for name in ("exports/Renée Example.csv", "keep/old"):
        os.utime(tmp_path / "files" / name, (ago(days=40).timestamp(),) * 2)
    bucket.put("logs/frozen", "x", StorageClass="GLACIER")
    bucket.put("logs/a", "x")
    bucket.client.delete_object(Bucket=bucket.name, Key="logs/a")
    travel(2)
    rule = {"kind": "retention", "path": "exports/"}
    report = checked(
        {"files": store, "s3": bucket.store()},
        {
            "month": {**rule, "ttl": "30d"},
            "year": {**rule, "ttl": "1y"},
            "typo": {**rule, "path": "export/", "ttl": "1y"},
            "day": {**rule, "store": "s3", "path": "logs/", "ttl": "1d"},
            "week": {**rule, "store": "s3", "path": "logs/", "ttl": "1w"},
        },
        reveal=tmp_path / "exact.json",
    )
    assert figures(report) == {
        "month": ("fail", 1),
        "year": ("pass", 0),
        "typo": ("incomplete", None),
        "day": ("fail", 2),
        "week": ("pass", 0),
    }
    assert "Renée" not in report.model_dump_json()
    assert "exports/Renée Example.csv" in (tmp_path / "exact.json").read_text()


def test_langgraphs_store_needs_no_mapping(tmp_path, postgres, travel):
    url = postgres.store(postgres.database())["url"]
    stores = {"pg": {"kind": "sql", "url": url}, "lite": frameworks.sql_store(tmp_path / "items.db")}
    for opened in (frameworks.postgres_item_store(url), frameworks.sqlite_item_store(tmp_path / "items.db")):
        with opened as items:
            items.put(("users", "7"), "brief", {"text": "a"}, ttl=60)
            items.put(("users", "7"), "lasting", {"text": "b"})
    assert set(figures(check({"stores": stores})).values()) == {("pass", 0)}
    with frameworks.sqlite_item_store(tmp_path / "items.db") as items:
        items.put(("users", "7"), "gone", {"text": "c"})
        items.conn.execute("pragma foreign_keys = off")
        items.delete(("users", "7"), "gone")
    travel(2)
    assert figures(check({"stores": stores})) == {
        "retention-pg-public-store": ("fail", 1),
        "retention-lite-store": ("fail", 1),
        "orphans-lite-store_vectors": ("fail", 1),
    }
    assert figures(checked(stores, {"all": {"kind": "retention", "ttl": "1d"}})) == {"all": ("fail", 2)}
