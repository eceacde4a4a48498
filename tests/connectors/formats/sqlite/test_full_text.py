import random
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterdelete.auditor import Request
from afterdelete.connectors.formats.sqlite import full_text, postings
from afterdelete.connectors.formats.sqlite.tables import definitions

from support.people import CHINESE_NAME, EMAIL, ID, NAME, PHONE, audit, filler, found, gaps
from support.remnants import connect, depths, follow_sql, holds, inside, store_of

TOKENIZERS = ["unicode61", "porter unicode61", "trigram", "ascii", "unicode61 remove_diacritics 0"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "app.db"


@pytest.fixture
def db(path):
    with closing(connect(path, "secure_delete = on")) as db:
        yield db


def indexed(db, text, options=""):
    db.execute(f"create virtual table search using fts5(title, body{options})")
    db.execute("begin")
    db.executemany("insert into search values ('a title', ?)", [[body] for body in [*filler(), text]])
    db.execute("commit")


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize(
    "identifier", [EMAIL, NAME, ID, f"+44 20 7946 {PHONE[-4:]}", f"我叫{CHINESE_NAME}啊"]
)
def test_a_deleted_text_is_rebuilt_from_its_postings_after_a_vacuum(db, path, tokenizer, identifier):
    indexed(db, f"please write to {identifier} soon", f", tokenize = '{tokenizer}'")
    assert depths(path) == {"live"}
    db.executescript("delete from search where rowid = 51; vacuum")
    assert {found[:2] for found in inside(path)} == {("remnant", "search › old index entries › body")}


@pytest.mark.parametrize("options", ["", ", tokenize = 'trigram'", ", prefix = '2 3'"])
def test_the_steps_clear_old_postings_and_keep_the_others(db, path, options):
    indexed(db, EMAIL, options)
    db.executescript("update search set body = 'removed' where rowid = 51; vacuum")
    (finding,) = audit(store_of(path), Request(email=EMAIL)).findings
    assert (holds(path, EMAIL), finding.row_keys) == (False, ["51"])
    follow_sql(path, finding)
    assert audit(store_of(path)).verdict == "pass"
    assert db.execute("select count(*) from search('parcel')").fetchone() == (50,)


def test_a_row_that_was_written_again_as_it_was_has_no_remnant(db, path):
    indexed(db, EMAIL)
    db.execute("update search set body = body")
    assert depths(path) == {"live"}


def test_a_contentless_index_is_live_data_until_its_row_is_deleted_and_merged_away(db, path):
    indexed(db, f"write to {EMAIL}", ", content = ''")
    (finding,) = audit(store_of(path), Request(email=EMAIL)).findings
    assert (finding.location, finding.depth) == ("search › full-text index › body", "live")
    assert finding.matched == ["index_tokens"]
    db.execute(
        "insert into search(search, rowid, title, body) values ('delete', 51, 'a title', ?)",
        [f"write to {EMAIL}"],
    )
    (old,) = audit(store_of(path), Request(email=EMAIL)).findings
    assert old.depth == "remnant"
    follow_sql(path, old)
    assert audit(store_of(path)).verdict == "pass"
    assert db.execute("select count(*) from search('parcel')").fetchone() == (50,)


def test_the_steps_for_a_contentless_index_warn_that_they_empty_it(db, path):
    indexed(db, EMAIL, ", content = ''")
    (finding,) = audit(store_of(path), Request(email=EMAIL)).findings
    follow_sql(path, finding)
    assert ("empties" in finding.warning, audit(store_of(path)).verdict) == (True, "pass")


@pytest.mark.parametrize(
    "change", ["delete from notes where id = 2", "update notes set body = 'gone' where id = 2"]
)
def test_an_index_that_was_not_told_of_a_delete_in_its_content_table(db, path, change):
    db.execute("create table notes(id integer primary key, body)")
    db.executemany("insert into notes(body) values (?)", [["a parcel"], [EMAIL]])
    db.executescript("""create virtual table search using fts5(body, content = notes, content_rowid = id);
        insert into search(search) values ('rebuild')""")
    assert depths(path) == {"live"}
    db.execute(change)
    (finding,) = audit(store_of(path), Request(email=EMAIL)).findings
    assert (finding.location, finding.depth) == ("search › full-text index › body", "remnant")
    follow_sql(path, finding)
    assert audit(store_of(path)).verdict == "pass"
    assert db.execute("select rowid from search('parcel')").fetchall() == [(1,)]


@pytest.mark.parametrize(
    "text", ["jo" + EMAIL, "dexample wrote to example org", f"{ID}1", "org example dexample renee"]
)
def test_other_words_are_not_the_subject(db, path, text):
    indexed(db, text, ", content = ''")
    assert inside(path) == set()


def test_a_live_look_alike_explains_its_tokens(db, path):
    indexed(db, f"write to mary.{EMAIL} soon")
    db.execute("update search set body = body || ' please' where rowid = 51")
    db.execute("update search set body = replace(body, 'soon', 'now') where rowid = 51")
    assert not {kind for _, _, kind in inside(path)} & {"email"}


@pytest.mark.parametrize("module", ["fts4(body, content='')", "fts5(body, content='', detail=none)"])
def test_a_contentless_index_that_cannot_be_rebuilt_is_a_gap(db, path, module):
    db.execute(f"create virtual table search using {module}")
    assert gaps(audit(store_of(path))) == {("search", "unsupported")}


def test_an_index_whose_old_entries_cannot_be_read_is_a_printed_limit(db, path):
    db.execute("create virtual table search using fts4(body)")
    report = audit(store_of(path))
    assert (report.verdict, any("FTS4" in limit for limit in report.stores[0].limits)) == ("pass", True)


def test_a_damaged_index_is_a_gap_and_its_rows_are_still_read(db, path):
    indexed(db, EMAIL)
    db.execute("update search_data set block = substr(block, 1, 40) || x'ffffffff' where id > 10")
    db.execute("update search_data set block = x'00' where id = 10")
    report = audit(store_of(path))
    assert (found(report), gaps(report)) == ({"search › body"}, {("search", "damaged")})


def test_a_definition_is_read_with_its_quotes_and_comments():
    sql = """CREATE VIRTUAL TABLE "a(b" USING fts5("x, y" UNINDEXED, -- one, two
        [z], content = "no""tes", tokenize = "unicode61 tokenchars '@,'")"""
    index = full_text.Index.of("a(b", sql)
    assert (index.columns, index.content, index.tokenizer) == (
        ("x, y", "z"),
        'no"tes',
        "unicode61 tokenchars '@,'",
    )


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6), tokenizer=st.sampled_from(TOKENIZERS), page=st.sampled_from([32, 100, 4050])
)
def test_the_rebuilt_rows_are_those_that_sqlite_itself_reports(seed, tokenizer, page):
    pick, batch_bytes = random.Random(seed), postings._BATCH_BYTES
    words = ["a", "ab", "abc", "parcel", "größe", "示例", "x" * 200, *map(str, range(20))]
    with closing(connect(":memory:")) as db:
        db.text_factory = bytes
        db.execute(f"create virtual table t using fts5(a, b, tokenize = '{tokenizer}', prefix = 2)")
        db.execute("insert into t(t, rank) values ('pgsz', ?)", [page])
        for _ in range(pick.randrange(60)):
            texts = [" ".join(pick.choices(words, k=pick.choice([0, 3, 200]))) for _ in "ab"]
            rowid = pick.choice([-5, 2**62, *range(12)])
            db.execute("delete from t where rowid = ?", [rowid])
            if pick.random() < 0.8:
                db.execute("insert into t(rowid, a, b) values (?, ?, ?)", [rowid, *texts])
        db.execute("create virtual table v using fts5vocab(t, instance)")
        expected = set(db.execute("select doc, col = 'b', offset, term from v"))
        postings._BATCH_BYTES = pick.choice([1000, batch_bytes])
        try:
            rebuilt = list(full_text.documents(db, full_text.Index.of("t", definitions(db)["t"]), True, int))
        finally:
            postings._BATCH_BYTES = batch_bytes
    current = (document for document in rebuilt if document.age is full_text.Age.CURRENT)
    assert {(document.rowid, *token) for document in current for token in document.tokens} == expected
