"""Whatever the schema: after the script the scan passes, and everyone else has lost only the mentions."""

import os
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from support.people import EMAIL, NAME
from support.random_schemas import RandomDatabase
from support.remedies import Remedy, run_mysql, run_psql, run_sqlite

FACTOR = 20 if os.environ.get("HYPOTHESIS_PROFILE") == "long" else 1


def check(run, database, store, execute, apply):
    database.create(execute)
    before = database.contents(execute)
    config = {"db": store | {"id_fields": database.id_fields}}
    remedy = Remedy(run, config, database.request, exemptions=database.exemptions)
    if database.takes_snapshot:
        remedy.snapshot()

    (script,) = remedy.write()
    assert database.contents(execute) == before
    assert apply(script) == []
    assert [row for row in remedy.listed("by-hand.csv") if "namesake" not in row["what to do"]] == []
    after = database.contents(execute)
    apply(script)

    assert database.contents(execute) == after
    assert remedy.left() == set()
    for table in database.tables:
        compare(database, table, before[table.name], after[table.name])


def compare(database, table, before, after):
    def theirs(parent):
        return {row["id"] for owner, row in parent.rows if owner == database.subject}

    def likeness(row):
        """Without what a redaction may take."""
        cut = {link.column: None for link in table.links if row[link.column] in theirs(link.parent)}
        return repr(row | cut).replace(EMAIL, "(erased)")

    def is_theirs(row):
        if table.key:
            return row["id"] in theirs(table)
        return row[table.links[0].column] in {None, *theirs(table.links[0].parent)}

    others = [Counter(likeness(row) for row in rows if not is_theirs(row)) for rows in (before, after)]
    assert others[0] == others[1]
    kept = [row for row in after if is_theirs(row)]
    if table.is_retained:
        owners = [(row[table.links[0].column], row["billed_to"]) for row in kept]
        assert owners == [(database.subject, NAME)] * len(theirs(table))
    assert not any(row.get("body") or row.get("bio") for row in kept)
    if not database.exemptions and table is database.users:
        assert kept == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12 * FACTOR))
def test_sqlite(run, tmp_path, seed):
    with closing(sqlite3.connect(path := tmp_path / "shop.db", isolation_level=None)) as db:
        db.executescript("pragma secure_delete = off; pragma synchronous = off")
        store = {"kind": "sql", "url": f"sqlite:///{path}"}
        check(run, RandomDatabase(seed, "sqlite"), store, db.execute, lambda script: run_sqlite(script, path))


@pytest.mark.parametrize("seed", range(1000, 1000 + 3 * FACTOR))
def test_postgres(run, each_postgres, seed):
    name = each_postgres.database()
    with each_postgres.connect(name) as db:
        database, store = RandomDatabase(seed, "postgres"), each_postgres.reader(name)
        check(run, database, store, db.execute, lambda script: run_psql(script, each_postgres, name))


@pytest.mark.parametrize("seed", range(2000, 2000 + 3 * FACTOR))
def test_mysql(run, each_mysql, seed):
    name = each_mysql.database()
    with each_mysql.connect(name) as db, db.cursor() as cursor:

        def execute(*arguments):
            cursor.execute(*arguments)
            return cursor.fetchall()

        database, store = RandomDatabase(seed, "mysql"), each_mysql.store(name)
        check(run, database, store, execute, lambda script: run_mysql(script, each_mysql, name))
