"""Says which engine wrote a file that was not understood, and how to audit its data instead."""

import re
from typing import NamedTuple

from afterdelete.connectors.patterns import regex


class KnownEngine(NamedTuple):
    name: str
    fix: str
    #: Matched at the first byte. Such a file is a gap even if it reads as text.
    mark: bytes
    #: The end of a path. It only names a gap that is there anyway.
    path: str = "(?!)"


def _restore(kind: str) -> str:
    return f"Start {kind} on a copy of these files and audit that as a `sql` store, or audit a dump of it."


def _serve(server: str, kind: str) -> str:
    return (
        f"Start {server} on a copy of these files, and audit that as a store of the kind `{kind}`. "
        "Deleted records may stay in these files."
    )


def _export(how: str) -> str:
    return f"Export its data ({how}) and audit the export. Deleted records may stay in these files."


ENGINES = [
    KnownEngine(
        "PostgreSQL's data directory or base backup",
        _restore("PostgreSQL"),
        rb".{4}\0{4}.{8}\0\x20\x04\x20|.\xd1[\x02\x03\x06\x07]\0.\0\0\0",
        r"(?:base/\d+|global)/(?:\d+(?:_\w+|\.\d+)?|pg_\w+(?:\.\w+)?)|pg_(?:wal|xact|multixact|stat)/.+",
    ),
    KnownEngine(
        "MySQL or MariaDB (InnoDB)",
        _restore("the server"),
        rb".{4}\0{4}.{16}\0\x08.{8}(?P<space>.{4})(?P=space)\0{4}|\xfebin.{4}\x0f",
        r"\.(?:ibd|dblwr|frm|MYD|MYI|MAD|MAI)|ibdata\d+|ibtmp1|ib_logfile\d|#ib_redo\d+\w*|undo_?\d{3}",
    ),
    KnownEngine(
        "MongoDB (WiredTiger)",
        _serve("MongoDB", "mongodb"),
        rb"\x41\xd8\x01\0\x01\0\0\0|.{16}\x64\x10\x10\0",
        r"\.wt|WiredTiger\w*Log\.\d+|diagnostic\.data/metrics\.[\w-]+",
    ),
    KnownEngine(
        "OpenSearch, Elasticsearch or Solr (Lucene)",
        _serve("the server", "opensearch") + " For Solr, audit an export.",
        rb"\x3f\xd7\x6c\x17",
    ),
    KnownEngine(
        "Redis or Valkey",
        "Load it into a server, and audit that as a `redis` store.",
        rb"(?:REDIS0|VALKEY)\d{3}[\xf0-\xff]",
        r"\.(?:rdb|aof)",
    ),
    KnownEngine(
        "DuckDB's write-ahead log",
        "Audit a folder or an archive that has it beside its database, or run CHECKPOINT before the backup.",
        rb"d\0be\0[\2\3](?:\xff\xff|f\0)",
        r"\.duckdb\.wal",
    ),
    KnownEngine(
        "a Qdrant server, or its snapshot",
        "Start Qdrant on a copy of these files and audit that by its `url`. Deleted points may stay in them.",
        rb"(?!)",
        r"segments/[0-9a-f-]{36}(?:/.+)?|wal/(?:open|closed)-[\d-]+",
    ),
    KnownEngine("Kuzu", _export("EXPORT DATABASE"), rb"KUZU.\0\0\0", r"\.kz|\.kuzu\.wal"),
]


def engine_by_mark(head: bytes) -> KnownEngine | None:
    if not _ANY_MARK.match(head):
        return None
    return next(engine for engine in ENGINES if re.match(engine.mark, head, re.DOTALL))


def engine_of(head: bytes, path: str) -> KnownEngine | None:
    by_path = (engine for engine in ENGINES if re.search(rf"(?:{engine.path})\Z", path))
    return engine_by_mark(head) or next(by_path, None)


_ANY_MARK = regex(b"|".join(engine.mark for engine in ENGINES), re.DOTALL)
