import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pymilvus import DataType, Function, FunctionType

from afterdelete.auditor import Request
from afterdelete.connectors import Context, Depth, Table, Unit
from afterdelete.connectors.milvus import Milvus
from afterdelete.connectors.milvus.options import MilvusOptions
from afterdelete.connectors.milvus.script_functions import Store

from support import engines, milvus
from support.people import EMAIL, ID, NAME, audit, digests, filler, found, gaps
from support.remedies import Remedy, run_python
from support.snapshots import KEY, Scene, vector

pytestmark = pytest.mark.server
OTHERS = [{"id": n, "data": text} for n, text in enumerate(filler())]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "milvus.db"


@pytest.fixture
def store(folder):
    return {"kind": "milvus", "path": str(folder)}


def places(report):
    return {(f.location, str(f.depth)) for f in report.findings}


def rich_collection(server, texts):
    """With every kind of field and index that Lite has, and keys that it makes itself."""
    client = server.client
    schema = client.create_schema(auto_id=True, enable_dynamic_field=True)
    schema.add_field("id", DataType.INT64, is_primary=True)
    schema.add_field("vector", DataType.FLOAT_VECTOR, dim=64)
    schema.add_field("text", DataType.VARCHAR, max_length=999, enable_analyzer=True)
    schema.add_field("terms", DataType.SPARSE_FLOAT_VECTOR)
    schema.add_field("meta", DataType.JSON)
    schema.add_field("tags", DataType.ARRAY, element_type=DataType.VARCHAR, max_length=99, max_capacity=4)
    schema.add_field("score", DataType.FLOAT, nullable=True)
    schema.add_field("at", DataType.TIMESTAMPTZ)
    schema.add_function(Function("bm25", FunctionType.BM25, ["text"], ["terms"]))
    indexes = client.prepare_index_params()
    indexes.add_index("vector", "HNSW", metric_type="COSINE")
    indexes.add_index("terms", "SPARSE_INVERTED_INDEX", metric_type="BM25")
    indexes.add_index("text", "INVERTED")
    client.create_collection("docs", schema=schema, index_params=indexes)
    client.create_partition("docs", "spring")
    same = {"tags": ["a"], "score": 0.1, "at": "2026-01-02T03:04:05Z", "kind": "note"}
    rows = [
        {"vector": vector(n).tolist(), "text": text, "meta": {"n": n}, **same, **more}
        for n, (text, more) in enumerate(texts)
    ]
    keys = client.insert("docs", rows, partition_name="spring")["ids"]
    client.flush("docs")
    server.lite.get_collection("docs")._wait_for_bg()
    return list(keys)


def test_a_deleted_row_is_found_in_the_log_then_in_parquet_until_the_steps_have_run(folder, store):
    expected = {("memories › deleted rows › data", "history")}
    with milvus.serving(folder) as server:
        milvus.put(server.client, "memories", [*OTHERS, {"id": 98, "data": EMAIL}])
        server.client.delete("memories", [98])
        assert places(audit(store)) == expected
        milvus.put(server.client, "memories", [{"id": 99, "data": EMAIL}])
        server.client.flush("memories")
        server.client.upsert("memories", {"id": 99, "data": "nobody"}, partial_update=True)
        server.client.compact("memories")
    before = digests(folder)
    report = audit(store)
    assert (places(report), report.gaps, digests(folder)) == (expected, [], before)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(*report.findings[0].steps, shell=True, check=True, env={"PATH": path})
    assert audit(store).verdict == "pass"


def live_rows(folder, scratch):
    connector = Milvus(MilvusOptions(path=folder), Context(scratch / "s"))
    units = [unit for unit in connector.plan() if isinstance(unit, Unit) and not unit.is_auxiliary]
    tables = [own for unit in units for own in connector.read(unit) if isinstance(own, Table)]
    live = [own for own in tables if own.depth is Depth.LIVE]
    pairs = [pair for own in live for pair in zip(own.keys, own.columns[own.names.index("n")], strict=True)]
    return sorted((key, int(n)) for key, n in pairs), len(tables) - len(live)


@pytest.mark.parametrize("seed", range(4))
def test_the_live_rows_are_those_that_lite_gives_before_and_after_a_purge(folder, tmp_path, seed):
    def truth(client):
        client.load_collection("c")
        return sorted((row["id"], row["n"]) for row in client.query("c", output_fields=["n"], limit=999))

    chance = random.Random(seed)
    with milvus.serving(folder) as server:
        milvus.put(server.client, "c", [{"id": 0, "n": -1}])
        server.client.create_partition("c", "other")
        for n in range(30):
            keys = chance.sample(range(12), 3)
            if n % 3:
                partition = chance.choice(["_default", "other"])
                milvus.put(server.client, "c", [{"id": k, "n": n} for k in keys], partition_name=partition)
            else:
                server.client.delete("c", keys)
            if chance.random() < 0.2:
                server.client.flush("c")
        server.lite.get_collection("c")._wait_for_bg()
        expected = truth(server.client)
        assert live_rows(folder, tmp_path)[0] == expected != []
    Store(str(folder), None).purge("c")
    assert live_rows(folder, tmp_path) == (expected, 0)
    with milvus.serving(folder) as server:
        assert truth(server.client) == expected


def test_databases_partitions_and_the_keys_of_deletes_are_searched(folder, store):
    with milvus.serving(folder) as server:
        server.client.create_database("eu")
        milvus.put(client := server.connect("eu"), "users", [{"id": "a", "about": {"name": NAME}}])
        client.create_partition("users", ID)
        client.delete("users", [EMAIL])
    report = audit(store)
    assert places(report) >= {("eu/users › about", "live"), ("eu/users › deleted rows › id", "history")}
    assert ("id" in {f.kind for f in report.findings}, report.gaps) == (True, [])


def test_a_remedy_keeps_the_rest_of_a_collection_with_every_kind_of_field(folder, store, run):
    mention = {"meta": {"cc": [EMAIL, "bo@example.com"]}, "email": "bo@example.com", "hint": f"see {EMAIL}"}
    with milvus.serving(folder) as server:
        rich_collection(server, [("a parcel", {}), ("mine", {"email": EMAIL}), (f"ask {EMAIL}", mention)])
        served = found(audit(server.store()))
    assert served == found(audit(store)) == {f"docs › {name}" for name in ("email", "hint", "meta", "text")}
    assert list(folder.rglob("*.sidx"))
    remedy = Remedy(run, {"s": store})
    assert "Left alone" not in run_python(*remedy.write())
    assert remedy.left() == set()
    assert found(audit(store | {"kind": "files"})) == set()
    with milvus.serving(folder) as server:
        server.client.load_collection("docs")
        plain, redacted = server.client.query("docs", limit=9, partition_names=["spring"])
        ((best, *_),) = server.client.search("docs", ["ask"], anns_field="terms")
    assert (plain["text"], redacted["text"], best["id"]) == ("a parcel", "ask (erased)", redacted["id"])
    assert (redacted["meta"], redacted["hint"]) == ({"cc": ["(erased)", "bo@example.com"]}, "see (erased)")
    assert (redacted["kind"], redacted["at"], redacted["vector"]) == ("note", plain["at"], vector(2).tolist())


def test_a_snapshot_finds_the_vector_of_a_deleted_row(folder, store, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    with milvus.serving(folder) as server:
        milvus.put(server.client, "memories", [{"id": 1, "user": EMAIL, "vector": vector(1).tolist()}])
        milvus.put(server.client, "copies", [{"id": 7, "vector": vector(1).tolist()}])
        server.client.flush("copies")
        server.client.delete("copies", [7])
    assert ("copies › deleted rows › vector", "vector", 1) in Scene(tmp_path, {"s": store}).left(
        depth="history"
    )


def test_what_lites_own_snapshot_keeps_is_found_and_stops_a_purge(folder, store):
    with milvus.serving(folder) as server:
        milvus.put(server.client, "memories", OTHERS)
        server.client.create_partition("memories", "old")
        milvus.put(server.client, "memories", [{"id": 99, "data": EMAIL}], partition_name="old")
        server.lite.create_snapshot("memories", "before")
        server.client.drop_partition("memories", "old")
    assert places(audit(store)) == {("memories › deleted rows › data", "history")}
    with pytest.raises(SystemExit, match="Drop the snapshots"):
        Store(str(folder), None).purge("memories")


@pytest.mark.parametrize("as_kind", ["archive", "files"])
def test_a_backup_of_a_running_store_fails_for_all_in_it_and_passes_for_others(folder, tmp_path, as_kind):
    with milvus.serving(folder) as server:
        keys = rich_collection(server, [(json.dumps(own), {}) for own in engines.PEOPLE[:100]])
        server.client.delete("docs", keys[:50])
        milvus.put(server.client, "log", [{"id": n, **own} for n, own in enumerate(engines.PEOPLE[100:199])])
        copy = shutil.copytree(folder, tmp_path / "copy")
    path = shutil.make_archive(copy, "gztar", copy) if as_kind == "archive" else str(copy)
    people = [Request(request_id=f"R{n}", **person) for n, person in enumerate(engines.PEOPLE)]
    report = audit({"kind": "files", "path": path}, people)
    assert report.gaps == []
    assert [request.verdict for request in report.requests] == ["fail"] * 199 + ["pass"]


@pytest.mark.parametrize(
    ("pattern", "content"),
    [
        ("data_*.parquet", b"PAR1"),
        ("data_*.parquet", None),
        ("schema.json", b"[]"),
        ("manifest.json", b'{"manifest_format_version": 3}'),
    ],
)
def test_a_damaged_or_missing_file_is_a_gap(folder, store, pattern, content):
    with milvus.serving(folder) as server:
        milvus.put(server.client, "memories", OTHERS)
    (file,) = folder.rglob(pattern)
    file.write_bytes(content) if content else file.unlink()
    assert {(place.split(" › ")[0], reason) for place, reason in gaps(audit(store))} == {
        ("memories", "damaged")
    }


def test_a_flush_during_the_reading_is_noticed(folder, tmp_path):
    with milvus.serving(folder) as server:
        milvus.put(server.client, "memories", OTHERS)
        connector = Milvus(MilvusOptions(path=folder), Context(tmp_path / "s" / "s"))
        reading = connector.read(next(unit for unit in connector.plan() if isinstance(unit, Unit)))
        next(reading)
        server.client.flush("memories")
        with pytest.raises(Exception, match="changed"):
            list(reading)


def test_a_single_file_is_a_gap_and_is_searched(folder, store):
    folder.write_text(EMAIL)
    report = audit(store)
    assert (gaps(report), report.verdict) == ({("(whole store)", "unsupported")}, "fail")
