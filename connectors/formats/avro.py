"""Reads an Avro container file, block by block."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from afterdelete.connectors.batches import CHUNK_BYTES, Stream, Table
from afterdelete.connectors.formats.parts import Found, Label, Opening, from_file, pieces_of
from afterdelete.connectors.formats.values import Writer

_MOST_ROWS = 2000


def read(opening: Opening) -> Iterator[Found]:
    def records(file: Path) -> Iterator[Found]:
        import fastavro

        with file.open("rb") as opened:
            stored = fastavro.reader(opened, handle_unicode_errors="replace")
            yield Label(
                opening.location, {"metadata": "\n".join(f"{k}: {v}" for k, v in stored.metadata.items())}
            )
            schema: Any = stored.writer_schema
            aliases = [
                *opening.aliases,
                *(
                    [schema["name"].rpartition(".")[2]]
                    if isinstance(schema, dict) and "name" in schema
                    else []
                ),
            ]
            is_record = isinstance(schema, dict) and schema.get("type") == "record" and bool(schema["fields"])
            names = [field["name"] for field in schema["fields"]] if is_record else ["value"]
            writer, rows, size = Writer(), [], 0
            try:
                for record in stored:
                    values: Any = record
                    rows.append(row := [writer.cell(values[name] if is_record else values) for name in names])
                    while writer.blobs:
                        yield Stream(opening.location, pieces_of(writer.blobs.pop()))
                    if (size := size + sum(map(len, row))) > CHUNK_BYTES or len(rows) == _MOST_ROWS:
                        yield Table.from_rows(opening.location, names, rows, aliases=aliases)
                        rows, size = [], 0
            except Exception:
                yield Table.from_rows(opening.location, names, rows, aliases=aliases)
                raise
            yield Table.from_rows(opening.location, names, rows, aliases=aliases)

    return from_file(opening, "Avro", records)
