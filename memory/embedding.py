"""The default embedder: a multilingual sentence model, run on the CPU with NumPy.

Its usual library brings gigabytes of PyTorch for twelve layers of matrix products. A test compares the two.
"""

import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from afterdelete.memory.errors import StoreError

Floats = NDArray[np.float32]

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_LONGEST, _BATCH = 128, 16


class LocalEmbedder:
    """`folder` holds the model's three files. Without one they are downloaded once, to the hub's cache."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        from safetensors import safe_open
        from tokenizers import Tokenizer

        config, tokenizer, weights = (Path(folder, name) if folder else _from_hub(name) for name in _FILES)
        if not (config.is_file() and tokenizer.is_file() and weights.is_file()):
            raise StoreError(f"The model's folder needs {', '.join(_FILES)}.")
        self._config = json.loads(config.read_bytes())
        if (self._config.get("model_type"), self._config.get("hidden_act")) != ("bert", "gelu"):
            raise StoreError("This runs only BERT models. Give any other as a function.")
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.enable_truncation(_LONGEST)
        self._tokenizer.no_padding()
        self._file = cast(Any, safe_open(weights, "numpy"))
        names = self._file.keys()
        self._weights = {name: self._file.get_tensor(name) for name in names if "word_embeddings" not in name}
        # Most of the file, of which a text needs a few rows.
        self._words = self._file.get_slice("embeddings.word_embeddings.weight")

    def __call__(self, texts: Sequence[str]) -> Floats:
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        vectors = np.zeros((len(texts), self._config["hidden_size"]), np.float32)
        order = sorted(
            range(len(texts)), key=lambda row: len(tokens[row])
        )  # A batch is padded to its longest.
        for start in range(0, len(order), _BATCH):
            rows = order[start : start + _BATCH]
            vectors[rows] = self._mean_state([tokens[row] for row in rows])
        return vectors

    def _mean_state(self, tokens: list[list[int]]) -> Any:
        weights, length = self._weights, len(tokens[-1])
        state = np.zeros((len(tokens), length, self._config["hidden_size"]), np.float32)
        for row, own in enumerate(tokens):
            state[row, : len(own)] = np.concatenate([self._words[token : token + 1] for token in own])
        is_token = np.arange(length) < np.array(list(map(len, tokens)))[:, None]
        state += weights["embeddings.position_embeddings.weight"][:length]
        state += weights["embeddings.token_type_embeddings.weight"][0]
        state = self._normalised(state, "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(self._config["num_hidden_layers"])):
            state = self._added(state, self._attended(state, is_token, layer), f"{layer}.attention.output")
            state = self._added(
                state, _gelu(self._dense(state, f"{layer}.intermediate.dense")), f"{layer}.output"
            )
        return (state * is_token[..., None]).sum(1) / is_token.sum(1, keepdims=True)

    def _attended(self, state: Any, is_token: Any, layer: str) -> Any:
        shape = (*state.shape[:2], self._config["num_attention_heads"], -1)
        query, key, value = (
            self._dense(state, f"{layer}.attention.self.{part}").reshape(shape).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = np.where(
            is_token[:, None, None], query @ key.swapaxes(2, 3) / math.sqrt(key.shape[-1]), -np.inf
        )
        scores = np.exp(scores - scores.max(-1, keepdims=True))
        return (scores / scores.sum(-1, keepdims=True) @ value).swapaxes(1, 2).reshape(state.shape)

    def _dense(self, state: Any, name: str) -> Any:
        flat = state.reshape(-1, state.shape[-1]) @ self._weights[f"{name}.weight"].T
        return flat.reshape(*state.shape[:2], -1) + self._weights[f"{name}.bias"]

    def _added(self, state: Any, inner: Any, name: str) -> Any:
        return self._normalised(state + self._dense(inner, f"{name}.dense"), name)

    def _normalised(self, state: Any, name: str) -> Any:
        state = state - state.mean(-1, keepdims=True)
        state /= np.sqrt(state.var(-1, keepdims=True) + self._config["layer_norm_eps"])
        return state * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(x: Any) -> Any:
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def _from_hub(name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:  # With a fixed revision, a cached file needs no network.
        return Path(hf_hub_download(MODEL, name, revision=_REVISION))
    except Exception as error:
        raise StoreError(
            f"The model {MODEL} could not be downloaded ({type(error).__name__}). Check the network, or pass "
            "embedder=LocalEmbedder(folder) or an embedder of your own."
        ) from None
