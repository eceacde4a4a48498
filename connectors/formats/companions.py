"""Files that only make sense together: DuckDB's with its log, and Lance's indexes with their manifests."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from afterdelete.connectors.batches import Stream
from afterdelete.connectors.formats.duckdb.database import LOG_SUFFIX
from afterdelete.connectors.formats.lance import paths
from afterdelete.connectors.formats.parts import Found, Opening, chunks_of
from afterdelete.connectors.formats.signatures import DUCKDB, DUCKDB_LOG, HEAD_BYTES, Signature, recognise

#: By their paths: how each is opened, and its private copy.
Files = Mapping[str, tuple[Opening, Path]]


def may_have_some(path: str, signature: Signature | None) -> bool:
    return signature in (DUCKDB, DUCKDB_LOG) or _lance_table_of(path) is not None


def _lance_table_of(path: str) -> str | None:
    """Its folder, if this is one of its manifests or a file of its indexes."""
    root, name = paths.split(path) or ("", "")
    return root if name.startswith(("_indices/", "_versions/")) else None


def logs_among(entries: Iterable[os.DirEntry[str]], prefix: str) -> set[str]:
    """The paths of DuckDB's logs in a folder's listing."""
    named = (own for own in entries if own.name.endswith(LOG_SUFFIX) and os.access(own, os.R_OK))
    return {prefix + own.name for own in named if own.is_file() and _signature(Path(own)) is DUCKDB_LOG}


def group_of(folder: Path, path: str, logs: set[str]) -> str | None:
    """For a file under a folder on this machine, a name that it shares with its companions, if it has any."""
    if (root := _lance_table_of(path)) is not None:
        return f"{root}_indices" if (folder / root / "_indices").is_dir() else None
    return log if (log := path.removesuffix(LOG_SUFFIX) + LOG_SUFFIX) in logs else None


def _signature(file: Path) -> Signature | None:
    with file.open("rb") as opened:
        return recognise(opened.read(HEAD_BYTES))


def read(files: Files) -> Iterator[tuple[str, Iterator[Found]]]:
    """Each with the path of the file that it is reported under. What has no companion is read alone."""
    from afterdelete.connectors.formats.duckdb import embedded
    from afterdelete.connectors.formats.lance import alone, indexes

    left, tables = dict(files), defaultdict[str, dict[str, Path]](dict)
    for path, (opening, file) in files.items():
        if (root := _lance_table_of(path)) is not None:
            tables[root][path.removeprefix(root)] = file
        elif path in left and path + LOG_SUFFIX in left and _signature(file) is DUCKDB:
            left.pop(path + LOG_SUFFIX)[1].rename(f"{file}{LOG_SUFFIX}")
            del left[path]
            yield path, embedded.read_file(opening, file)
    for root, own in tables.items():
        for index, names in indexes.listed_in(own):
            opening = files[root + names[0]][0]
            yield root + names[0], alone.read_index(opening, root, index, {name: own[name] for name in names})
            for name in names:
                del left[root + name]
    for path, (opening, file) in left.items():
        yield path, iter([Stream(opening.location, chunks_of(file))])
