"""A table's files, as the connector of their folder or bucket lists and reads them."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from afterdelete.connectors.batches import Gap, Location, Name, Reason, Stream, Unreadable
from afterdelete.connectors.formats import limits
from afterdelete.connectors.interface import Connector, Unit
from afterdelete.connectors.listed_file import ListedFile
from afterdelete.connectors.object_store.versions import ObjectVersion

Listed = ListedFile | ObjectVersion


@dataclass
class TableFiles:
    storage: Connector[Any]
    #: By their paths in the table's folder.
    listed: Mapping[str, Listed]
    #: By the same paths: the tags and metadata that came with each, and the gaps in those.
    attributes: dict[str, Mapping[str, str]] = field(default_factory=dict)
    gaps: dict[str, list[Gap]] = field(default_factory=dict)

    def _chunks(self, name: str) -> Iterator[bytes]:
        self.gaps[name], has_come = [], False
        for item in self.storage.read(Unit(Location(), [self.listed[name]])):
            if isinstance(item, Gap):
                self.gaps[name].append(item)
            elif isinstance(item, Name):
                self.attributes[name] = item.attributes
            elif isinstance(item, Stream):
                has_come = True
                for chunk in item.chunks:
                    self.storage.context.pulse(len(chunk))
                    yield chunk
        if not has_come:
            gap = self.gaps[name].pop()
            raise Unreadable(gap.reason, gap.detail, gap.fix)

    def read(self, name: str) -> bytes:
        if self.listed[name].size > limits.VALUE_BYTES:
            raise limits.too_large("size", limits.VALUE_BYTES)
        return b"".join(self._chunks(name))

    @contextmanager
    def copied(self, name: str) -> Iterator[Path]:
        """So a library is never given a path or a URL of the store."""
        with tempfile.TemporaryDirectory() as folder:
            try:
                with (path := Path(folder, "file")).open("wb") as file:
                    file.writelines(self._chunks(name))
            except OSError as error:
                raise Unreadable(Reason.LIMIT, "TMPDIR has no room for its temporary copy.") from error
            yield path
