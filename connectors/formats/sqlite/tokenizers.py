"""Splits text as an FTS5 index would, by asking SQLite."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing

from afterdelete.connectors.sql_text import literal

DEFAULT = "unicode61"


def tokens_of(tokenizer: str, texts: Sequence[bytes]) -> Iterator[tuple[int, int, bytes]]:
    """Which text, the position and the token, in that order. An unknown tokenizer counts as the default."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.text_factory = bytes
        for option in (tokenizer, DEFAULT):
            try:
                db.execute(f"create virtual table t using fts5(c, content='', tokenize={literal(option)})")
                break
            except (sqlite3.Error, ValueError):
                continue
        db.execute("create virtual table v using fts5vocab(t, instance)")
        db.executemany("insert into t(rowid, c) values (?, cast(? as text))", enumerate(texts))
        yield from db.execute("select doc, offset, term from v order by 1, 2")
