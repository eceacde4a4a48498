"""The files of a model that are safe to load: settings, vocabulary and safetensors weights."""

import hashlib
import json
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from afterdelete.auditor.base.errors import InputError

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
