"""Stores that hang, die or take too long, and runs that are cut short."""

import errno
import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from afterdelete.auditor import InputError, scan
from afterdelete.auditor.config.file import read_config
from afterdelete.auditor.engine import runner, store_run, tasks, workers
from afterdelete.auditor.engine.store_run import StoreRun
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.search.scanner import SearchBrief
from afterdelete.connectors import Location, Unit
from afterdelete.reports import writing
from afterdelete.reports.model import Report

from support.people import COMMAND, EMAIL, SUBJECT, audit, command, filler, gaps, leaked, write_config
from support.servers import wait_until
from support.stores import files_store

pytestmark = pytest.mark.slow


@pytest.fixture
def unruly(install_connector, root, tmp_path, monkeypatch):
    install_connector("unruly", "unruly_connector:Unruly", root / "tests/support")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path / "site"), str(root / "tests/support")]))
    return lambda then, text=EMAIL, **options: {"kind": "unruly", "text": text, "then": then, **options}


@pytest.mark.parametrize(
    ("then", "reason"), [("hang", "unreachable"), ("crash", "error"), ("raise", "error")]
)
def test_a_store_that_misbehaves_is_a_gap_and_the_others_are_read(
    unruly, tmp_path, monkeypatch, capfd, then, reason
):
    monkeypatch.setattr(workers, "GRACE_SECONDS", 6)
    stores = {"bad": unruly(then, timeout=0.1, retries=1), "good": files_store(tmp_path, {"a": "plain"})}
    report = scan({"stores": stores}, SUBJECT)
    assert gaps(report) == {("t0", reason)}
    assert (report.layers, report.findings[0].count) == ({"database": "fail", "files": "pass"}, 1)
    assert not leaked(report.model_dump_json(), *capfd.readouterr())


@pytest.mark.parametrize("then", ["crash", "raise"])
def test_a_command_replaces_the_forks_that_it_loses_and_they_print_nothing(unruly, tmp_path, then):
    config = write_config(
        tmp_path, bad=unruly(then, units=3, retries=0), good=files_store(tmp_path, {"a": "plain"})
    )
    done = command("scan", "--config", config, "--email", EMAIL, "--out", tmp_path / "out", "--workers", 1)
    report = Report.model_validate_json((tmp_path / "out/report.json").read_bytes())
    assert gaps(report) == {(f"t{number}", "error") for number in range(3)}
    assert (report.layers, len(report.findings)) == ({"database": "fail", "files": "pass"}, 3)
    assert not leaked(done.stdout, done.stderr)


@pytest.mark.skipif(sys.platform != "linux", reason="Only there are workers forked.")
@pytest.mark.parametrize(
    ("before", "in_a_command", "forked"),
    [
        ("pass", True, 2),
        ("pass", False, 0),
        ("_thread.start_new_thread(time.sleep, (60,))", True, 0),
    ],
)
def test_only_a_command_without_threads_forks(before, in_a_command, forked):
    program = f"""import _thread, contextlib, time
from afterdelete.auditor.base.forks import forks
from afterdelete.auditor.engine.processes import head_start
{before}
with head_start(2) if {in_a_command} else contextlib.nullcontext():
    print(len(forks(2, int)))"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) == forked


def test_a_store_that_is_gone_is_given_up_after_bounded_retries(unruly, tmp_path):
    report = audit(unruly("vanish", units=50, retries=1, max_connections=1, ready=str(tmp_path / "tries")))
    assert gaps(report) == {(f"t{number}", "unreachable") for number in range(50)}
    assert len((tmp_path / "tries").read_text().split()) == 4
    assert not leaked(report.model_dump_json())


def test_the_time_limit_leaves_the_rest_as_a_gap_that_cannot_be_accepted(unruly, tmp_path):
    stores = {"slow": unruly("hang", "plain", units=3), "small": files_store(tmp_path, {"a": "plain"})}
    accepted = [{"store": "slow", "location": "*", "gap": "time_limit", "reason": "always"}]
    report = scan({"stores": stores, "accepted_gaps": accepted}, SUBJECT, max_time=8)
    assert gaps(report) == {(f"t{number}", "time_limit") for number in range(3)}
    assert report.layers == {"database": "incomplete", "files": "pass"}


def test_small_and_likely_places_come_first(tmp_path):
    (store,) = read_config({"stores": {"s": files_store(tmp_path, {})}}).stores
    run = StoreRun(store, Masker(Matcher([])))
    sizes = {"metrics": 5000, "huge_users": 10**6, "users": 9000, "flags": 10}
    run.hear(
        run.start_next(), tasks.Update(units=[Unit(Location(n), size=s) for n, s in sizes.items()], done=True)
    )
    assert [run.start_next().task.unit.location.place for _ in sizes] == [
        "flags",
        "users",
        "metrics",
        "huge_users",
    ]


def test_a_cap_on_speed_makes_reading_wait_for_each_byte(tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(tasks.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(tasks.time, "sleep", lambda seconds: clock.append(clock.pop() + max(seconds, 1e-9)))
    (store,) = read_config(
        {"stores": {"s": files_store(tmp_path, {"a": "x" * 3_000_000}, max_mb_per_second=0.5)}}
    ).stores
    brief, updates = SearchBrief(identifiers=[]), []
    performer = tasks.Performer(
        tasks.Job({"s": store}, brief, brief.masker([]), tmp_path / "tmp"), updates.append
    )
    performer.perform(tasks.Task("s"))
    performer.perform(tasks.Task("s", updates[-1].units[0]))
    assert clock[0] == pytest.approx(6)
    assert len(updates) > 12  # Or the wait would look like a hang.


@pytest.mark.usefixtures("real_workers")
def test_findings_do_not_depend_on_the_number_of_workers(tmp_path):
    store = files_store(
        tmp_path, {f"{n % 7}/{n}": "\n".join([*filler(n), EMAIL * (n % 3)]) for n in range(60)}
    )
    one, many = (audit(store, workers=n).model_dump(exclude={"started_at", "finished_at"}) for n in (1, 3))
    assert one == many
    assert len(one["findings"]) == 40


@pytest.fixture
def earlier_pass(tmp_path):
    assert audit(files_store(tmp_path, {"a": "b"}), out=tmp_path / "out").verdict == "pass"
    (tmp_path / "out/notes.txt").write_text("Filed on Monday.")
    return tmp_path / "out"


@pytest.fixture
def hanging(unruly, tmp_path, monkeypatch):
    """A scan in its own process, which has read one store and hangs in the other."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    ready = tmp_path / "ready"
    config = write_config(
        tmp_path, slow=unruly("hang", "plain", ready=str(ready)), a=files_store(tmp_path, {"a": "b"})
    )
    arguments = ["scan", "--config", config, "--email", EMAIL, "--out", tmp_path / "out"]
    with subprocess.Popen(
        [*COMMAND, *arguments], cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        try:
            assert b"store a: finished" in process.stderr.readline()
            yield process, psutil.Process(int(wait_until(ready.read_text))), arguments
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_writes_an_incomplete_report_and_leaves_no_copy(hanging, tmp_path, number):
    process, worker, _ = hanging
    (scratch,) = (tmp_path / "tmp").iterdir()
    assert scratch.stat().st_mode & 0o777 == 0o700
    process.send_signal(number)
    assert process.wait(30) == 3
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert report["layers"] == {"database": "incomplete", "files": "pass"}
    assert [gap["reason"] for gap in report["gaps"]] == ["interrupted"]
    assert report["stores"][0]["read"]["units"] == 0
    assert (list((tmp_path / "tmp").iterdir()), worker.is_running()) == ([], False)


@pytest.mark.skipif(sys.platform != "linux", reason="Only there are workers forked.")
def test_a_commands_worker_is_a_fork_with_its_own_session_and_none_of_its_files(hanging):
    process, worker, _ = hanging
    parent = psutil.Process(process.pid)
    assert (worker.cmdline(), os.getsid(worker.pid)) == (parent.cmdline(), worker.pid)
    assert [file.path for file in parent.open_files() if file.path.endswith("/lock")]
    assert not {file.path for file in worker.open_files()} & {file.path for file in parent.open_files()}


def test_the_workers_of_a_killed_run_remove_its_copies_and_no_earlier_pass_is_left(
    earlier_pass, hanging, tmp_path
):
    process, _, _ = hanging
    assert list((tmp_path / "tmp").rglob("copy"))
    process.kill()
    process.wait()
    wait_until(lambda: not list((tmp_path / "tmp").iterdir()))
    assert [file.name for file in earlier_pass.rglob("*") if file.is_file()] == ["notes.txt"]


def test_a_failed_write_leaves_no_page_of_an_earlier_pass(earlier_pass, tmp_path, monkeypatch):
    def fills_the_disk(path, *arguments, **options):
        if os.path.basename(path) != "report.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, *arguments, **options)

    write = writing.write_atomically
    monkeypatch.setattr(writing, "write_atomically", fills_the_disk)
    with pytest.raises(OSError, match="No space"):
        audit(files_store(tmp_path, {"a": EMAIL}), out=earlier_pass)
    assert {file.name for file in earlier_pass.rglob("*") if file.is_file()} == {"notes.txt", "report.json"}
    assert json.loads((earlier_pass / "report.json").read_text())["verdict"] == "fail"


def test_wrong_input_is_no_run_and_leaves_the_earlier_report(earlier_pass, tmp_path):
    with pytest.raises(InputError):
        audit(files_store(tmp_path, {"a": EMAIL}), out=earlier_pass, reveal=earlier_pass / "places")
    assert (earlier_pass / "report.html").exists()


def test_the_next_run_removes_what_a_killed_one_left_but_not_a_running_ones(hanging, tmp_path):
    process, _, arguments = hanging
    assert command(*arguments, "--only", "a").returncode == 0
    assert list((tmp_path / "tmp").rglob("copy"))
    everyone = [*psutil.Process(process.pid).children(), psutil.Process(process.pid)]
    for one in everyone:
        one.kill()
    process.wait()
    assert list((tmp_path / "tmp").rglob("copy"))
    assert command(*arguments, "--only", "a").returncode == 0
    assert list((tmp_path / "tmp").iterdir()) == []


@pytest.mark.usefixtures("real_workers")
def test_a_long_listing_waits_for_the_reading(tmp_path, monkeypatch):
    monkeypatch.setattr(store_run, "MOST_WAITING", 5)
    store, held = files_store(tmp_path, {f"{n}/a": EMAIL for n in range(3000)}), []
    start = runner._Crew.start

    def watched(crew, run):
        held.append(any(worker.is_held for worker in crew._busy))
        start(crew, run)

    monkeypatch.setattr(runner._Crew, "start", watched)
    report = audit(store, workers=1)
    assert (len(report.findings), report.gaps, any(held)) == (3000, [], True)


def test_a_unit_that_is_not_accounted_for_is_a_gap(tmp_path):
    (store,) = read_config({"stores": {"s": files_store(tmp_path, {})}}).stores
    run = StoreRun(store, Masker(Matcher([])))
    run.hear(run.start_next(), tasks.Update(units=[Unit(Location("t"))], done=True))
    run.start_next()
    run.reconcile()
    assert list(run.tally.gaps) == [("(whole store)", "error")]
