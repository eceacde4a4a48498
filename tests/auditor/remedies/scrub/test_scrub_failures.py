import errno
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from afterdelete.auditor.remedies import destination, source_store

from support.people import COMMAND, EMAIL, command, leaked
from support.servers import wait_until
from support.stores import notes_store, sqlite_store


@pytest.fixture
def source(tmp_path):
    notes_store(tmp_path, *[EMAIL * 100] * 100)
    return tmp_path / "app.db"


def left_in(folder):
    return {path.name for path in folder.iterdir()} - {"app.db", "temporary"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((EMAIL, "clean.db"), "SOURCE does not exist"),
        (("taken", "clean.db"), "no SQLite database"),
        ((".", "../clean.db"), "neither a SQLite file"),
        (("app.db", "taken"), "DEST exists"),
        (("app.db", "app.db"), "DEST exists"),
        (("app.db", "dangling"), "DEST exists"),
        (("app.db", "nowhere/clean.db"), "does not exist"),
        (("app.db", "app.db-wal"), "side file of SOURCE"),
        (("app.db", "stale.db"), "would corrupt the copy"),
    ],
)
def test_wrong_input_exits_2_with_its_cause(run, source, tmp_path, arguments, cause):
    for name in ("taken", "stale.db-wal"):
        (tmp_path / name).write_text("mine")
    (tmp_path / "dangling").symlink_to("absent")
    code, output = run("scrub", *arguments)
    assert (code, cause in output, leaked(output)) == (2, True, [])
    assert left_in(tmp_path) == {"taken", "stale.db-wal", "dangling"}
    assert (tmp_path / "taken").read_text() == "mine"


@pytest.mark.parametrize(
    ("meanwhile", "code", "cause", "left"),
    [
        (lambda: sqlite_store("app.db", "delete from notes where id = 1"), 3, "source changed", set()),
        (lambda: Path("clean.db").touch(), 2, "DEST exists", {"clean.db"}),
    ],
)
def test_what_happens_during_a_scrub_is_noticed(
    run, source, tmp_path, monkeypatch, meanwhile, code, cause, left
):
    settle = destination.settle
    monkeypatch.setattr(destination, "settle", lambda *arguments: (meanwhile(), settle(*arguments))[1])
    actual, output = run("scrub", source, "clean.db")
    assert (actual, cause in output, left_in(tmp_path)) == (code, True, left)


def test_a_damaged_database_is_not_copied(run, source, tmp_path):
    source.write_bytes(source.read_bytes()[:50_000])
    code, output = run("scrub", source, "clean.db")
    assert (code, "damaged" in output, left_in(tmp_path)) == (3, True, set())


def test_a_full_disk_is_named_and_leaves_nothing(run, source, tmp_path, monkeypatch):
    def copy_half(file, place):
        place.write_bytes(file.read_bytes()[:5000])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(source_store.shutil, "copyfile", copy_half)
    code, output = run("scrub", source, "clean.db")
    assert (code, "disk is full" in output, left_in(tmp_path)) == (3, True, set())


def test_a_write_that_fails_part_way_leaves_nothing(tmp_path):
    # The index is empty, so the rebuilt file outgrows a limit that the source is within.
    script = """create table t(a); create virtual table f using fts5(a, content=t);
        with n(i) as (select 1 union select i + 1 from n where i < 5000)
        insert into t select hex(i * i) from n"""
    sqlite_store(tmp_path / "app.db", script)
    limit = (tmp_path / "app.db").stat().st_size + 8192
    done = command(
        *("scrub", tmp_path / "app.db", tmp_path / "clean.db"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert (done.returncode, "may be full" in done.stderr, left_in(tmp_path)) == (3, True, set())


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_scrub_leaves_no_copy_and_the_next_clears_up(run, source, tmp_path, temporary, ending):
    with subprocess.Popen([*COMMAND, "scrub", source, tmp_path / "clean.db"]) as process:
        wait_until(lambda: list(tmp_path.glob(".afterdelete-scrub-*/copy")))
        process.send_signal(ending)
    assert not (tmp_path / "clean.db").exists()
    assert bool(left_in(tmp_path)) == any(temporary.iterdir()) == (ending == signal.SIGKILL)
    assert run("scrub", source, "clean.db")[0] == 0
    assert left_in(tmp_path) == {"clean.db"}
