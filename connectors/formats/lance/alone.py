"""A Lance file in a folder, an archive or a bucket that is not audited as a table. All its rows count."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from afterdelete.connectors.batches import Depth, Salvage, Table
from afterdelete.connectors.formats.arrow_rows import tables_of
from afterdelete.connectors.formats.lance import manifest, paths
from afterdelete.connectors.formats.lance.data_files import DataFile, deleted_rows
from afterdelete.connectors.formats.lance.indexes import Index
from afterdelete.connectors.formats.parts import Found, Opening, as_gap, from_file, missing_extra


def read(opening: Opening, root: str, name: str) -> Iterator[Found]:
    """`root` and `name` are as `paths.split` gives them."""
    location, aliases = opening.location, _aliases(root) or opening.aliases

    def texts(cells: list[bytes]) -> Table:
        return Table(location, ["text"], [cells], aliases=aliases, salvage=Salvage(), is_loose=True)

    def content(copy: Path) -> Iterator[Found]:
        if paths.LOG.fullmatch(name):
            yield texts(list(manifest.strings_in(copy.read_bytes(), set())))
        elif paths.DELETIONS.fullmatch(name):
            deleted_rows(copy.read_bytes())  # Only to see that it holds nothing else.
        elif paths.INDEX.fullmatch(name):
            yield from read_index(opening, root, Index(), {name: copy})
        else:
            file = DataFile(copy)
            for batch in file.batches(file.rows_per_batch):
                yield from tables_of(batch, location, Depth.LIVE, aliases)
            yield texts(file.metadata)

    return from_file(opening, "Lance", lambda copy: _with_libraries(content(copy)))


def read_index(opening: Opening, root: str, index: Index, files: Mapping[str, Path]) -> Iterator[Found]:
    items = index.read(opening.location, list(files), lambda name: nullcontext(files[name]))
    try:
        for item in _with_libraries(items):
            if isinstance(item, Table):
                item = replace(item, depth=Depth.LIVE, aliases=_aliases(root), is_loose=True)
            yield item
    except Exception as error:
        yield as_gap(error, opening.location, "Lance")


def _with_libraries(items: Iterator[Found]) -> Iterator[Found]:
    try:
        yield from items
    except ImportError as error:
        raise missing_extra("Lance", "lancedb") from error


def _aliases(root: str) -> list[str]:
    return [root.rstrip("/").rpartition("/")[2].removesuffix(".lance")] if root else []
