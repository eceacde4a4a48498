"""The script for Chroma."""

from pathlib import Path

import chromadb
import pytest

from support.people import EMAIL
from support.remedies import Remedy, run_python
from support.servers import unique
from support.stores import chroma_client, remember

DOCUMENTS = ["keeps bees", f"ask {EMAIL} about it", "likes tea", "keeps hens"]
METADATA = [
    {"email": EMAIL, "score": 0.1, "new": True, "tags": ["a", "b"], "id": "outer"},
    {"user_id": "omar", "turn": 3},
    {"user_id": "omar", "invited": EMAIL},
    {"email": EMAIL},
]
AFTER = {
    "m1": ("ask (erased) about it", METADATA[1], [1, 1]),
    "m2": ("likes tea", {"user_id": "omar"}, [2, 1]),
}


def records(collection):
    found = collection.get(include=["documents", "metadatas", "embeddings"])
    each = zip(found["documents"], found["metadatas"], found["embeddings"].tolist(), strict=True)
    return dict(zip(found["ids"], each, strict=True))


def fill(client, name):
    return remember(client, name, DOCUMENTS, metadatas=METADATA, ids=[f"m{n}" for n in range(4)])


@pytest.mark.slow
def test_a_folder_passes_at_every_depth_afterwards(run):
    with chroma_client(Path("chroma").resolve()) as client:
        fill(client, "notes")
    remedy = Remedy(run, {"memory": {"kind": "chroma", "path": "chroma"}})
    (script,) = remedy.write()

    assert "Left alone" not in run_python(script)

    assert remedy.left() == set()
    assert "Stop everything" in script.read_text()[:1500]
    run_python(script)
    with chroma_client(Path("chroma").resolve()) as client:
        assert records(client.get_collection("notes")) == AFTER


def test_on_a_server_a_record_that_has_changed_is_left_alone(run, chroma_port):
    client = chromadb.HttpClient(
        "127.0.0.1", chroma_port, settings=chromadb.Settings(anonymized_telemetry=False)
    )
    collection = fill(client, name := unique("notes"))
    store = {
        "kind": "chroma",
        "url": f"http://127.0.0.1:{chroma_port}",
        "tenants": ["default_tenant"],
        "include": [name],
    }
    (script,) = Remedy(run, {"memory": store}).write()
    collection.update(["m3"], metadatas=[{"email": "new@example.com"}])

    assert run_python(script).count("Left alone") == 1
    assert records(collection) == AFTER | {"m3": ("keeps hens", {"email": "new@example.com"}, [3, 1])}
    client.delete_collection(name)
