"""A sentence-embedding model that runs in this process."""

import logging
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.paraphrases import Paraphrases
from afterdelete.auditor.snapshots.paraphrases import model_files

#: Part of every identity. Change it with anything here that changes the vectors.
_RECIPE = "1: float32, unit length"
_BATCH = 32
_INSTALL = 'In the checkout, run: pip install ".[paraphrases]"'
_SURROGATE = re.compile("[\ud800-\udfff]")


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
        return _from_folder(model_files.hub_folder(name, download=False))
    try:
        folder = model_files.hub_folder(name, download=True)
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
        files = model_files.safe_files(folder)
        return Model(_encoder_of(files), model_files.digest(files, _RECIPE))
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
