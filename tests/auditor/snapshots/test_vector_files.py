import json
from contextlib import suppress

import faiss
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_community.vectorstores import FAISS
from langchain_core.embeddings import FakeEmbeddings

from afterdelete.auditor import Request
from afterdelete.connectors import Unreadable
from afterdelete.connectors.formats.vector_files import vectors_at

from support.people import EMAIL
from support.snapshots import UUIDS, Scene, execute, vector
from support.stores import files_store, sqlite_store

VECTORS = np.array([vector(seed) for seed in range(200)])
KEYS = [UUIDS[0] if n == 5 else f"other-{n}" for n in range(len(VECTORS))]


def built(recipe, ids=None):
    index = faiss.index_factory(64, recipe)
    index.train(VECTORS)
    index.add(VECTORS) if ids is None else index.add_with_ids(VECTORS, ids)
    return faiss.serialize_index(index).tobytes()


def scene_of(folder, files):
    store = sqlite_store(
        folder / "a.db",
        f"""create table users(id integer primary key, email); insert into users values (7, '{EMAIL}');
        create table files(user_id references users, file_id); insert into files values (7, '{UUIDS[0]}')""",
    )
    scene = Scene(folder, {"db": store, "files": files_store(folder, files)}, Request(email=EMAIL))
    execute(store, "delete from files; delete from users")
    return scene


@pytest.mark.parametrize(
    ("recipe", "first"),
    [
        ("Flat", 0),
        ("HNSW8", 0),
        ("IVF2,Flat", 0),
        ("IVF2,Flat", 10**16),
        ("IDMap,Flat", 10**16),
        ("IDMap2,HNSW8", 7),
    ],
)
def test_a_vector_is_taken_out_by_its_number(recipe, first):
    data = built(recipe, np.arange(200) + first if first else None)
    expected = {first + n: VECTORS[n].tobytes() for n in (0, 5, 199)}
    assert vectors_at(lambda: [data], [*expected, first + 200]) == expected


@given(
    st.sampled_from(["Flat", "HNSW8", "IVF2,Flat"]), st.integers(0, 900), st.binary(min_size=1, max_size=8)
)
def test_a_damaged_index_is_read_or_refused(recipe, at, noise):
    data = built(recipe)
    with suppress(Unreadable):
        assert vectors_at(lambda: [data[:at] + noise + data[at + len(noise) :]], [5]).keys() <= {5}


@pytest.mark.slow
def test_a_vector_that_langchain_left_in_its_index_is_found(tmp_path):
    pairs = [(f"page {n}", own.tolist()) for n, own in enumerate(VECTORS)]
    index = FAISS.from_embeddings(pairs, FakeEmbeddings(size=64), [{"file_id": key} for key in KEYS])
    index.save_local(tmp_path / "files")
    scene, theirs = scene_of(tmp_path, {}), index.index_to_docstore_id[5]
    index.docstore.delete([theirs])
    index.index_to_docstore_id[5] = "gone"
    index.save_local(tmp_path / "files")
    assert scene.left() == {("index.faiss", "vector", 1)}
    index.index.remove_ids(np.array([5]))
    index.save_local(tmp_path / "files")
    assert scene.scan().verdict == "pass"


@pytest.mark.slow
@pytest.mark.parametrize(
    "sidecar",
    [
        json.dumps(KEYS),
        json.dumps({"data": json.dumps({"nodes": dict(enumerate(KEYS))})}),
        "\n".join(json.dumps({"doc_id": key}) for key in KEYS),
    ],
    ids=["list", "map in a string", "lines"],
)
def test_so_is_one_in_an_array(tmp_path, sidecar):
    files_store(tmp_path, {})
    np.save(tmp_path / "files/embeddings.npy", VECTORS)
    scene = scene_of(tmp_path, {"names.json": sidecar})
    (tmp_path / "files/names.json").write_text("[]")
    assert scene.left() == {("embeddings.npy", "vector", 1)}


@pytest.mark.slow
def test_an_index_without_exact_vectors_is_a_gap_of_the_snapshot(tmp_path):
    scene = scene_of(tmp_path, {"a.faiss": built("SQ8"), "a.json": json.dumps(KEYS)})
    assert any(
        "keeps no exact vectors" in gap.detail for gap in scene.scan().gaps if gap.reason == "snapshot"
    )
