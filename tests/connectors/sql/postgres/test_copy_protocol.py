import gzip
from contextlib import nullcontext

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.connectors import Location, Table, Unit
from afterdelete.connectors.formats.copied_rows import are_long
from afterdelete.connectors.sql.postgres import copy_protocol

from support import twins
from support.people import EMAIL, NAME, audit, gaps
from support.proxy import always_after, once_after, proxy_to

ROWS = 210_000
CELLS = st.none() | st.text("aN\\\t\n\r\b\x1e\x1fé", max_size=5)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5))
def test_a_block_is_its_rows_whether_or_not_it_is_split(rows):
    escapes = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r", "\b": "\\b"})
    lines = (
        "\t".join("\\N" if cell is None else cell.translate(escapes) for cell in row) + "\n" for row in rows
    )
    table = copy_protocol.table_of(
        "".join(lines).encode(), len(rows), Unit(Location("t"), columns=["a", "b"]), 0
    )
    expected = Table.from_rows(Location("t"), ["a", "b"], rows)
    for size in range(4):
        assert [are_long(own, size) for own in table.columns] == [
            all(len(cell) > size for cell in own if cell) for own in expected.columns
        ]
    for row in range(-len(rows), len(rows)):
        assert [own[row] for own in table.columns] == [own[row] for own in expected.columns]
    for count in range(1, 7):
        assert [own[-count:] for own in table.columns] == [own[-count:] for own in expected.columns]
    assert (table.joined, list(map(list, table.columns))) == (expected.joined, expected.columns)


def test_the_rows_are_the_same_with_the_extension_and_without(each_postgres):
    statement = "COPY (select i, repeat('x', i % 50) from generate_series(1, 100000) i) TO STDOUT"
    expected = b"".join(b"%d\t%s\n" % (i, b"x" * (i % 50)) for i in range(1, 100_001))
    with psycopg.connect(each_postgres.store(each_postgres.database())["url"]) as connection:
        for way in (nullcontext, twins.in_python):
            with way():
                blocks = list(copy_protocol._blocks(connection.pgconn, statement))
                assert (b"".join(blocks), len(blocks)) == (expected, 3)
                with pytest.raises(psycopg.errors.DivisionByZero):
                    list(
                        copy_protocol._blocks(
                            connection.pgconn, statement.replace("i % 50", "9 / (i - 9000)")
                        )
                    )


def test_a_large_table_is_copied_whole_and_a_broken_copy_is_retried_or_a_gap(each_postgres):
    wrapped, packed = NAME.replace("'", "''").replace(" ", "\n"), gzip.compress(EMAIL.encode()).hex()
    database = each_postgres.database(
        'create table "t%"(id int primary key, "no%te" text)',
        f'insert into "t%" select i, case when i % 3 = 0 then i::text end from generate_series(1, {ROWS}) i',
        f"""update "t%" set "no%te" = '{EMAIL}' where id in (1, 99999, 100000, 100001, 100002, {ROWS});
        update "t%" set "no%te" = '{wrapped}' where id = 5;
        update "t%" set "no%te" = '{packed}' where id = 6""",
        'analyze "t%"',
    )
    store = each_postgres.reader(database, exclude=["*statistics*"])

    def through(fault):
        with proxy_to(each_postgres.port, fault=fault) as proxy:
            url = store["url"].replace(str(each_postgres.port), str(proxy.port))
            return audit(store | {"url": url + "?sslmode=disable", "retries": 1}), proxy.requests

    report, sent = through(once_after(500_000))
    assert (b"COPY (SELECT" in sent, report.gaps, report.stores[0].read.rows) == (True, [], ROWS)
    assert sorted(f.row_keys for f in report.findings if f.depth == "live") == [
        ["1", "99999", "100000", "100001", "100002", str(ROWS)],
        ["5"],
        ["6"],
    ]
    assert ("public.t%", "unreachable") in gaps(through(always_after(500_000))[0])
