import gzip
import random
import shutil
from contextlib import closing

import pytest

from support.people import EMAIL, audit, digests, filler
from support.remnants import connect, depths, follow_sql, holds, store_of

MODES = {"wal": "write-ahead log", "persist": "journal"}


def running(tmp_path, mode, value=EMAIL):
    db = connect(tmp_path / "app.db", f"journal_mode = {mode}", "secure_delete = on")
    db.execute("create table users(id integer primary key, email)")
    db.executemany("insert into users(email) values (?)", [[v] for v in (*filler(20), value, "last")])
    return db


@pytest.mark.parametrize("mode", MODES)
def test_a_log_keeps_what_secure_delete_wiped_until_the_steps_are_followed(tmp_path, mode):
    path = tmp_path / "app.db"
    with closing(running(tmp_path, mode)) as db:
        assert [finding.depth for finding in audit(store_of(path)).findings] == ["live"]
        db.execute("delete from users where id = 21")
        before = digests(tmp_path)
        (finding,) = audit(store_of(path)).findings
        assert digests(tmp_path) == before
        assert (finding.location, finding.depth) == (f"users › {MODES[mode]} › email", "history")
        for step in finding.steps:
            db.execute(step).fetchall()
        assert (audit(store_of(path)).verdict, holds(path, EMAIL)) == ("pass", False)
        assert db.execute("select count(*) from users").fetchone() == (21,)


def test_the_main_file_keeps_the_page_that_the_log_has_replaced(tmp_path):
    with closing(running(tmp_path, "wal")) as db:
        db.executescript("pragma wal_checkpoint(truncate); delete from users where id = 21")
        assert EMAIL.encode() not in (tmp_path / "app.db-wal").read_bytes()
        assert depths(tmp_path / "app.db") == {"history"}


def test_the_main_file_keeps_the_pages_that_a_vacuum_in_the_log_cuts_off(tmp_path):
    with closing(running(tmp_path, "wal", "x " * 20_000 + EMAIL)) as db:
        db.executescript("pragma wal_checkpoint(truncate); pragma secure_delete = off")
        db.executescript("delete from users where id = 21; vacuum")
        assert depths(tmp_path / "app.db") == {"history"}


def test_frames_from_before_a_checkpoint_are_read(tmp_path):
    with closing(running(tmp_path, "wal")) as db:
        db.executescript("delete from users where id = 21; pragma wal_checkpoint(restart)")
        db.execute("insert into users(email) values ('new')")
        assert EMAIL.encode() not in (tmp_path / "app.db").read_bytes()
        assert depths(tmp_path / "app.db") == {"history"}


@pytest.mark.parametrize("mode", MODES)
def test_a_compressed_value_is_put_together_from_the_logs_pages(tmp_path, mode):
    packed = gzip.compress(f"{random.Random(0).sample(range(10**6), 4000)} {EMAIL}".encode())
    with closing(running(tmp_path, mode, packed)) as db:
        assert depths(tmp_path / "app.db") == {"live"}
        db.execute("delete from users where id = 21")
        assert depths(tmp_path / "app.db") == {"history"}


def test_what_a_crashed_transaction_wrote_is_found_though_it_is_rolled_back(tmp_path):
    (tmp_path / "crashed").mkdir()
    with closing(connect(tmp_path / "app.db", "cache_size = 1")) as db:
        db.executescript("create table t(a); insert into t values ('first'); begin")
        db.executemany("insert into t values (?)", [[text] for text in [EMAIL, *filler(5000)]])
        for suffix in ("", "-journal"):
            shutil.copy(tmp_path / f"app.db{suffix}", tmp_path / "crashed")
    path = tmp_path / "crashed/app.db"
    (finding,) = audit(store_of(path)).findings
    assert finding.depth == "history"
    follow_sql(path, finding)
    assert audit(store_of(path)).verdict == "pass"


@pytest.mark.parametrize("suffix", ["-wal", "-journal"])
def test_a_log_that_is_no_log_is_searched_as_bytes(tmp_path, suffix):
    running(tmp_path, "delete", "nobody").close()
    (tmp_path / f"app.db{suffix}").write_text(f"{'junk ' * 2000}{EMAIL} junk")
    assert [finding.depth for finding in audit(store_of(tmp_path / "app.db")).findings] == ["history"]


@pytest.mark.parametrize("cut", [0, 1, 4096, 4100])
def test_dead_bytes_may_point_to_a_page_that_only_the_log_has(tmp_path, cut):
    """With a cut, the log was copied while its last frame was being written."""
    (tmp_path / "copy").mkdir()
    pointing = b"".join(b"x" + page.to_bytes(4) for page in range(3, 12))
    with closing(running(tmp_path, "wal", pointing + f" {EMAIL} ".encode())) as db:
        db.executescript("pragma secure_delete = off; delete from users where id = 21")
        db.execute("pragma wal_checkpoint(truncate)")
        db.executemany("insert into users(email) values (?)", [["y " * 4000]] * 5)
        shutil.copy(tmp_path / "app.db", tmp_path / "copy")
        (tmp_path / "copy/app.db-wal").write_bytes((tmp_path / "app.db-wal").read_bytes()[: -cut or None])
    report = audit(store_of(tmp_path / "copy/app.db"))
    assert (report.verdict, report.gaps) == ("fail", [])
