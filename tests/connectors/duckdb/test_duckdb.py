"""A DuckDB file as a store and among other files, and what it keeps after a delete."""

import gzip
import random
import struct
from contextlib import closing, contextmanager

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor import Request
from afterdelete.auditor.contract import ConnectorContract
from afterdelete.connectors.formats.duckdb import fsst

from support.citizens import Citizen, Tables
from support.inspecting import in_cell
from support.lakes import as_files, places
from support.people import EMAIL, NAME, audit, digests, gaps
from support.remedies import WITH_NAME, Remedy, run_python

BY_EMAIL = Request(request_id="R1", email=EMAIL)
DEAD = {("(no table) › dead space", "remnant")}
USERS = """create table users as select i id, if(i = 77, '{}', 'pavel' || i || '@example.org') email
    from range({}) t(i)"""


class DuckTables(Tables):
    has_vectors = True

    def __init__(self, folder):
        folder.mkdir()
        self.path = folder / "shop.duckdb"
        self.store, self.address = {"kind": "duckdb", "path": str(self.path)}, str(self.path)

    @contextmanager
    def opened(self, options=""):
        with closing(duckdb.connect()) as db:
            yield db.execute(f"attach '{self.path}' as shop {options}; use shop")

    def run(self, *statements, options=""):
        with self.opened(options) as db:
            return [db.execute(statement).fetchall() for statement in statements][-1]

    def crash(self, *statements):
        """Leaves them in the log."""
        self.run("pragma disable_checkpoint_on_shutdown", *statements)
        assert self.path.with_suffix(".duckdb.wal").stat().st_size

    def write(self, table, records):
        with self.opened() as db:
            db.register("new", pa.Table.from_pylist(records))
            db.execute(
                f"create table if not exists {table} as from new limit 0; insert into {table} from new"
            )

    def delete(self, table, record_id):
        self.run(f"delete from {table} where id = {record_id}")

    def read(self, table):
        with self.opened() as db:
            return {row.pop("id"): row for row in db.table(table).to_arrow_table().to_pylist()}


@pytest.fixture
def shop(tmp_path):
    return DuckTables(tmp_path / "shop")


def outcome(store, request=BY_EMAIL):
    report = audit(store, request)
    assert (report.gaps, places(report, "review")) == ([], set())
    return {(" › ".join(place.split(" › ")[:2]), depth) for place, depth in places(report)}


class TestContract(ConnectorContract):
    @pytest.fixture
    def build(self, shop, tmp_path):
        def build(texts):
            shop.write("notes", [{"body": text} for text in texts])
            return shop.store, {"path": str(tmp_path / "nowhere")}

        return build


class TestCitizen(Citizen):
    @pytest.fixture
    def tables(self, shop):
        return shop


@pytest.mark.parametrize(
    ("version", "compression", "used"),
    [
        ("v1.0.0", "uncompressed", "Uncompressed"),
        ("v1.0.0", "dictionary", "Dictionary"),
        ("v1.0.0", "fsst", "FSST"),
        ("latest", "dict_fsst", "DICT_FSST"),
        ("latest", "zstd", "ZSTD"),
    ],
)
@pytest.mark.slow
def test_a_deleted_string_is_found_in_any_compression_and_a_live_lookalike_is_not(
    version, compression, used, shop
):
    filled = USERS.format(EMAIL, 30_000).replace("'pavel' || i", "'pavel' || md5(i::text)")
    shop.run(
        f"set force_compression = '{compression}'",
        filled,
        f"insert into users values (-1, 'jo{EMAIL}')",
        "checkpoint",
        options=f"(storage_version '{version}')",
    )
    assert (used,) in shop.run("select compression from pragma_storage_info('users')")
    assert outcome(shop.store) == {("users › email", "live")}
    shop.run("delete from users where id = 77", "checkpoint", "vacuum")
    assert outcome(shop.store) == DEAD
    with duckdb.connect() as db:
        db.execute("\n".join(audit(shop.store).findings[0].steps))
    assert outcome(shop.store | {"path": f"{shop.path}.clean"}) == set()


@pytest.mark.parametrize("version", ["v1.0.0", "latest"])
@pytest.mark.slow
def test_each_of_200_deleted_people_fails(version, shop):
    letters = " || ".join(f"chr(97 + (i // {step} % 26)::int)" for step in (1, 26, 676))
    people = f"select i id, 'Zoë Invent' || {letters} as name from range(17000) t(i)"
    shop.run(f"create table users as {people}", options=f"(storage_version '{version}')")
    names = shop.run("delete from users where id < 200 returning name")
    report = audit(shop.store, [Request(request_id=f"R{n}", name=name) for n, (name,) in enumerate(names)])
    assert [request.verdict for request in report.requests] == ["fail"] * 200


@pytest.mark.parametrize(
    "change",
    ["drop table users", "alter table users drop email", "update users set email = 'x' where id = 77"],
)
@pytest.mark.slow
def test_what_was_dropped_or_overwritten_is_found_until_the_remedy(change, shop, run):
    shop.run(USERS.format(EMAIL, 30_000), "checkpoint", "create table later as select 'a' x from range(9000)")
    shop.run(change)
    assert outcome(shop.store) == DEAD
    remedy = Remedy(run, {"s": shop.store})
    run_python(*remedy.write())
    assert (remedy.left(), [file.name for file in shop.path.parent.iterdir()]) == (set(), ["shop.duckdb"])


def test_the_log_gives_live_rows_and_keeps_deleted_ones(shop):
    shop.run("create table users(email text)")
    shop.crash(f"insert into users values ('{EMAIL}'), ('jo{EMAIL}')")
    before = digests(shop.path.parent)
    assert outcome(shop.store) == {("users › email", "live")}
    assert digests(shop.path.parent) == before
    shop.crash(f"delete from users where email = '{EMAIL}'")
    assert outcome(shop.store) == {("(no table) › write-ahead log", "history")}


def test_a_file_that_its_writer_has_open_is_read(shop):
    with shop.opened() as db:
        db.execute(USERS.format(EMAIL, 100))
        assert outcome(shop.store) == {("users › email", "live")}


def test_every_type_and_definition_is_searched(shop):
    packed = gzip.compress(EMAIL.encode()).hex()
    values = {
        "list": f"['{EMAIL}']",
        "struct": f"{{'a': {{'b': '{EMAIL}'}}}}",
        "map": f"map {{'{EMAIL}': 1}}",
        "json": f"""'{{"a": "{EMAIL}"}}'::json""",
        "variant": f"{{'a': '{EMAIL}'}}::variant",
        "blob": f"unhex('{packed}')",
        "blobs": f"[unhex('{packed}')]",
    }
    columns = ", ".join(f'{value} as "{name}"' for name, value in values.items())
    shop.run(
        f"create schema crm; create table crm.odd as select {columns}",
        "create table all_types as select * exclude (large_enum, medium_enum) from test_all_types()",
        f"create view theirs as select '{EMAIL}'; create macro mail() as '{EMAIL}'",
        f"create type senders as enum ('{EMAIL}')",
    )
    live = {place.split(".binary")[0] for place, depth in outcome(shop.store) if depth == "live"}
    assert live == {
        *(f"crm.odd › {name}" for name in values),
        *(f"{n} › definition" for n in ("theirs", "mail", "senders")),
    }


def test_no_view_macro_or_generated_column_is_run(shop, tmp_path):
    (tmp_path / "outside.csv").write_text(f"to\n{EMAIL}\n")
    shop.run(
        f"create view outside as from read_csv('{tmp_path}/outside.csv')",
        "create table empty(id int, made text as (if(id > 0, error('run'), '')))",
        "create macro to_json(x) as error('run')",
        "create macro pragma_table_info(x) as table select error('run')",
        "create macro duckdb_tables() as table select error('run')",
        "create table spelled(a text, whole text as (a || '@example.org'), later text)",
        f"insert into spelled values ('{EMAIL.partition('@')[0]}', '{EMAIL}')",
    )
    assert outcome(shop.store) == {("spelled › later", "live")}


@pytest.mark.parametrize("call", ["spell()", "main.spell()", "shop.main.spell()"])
def test_a_log_that_calls_a_macro_is_a_gap_and_the_macro_is_not_run(call, shop):
    shop.run(f"create macro spell() as reverse('{EMAIL[::-1]}')", "create table users as select 'a' email")
    shop.crash(f"alter table users alter email type text using {call}")
    report = audit(shop.store)
    assert (places(report), gaps(report)) == (set(), {("(whole store)", "unsupported")})


def test_a_file_that_is_cut_or_no_database_is_a_gap(shop):
    shop.run(USERS.format("a", 100))
    for data in (shop.path.read_bytes()[:20_000], b"email\n" * 9000, b""):
        shop.path.write_bytes(data)
        assert gaps(audit(shop.store)) == {("(whole store)", "damaged")}


@pytest.mark.slow
def test_a_remedy_follows_foreign_keys_and_keeps_the_files_format(shop, run):
    shop.run(
        "create table users(id int primary key, email text unique, name text, at_time timestamptz)",
        "create table orders(id int primary key, user_id int references users, note struct(a text, n int))",
        f"insert into users values (1, '{EMAIL}', $${NAME}$$, now())",
        "insert into users values (2, 'bo@example.com', 'Bo Other', now())",
        f"insert into orders values (1, 1, null), (2, 2, {{'a': 'ask {EMAIL}', 'n': 3}})",
        "create view recent as from orders",
        options="(storage_version 'v1.0.0')",
    )
    remedy = Remedy(run, {"s": shop.store}, WITH_NAME)
    assert "Left alone" not in run_python(*remedy.write())
    assert (remedy.left(), shop.run("from recent")) == (set(), [(2, 2, {"a": "ask (erased)", "n": 3})])
    assert struct.unpack_from("<Q", shop.path.read_bytes(), 12) == (64,)


@pytest.mark.parametrize("way", ["folder", "archive", "bucket"])
@pytest.mark.parametrize("email", [EMAIL, f"jo{EMAIL}"])
def test_among_other_files_it_is_read_with_its_log_unless_they_are_apart(way, email, shop, request):
    shop.run(USERS.format(email, 5000), "create table notes(body text)")
    shop.crash(f"insert into notes values ('{email}')")
    report = audit(as_files(shop.path.parent, way, request), BY_EMAIL)
    tables = {place.split(" › ")[-2] for place, _ in places(report) if ".wal" not in place}
    assert tables == (set() if email != EMAIL else {"users"} if way == "bucket" else {"users", "notes"})
    assert [gap.reason for gap in report.gaps] == ["unsupported"] * (way == "bucket")


def test_it_is_read_in_gzip_in_a_cell(shop):
    shop.run(USERS.format(EMAIL, 5000))
    found, reasons = in_cell(gzip.compress(shop.path.read_bytes()))
    assert (len(found), reasons) == (1, set())


@given(st.integers(0, 10**6))
def test_a_symbol_tables_mark_in_noise_raises_nothing(seed):
    pick = random.Random(seed)
    header = struct.pack("<4I", *(pick.choice([0, 3, 8, 32, 48, pick.getrandbits(32)]) for _ in range(4)))
    block = header + pick.randbytes(36) + struct.pack("<I", 20190218) + pick.randbytes(pick.randrange(300))
    assert all(
        isinstance(own, bytes) for found in fsst.segments(block) for own in fsst.strings(block, *found)
    )


def test_an_encrypted_database_is_a_gap(shop):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        db.execute("set force_mbedtls_unsafe = 'true'")  # Else writing one needs an extension.
        db.execute(
            f"attach '{shop.path}' as shop (encryption_key 'invented'); create table shop.t as select 1"
        )
    assert gaps(audit(shop.store)) == {("(whole store)", "encrypted")}


@pytest.mark.slow
def test_a_remedy_says_so_if_duckdb_cannot_copy_a_table_and_loses_nothing(shop, run):
    shop.run(
        "create table users(id int primary key, boss int references users, email text)",
        f"insert into users values (1, null, 'bo@example.com'), (2, null, '{EMAIL}')",
        "insert into users values (3, 1, 'cy@example.com')",
    )
    with pytest.raises(AssertionError, match="the file is not rewritten"):
        run_python(*Remedy(run, {"s": shop.store}).write())
    assert (set(shop.read("users")), len(list(shop.path.parent.iterdir()))) == ({1, 3}, 1)
