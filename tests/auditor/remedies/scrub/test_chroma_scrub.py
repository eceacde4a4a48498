import json
import pickle
import shutil
import sqlite3
import struct
from contextlib import closing

import chromadb
import numpy as np
import pytest

from afterdelete.auditor.remedies import chroma_copy, chroma_export, scrub
from afterdelete.auditor.remedies.outcome import ScrubError

from support.people import EMAIL, audit, digests, leaked
from support.stores import chroma_client, remember

pytestmark = pytest.mark.slow

EVERYTHING = ["embeddings", "documents", "metadatas", "uris"]
VECTORS = np.random.default_rng(1).normal(size=(1300, 96)).astype(np.float32) * 7
KINDS = {
    "s": "é",
    "i": 1,
    "f": 1.0,
    "b": True,
    "ss": ["b", "a", "b"],
    "ii": [2, 1],
    "ff": [0.5],
    "bb": [False],
}


def sql(folder, statement, *values):
    with closing(sqlite3.connect(folder / "chroma.sqlite3", isolation_level=None)) as db:
        return db.execute(statement, values).fetchall()


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def served(folder, **where):
    """Through the ordinary client, as the application will see it."""
    found = {}
    with chroma_client(folder, **where) as client:
        for collection in client.list_collections():
            got = collection.get(include=EVERYTHING)
            texts = json.dumps(
                [got[key] for key in ("ids", "documents", "metadatas", "uris")], sort_keys=True
            )
            settings = collection.id, collection.metadata, collection.configuration_json
            found[collection.name] = settings, texts, np.asarray(got["embeddings"]).tobytes()
    return found


@pytest.fixture
def source(tmp_path):
    return tmp_path / "memory"


@pytest.fixture
def scrubbed(run, source, tmp_path):
    def scrub():
        before = digests(source)
        code, output = run("scrub", source, "clean")
        assert (code, leaked(output)) == (0, []), output
        assert digests(source) == before
        return tmp_path / "clean", output

    return scrub


def test_the_client_serves_the_same_from_the_copy_and_deleted_data_is_gone(source, scrubbed):
    elsewhere = {"tenant": "acme", "database": "eu_west"}
    with chroma_client(source) as client:
        admin = chromadb.AdminClient(client.get_settings())
        admin.create_tenant("acme")
        admin.create_tenant("idle")
        for name in ("eu_west", "unused"):
            admin.create_database(name, "acme")
        tuned = {"hnsw": {"space": "cosine", "max_neighbors": 9, "ef_search": 33}}
        big = client.create_collection("big", configuration=tuned, metadata={"n": 1.0, "on": True})
        for part in (range(1100), range(1100, 1300)):  # The first is flushed to the index, the second is not.
            texts = [f"write to {EMAIL}" if i % 600 == 0 else f"parcel {i}" for i in part]
            big.add(list(map(str, part)), VECTORS[part], documents=texts)
        big.update(["0"], metadatas=[{EMAIL: 1}])
        big.delete(["0", "600", "1200"])
        client.create_collection(
            "empty", schema=chromadb.Schema().delete_index(chromadb.IntInvertedIndexConfig(), "n")
        )
        remember(client, "dropped", [EMAIL])
        client.delete_collection("dropped")
    with chroma_client(source, **elsewhere) as client:
        small = client.create_collection("small", metadata={"hnsw:space": "ip"}, embedding_function=None)
        small.add(["a", "b"], VECTORS[1:3], [KINDS, None], ["", None], uris=[None, "s3://invented/b"])
        small.update(["b"], metadatas=[{"x": [1], "y": 1}])
        small.update(["b"], metadatas=[{"x": 1, "y": [1]}])
    source.chmod(0o750)
    (source / "chroma.sqlite3").chmod(0o640)
    (source / f"{EMAIL}.txt").write_text("a stray file")
    assert VECTORS[1200].tobytes() in all_bytes(source)

    copy, output = scrubbed()

    assert "1,299 records of 3 collections" in output
    assert "1 stray item" in output
    assert [path.stat().st_mode & 0o777 for path in (copy, copy / "chroma.sqlite3")] == [0o750, 0o640]
    assert EMAIL.encode() not in all_bytes(copy)
    assert VECTORS[1200].tobytes() not in all_bytes(copy)
    assert sorted(chroma_copy.layout_of(path.parent).count for path in copy.glob("*/header.bin"))[-2:] == [
        2,
        1297,
    ]
    trigram = "select count(*) from embedding_fulltext_search_data where instr(block, cast('xam' as blob))"
    assert (sql(source, trigram) != [(0,)], sql(copy, trigram)) == (True, [(0,)])
    assert audit({"kind": "chroma", "path": str(copy)}).verdict == "pass"
    for query in ("tenants", "databases", "collections where name != 'big'"):
        assert sql(copy, f"select * from {query}") == sql(source, f"select * from {query}")
    assert served(copy) == served(source)
    assert served(copy, **elsewhere) == served(source, **elsewhere)
    with chroma_client(copy) as client:
        big = client.get_collection("big")
        big.add(["new"], -VECTORS[:1])
        assert big.query([VECTORS[5], -VECTORS[0]], n_results=1)["ids"] == [["5"], ["new"]]
        assert big.get(where_document={"$contains": "parcel 1299"})["ids"] == ["1299"]


def test_a_collection_from_before_schemas_keeps_its_settings(source, scrubbed):
    with chroma_client(source) as client:
        old = client.create_collection("old", metadata={"hnsw:space": "cosine"}, embedding_function=None)
        old.add(list("abcdefgh"), VECTORS[:8])
    sql(source, "update collections set schema_str = null")
    sql(
        source,
        "insert into segment_metadata(segment_id, key, str_value) "
        "select id, 'hnsw:space', 'cosine' from segments where scope = 'VECTOR'",
    )
    assert served(scrubbed()[0]) == served(source)


@pytest.mark.parametrize("is_log_purged", [False, True])
def test_a_list_inherited_from_a_dropped_collection_is_left_out(source, scrubbed, is_log_purged):
    with chroma_client(source) as client:
        remember(client, "dropped", ["a"], metadatas=[{"cc": [EMAIL], "own": [EMAIL]}])
        client.delete_collection("dropped")
        threshold = {"hnsw": {"sync_threshold": 2 if is_log_purged else 1000}}
        client.create_collection("later", configuration=threshold, embedding_function=None)
        second = {"n": 1} if is_log_purged else {"cc": ["desk"]}
        later = remember(client, "later", ["b", "c"], metadatas=[{"own": ["x"]}, second])
        assert EMAIL in str(later.get())
    copy, output = scrubbed()
    assert EMAIL.encode() not in all_bytes(copy)
    assert "1 metadata list" in output
    with chroma_client(copy) as client:
        assert client.get_collection("later").get()["metadatas"] == [{"own": ["x"]}, second]


def test_a_record_that_is_only_in_the_write_log_is_copied(source, scrubbed):
    with chroma_client(source) as client:
        remember(client, "notes", ["applied"], ids=["a"])
    logged = "insert into embeddings_queue(operation, topic, id, vector, encoding, metadata) "
    logged += "select 0, topic, 'b', vector, encoding, ? from embeddings_queue"
    sql(source, logged, '{"chroma:document": "pending"}')
    with chroma_client(scrubbed()[0]) as client:
        assert client.get_collection("notes").get()["documents"] == ["applied", "pending"]


def test_unused_index_slots_hold_nothing_from_any_process(source, scrubbed):
    with chroma_client(source) as client:
        notes = client.create_collection("notes", embedding_function=None)
        notes.add(list(map(str, range(300))), VECTORS[:300], documents=["kept"] + [f"{EMAIL} " * 50] * 299)
        notes.delete(list(map(str, range(1, 300))))
    copy, _ = scrubbed()
    assert EMAIL.encode() not in all_bytes(copy)
    (header,) = copy.glob("*/header.bin")
    *_, used, slot_bytes = struct.unpack_from("<i4Q", header.read_bytes())
    assert set(header.with_name("data_level0.bin").read_bytes()[used * slot_bytes :]) == {0}
    assert set(header.with_name("length.bin").read_bytes()) == {0}


def test_nothing_that_the_store_names_is_run(run, source, tmp_path, monkeypatch):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    with chroma_client(source) as client:
        client.create_collection("notes", configuration={"hnsw": {"sync_threshold": 2}})
        remember(client, "notes", ["a", "b"])
    sql(
        source,
        """update collections set schema_str = replace(schema_str, '"name":"default"', '"name":"absent"')""",
    )
    monkeypatch.setenv("CHROMA_API_IMPL", "chromadb.api.segment.SegmentAPI")
    assert run("scrub", source, "first")[0] == 0
    assert '"absent"' in sql(tmp_path / "first", "select schema_str from collections")[0][0]
    next(source.glob("*/index_metadata.pickle")).write_bytes(pickle.dumps(Trap()))
    code, output = run("scrub", source, "second")
    assert (code, "reading the source" in output) == (3, True)
    assert not (tmp_path / "sprung").exists()


def test_a_store_that_has_lost_its_vectors_is_not_copied(run, source):
    with chroma_client(source) as client:
        client.create_collection("notes", configuration={"hnsw": {"sync_threshold": 2}})
        remember(client, "notes", ["a", "b", "c"])
    next(source.glob("*/index_metadata.pickle")).unlink()
    code, output = run("scrub", source, "clean")
    assert (code, "vector" in output) == (3, True), output


def test_the_check_catches_a_difference(source, tmp_path):
    with chroma_client(source) as client:
        remember(client, "notes", ["a", "b"], ids=["1", "2"], metadatas=[{"n": 1}] * 2)
    changes = [
        lambda notes: notes.update(["2"], metadatas=[{"n": True}]),
        lambda notes: notes.update(["2"], [[1, 1.0000001]]),
        lambda notes: notes.update(["2"], [[1, 1]], documents=["B"]),
        lambda notes: notes.delete(["2"]),
        lambda notes: notes.add(["3"], [[1, 1]]),
        lambda notes: notes.modify(metadata={"a": 1}),
    ]
    chroma_export.export_live(source, tmp_path / "export")
    assert "2 records" in chroma_export.check(tmp_path / "export", source)[0]
    for number, change in enumerate(changes):
        copy = shutil.copytree(source, tmp_path / f"copy{number}")
        with chroma_client(copy) as client:
            change(client.get_collection("notes"))
        with pytest.raises(ScrubError, match="differs from the source"):
            chroma_export.check(tmp_path / "export", copy)


def test_wrong_ways_to_name_a_chroma_store_are_refused(run, source, monkeypatch):
    chroma_client(source).close()
    assert run("scrub", source / "chroma.sqlite3", "clean") == (
        2,
        "afterdelete: SOURCE is Chroma's database, whose write log keeps deleted records. Give its folder.\n",
    )
    source.with_name("link").symlink_to(source)
    code, output = run("scrub", source, "link/clean")
    assert (code, "inside SOURCE" in output) == (2, True)
    monkeypatch.setattr(scrub, "find_spec", lambda name: None)
    code, output = run("scrub", source, "clean")
    assert (code, "pip install 'afterdelete[chroma]'" in output) == (2, True)
