"""Reads an Avro container file, block by block."""

import io
import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, cast

from afterdelete.connectors.batches import CHUNK_BYTES, Gap, Reason, Stream, Table
from afterdelete.connectors.formats.arrow_arrays import OUT_OF_RANGE
from afterdelete.connectors.formats.parts import Found, Label, Opening, Plain, chunks_of, from_file, pieces_of
from afterdelete.connectors.formats.source import Source
from afterdelete.connectors.formats.values import Writer

_MOST_ROWS = 2000
#: Ends the name of a logical type, so that our readers change nothing for other users of the library.
_LENIENT = ", lenient"


def read(opening: Opening) -> Iterator[Found]:
    return from_file(opening, "Avro", partial(_records, opening))


def _records(opening: Opening, file: Path) -> Iterator[Found]:
    metadata, stored = _opened(file)
    text = b"\n".join(b"%s: %s" % (key.encode(), value) for key, value in metadata.items())
    yield Label(opening.location, {"metadata": text.decode("utf-8", "surrogateescape")})
    schema = stored.writer_schema if isinstance(stored.writer_schema, dict) else {}
    aliases = [*opening.aliases, *([schema["name"].rpartition(".")[2]] if "name" in schema else [])]
    is_record = schema.get("type") == "record" and bool(schema["fields"])
    names = [field["name"] for field in schema["fields"]] if is_record else ["value"]
    writer, rows, size = Writer(), [], 0
    try:
        for block in stored:
            for record in block:
                rows.append(row := [writer.cell(record[name] if is_record else record) for name in names])
                while writer.blobs:
                    yield Stream(opening.location, pieces_of(writer.blobs.pop()))
                if (size := size + sum(map(len, row))) > CHUNK_BYTES or len(rows) == _MOST_ROWS:
                    yield Table.from_rows(opening.location, names, rows, aliases=aliases)
                    rows, size = [], 0
            if rest := block.bytes_.read():
                yield Gap(
                    opening.location, Reason.DAMAGED, "A block holds more than the rows that it counts."
                )
                yield Plain(opening.location, pieces_of(rest))
    except Exception:
        yield Table.from_rows(opening.location, names, rows, aliases=aliases)
        raise
    yield Table.from_rows(opening.location, names, rows, aliases=aliases)


def _opened(file: Path) -> tuple[Mapping[str, bytes], Any]:
    """Its metadata and its blocks. The library is given a header without what it would refuse."""
    import fastavro
    from fastavro.read import HEADER_SCHEMA, LOGICAL_READERS

    for name, reader in list(LOGICAL_READERS.items()):
        if not name.endswith(_LENIENT):
            LOGICAL_READERS.setdefault(name + _LENIENT, partial(_logical_value, reader))
    with file.open("rb") as opened:
        header: Any = fastavro.schemaless_reader(opened, HEADER_SCHEMA, None, handle_unicode_errors="replace")
        start, metadata = opened.tell(), header["meta"]
    schema = json.loads(metadata["avro.schema"].decode("utf-8", "replace"), object_hook=_lenient)
    needed = {"avro.schema": json.dumps(schema).encode(), "avro.codec": metadata.get("avro.codec", b"null")}
    fastavro.schemaless_writer(own := io.BytesIO(), HEADER_SCHEMA, header | {"meta": needed})
    source = Source(chain([own.getvalue()], chunks_of(file, start)))
    return metadata, fastavro.block_reader(cast(Any, source), handle_unicode_errors="replace")


def _lenient(part: dict[str, Any]) -> dict[str, Any]:
    """Reading needs no default, and other libraries write some that this one refuses."""
    part.pop("default", None)
    return part | {"logicalType": f"{part['logicalType']}{_LENIENT}"} if "logicalType" in part else part


def _logical_value(reader: Callable[..., Any], value: Any, *schemas: Any) -> Any:
    try:
        return reader(value, *schemas)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return OUT_OF_RANGE if isinstance(value, int) else value
