"""The live content of a Chroma store in plain files, which is all that the writing process gets to see."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from afterdelete.auditor.remedies.chroma_catalogue import Catalogue


class Record(NamedTuple):
    id: str
    vector: bytes
    metadata: dict[str, Any] | None
    document: str | None
    uri: str | None

    def packed(self) -> bytes:
        """Equal only for equal types and bits, unlike Python's 1, 1.0 and True."""
        return bytes(
            msgpack.packb(self._replace(metadata=dict(sorted((self.metadata or {}).items())) or None))
        )


def vectors_of(records: list[Record]) -> NDArray[np.float32]:
    return np.stack([np.frombuffer(record.vector, np.float32) for record in records])


@dataclass(frozen=True)
class Export:
    """Collections go by their position in the catalogue."""

    folder: Path

    def save_catalogue(self, catalogue: Catalogue) -> None:
        (self.folder / "catalogue").write_text(json.dumps(catalogue))

    def catalogue(self) -> Catalogue:
        return dict(json.loads((self.folder / "catalogue").read_text()))

    def save_records(self, number: int, records: Iterable[Record]) -> None:
        with (self.folder / str(number)).open("wb") as file:
            file.writelines(record.packed() for record in records)

    def batches(self, number: int, most: int, most_bytes: int = 1 << 24) -> Iterator[list[Record]]:
        with (self.folder / str(number)).open("rb") as file:
            unpacker, batch, start = msgpack.Unpacker(file, max_buffer_size=0), [], 0
            for fields in unpacker:
                batch.append(Record(*fields))
                if len(batch) == most or unpacker.tell() - start > most_bytes:
                    yield batch
                    batch, start = [], unpacker.tell()
        if batch:
            yield batch
