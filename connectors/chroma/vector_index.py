"""Reads the HNSW files of one collection, as hnswlib and Chroma 1.x write them."""

import pickletools
import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from afterdelete.connectors.batches import CHUNK_BYTES, Reason, Unreadable
from afterdelete.connectors.formats.parts import chunks_of

ID_MAP, _HEADER, ELEMENTS, LENGTHS, _LINKS = FILES = (
    "index_metadata.pickle",
    "header.bin",
    "data_level0.bin",
    "length.bin",
    "link_lists.bin",
)
SEGMENT_NAME = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LAYOUT = struct.Struct("<i6QiI3QdQ")
_DELETED_AT = 2
_OVERLAP = 1024


def segment_folders(path: Path | None) -> list[Path]:
    entries = sorted(path.iterdir()) if path else []
    return [entry for entry in entries if SEGMENT_NAME.fullmatch(entry.name) and entry.is_dir()]


@dataclass(frozen=True)
class Slots:
    labels: np.ndarray
    is_marked_deleted: np.ndarray
    vectors: np.ndarray


@dataclass(frozen=True)
class VectorIndex:
    folder: Path
    #: Slots in use as of the last flush. Those of deleted records stay in use.
    count: int
    slot_size: int
    label_at: int
    vector_at: int

    @classmethod
    def open(cls, folder: Path) -> Self:
        with (folder / _HEADER).open("rb") as file:
            header = file.read(_LAYOUT.size + 1)
        if len(header) == _LAYOUT.size:
            version, _, _, count, size, label_at, vector_at, *_ = _LAYOUT.unpack(header)
            if version == 1 and 4 <= vector_at < label_at == size - 8 and (label_at - vector_at) % 4 == 0:
                return cls(folder, count, size, label_at, vector_at)
        raise Unreadable(
            Reason.UNSUPPORTED, "This vector index is not that of Chroma 1.x. It was read as bytes."
        )

    @property
    def used_bytes(self) -> dict[str, int]:
        """By file, where the slots in use end."""
        return {ELEMENTS: self.count * self.slot_size, LENGTHS: self.count * 4}

    def slots(self) -> Iterator[Slots]:
        step, left = max(CHUNK_BYTES // self.slot_size, 1), self.count
        with (self.folder / ELEMENTS).open("rb") as file:
            if self.count * self.slot_size > file.seek(0, 2):
                raise Unreadable(
                    Reason.DAMAGED, "The vector index is shorter than its header says.", retry=True
                )
            file.seek(0)
            for first in range(0, left, step):
                data = file.read(min(step, left - first) * self.slot_size)
                slots = np.frombuffer(data, np.uint8).reshape(-1, self.slot_size)
                yield Slots(
                    slots[:, self.label_at :].copy().view("<u8")[:, 0],
                    slots[:, _DELETED_AT] & 1 == 1,
                    slots[:, self.vector_at : self.label_at].view("<f4"),
                )

    def vectors_at(self, slots: Iterable[int | None]) -> list[bytes]:
        with (self.folder / ELEMENTS).open("rb", buffering=0) as file:

            def read(slot: int) -> bytes:
                file.seek(slot * self.slot_size + self.vector_at)
                return file.read(self.label_at - self.vector_at)

            return [b"" if slot is None else read(slot) for slot in slots]

    def unused(self) -> Iterator[bytes]:
        """In pieces that overlap."""
        for name, start in (*self.used_bytes.items(), (_LINKS, 0)):
            before = b""
            for chunk in chunks_of(self.folder / name, start) if (self.folder / name).exists() else ():
                if bare := (before + chunk).strip(b"\0"):
                    yield bare
                before = chunk[-_OVERLAP:]

    def ids(self) -> Iterator[tuple[bytes, int | None]]:
        """Each string of the id map, with its label if one follows it. The pickle is listed, and not run."""
        if not (self.folder / ID_MAP).exists():
            return
        waiting, is_by_id = None, False
        try:
            with (self.folder / ID_MAP).open("rb") as file:
                for opcode, value, _ in pickletools.genops(file):
                    if isinstance(value, str | bytes):
                        if waiting is not None:
                            yield waiting, None
                        is_by_id = value == "id_to_label" or (is_by_id and value != "label_to_id")
                        waiting = value.encode("utf-8", "surrogatepass") if isinstance(value, str) else value
                    elif waiting is not None and opcode.name.startswith(("BININT", "LONG1", "LONG4")):
                        yield waiting, value if is_by_id else None
                        waiting = None
        except (ValueError, MemoryError) as error:
            raise Unreadable(
                Reason.DAMAGED, "The id map of the vector index is cut short.", retry=True
            ) from error
        if waiting is not None:
            yield waiting, None
