"""`afterdelete dismiss` and `afterdelete accept`."""

import json
import os
import tomllib
from pathlib import Path

import pytest

from support.people import EMAIL, NAME, day
from support.snapshots import KEY
from support.stores import files_store

pytestmark = pytest.mark.slow

CONFIG = '# Our stores.\n[stores.logs]  # on this machine\nkind = "files"\npath = "files"\n'
WHOM = ["--name", NAME, "--email", EMAIL, "--request-id", "R1", "--workers", 1]


def scanned(run, config=CONFIG, **files):
    files_store(Path.cwd(), files or {"a.log": f"{NAME} called", "b.bin": os.urandom(9000)})
    Path("afterdelete.toml").write_bytes(config.encode())
    run("scan", *WHOM)
    report = json.loads(Path("afterdelete-report/report.json").read_text())
    return [[own["id"] for own in report[part]] for part in ("findings", "gaps")]


@pytest.mark.parametrize(
    "config", [CONFIG, CONFIG.replace("\n", "\r\n").rstrip(), "dismissals = []\n" + CONFIG]
)
def test_two_commands_turn_the_scan_green_and_keep_the_comments(run, config):
    findings, gaps = scanned(run, config)
    Path("afterdelete.toml").chmod(0o600)

    assert run("dismiss", *findings, "--reason", 'A "namesake" in ${CITY}')[0] == 0
    assert run("accept", *gaps, "--reason", "Noise", "--expires", day(3))[0] == 0

    code, said = run("scan", *WHOM)
    assert (code, "1 accepted gap" in said) == (0, True)
    text = Path("afterdelete.toml").read_text()
    assert (CONFIG in text, Path("afterdelete.toml").stat().st_mode & 0o777) == (True, 0o600)
    assert tomllib.loads(text)["accepted_gaps"][0]["expires"] == day(3)


def test_a_second_dismissal_of_a_finding_replaces_the_first(run):
    findings, _ = scanned(run)

    for reason in ("First", "Second"):
        run("dismiss", *findings, "--reason", reason)

    assert [
        entry["reason"] for entry in tomllib.loads(Path("afterdelete.toml").read_text())["dismissals"]
    ] == ["Second"]


def test_wrong_input_names_its_cause_and_changes_nothing(run):
    (finding,), (gap,) = scanned(run)
    for arguments, cause in [
        (["dismiss", finding, gap, "--reason", "x"], f"no finding {gap}"),
        (["accept", finding, "--reason", "x"], f"no gap {finding}"),
        (["dismiss", finding, "--reason", " "], "--reason is empty"),
        (["dismiss", finding, "--reason", "Not", "Dexample"], "Put quotes around"),
        (["dismiss", finding, "--reason", "x", "--expires", day(-1)], "in the past"),
        (["dismiss", finding, "--reason", "x", "--config", "none.toml"], "cannot be read"),
    ]:
        code, said = run(*arguments)
        assert (code, cause in said, "Dexample" in said) == (2, True, False), said
    assert Path("afterdelete.toml").read_text() == CONFIG


def test_an_accepted_gap_is_not_asked_about_again_for_the_snapshot(run, monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    _, gaps = scanned(run, **{"b.bin": os.urandom(9000)})
    assert run("snapshot", *WHOM, "--out", "before")[0] == 3
    assert run("scan", *WHOM, "--snapshot", "before")[0] == 3

    run("accept", *gaps, "--reason", "Noise")

    assert run("scan", *WHOM, "--snapshot", "before")[0] == 0
