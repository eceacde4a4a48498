import gzip
import json
import shutil

import chromadb
import numpy as np

from support import servers
from support.containers import tarred
from support.people import ID
from support.snapshots import CHINESE_SECRET, GREETING, OTHER, SECRET, Scene, execute, vector
from support.stores import chroma_client, files_store, sqlite_store


def memories(folder, *rows):
    script = "create table memories(user_id, body); create table cache(body)"
    return sqlite_store(folder / "app.db", script, ("insert into memories values (?, ?)", rows))


def test_twelve_words_are_found_in_any_dress_and_eleven_are_not(tmp_path):
    store, words = memories(tmp_path, (ID, SECRET), (ID, CHINESE_SECRET)), SECRET.split()
    scene = Scene(tmp_path, {"db": store, "files": files_store(tmp_path, {"empty.txt": "x"})})
    execute(store, "delete from memories")
    chunk = " ".join(words[3:15])
    copies = {
        "chunk.txt": f"Before it. {chunk} After it.",
        "loud.txt": ",\n  ".join(words).upper(),
        "escaped.jsonl": json.dumps({"text": "\n".join(words)}),
        "packed.gz": gzip.compress(SECRET.encode()),
        "chinese.txt": f"摘要：{CHINESE_SECRET[3:26]}。",
        "chinese.json": json.dumps([CHINESE_SECRET]),
    }
    files_store(tmp_path, copies | {"short.txt": f"x {' '.join(words[3:14])} x {CHINESE_SECRET[:15]}"})
    assert {(location.split()[0], kind) for location, kind, _ in scene.left()} == {
        (n, "passage") for n in copies
    }


def test_text_that_someone_else_has_too_is_not_the_subjects(tmp_path):
    later = "We are sorry to say that the parcel which you ordered last week has been lost in the post"
    manual = "To reset the kettle, hold the blue button for ten seconds and wait until the light goes out"
    store = memories(tmp_path, *((ID, text) for text in (GREETING, later, manual, SECRET)), (OTHER, GREETING))
    files = files_store(tmp_path, {"manuals/kettle.txt": manual}, common=["manuals/*"])
    scene = Scene(tmp_path, {"db": store, "files": files})
    copies = ", ".join(f"('{text}')" for text in (GREETING, later, manual, SECRET))
    execute(store, f"delete from memories; insert into memories values ('{OTHER}', '{later}')")
    execute(store, f"insert into cache values {copies}")
    assert [(f.location, f.row_keys) for f in scene.scan().findings] == [("cache › body", ["4"])]


def test_a_vector_is_known_scaled_rounded_and_packed_but_its_neighbour_is_not(tmp_path):
    own, shared = vector(1), vector(2)
    store = memories(tmp_path, (ID, own.tobytes()), (ID, shared.tobytes()), (OTHER, shared.tobytes()))
    scene = Scene(tmp_path, {"db": store, "files": files_store(tmp_path, {"empty.txt": "x"})})
    execute(store, f"delete from memories where user_id = '{ID}'")
    execute(store, f"insert into cache values (x'{(own * 3).tobytes().hex()}')")
    copies = {
        "unit.json": json.dumps({"embedding": (own / np.linalg.norm(own)).tolist()}),
        "rounded.jsonl": json.dumps(own.astype(float).round(4).tolist()),
        "raw.bin": bytes(4001) + own.tobytes() + bytes(4000),
    }
    others = {
        "near.json": json.dumps((own + vector(3) / 20).tolist()),
        "shared.json": json.dumps(shared.tolist()),
    }
    files_store(tmp_path, copies | others)
    assert {location for location, _, _ in scene.left()} == {*copies, "cache › body"}


def test_chroma_keeps_a_vector_in_its_log_its_index_a_dropped_folder_and_backups(tmp_path):
    client, folder = chroma_client(tmp_path / "chroma"), tmp_path / "chroma"
    settings = {"hnsw": {"space": "cosine", "sync_threshold": 10}}
    notes = client.create_collection("notes", embedding_function=None, configuration=settings)
    dropped = client.create_collection("dropped", embedding_function=None, configuration=settings)

    def fill(collection, first):
        seeds = range(first, first + 30)
        collection.add([f"o{n}" for n in seeds], list(map(vector, seeds)), [{"user_id": OTHER}] * 30)

    for collection, seed in ((notes, 1), (dropped, 2)):
        collection.add(["mine"], [vector(seed)], [{"user_id": ID}])
        fill(collection, 100)
    stores = {
        "chroma": {"kind": "chroma", "path": str(folder)},
        "backups": files_store(tmp_path, {"a.txt": "x"}),
    }
    scene = Scene(tmp_path, stores)
    notes.delete(["mine"])
    fill(notes, 200)
    client.delete_collection("dropped")
    notes.add(["bare", "gone"], [vector(2), vector(1)])
    notes.delete(["gone"])
    packed = {
        str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }
    files_store(tmp_path, {"chroma.tar": tarred(packed)})
    seen = {(f.location, f.depth) for f in scene.scan().findings if f.kind == "vector"}
    assert seen >= {
        ("notes › vector", "live"),
        ("notes › write log › vector", "history"),
        ("notes › vector index › vector", "remnant"),
        ("dropped collections › vector index › vector", "remnant"),
    }
    assert any(location.startswith("chroma.tar") and "data_level0.bin" in location for location, _ in seen)
    assert any(location.startswith("chroma.tar") and "write log" in location for location, _ in seen)
    shutil.rmtree(folder)


def test_a_chroma_servers_vectors_are_compared(tmp_path, chroma_port):
    client = chromadb.HttpClient(
        "127.0.0.1", chroma_port, settings=chromadb.Settings(anonymized_telemetry=False)
    )
    notes = client.create_collection(servers.unique("notes"), embedding_function=None)
    notes.add(["mine", "theirs"], [vector(1), vector(2)], [{"user_id": ID}, {"user_id": OTHER}])
    url = f"http://127.0.0.1:{chroma_port}"
    store = {"kind": "chroma", "url": url, "tenants": ["default_tenant"], "include": [notes.name]}
    scene = Scene(tmp_path, {"chroma": store})
    notes.delete(["mine"])
    notes.add(["copy", "unrelated"], [vector(1), vector(3)])
    assert [(kind, count) for _, kind, count in scene.left()] == [("vector", 1)]


def test_pgvector_copies_are_found_also_normalised(tmp_path):
    with servers.postgres_server(servers.postgres_programs(with_pgvector=True)) as postgres:
        database = postgres.database(
            "create extension vector",
            "create table chunks(user_id text, embedding vector(64))",
            "create table cache(embedding vector(64))",
            f"insert into chunks values ('{ID}', '{vector(1).tolist()}')",
            f"insert into chunks values ('{OTHER}', '{vector(2).tolist()}')",
        )
        scene = Scene(tmp_path, {"db": postgres.reader(database)})
        copy = f"insert into cache values ('{(vector(1) / 8).tolist()}'), ('{vector(2).tolist()}')"
        postgres.execute(database, copy, f"delete from chunks where user_id = '{ID}'")
        assert scene.left() == {("public.cache › embedding", "vector", 1)}
