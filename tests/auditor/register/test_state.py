"""Two runs at once, a kill at any moment, and state in S3."""

import itertools
import json
import subprocess
import sys

import pytest

from afterdelete.auditor.register.file import Register
from afterdelete.auditor.state.s3 import S3State

from support.people import COMMAND, EMAIL, day, write_config
from support.stores import files_store

# The command line, killed just before or just after its Nth rename.
KILLED = """
import os, sys
from afterdelete.auditor.cli import main
left, replace = int(sys.argv.pop(1)), os.replace
def step():
    global left
    if (left := left - 1) < 0:
        os.kill(os.getpid(), 9)
os.replace = lambda *paths: (step(), replace(*paths), step())
main()
"""


@pytest.fixture
def place(bucket, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", bucket.client.meta.endpoint_url)
    return f"s3://{bucket.name}/state"


@pytest.mark.slow
def test_runs_at_once_lose_nothing(site):
    commands = [["register", "add", "--email", f"p{n}@example.org"] for n in range(4)] + [
        ["scan", "--register", "--out", f"out{n}"] for n in range(3)
    ]
    processes = [subprocess.Popen([*COMMAND, *command], stdout=subprocess.DEVNULL) for command in commands]
    assert [process.wait() for process in processes] == [0] * 7
    report = site.scan()
    assert (len(report.requests), report.history.run) == (5, 4)


@pytest.mark.slow
def test_a_kill_at_any_write_loses_neither_the_register_nor_a_return(site, tmp_path):
    site.scan()
    site.holds(EMAIL)
    for step in itertools.count():
        done = subprocess.run(
            [sys.executable, "-c", KILLED, str(step), "scan", "--register"], capture_output=True
        )
        if done.returncode != -9 or step == 5:
            break
    assert step == 5, done.stderr
    report = site.scan()
    assert (report.history.came_back, report.history.run) == (["R1"], 7)
    assert not [*tmp_path.glob("afterdelete-*/.*")]


def test_state_lives_in_s3_and_no_old_version_keeps_an_expired_person(run, place, bucket, tmp_path, travel):
    write_config(tmp_path, logs=files_store(tmp_path, {"a": "plain"}))
    for address, days in ((EMAIL, 30), ("bo@example.org", 1)):
        assert run("register", "add", "--email", address, "--keep-until", day(days), "--state", place)[0] == 0
    assert run("scan", "--register", "--state", place)[0] == 0
    files_store(tmp_path, {"a": EMAIL})
    travel(2)
    code, output = run("scan", "--register", "--state", place)
    assert (code, "came back between two runs, after a pass: REG-1" in output) == (1, True)
    versions = bucket.client.list_object_versions(Bucket=bucket.name, Prefix="state/register")["Versions"]
    assert (len(versions), (tmp_path / "afterdelete-state").exists()) == (1, False)
    write_config(tmp_path, backups=bucket.store())
    assert "--state lies inside" in run("scan", "--register", "--state", place)[1]


@pytest.mark.parametrize("first", [None, b"0"])
def test_a_write_to_s3_that_was_overtaken_starts_again_from_the_other_one(place, first):
    ours, theirs, rivals = S3State(place), S3State(place), [b"theirs"]
    ours.update("file", lambda _: first)

    def change(old):
        if rivals:
            theirs.update("file", lambda _: rivals.pop())
        return (old or b"") + b"+ours"

    ours.update("file", change)
    assert ours.read("file") == b"theirs+ours"


def test_a_write_whose_answer_was_lost_is_not_made_twice(run, place, tmp_path, monkeypatch):
    put = S3State._put
    monkeypatch.setattr(
        S3State, "_put", lambda *arguments, **condition: put(*arguments, **condition) and False
    )
    write_config(tmp_path, logs=files_store(tmp_path, {"a": "plain"}))
    assert (
        run("register", "add", "--email", EMAIL, "--state", place)[0]
        == run("scan", "--register", "--state", place)[0]
        == 0
    )
    register = Register.at(place, print)
    assert (len(register.read().entries), len(register.runs(register.read()))) == (1, 1)


def test_a_server_that_ignores_conditions_is_refused(run, place, monkeypatch):
    put = S3State._put
    monkeypatch.setattr(S3State, "_put", lambda *arguments, **_: put(*arguments))
    code, output = run("register", "add", "--email", EMAIL, "--state", place)
    assert (code, "ignores conditional writes" in output, S3State(place).read("register.json")) == (
        3,
        True,
        None,
    )


def test_a_missing_bucket_is_an_error(run, place, tmp_path):
    write_config(tmp_path, logs=files_store(tmp_path, {"a": "plain"}))
    assert run("scan", "--register", "--state", "s3://no-such-bucket") == (
        3,
        "afterdelete: --state: The bucket does not exist.\n",
    )


def test_a_history_that_cannot_be_written_still_leaves_the_report_and_is_no_pass(site, run, tmp_path):
    (tmp_path / "afterdelete-state/lock").unlink(missing_ok=True)
    (tmp_path / "afterdelete-state/lock").mkdir()
    code, output = run("scan", "--register")
    report = json.loads((tmp_path / "afterdelete-report/report.json").read_text())
    assert (
        code,
        "--state cannot be written" in output,
        "missing from the history" in report["limits"][-1],
    ) == (3, True, True)
