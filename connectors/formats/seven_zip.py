"""Reads a 7z archive. Its library only pushes data, so the members go through a temporary file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from afterdelete.connectors.batches import Gap, Reason, Unreadable
from afterdelete.connectors.formats.parts import (
    Found,
    Label,
    Member,
    Opening,
    Spool,
    as_gap,
    chunks_of,
    from_file,
)


def read(opening: Opening) -> Iterator[Found]:
    return from_file(opening, "7z", lambda file: _members(opening, file))


def _members(opening: Opening, file: Path) -> Iterator[Found]:
    import py7zr
    from py7zr.io import NullIO, WriterFactory

    starts: list[tuple[str, int]] = []

    class SpoolWriter(NullIO):
        def write(self, data: Any) -> int:
            opening.budget.produce(-1 - opening.level, len(data))
            spool.write(output, bytes(data))
            return len(data)

    class Factory(WriterFactory):
        def create(self, filename: str) -> SpoolWriter:
            starts.append((filename, output.tell()))
            return SpoolWriter()  # type: ignore[no-untyped-call]

    with (
        Spool(opening.budget) as spool,
        (content := spool.add("content", [])).open("wb", buffering=0) as output,
    ):
        names: list[str] = []
        try:
            # With a file and not a path, it extracts one member after another.
            with file.open("rb") as opened, py7zr.SevenZipFile(opened) as archive:
                names = archive.getnames()
                if archive.needs_password():
                    raise py7zr.PasswordRequired
                archive.extractall(factory=Factory())
                if output.tell() < sum(member.uncompressed for member in archive.list()):
                    raise Unreadable(Reason.DAMAGED, "Its members are shorter than it lists.")
        except py7zr.PasswordRequired:
            yield Gap(opening.location, Reason.ENCRYPTED, "It is protected by a password.")
        except Exception as error:
            yield as_gap(error, opening.location, "7z")
        ends = [*(start for _, start in starts[1:]), output.tell()]
        for (name, start), end in zip(starts, ends, strict=False):
            yield Member(name, chunks_of(content, start, end))
        for name in sorted({*names} - {name for name, _ in starts}):
            yield Label(opening.location.inside(name), {"name": name})
