import numpy as np
import pytest
from fastapi import FastAPI, Request
from fastapi.testclient import TestClient

from afterdelete.auditor.config.keys import Paraphrases
from afterdelete.auditor.snapshots.paraphrases.model import Model
from afterdelete.memory import EmbedderChanged, StoreError, router, vectors

from support.memory import by_words, in_files, opened, recalled, sql, tell


def test_the_default_embedder_gives_the_vectors_of_sentence_transformers(model):
    texts = ["I work at Initrode.", "我换工作了，新公司是数据动力", "", "a long story " * 200]
    theirs = Model.load(Paraphrases()).embed(texts)
    assert (vectors.embedded(model, texts) * theirs).sum(axis=1).min() > 0.9999


@pytest.mark.parametrize(
    "other", [lambda texts: by_words(texts)[:, ::-1], lambda texts: by_words(texts)[:, :32]]
)
def test_another_model_is_refused_until_all_is_embedded_again(folder, other):
    with opened(folder) as memory:
        memory.user("ann").remember("I keep bees")
    with pytest.raises(EmbedderChanged, match="reembed=True"):
        opened(folder, embedder=other)
    opened(folder, embedder=other, reembed=True).close()
    with opened(folder, embedder=other) as memory:
        assert "similar (1.00)" in memory.user("ann").recall("I keep bees")[0].reason


def test_a_change_of_model_that_is_cut_short_goes_on_and_stops_the_workers_with_the_old_one(
    memory, ann, folder
):
    def other(texts):
        return by_words(texts)[:, :32]

    ann.remember("I keep bees")
    with pytest.raises(ZeroDivisionError):
        opened(folder, embedder=lambda texts: 1 / 0 if "I keep bees" in texts else other(texts), reembed=True)
    for call in (ann.recall, ann.remember):
        with pytest.raises(EmbedderChanged):
            call("bees")
    with opened(folder, embedder=other) as again:
        assert "similar" in again.user("ann").recall("bees")[0].reason


def test_a_folder_that_cannot_be_used_is_refused_and_left_alone(folder, tmp_path):
    (memory := opened(folder)).close()
    with pytest.raises(StoreError, match="closed"):
        memory.user("ann").memories()
    sql(folder, "update afterdelete_memory set value = '3' where name = 'format_version'")
    with pytest.raises(StoreError, match="later release"):
        opened(folder)
    (folder / "memory.db").write_text("no database")
    with pytest.raises(StoreError, match="not a database"):
        opened(folder)
    (folder / "memory.db").unlink()
    (folder / "chroma").mkdir()
    with pytest.raises(StoreError, match=r"no memory\.db"):
        opened(folder)
    for embedder in (lambda texts: [1.0], lambda texts: np.full((len(texts), 2), np.nan)):
        with pytest.raises(ValueError, match="An embedder takes"):
            opened(tmp_path / "other", embedder=embedder)


def test_the_router_serves_each_user_their_own_and_nobody_else(memory, ann, folder):
    def authenticate(request: Request):
        name = request.headers.get("x-user")
        return memory.user(name) if name in ("ann", "bob") else name

    (app := FastAPI()).include_router(router(authenticate, audit=False))
    _, fact = tell(ann, "c", "I work at Globex")
    held = ann.remember("Prefers tea", preference=True)
    client, path = TestClient(app, headers={"x-user": "ann"}), f"/memories/{fact.id}"
    for method in ("GET", "PATCH", "DELETE"):
        codes = [
            TestClient(app).request(method, path, json={}, headers=own).status_code
            for own in ({}, {"x-user": "eve"}, {"x-user": "bob"})
        ]
        assert codes == [401, 401, 404]
    assert [(m["text"], m["state"]) for m in client.get("/memories").json()] == [
        ("I work at Globex", "active"),
        ("Prefers tea", "held"),
    ]
    assert client.patch(f"/memories/{held.id}", json={"confirmed": True}).json()["state"] == "active"
    assert client.patch(path, json={"text": "card 4111111111111111"}).status_code == 422
    assert client.patch(path, json={"owner": "bob"}).status_code == 422
    corrected = client.patch(path, json={"text": "I work at Initrode"}).json()
    assert client.delete(f"/memories/{corrected['id']}").json()["audited"] is False
    assert (recalled(ann, "work tea"), in_files(folder, "Globex")) == (["Prefers tea"], [])
    assert [client.delete(f"/memories{query}").status_code for query in ("", "?everything=true")] == [
        400,
        200,
    ]
    assert (client.get("/memories").json(), client.get("/openapi.json").status_code) == ([], 200)


@pytest.mark.parametrize("arguments", [(), (None,)])
def test_there_is_no_router_without_authentication(arguments):
    with pytest.raises(TypeError):
        router(*arguments)
