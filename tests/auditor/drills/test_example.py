"""The example application: real LangGraph, Chroma, SQLite and S3."""

import json
import shutil
import subprocess
import sys

import pytest

from afterdelete.auditor import check

BROKEN_RULES = {
    "forgotten-layer": {"memories-have-a-ticket"},
    # No memory is left, and a rule that sees no record is a gap.
    "everyone": {
        "memories-expire",
        "memories-have-a-ticket",
        "memories-can-be-erased",
        "memories-stay-apart",
        "no-secrets-in-memories",
    },
}


@pytest.mark.server
@pytest.mark.parametrize(
    ("bug", "failing", "lost"),
    [
        (None, set(), set()),
        ("forgotten-layer", {("memories", "live")}, set()),
        ("soft-delete", {("app", "live"), ("backups", "live")}, set()),
        ("delete-marker", {("backups", "history")}, set()),
        ("everyone", set(), {"memories"}),
    ],
)
def test_the_drill_passes_the_correct_routine_and_catches_each_bug(root, tmp_path, bug, failing, lost):
    app = shutil.copytree(
        root / "examples/agent_app", tmp_path / "app", ignore=shutil.ignore_patterns("data")
    )
    done = subprocess.run(
        [sys.executable, app / "drill.py", *filter(None, [bug])], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == bool(bug), done.stdout + done.stderr
    report = json.loads((tmp_path / "afterdelete-report/report.json").read_text())
    assert {(f["store"], f["depth"]) for f in report["findings"] if f["status"] == "fail"} == failing
    assert ({loss["store"] for loss in report["drill"]["losses"]}, report["gaps"]) == (lost, [])
    assert all(store["subject_before"] and store["bystander_before"] for store in report["drill"]["stores"])
    assert {f["status"] for f in report["findings"]} <= {"fail", "tolerated"}
    broken = {rule.name for rule in check(app / "rules.toml").rules if rule.verdict != "pass"}
    assert broken == BROKEN_RULES.get(bug, set())
