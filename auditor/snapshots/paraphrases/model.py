"""A sentence-embedding model that runs in this process."""

import hashlib
import json
import logging
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.keys import Paraphrases

_ALWAYS = (
    "added_tokens.json",
    "config.json",
    "config_sentence_transformers.json",
    "model.safetensors",
    "model-*-of-*.safetensors",
    "model.safetensors.index.json",
    "modules.json",
    "sentence_*_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
)
_WITHOUT_TOKENIZER_JSON = ("merges.txt", "vocab.json", "vocab.txt", "*.model")
_VOCABULARIES = ("tokenizer.json", "vocab.json", "vocab.txt", "*.model")
#: Part of every identity. Change it with anything here that changes the vectors.
_RECIPE = "1: float32, unit length"
_BATCH = 32
_INSTALL = 'In the checkout, run: pip install ".[paraphrases]"'
_SURROGATE = re.compile("[\ud800-\udfff]")


def hub_folder(name: str, *, download: bool) -> Path:
    from huggingface_hub import snapshot_download

    names = (*_ALWAYS, *_WITHOUT_TOKENIZER_JSON)
    patterns = [*names, *(f"[0-9]*/{name}" for name in names)]
    return Path(snapshot_download(name, allow_patterns=patterns, local_files_only=not download))


def safe_files(folder: Path) -> dict[str, Path]:
    """By their paths in the folder. The messages go on from the model's name."""
    if not (folder / "modules.json").is_file():
        raise InputError("has no modules.json. Choose a model saved by sentence-transformers.")
    places = {Path()}
    for module in json.loads((folder / "modules.json").read_bytes()):
        place = Path(module["path"])
        if not module["type"].startswith("sentence_transformers."):
            raise InputError("needs code of its own, which is never run. Choose another model.")
        if place.is_absolute() or ".." in place.parts:
            raise InputError("refers to files outside its folder. Choose another model.")
        places.add(place)
    files = {path.relative_to(folder).as_posix(): path for place in places for path in _in(folder / place)}
    shards = [
        shard
        for name, path in files.items()
        if name.endswith(".index.json")
        for shard in json.loads(path.read_bytes())["weight_map"].values()
    ]
    if not any(map(_is_safetensors, files)) or not all(map(_is_safetensors, shards)):
        raise InputError(
            "has no safetensors weights, and pickled ones are never loaded. Convert it, or choose another."
        )
    # The library would make up an empty one, and then texts of the same length are all alike.
    if not any(Path(name).match(pattern) for name in files for pattern in _VOCABULARIES):
        raise InputError("has no vocabulary, such as tokenizer.json. Copy or download the whole model again.")
    return files


def digest(files: Mapping[str, Path], recipe: str) -> str:
    """The same wherever the files lie."""
    whole = hashlib.sha256(recipe.encode())
    for name, path in sorted(files.items()):
        with path.open("rb") as file:
            whole.update(name.encode() + b"\0" + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def _in(place: Path) -> list[Path]:
    names = _ALWAYS if (place / "tokenizer.json").exists() else _ALWAYS + _WITHOUT_TOKENIZER_JSON
    return [path for path in place.glob("*") if any(fnmatchcase(path.name, name) for name in names)]


def _is_safetensors(name: str) -> bool:
    return name.endswith(".safetensors")


class Model:
    def __init__(self, encoder: Any, identity: str) -> None:
        self._encoder = encoder
        #: Embeddings can be compared only if their models have the same identity.
        self.identity = identity
        self._width = self._encode(["a"]).shape[1]

    @staticmethod
    def load(settings: Paraphrases) -> "Model":
        return _load(settings.model)

    def embed(self, texts: Sequence[str], pulse: Callable[[], None] = lambda: None) -> np.ndarray:
        """One row of unit length for each text, so that a dot product is a cosine."""
        vectors = np.empty((len(texts), self._width), np.float32)
        # A batch is padded to its longest text.
        order = sorted(range(len(texts)), key=lambda row: len(texts[row].encode(errors="replace")))
        for start in range(0, len(order), _BATCH):
            rows = order[start : start + _BATCH]
            vectors[rows] = self._encode([texts[row] for row in rows])
            pulse()
        return vectors

    def _encode(self, texts: list[str]) -> np.ndarray:
        # JSON can hold half a surrogate pair, which the tokenizer refuses.
        texts = [_SURROGATE.sub(" ", text) for text in texts]
        return np.asarray(
            self._encoder.encode(texts, batch_size=_BATCH, normalize_embeddings=True, show_progress_bar=False)
        )


@cache
def _load(name: str) -> Model:
    with warnings.catch_warnings(action="ignore"):
        _prepare_libraries()
        try:
            return _from_folder(Path(name)) if Path(name).is_absolute() else _from_hub(name)
        except InputError as error:
            raise InputError(f"paraphrases.model: {name} {error}") from None


def _prepare_libraries() -> None:
    if not find_spec("sentence_transformers"):
        raise InputError(f"[paraphrases] needs sentence-transformers. {_INSTALL}")
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", TOKENIZERS_PARALLELISM="false")
    try:
        import huggingface_hub.constants
        import sentence_transformers  # noqa: F401
        import torch
        import transformers
    except (ImportError, OSError) as error:
        cause = type(error).__name__
        raise InputError(f"[paraphrases] cannot import its libraries ({cause}). {_INSTALL}") from None
    # The variable comes too late if another library has imported the hub's client.
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    transformers.logging.disable_progress_bar()  # And the hub's.
    for library in ("huggingface_hub", "sentence_transformers", "transformers"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    torch.set_num_threads(1)


def _from_hub(name: str) -> Model:
    # A whole copy in the cache is never updated: new weights would make the snapshots useless.
    with suppress(OSError, ValueError):
        return _from_folder(hub_folder(name, download=False))
    try:
        folder = hub_folder(name, download=True)
    except Exception as error:
        raise InputError(
            f"is no folder, and could not be downloaded ({type(error).__name__}). "
            "Check the name, the network and the room on the disk, or give a folder that holds the model."
        ) from None
    return _from_folder(folder)


def _from_folder(folder: Path) -> Model:
    try:
        if not folder.is_dir():
            raise InputError("is no folder. Correct the path, or write a name on the hub as owner/name.")
        files = safe_files(folder)
        return Model(_encoder_of(files), digest(files, _RECIPE))
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"could not be loaded ({type(error).__name__}). Download it again, or choose a "
            "sentence-transformers model that has safetensors weights and no code of its own."
        ) from None


def _encoder_of(files: dict[str, Path]) -> Any:
    from sentence_transformers import SentenceTransformer

    # The library falls back on pickles that it finds, so it is shown a folder that has none.
    with tempfile.TemporaryDirectory() as view:
        for name, path in files.items():
            link = Path(view, name)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path.absolute())
        return SentenceTransformer(
            view,
            device="cpu",
            local_files_only=True,
            trust_remote_code=False,
            # A model's config could otherwise name an attention kernel to fetch from the hub.
            model_kwargs={"use_safetensors": True, "attn_implementation": "eager", "dtype": "float32"},
        )
