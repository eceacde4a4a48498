"""What was read from each picture, shared by a run's workers so that equal pictures are read once.

An entry is named and encrypted by two halves of its picture's digest. Without the picture it says nothing.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple


class Transcript(NamedTuple):
    text: str
    #: Spans of its UTF-8 that may be misread. An empty one is where a letter may be lost.
    unsure: Sequence[Sequence[int]]
    #: Some text was seen, and could not be read.
    has_illegible_text: bool


def remembered(
    folder: Path | None, content: Sequence[bytes | memoryview], read: Callable[[], Transcript]
) -> Transcript:
    # Imported here, since most workers meet no picture.
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

    if folder is None:
        return read()
    hasher = hashlib.blake2b(digest_size=48)
    for part in content:
        hasher.update(part)
    digest = hasher.digest()
    file, cipher = folder / digest[:16].hex(), AESSIV(digest[16:])
    with suppress(OSError, InvalidTag):  # Another worker may be writing it.
        return Transcript(*json.loads(cipher.decrypt(file.read_bytes(), None)))
    transcript = read()
    with suppress(OSError):  # A full disk only costs time.
        file.write_bytes(cipher.encrypt(json.dumps(transcript).encode(), None))
    return transcript


@contextmanager
def carried_over(entries: dict[str, bytes], folder: Path) -> Iterator[None]:
    """Fills a reading's folder from the entries of earlier ones, and adds its own to those."""
    with suppress(OSError):
        for name, entry in entries.items():
            (folder / name).write_bytes(entry)
    yield
    with suppress(OSError):
        entries.update({file.name: file.read_bytes() for file in folder.iterdir()})
