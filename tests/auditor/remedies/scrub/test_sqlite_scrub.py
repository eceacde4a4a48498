import shutil
import sqlite3
import struct
from contextlib import closing

import pytest

from afterdelete.auditor.remedies import sqlite_copy
from afterdelete.auditor.remedies.outcome import ScrubError

from support.people import EMAIL, audit, digests, leaked

WORD = "zzdexample"
EVERY_KIND = """
    create table plain(a, b); create table indexed(a, b); create index by_b on indexed(lower(b)) where a > 0;
    insert into plain(rowid, a, b) values (7, 1, 1.0), (90, cast(x'ff41' as text), x'ff41'), (-3, null, '');
    insert into indexed(rowid, a, b) values (44, 1, 'X');
    create table keyed(k primary key, v) without rowid; insert into keyed values ('k', 2);
    create table "odd ""name"(rowid, twice as (rowid * 2), kept as (rowid + 1) stored);
    insert into "odd ""name"(_rowid_, rowid) values (12, 5);
    create table counted(id integer primary key autoincrement, j, n as (json_extract(j, '$.n')));
    insert into counted values (1, '{"n": 3}'), (500, '{}'); delete from counted where id = 500;
    create view seen as select * from plain;
    create trigger echo after insert on plain begin insert into keyed values (new.a, 0); end;
    pragma user_version = 17; pragma application_id = 4242; analyze;
"""


def database(path, script):
    db = sqlite3.connect(path, isolation_level=None)
    db.text_factory = bytes
    db.executescript(f"pragma secure_delete = off; pragma synchronous = off; {script}")
    return closing(db)


def rows(path, *queries):
    with database(path, "") as db:
        return [db.execute(query).fetchall() for query in queries]


@pytest.fixture
def source(tmp_path):
    (tmp_path / "live").mkdir()
    return tmp_path / "live" / "app.data"


@pytest.fixture
def scrubbed(run, source, tmp_path):
    def scrub():
        before = digests(source.parent)
        code, output = run("scrub", source, "clean.db")
        assert code == 0, output
        assert digests(source.parent) == before
        assert [path.name for path in tmp_path.glob("*clean*")] == ["clean.db"]
        return tmp_path / "clean.db"

    return scrub


@pytest.mark.parametrize(
    "settings",
    [
        "",
        "pragma page_size = 1024; pragma encoding = 'utf-16be'; pragma auto_vacuum = 2;"
        "pragma journal_mode = wal;",
    ],
)
def test_the_copy_has_the_same_schema_settings_rows_and_rowids(source, scrubbed, settings):
    with database(source, settings + EVERY_KIND):
        pass
    source.chmod(0o640)
    copy = scrubbed()
    names = ["user_version", "application_id", "page_size", "encoding", "auto_vacuum", "journal_mode"]
    queries = [f"pragma {name}" for name in names] + [
        "select name, sql from sqlite_master order by 1",
        *(f"select _rowid_, * from {table}" for table in ("plain", "indexed", '"odd ""name"', "counted")),
        *(f"select * from {table}" for table in ("keyed", "seen", "sqlite_sequence", "sqlite_stat1")),
    ]
    assert rows(copy, *queries) == rows(source, *queries)
    assert copy.stat().st_mode & 0o777 == 0o640


def test_deleted_bytes_are_gone_and_rows_that_were_only_in_the_wal_are_kept(source, scrubbed):
    script = f"""pragma journal_mode = wal; create table notes(body); create index by_body on notes(body);
        with n(i) as (select 1 union select i + 1 from n where i < 600) insert into notes
        select iif(i % 3, 'parcel ' || i, i || ' {EMAIL} ' || hex(zeroblob(i * 9))) from n;
        delete from notes where rowid % 3 = 0; pragma wal_checkpoint; insert into notes values ('the last')"""
    with database(source, script):
        assert EMAIL.encode() in source.read_bytes()
        assert b"the last" not in source.read_bytes()
        copy = scrubbed()
    assert EMAIL.encode() not in copy.read_bytes()
    assert rows(copy, "select count(*) from notes", "pragma freelist_count") == [[(401,)], [(0,)]]
    assert audit({"kind": "sql", "url": f"sqlite:///{copy}"}).verdict == "pass"


FORGET = f"insert into f(f, rowid, body) values ('delete', 2, '{WORD}')"


@pytest.mark.parametrize("is_one_segment", [False, True])
@pytest.mark.parametrize(
    ("index", "deletion"),
    [
        ("fts5(body)", "delete from f where rowid = 2"),
        ("fts5(body, content=notes)", FORGET),
        ("fts5(body, content='')", FORGET),
        ('FTS5(body, content = "", columnsize=0, detail=none)', FORGET),
        ("fts4(body)", "delete from f where rowid = 2"),
        ("fts4(body, content=notes)", "delete from f where rowid = 2"),
        ("fts3(body)", "delete from f where rowid = 2"),
    ],
)
@pytest.mark.slow
def test_a_full_text_index_loses_its_old_postings(source, scrubbed, index, deletion, is_one_segment):
    script = f"""create table notes(body); create virtual table f using {index}; {"begin;" * is_one_segment}
        insert into notes values ('late parcel'), ('{WORD}');
        insert into f(rowid, body) select rowid, body from notes;
        {deletion}; delete from notes where rowid = 2; {"commit;" * is_one_segment} vacuum"""
    with database(source, script):
        pass
    postings = "select block from f_data" if "5" in index else "select root from f_segdir"
    assert WORD in str(rows(source, postings))
    copy = scrubbed()
    assert WORD not in str(rows(copy, postings))
    assert WORD.encode() not in copy.read_bytes()
    assert b"filler" not in copy.read_bytes()
    assert rows(copy, "select rowid from f where f match 'parcel'") == [[(1,)]]


def test_a_contentless_fts4_index_still_answers(source, scrubbed):
    script = (
        "create virtual table f using fts4(body, content=''); insert into f(docid, body) values (8, 'parcel')"
    )
    with database(source, script):
        pass
    assert rows(scrubbed(), "select docid from f where f match 'parcel'") == [[(8,)]]


def test_the_planners_samples_are_dropped(source, scrubbed):
    script = f"""create table t(a); pragma writable_schema = on;
        create table sqlite_stat4(tbl, idx, neq, nlt, ndlt, sample);
        insert into sqlite_stat4 values ('t', 'i', '1', '0', '0', cast('{EMAIL}' as blob))"""
    with database(source, script):
        assert EMAIL.encode() in source.read_bytes()
    assert EMAIL.encode() not in scrubbed().read_bytes()


def test_a_spatial_index_loses_deleted_coordinates(source, scrubbed):
    script = """create virtual table homes using rtree(id, low, high, +label);
        insert into homes values (1, 3, 4, 'shop'), (2, 51.515625, 51.515625, 'home');
        delete from homes where id = 2; vacuum"""
    place = struct.pack(">f", 51.515625)
    with database(source, script):
        assert place in source.read_bytes()
    copy = scrubbed()
    assert place not in copy.read_bytes()
    assert rows(copy, "select * from homes", "select rtreecheck('homes')") == [
        [(1, 3, 4, b"shop")],
        [(b"ok",)],
    ]


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ("CREATE TABLE {}(a collate polish)", "collation sequence 'polish'"),
        ("CREATE TABLE {}(a, b as (slug(a)))", "function 'slug'"),
        ("CREATE VIRTUAL TABLE {} using vec0(a)", "module 'vec0'"),
    ],
)
def test_what_only_the_application_has_is_named_in_the_error(run, source, tmp_path, definition, cause):
    with database(source, f'create table "{EMAIL}"(a); pragma writable_schema = on') as db:
        sql = definition.format(f'"{EMAIL}"')
        db.execute(
            "update sqlite_master set sql = ?1, rootpage = rootpage * (?1 not like '%virtual%')", [sql]
        )
    code, output = run("scrub", source, "clean.db")
    assert (code, leaked(output)) == (3, [])
    assert cause in output
    assert not (tmp_path / "clean.db").exists()


@pytest.mark.parametrize(
    "change",
    [
        "update plain set b = 1 where rowid = 7",
        "update plain set b = cast(b as text) where rowid = 90",
        "update plain set rowid = 91 where rowid = 90",
        "delete from keyed",
        "insert into indexed values (2, 2)",
        "update sqlite_sequence set seq = 1",
        "drop trigger echo",
        "pragma user_version = 18",
        "insert into f(f) values ('delete-all')",
    ],
)
def test_the_check_catches_a_difference(source, tmp_path, change):
    with database(
        source, EVERY_KIND + "create virtual table f using fts5(a, content=''); insert into f values ('w')"
    ):
        copy = shutil.copy(source, tmp_path / "copy")
    assert sqlite_copy.check(source, copy) == ["Copied 7 rows of 5 tables. Each equals the source's."]
    with database(copy, change), pytest.raises(ScrubError, match="differs from the source"):
        sqlite_copy.check(source, copy)
