import datetime
import json
import os
import pickle
import random
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from qdrant_client import models

from afterdelete.auditor import Request
from afterdelete.connectors.qdrant.points import from_pickle

from support import engines, qdrant
from support.frameworks import Mem0, connected
from support.people import EMAIL, ID, NAME, audit, digests, filler, found, gaps
from support.remedies import Remedy, run_python
from support.snapshots import KEY, UUIDS, Scene, vector
from support.stores import files_store

OTHERS = {n: {"data": text} for n, text in enumerate(filler())}


@pytest.fixture
def store(tmp_path):
    return {"kind": "qdrant", "path": str(tmp_path / "qdrant")}


def fill(store, payloads, name="memories", **more):
    with qdrant.local(store["path"]) as client:
        qdrant.put(client, name, payloads, **more)


def delete(store, *keys):
    with qdrant.local(store["path"]) as client:
        client.delete("memories", list(keys))


def storage(store):
    return Path(store["path"], "collection/memories/storage.sqlite")


def point(payload, key=1, vector=(0.5,)):
    return pickle.dumps(models.PointStruct.model_construct(id=key, vector=list(vector), payload=payload))


def follow(finding):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(" && ".join(finding.steps), shell=True, check=True, env={"PATH": path})


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
VALUES = st.recursive(SCALARS, lambda own: st.lists(own) | st.dictionaries(st.text(), own), max_leaves=12)


@given(st.dictionaries(st.text("abc"), VALUES))
def test_a_pickle_gives_the_payload_that_was_stored(payload):
    assert json.dumps(from_pickle(point(payload)).fields) == json.dumps(payload)


def test_shared_parts_and_the_objects_of_older_clients_are_written_out():
    shared, at = ["x" * 300], datetime.datetime(2026, 1, 2, 3, 4, 5)  # noqa: DTZ001
    fields = from_pickle(point({"a": shared, "b": shared, "user": uuid.UUID(UUIDS[0]), "at": at})).fields
    assert fields == {"a": shared, "b": shared, "user": UUIDS[0], "at": "2026-01-02T03:04:05"}


def test_a_payload_that_contains_itself_or_doubles_for_ever_is_no_point():
    (circle := []).append(circle)
    doubled = ["x"]
    for _ in range(60):
        doubled = [doubled, doubled]
    assert (from_pickle(point({"a": circle})), from_pickle(point({"a": doubled}))) == (None, None)


def test_a_pickle_is_never_run_and_one_that_is_no_point_is_still_searched(store, tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    fill(store, OTHERS)
    with connected(storage(store)) as db:
        rows = [("a", point({"x": Maker(), "to": EMAIL}, 99)), ("b", pickle.dumps([Maker(), NAME]))]
        db.executemany("insert into points values (?, ?)", rows)
    report = audit(store)
    assert {(f.kind, f.location.split(" › ")[1]) for f in report.findings} == {
        ("email", "to"),
        ("name", "point"),
    }
    assert not (tmp_path / "made").exists()


def test_ids_field_names_and_the_catalogue_are_searched(store):
    fill(store, {UUIDS[0]: {"id": EMAIL}, 2: {NAME: 1}})
    with qdrant.local(store["path"]) as client:
        client.create_collection("empty", {}, metadata={"owner": ID})
    report = audit(store, Request(request_id="R1", email=EMAIL, name=NAME, id=[ID, UUIDS[0]]))
    assert found(report) >= {"memories › id", "memories › payload.id"}
    assert {f.kind for f in report.findings if f.location.startswith("meta.json")} == {"id"}
    assert "name" in {f.kind for f in report.findings}


@pytest.mark.parametrize("dimensions", [64, 1536])
def test_deleted_points_are_found_in_dead_space_until_the_steps_have_run(store, dimensions):
    people = [Request(request_id=f"R{n}", **person) for n, person in enumerate(engines.PEOPLE[:40])]
    fill(store, dict(enumerate(engines.PEOPLE[:40])), dimensions=dimensions)
    delete(store, *range(0, 40, 4))
    stored, gone = storage(store).read_bytes(), people[::4]
    kept = {f"R{n}" for n in range(0, 40, 4) if engines.PEOPLE[n]["email"].encode() in stored}
    before = digests(Path(store["path"]))
    report = audit(store, people)
    remnants = [f for f in report.findings if f.depth == "remnant"]
    assert {f.request for f in remnants} == kept != set()
    assert (report.gaps, digests(Path(store["path"]))) == ([], before)
    follow(remnants[0])
    assert audit(store, gone).verdict == "pass"


@pytest.mark.parametrize("dimensions", [64, 1536])
def test_a_snapshot_finds_the_vector_of_a_deleted_point(store, tmp_path, monkeypatch, dimensions):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    vectors = {n: vector(n, dimensions).tolist() for n in range(20, 26)}
    fill(store, {n: {"user": EMAIL} for n in vectors}, "facts", vectors=vectors, dimensions=dimensions)
    scene = Scene(tmp_path, {"s": store})
    fill(store, OTHERS, vectors=vectors, dimensions=dimensions)
    delete(store, *vectors)
    assert "memories › dead space › vector" in {place for place, *_ in scene.left(depth="remnant")}


def test_a_named_vector_is_traced_beside_a_sparse_one(store, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    own = {"text": vector(1).tolist(), "bm25": models.SparseVector(indices=[3], values=[0.5])}
    with qdrant.local(store["path"]) as client:
        dense = {"text": models.VectorParams(size=64, distance="Dot")}
        client.create_collection("memories", dense, {"bm25": models.SparseVectorParams()})
        client.upsert("memories", [models.PointStruct(id=1, vector=own, payload={"user": EMAIL})])
    scene = Scene(tmp_path, {"s": store})
    fill(store, {7: {}}, "copies", vectors={7: own["text"]})
    assert ("copies › vector", "vector", 1) in scene.left()


def test_a_remedy_leaves_nothing_in_the_file(store, run):
    fill(store, OTHERS | {20: {"email": EMAIL}, 30: {"email": EMAIL}})
    delete(store, 30)
    remedy = Remedy(run, {"s": store})
    run_python(*remedy.write())
    assert remedy.left() == set()
    assert EMAIL.encode() not in storage(store).read_bytes()


def test_a_backup_of_the_folder_is_read_by_field(store, tmp_path):
    fill(store, OTHERS | {20: {"user_id": 41}, 21: {"amount": 41}, 30: {"email": EMAIL}})
    delete(store, 30)
    backup = shutil.make_archive(tmp_path / "backup", "gztar", store["path"])
    files = {"kind": "files", "path": backup, "id_fields": ["*.user_id"]}
    report = audit(files, Request(request_id="R1", email=EMAIL, id="41"))
    places = {(f.location.rpartition(" › ")[2], str(f.depth), str(f.status)) for f in report.findings}
    assert (places, report.gaps) == ({("user_id", "live", "fail"), ("email", "remnant", "fail")}, [])


def test_a_collection_that_the_catalogue_has_lost_is_read_as_a_file(store):
    fill(store, {1: {"email": EMAIL}})
    shutil.copytree(storage(store).parent, storage(store).parent.with_name("dropped"))
    assert found(audit(store | {"exclude": ["memories"]})) == {
        "collection/dropped/storage.sqlite › points › email"
    }


@pytest.mark.parametrize(("content", "reason"), [(None, "missing"), (b"no database " * 99, "damaged")])
def test_a_collection_without_a_sound_file_is_a_gap_and_the_others_are_read(store, content, reason):
    fill(store, OTHERS)
    fill(store, {1: {"email": EMAIL}}, "notes")
    storage(store).write_bytes(content) if content else storage(store).unlink()
    report = audit(store)
    assert (gaps(report), found(report)) == ({("memories", reason)}, {"notes › email"})


@pytest.mark.parametrize("catalogue", [None, "{", '{"collections": {"../../other": {}}}'])
def test_a_folder_of_another_layout_is_a_gap_and_is_read_as_files(store, catalogue):
    fill(store, {1: {"email": EMAIL}})
    file = Path(store["path"], "meta.json")
    file.write_text(catalogue) if catalogue else file.unlink()
    report = audit(store)
    assert (gaps(report), report.verdict) == ({("(whole store)", "unsupported")}, "fail")


def test_what_mem0_leaves_behind_is_found_and_removed(tmp_path, run):
    mem0 = Mem0(tmp_path, "qdrant")
    client = mem0.memory.vector_store.client
    qdrant.keep_deleted_bytes(client)
    mem0.tell(ID, f"I am {NAME}", f"Is called {NAME}")
    (kept,) = mem0.tell("bo", "I am Bo Sample", "Is called Bo Sample")
    request = Request(request_id="R1", name=NAME, id=ID)

    def left():
        report = audit(mem0.stores["vectors"], request, {"stores": mem0.stores})
        assert report.gaps == []
        return report.findings

    assert {f.what for f in left() if f.store == "vectors"} == {"A mem0 memory."}
    mem0.memory.delete_all(user_id=ID)
    assert mem0.memory.get_all(filters={"user_id": ID})["results"] == []
    assert {(f.store, f.location.split(" › ")[0], str(f.depth)) for f in left()} == {
        ("vectors", "memories", "remnant"),
        ("history", "history", "live"),
        ("history", "messages", "live"),
    }
    client.close()
    run_python(*Remedy(run, {"vectors": mem0.stores["vectors"]}, {"name": NAME, "id": ID}).write())
    assert {f.store for f in left()} == {"history"}
    with qdrant.local(mem0.stores["vectors"]["path"]) as again:
        assert again.retrieve("memories", [kept])[0].payload["data"] == "Is called Bo Sample"


def test_a_servers_own_files_are_a_gap_that_names_qdrant(tmp_path):
    page = f"collections/memories/0/segments/{UUIDS[0]}/payload_storage/page_0.dat"
    (gap,) = audit(files_store(tmp_path, {page: random.Random(0).randbytes(999)})).gaps
    assert "Qdrant server" in gap.detail
