"""Uses the default model, as the smaller ones know no Chinese. The first run downloads it from the hub."""

import json
import pickle
import runpy
import shutil
import socket

import numpy as np
import pytest

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.keys import DEFAULT_MODEL, DEFAULT_THRESHOLD, Paraphrases
from afterdelete.auditor.snapshots.paraphrases import model as models
from afterdelete.auditor.snapshots.paraphrases.model import Model
from afterdelete.auditor.snapshots.paraphrases.statements import statements_of


def load(model):
    return Model.load(Paraphrases(model=str(model), threshold=0.5))


@pytest.fixture(scope="module")
def model():
    return Model.load(Paraphrases())


@pytest.fixture(scope="module")
def tiny(model, tmp_path_factory):
    """Random weights, which load at once. It follows `model`, whose loading turns telemetry off."""
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    parts, whole = tmp_path_factory.mktemp("parts"), tmp_path_factory.mktemp("tiny")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "keeps", "bees"]
    BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained(parts)
    config = BertConfig(
        vocab_size=len(words), hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8
    )
    BertModel(config).save_pretrained(parts)
    SentenceTransformer(str(parts), local_files_only=True).save(str(whole), create_model_card=False)
    return whole


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "model")


@pytest.fixture
def trap(tmp_path):
    """A pickle that makes a file if it is loaded."""

    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    yield pickle.dumps(Trap())
    assert not (tmp_path / "sprung").exists()


def change_last_module(folder, **changes):
    modules = json.loads((folder / "modules.json").read_text())
    modules[-1].update(changes)
    (folder / "modules.json").write_text(json.dumps(modules))


@pytest.mark.parametrize("paraphrase", ["Has a peanut allergy", "用户对花生过敏"])
def test_a_paraphrase_is_close_in_either_language_and_another_fact_is_not(model, paraphrase):
    [fact] = statements_of("Marlo Mockridge is allergic to peanuts.", ["Marlo Mockridge"])
    ours, same, other = model.embed([fact, paraphrase, "User is training for a marathon"])
    assert ours @ same >= DEFAULT_THRESHOLD > ours @ other


def test_the_default_threshold_is_the_one_that_the_benchmark_chooses(model, root):
    benchmark = runpy.run_path(str(root / "benchmarks/paraphrases.py"))
    pairs = benchmark["read_pairs"]("choose")
    assert benchmark["choose_threshold"](pairs, benchmark["scores_of"](model, pairs)) == DEFAULT_THRESHOLD


def test_a_text_has_the_same_unit_vector_in_any_batch(model):
    texts = [f"Keeps {'many ' * (n * 7 % 5)}bees in {n} hives" for n in range(40)]
    pulses = []
    vectors = model.embed(texts, lambda: pulses.append(1))
    assert len(pulses) > 1
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert np.allclose(vectors[[3, 35]], [model.embed([texts[n]])[0] for n in (3, 35)], atol=1e-5)


def test_no_texts_and_broken_texts_can_be_embedded(model):
    assert model.embed([]).shape == (0, 384)
    assert np.isfinite(model.embed(["", "half a pair \ud83d", "bees " * 2000])).all()


def test_a_model_in_a_folder_or_in_the_cache_needs_no_network(folder, monkeypatch):
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    load(folder).embed(["keeps bees"])
    assert models.hub_folder(DEFAULT_MODEL, download=False).is_dir()
    assert attempts == []


def test_identity_differs_between_models_and_not_between_places(model, tiny, folder):
    assert load(folder).identity == load(tiny).identity != model.identity


def test_one_changed_weight_changes_the_identity(tiny, folder):
    weights = bytearray((folder / "model.safetensors").read_bytes())
    weights[-4] ^= 1
    (folder / "model.safetensors").write_bytes(weights)
    assert load(folder).identity != load(tiny).identity


def test_pickled_weights_are_refused(folder, trap):
    (folder / "model.safetensors").unlink()
    (folder / "pytorch_model.bin").write_bytes(trap)
    with pytest.raises(InputError, match="pickled ones are never loaded"):
        load(folder)


def test_a_pickled_shard_is_refused(folder, trap):
    (folder / "model.safetensors").rename(folder / "model-1-of-2.safetensors")
    (folder / "rest.bin").write_bytes(trap)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"a": "rest.bin"}}))
    with pytest.raises(InputError, match="pickled ones are never loaded"):
        load(folder)


def test_a_pickle_beside_safetensors_is_ignored(tiny, folder, trap):
    (folder / "pytorch_model.bin").write_bytes(trap)
    assert load(folder).identity == load(tiny).identity


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "is no folder"),
        (lambda folder: (folder / "modules.json").unlink(), "has no modules.json"),
        (lambda folder: (folder / "modules.json").write_text("{"), "could not be loaded"),
        (lambda folder: (folder / "model.safetensors").write_text("cut short"), "could not be loaded"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "has no vocabulary"),
        (lambda folder: change_last_module(folder, type="custom.Pooling"), "needs code of its own"),
        (lambda folder: change_last_module(folder, path="../other"), "outside its folder"),
    ],
)
def test_a_bad_folder_is_named_with_its_fault(folder, damage, message):
    damage(folder)
    with pytest.raises(InputError, match=message) as raised:
        load(folder)
    assert str(raised.value).startswith(f"paraphrases.model: {folder} ")


@pytest.mark.usefixtures("model")
def test_a_failed_download_says_what_to_check(monkeypatch):
    def fail(*_, **__):
        raise OSError

    monkeypatch.setattr("huggingface_hub.snapshot_download", fail)
    with pytest.raises(InputError, match=r"could not be downloaded .* Check the name"):
        load("invented/missing")


def test_an_interrupted_download_is_finished(tiny, folder, monkeypatch):
    (folder / "model.safetensors").unlink()
    monkeypatch.setattr(models, "hub_folder", lambda _, download: tiny if download else folder)
    assert load("invented/interrupted").identity == load(tiny).identity


def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr("afterdelete.auditor.snapshots.paraphrases.model.find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"pip install .*\[paraphrases\]"):
        load("invented/uninstalled")
