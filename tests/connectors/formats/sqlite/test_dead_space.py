import gzip
import random
from contextlib import closing

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from afterdelete.auditor import Request

from support.inspecting import as_file, findings_of, tally_of
from support.people import CHINESE_NAME, EMAIL, NAME, PHONE, audit, day, digests, filler, found, leaked
from support.remnants import connect, depths, follow_sql, holds, inside, store_of

USERS = "create table users(id integer primary key, plan, email, note)"
SHAPES = ["(id integer primary key, a, b)", "(a, b, id)", "(id primary key, a, b) without rowid"]
RETAINED = {
    "store": "s",
    "table": "invoices",
    "columns": ["email"],
    "basis": "Art. 17(3)(b)",
    "approver": "Finance",
    "until": day(100),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "app.db"


@pytest.fixture
def db(path):
    with closing(connect(path)) as db:
        yield db


def users(db, *emails, note="Leeds"):
    """Each address gets an id from 101 on, in the middle of a page."""
    db.execute(USERS)
    everyone = [*(f"buyer{n}@example.com" for n in range(100)), *emails, "last@example.com"]
    db.executemany("insert into users values (null, 'free', ?, ?)", [(email, note) for email in everyone])


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ("delete from users where id = 101", "users › dead space › email"),
        ("delete from users where id >= 101", "users › dead space › email"),
        (
            "update users set email = 'a longer text than the address was' where id = 101",
            "users › dead space › email",
        ),
        ("drop table users", "(no table) › dead space › column 3"),
    ],
)
def test_a_deleted_row_is_found_with_its_column_and_the_steps_remove_it(db, path, tmp_path, change, place):
    users(db, EMAIL)
    db.execute("create table kept as select 'a bystander' as name")
    db.execute(change)
    before = digests(tmp_path)
    (finding,) = audit(store_of(path)).findings
    assert digests(tmp_path) == before
    assert (finding.location, finding.depth, finding.status) == (place, "remnant", "fail")
    assert "locks" in finding.warning
    rest = [line for line in db.iterdump() if "INSERT" in line]
    follow_sql(path, finding)
    assert (audit(store_of(path)).verdict, holds(path, EMAIL)) == ("pass", False)
    assert [line for line in db.iterdump() if "INSERT" in line] == rest


def test_the_steps_for_live_rows_point_to_remedy_and_name_no_person(db, path):
    db.execute(f'create table "for {EMAIL}"(email)')
    db.executemany(f'insert into "for {EMAIL}" values (?)', [[EMAIL]] * 21)
    report = audit(store_of(path))
    steps = [step for finding in report.findings for step in finding.steps]
    assert {step.partition(" --")[0] for step in steps} == {"afterdelete remedy"}
    assert not leaked(report.model_dump_json())


@pytest.mark.parametrize("other", ["jo" + EMAIL, EMAIL + ".uk", "mary." + EMAIL])
@pytest.mark.parametrize("is_deleted", [True, False])
def test_a_look_alike_is_not_the_subject_dead_or_alive(db, path, other, is_deleted):
    users(db, other)
    db.execute("create index by_email on users(email)")
    db.execute("delete from users where id = 101" if is_deleted else "update users set note = 'Hull' || id")
    assert inside(path) == set()


def test_a_number_is_found_though_it_is_stored_in_binary(db, path):
    users(db, int(PHONE))
    db.execute("delete from users where id = 101")
    assert inside(path) == {("remnant", "users › dead space › email", "phone")}


def test_a_short_id_fails_in_a_deleted_row_where_ids_live(db, path):
    db.execute("create table orders(id integer primary key, user_id, amount, item)")
    db.executemany("insert into orders values (null, ?, ?, 'a kettle')", [(42, 7), (7, 42), (8, 1)])
    db.execute("delete from orders where id < 3")
    report = audit(store_of(path, id_fields=["orders.user_id"]), Request(id="42"))
    assert [(f.location, f.count) for f in report.findings] == [("orders › dead space › user_id", 1)]


@pytest.mark.parametrize("encoding", ["utf-16le", "utf-16be"])
@pytest.mark.parametrize("text", [NAME, CHINESE_NAME])
def test_a_database_in_utf_16_is_read_as_such(path, encoding, text):
    with closing(connect(path, f"encoding = '{encoding}'")) as db:
        db.execute("create table notes(body, more)")
        db.executemany("insert into notes values (?, 'x')", [["first"], [f"a {text} b"], ["last"]])
        db.execute("delete from notes where rowid = 2")
    assert depths(path) == {"remnant"}


@pytest.mark.parametrize("has_free_pages", [True, False])
def test_a_value_is_found_wherever_overflow_pages_cut_it(path, has_free_pages):
    missed = []
    for offset in range(0, 1400, 13):
        path.unlink(missing_ok=True)
        with closing(connect(path, "page_size = 512")) as db:
            db.execute("create table notes(id integer primary key, body)")
            body = ("lorem " * 300)[:offset] + f" {EMAIL} " + ("ipsum " * 300)[: 1400 - offset]
            db.executemany("insert into notes(body) values (?)", [["x" * 900], [body], ["last"]])
            db.execute("delete from notes where id = 1 and ?", [has_free_pages])
            db.execute("delete from notes where id = 2")
        missed += [offset] * (depths(path) != {"remnant"})
    # A new freelist overwrites the first bytes of the first page that is freed.
    assert not missed or (not has_free_pages and missed[-1] - missed[0] < len(EMAIL) + 12)


def test_a_compressed_value_is_opened_across_its_freed_pages(db, path):
    noise = random.Random(0).sample(range(10**6), 4000)
    db.execute("create table exports(id integer primary key, file)")
    files = [b"x" * 9000, gzip.compress(f"{noise} {EMAIL}".encode()), b"last"]
    db.executemany("insert into exports(file) values (?)", [[file] for file in files])
    db.execute("delete from exports where id < 3")
    assert (holds(path, EMAIL), depths(path)) == (False, {"remnant"})


def test_the_unused_end_of_a_live_overflow_page_is_read(db, path):
    db.execute("create table notes(body)")
    db.execute("insert into notes values (?)", ["x" * 4200])
    with path.open("r+b") as file:
        file.seek(-100, 2)
        file.write(EMAIL.encode())
    assert db.execute("select body from notes").fetchall() == [("x" * 4200,)]
    assert depths(path) == {"remnant"}


def invoices(db, seed):
    pick = random.Random(seed)
    db.execute("create table invoices(id integer primary key, email, amount, status)")
    db.execute("create index invoices_by_email on invoices(email)")
    db.execute("begin")
    for n in pick.sample(range(100_000), 1500):
        email = EMAIL if n % 40 == 0 else f"{pick.choice('aqrsz')}{n}@example.com"
        db.execute("insert into invoices values (?, ?, ?, 'open')", [n, email, n * 3])
    db.execute("commit")


@pytest.mark.parametrize("seed", range(5))
def test_the_stale_copies_that_page_splits_leave_of_live_rows_are_no_remnants(db, path, seed):
    invoices(db, seed)
    (live,) = db.execute("select count(*) from invoices where email = ?", [EMAIL]).fetchone()
    assert path.read_bytes().count(EMAIL.encode()) > 2 * live
    assert inside(path) == {("live", "invoices › email", "email")}


def test_a_retained_invoice_hides_no_deleted_row_of_another_table(db, path):
    invoices(db, 0)
    users(db, EMAIL)
    db.execute("update invoices set status = 'paid in full' where id % 80 = 0")
    assert audit(store_of(path), config={"exemptions": [RETAINED]}).findings[0].location == "users › email"
    db.execute("delete from users where id = 101")
    report = audit(store_of(path), config={"exemptions": [RETAINED]})
    assert found(report) == {"users › dead space › email"}
    assert "invoices › email" in found(report, "retained")


def test_an_excluded_table_or_column_is_left_out_of_dead_space_too(db, path):
    users(db, EMAIL)
    db.execute("create table other(a)")
    db.execute("delete from users where id = 101")
    for pattern in ("users", "users.email"):
        report = audit(store_of(path, exclude=[pattern]))
        assert (report.verdict, report.stores[0].excluded[0].count) == ("pass", 1)


def test_a_remnant_within_the_grace_period_is_expiring(db, path):
    users(db, EMAIL)
    db.execute("delete from users where id = 101")
    report = audit(store_of(path, grace="7d", depth="remnant"), Request(email=EMAIL, erased=day(-1)))
    assert (report.verdict, [finding.status for finding in report.findings]) == ("pass", ["expiring"])


def test_a_sample_that_analyze_took_is_a_remnant_once_its_row_is_gone(db, path):
    users(db, EMAIL)
    db.executescript("""create index by_email on users(email); pragma writable_schema = on;
        create table if not exists sqlite_stat4(tbl, idx, neq, nlt, ndlt, sample);
        pragma writable_schema = off""")
    sample = bytes([3, 13 + 2 * len(EMAIL), 1]) + EMAIL.encode() + bytes([101])
    db.execute("insert into sqlite_stat4 values ('users', 'by_email', '1 1', '1 1', '1 1', ?)", [sample])
    assert depths(path) == {"live"}
    db.executescript("delete from users where id = 101; vacuum")
    (finding,) = audit(store_of(path)).findings
    assert finding.location == "users › planner statistics › email"
    follow_sql(path, finding)
    assert audit(store_of(path)).verdict == "pass"


@pytest.mark.slow
@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    page_size=st.sampled_from([512, 1024, 4096, 65536]),
    shape=st.sampled_from(SHAPES),
    is_indexed=st.booleans(),
)
def test_whatever_a_raw_search_finds_is_found(tmp_path_factory, seed, page_size, shape, is_indexed):
    path, pick = tmp_path_factory.mktemp("raw") / "app.db", random.Random(seed)

    def value():
        return pick.choice(
            [None, pick.randrange(10**9), pick.randbytes(9), "x", " ".join(filler(pick.randrange(20)))]
        )

    with closing(connect(path, f"page_size = {page_size}")) as db:
        db.executescript(f"begin; create table t{shape};" + "create index i on t(a);" * is_indexed)
        for n in pick.sample(range(150), 150):
            own = pick.choice([EMAIL, f"{' '.join(filler(pick.randrange(30)))} {EMAIL} end"])
            pair = pick.sample([own if n == 75 else value(), value()], 2)
            db.execute("insert into t(id, a, b) values (?, ?, ?)", [n, *pair])
        for n in [*pick.sample(range(150), pick.choice([0, 1, 20])), 75]:
            db.execute("delete from t where id between ? and ?", [n, n + pick.choice([0, 0, 1, 30])])
        for n in range(pick.choice([0, 3, 30])):
            db.execute("insert into t(id, a, b) values (?, ?, ?)", [200 + n, value(), value()])
        db.execute("commit")
    assert depths(path) == {"remnant"} or not holds(path, EMAIL)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(100, 512 * 12), st.binary(min_size=1, max_size=4)), max_size=20))
@example([(489, b"\x80")])
def test_a_damaged_file_is_read_to_its_end_or_is_a_gap(tmp_path_factory, changes):
    path = tmp_path_factory.mktemp("damaged") / "app.db"
    with closing(connect(path, "page_size = 512")) as db:
        users(db, "x" * 1500)
        db.execute("delete from users where id % 3 = 0")
    data = bytearray(path.read_bytes())
    for at, junk in changes:
        data[at : at + len(junk)] = junk
    tally = tally_of(as_file(bytes(data) + f" {EMAIL} ".encode()))
    assert findings_of(tally)
