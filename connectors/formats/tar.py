"""Reads a tar archive from front to back."""

import tarfile
from collections.abc import Iterator
from typing import Any, cast

from afterdelete.connectors.batches import Stream
from afterdelete.connectors.formats.parts import Found, Label, Member, Opening


def read(opening: Opening) -> Iterator[Found]:
    """One `TarFile` for each member: a whole one keeps them all, and takes a damaged header for the end."""
    source = opening.source
    while source.peek(tarfile.BLOCKSIZE).strip(b"\0"):
        tarfile.TarInfo.frombuf(source.peek(tarfile.BLOCKSIZE), "utf-8", "surrogateescape")
        archive = tarfile.TarFile(fileobj=cast(Any, source), encoding="utf-8")
        if (member := archive.next()) is None:
            raise tarfile.ReadError
        stored = archive.offset - source.tell()
        texts = {"link target": member.linkname, "owner": f"{member.uname} / {member.gname}"}
        texts["attributes"] = " / ".join(
            f"{k}={v}" for k, v in member.pax_headers.items() if k not in ("path", "linkpath")
        )
        yield Label(
            opening.location.inside(member.name),
            {key: text for key, text in texts.items() if text.strip(" /")},
        )
        size = stored if member.sparse else min(member.size, stored)
        yield Member(member.name, source.take(size))
        if (padding := source.read(stored - size)).strip(b"\0"):
            yield Stream(opening.location, [padding])
    source.skip_zeros()
    if source.peek(1):  # Archives may be joined end to end.
        yield Stream(opening.location, source.rest())
