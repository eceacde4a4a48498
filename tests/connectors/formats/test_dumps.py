import gzip
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor import Request
from afterdelete.connectors import Location, Table
from afterdelete.connectors.formats.parts import Plain
from afterdelete.connectors.formats.source import Source
from afterdelete.connectors.formats.sql_dump import Dump

from support import servers
from support.containers import tarred
from support.inspecting import in_file
from support.people import EMAIL, NAME, audit, day, found, gaps
from support.stores import files_store

BLOB = gzip.compress(f"to {EMAIL} ".encode() * 9).hex()
QUOTED = NAME.replace("'", "''")
ROWS = f"""insert into customers values (1, '{EMAIL}', 'a;\n(b), c', null), (2, 'x',
    '{{"n": "{QUOTED}"}}', %s)"""
COLUMNS = {"email", "note", "file"}


def columns(locations, table):
    return {location.split(f" › {table} › ")[1] for location in locations if f" › {table} › " in location}


@pytest.fixture(scope="module")
def pg_dump(postgres):
    def dumper(server):
        database = server.database(
            "create table customers(id int primary key, email text, note text, file bytea)",
            'create table "Empty one"(a int)',
            ROWS % f"'\\x{BLOB}'",
            "insert into customers select i, 'buyer' || i, md5(i::text) from generate_series(3, 500) i",
            f"select lo_from_bytea(4321, '\\x{BLOB}')",
        )
        url = server.store(database)["url"]
        return lambda *options: subprocess.check_output([server.programs / "pg_dump", url, *options])

    dump = dumper(postgres)
    dump.of = dumper
    return dump


@pytest.mark.parametrize(
    "options",
    [
        "-Fp",
        "-Fp --inserts",
        "-Fp --column-inserts --rows-per-insert=7",
        "-Fc",
        "-Fc -Z0",
        "-Fc --inserts",
        "-Ft",
    ],
)
def test_each_form_of_pg_dump_names_table_and_column(pg_dump, options):
    seen, reasons = in_file(pg_dump(*options.split()), 999)
    assert (columns(seen, "public.customers"), len(seen), reasons) == (COLUMNS, 4, set())


def test_the_newest_pg_dump_and_its_compressions_are_read(pg_dump):
    with servers.postgres_server(servers.postgres_programs(with_pgvector=True)) as server:
        dump = pg_dump.of(server)
        has_methods = b"METHOD" in subprocess.check_output([server.programs / "pg_dump", "--help"])
        for method in ("none", "gzip", "lz4", "zstd") if has_methods else ("0", "9"):
            seen, reasons = in_file(dump("-Fc", f"-Z{method}"))
            assert (columns(seen, "public.customers"), len(seen), reasons) == (COLUMNS, 4, set())


def test_a_dump_directory_is_read_on_disk_in_s3_and_in_an_archive(pg_dump, tmp_path, bucket):
    pg_dump("-Fd", "-f", tmp_path / "dump")
    files = {
        f"dump/{path.name}": path.read_bytes() for path in sorted((tmp_path / "dump").iterdir(), reverse=True)
    }
    for name, data in files.items():
        bucket.put(name, data)
    for store in ({"kind": "files", "path": str(tmp_path)}, bucket.store()):
        report = audit(store)
        assert (columns(found(report), "public.customers"), gaps(report)) == (COLUMNS, set())
    assert columns(in_file(tarred(files))[0], "public.customers") == COLUMNS
    assert len(in_file(tarred(dict(reversed(files.items()))))[0]) >= 3


@pytest.mark.parametrize("options", ["-Fp", "-Fp --inserts", "-Fc", "-Fc -Z0"])
def test_a_dump_that_is_cut_in_a_table_is_searched_and_is_a_gap(pg_dump, options):
    data = pg_dump(*options.split(), "--no-blobs")
    at = data.find(b"buyer300") if b"buyer300" in data else len(data) - 3000
    seen, reasons = in_file(data[:at])
    assert (columns(seen, "public.customers"), reasons) == (COLUMNS, {"damaged"})


def test_a_custom_dump_that_ends_between_two_blocks_is_a_gap(pg_dump):
    data = pg_dump("-Fc", "-Z0", "--no-blobs")
    assert in_file(data[: data.index(b"1\t" + EMAIL.encode()) - 11]) == (set(), {"damaged"})


@pytest.mark.parametrize(
    "options", ["", "--hex-blob --complete-insert", "--skip-extended-insert", "--compact"]
)
def test_mysqldump_names_table_and_column(mariadb, options):
    table = (
        "create table customers(id int primary key, email text, note text comment ',(', file blob, key (id))"
    )
    database = mariadb.database(table, ROWS % f"x'{BLOB}'")
    program = shutil.which("mariadb-dump") or "mysqldump"
    data = subprocess.check_output(
        [program, "--no-defaults", "-h127.0.0.1", f"-P{mariadb.port}", "-uroot", database, *options.split()]
    )
    seen, reasons = in_file(data, 99)
    assert (columns(seen, "customers"), len(seen), reasons) == (COLUMNS, 3, set())


def test_sqlites_dump_names_table_and_column():
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(
            "create table customers(id, email, note, file, check (id > 0));" + ROWS % f"x'{BLOB}'"
        )
        assert columns(in_file("\n".join(db.iterdump()).encode())[0], "customers") == COLUMNS


def test_in_a_dump_ids_have_their_places_and_a_columns_exemption_holds(pg_dump, tmp_path):
    store = files_store(
        tmp_path, {"a": pg_dump("-Fc", "--no-blobs")}, layer="backup", id_fields=["customers.id"]
    )
    exemption = {
        "store": "shop",
        "table": "customers",
        "columns": ["email", "file"],
        "basis": "Tax",
        "approver": "CFO",
        "until": day(1),
    }
    config = {
        "stores": {"s": store, "shop": {"kind": "sql", "url": "sqlite:///unused"}},
        "exemptions": [exemption],
    }
    report = audit(store, Request(email=EMAIL, id="42"), config, only=["s"])
    assert (
        columns(found(report), "public.customers"),
        columns(found(report, "retained"), "public.customers"),
    ) == ({"id"}, {"email", "file"})
    config["stores"]["s"] = store | {"layer": "files"}
    assert found(audit(store, config=config, only=["s"]), "retained") == set()


PIECES = [
    b"INSERT INTO t (a, b) VALUES ",
    b"INSERT INTO `t` VALUES ",
    b"CREATE TABLE `t` (a, b);\n",
    b"COPY t (a, b) FROM stdin;\n",
    b"\\.\n",
]


@given(
    st.lists(
        st.sampled_from([*PIECES, b"(", b")", b"'", b",", b";\n", b"\t", b"\n", b"Q", b"(Q,'Q')"]),
        max_size=30,
    ),
    st.integers(1, 50),
)
def test_whatever_the_syntax_no_value_is_lost(pieces, size):
    data, kept = b"".join(pieces), b""
    for item in Dump(Location("f")).read(
        Source(data[start : start + size] for start in range(0, len(data), size))
    ):
        if isinstance(item, Plain | Table):
            kept += b"".join(item.chunks if isinstance(item, Plain) else map(b"".join, item.columns))
    assert kept.count(b"Q") == data.count(b"Q")


@pytest.mark.parametrize(
    "ending", ["", " RETURNING id", "\nGO\n", " ON CONFLICT (a) DO NOTHING;\r\n-- end\r\n"]
)
def test_a_script_that_is_no_dump_is_searched_and_is_not_called_damaged(ending):
    assert in_file(f"INSERT INTO t (a, b) VALUES (1, '{EMAIL}'){ending}".encode()) == ({"f"}, set())


def test_bytea_in_the_escape_format_is_opened():
    cell = "".join(f"\\\\{byte:03o}" for byte in bytes.fromhex(BLOB))
    assert in_file(f"COPY t (a) FROM stdin;\n{cell}\n\\.\n".encode()) == ({"f › t › a"}, set())
