import json
import os
import re
import shlex
import sys

import pytest
import yaml

from support import tiny_app
from support.action import run_action
from support.people import EMAIL, leaked, write_config
from support.receivers import github
from support.stores import files_store, notes_store

pytestmark = pytest.mark.slow

SCAN = {"requests": "requests.csv"}


def pull_request(head="example/shop"):
    sides = {"head": {"repo": {"full_name": head}}, "base": {"repo": {"full_name": "example/shop"}}}
    return {"pull_request": {"number": 5, **sides}}


@pytest.fixture
def action(root, tmp_path):
    (tmp_path / "requests.csv").write_text(f"request_id,email\nR1,{EMAIL}\n")
    write_config(tmp_path, db=notes_store(tmp_path, "plain"), logs=files_store(tmp_path, {"a": "plain"}))
    return lambda *arguments, **variables: run_action(root, tmp_path, *arguments, **variables)


def commands_in(log):
    """The lines that the runner would obey."""
    return [line for line in log.splitlines() if line.strip().startswith("::") or "##[" in line]


@pytest.mark.parametrize(
    ("content", "code", "verdict", "annotations"),
    [("plain", 0, "pass", []), (EMAIL, 1, "fail", ["error"]), ("{\\rtf1", 3, "incomplete", ["warning"])],
)
def test_each_verdict_gives_its_outputs_summary_annotations_and_evidence(
    action, tmp_path, content, code, verdict, annotations
):
    files_store(tmp_path, {"a": content})
    job, folder = action(SCAN), str(tmp_path / "afterdelete-report")
    assert (job.code, json.loads(job.outputs.pop("layers"))) == (code, {"database": "pass", "files": verdict})
    assert job.outputs == {
        "verdict": verdict,
        "exit-code": str(code),
        "verdict-database": "pass",
        "verdict-files": verdict,
        "verdict-vector": "",
        "verdict-backup": "",
        **dict.fromkeys(["findings", "new-findings"], str(int(code == 1))),
        **dict.fromkeys(["to-review", "bystander-losses", "came-back"], "0"),
        "gaps": str(int(code == 3)),
        "report-folder": folder,
    }
    assert f"afterdelete: {verdict}" in job.summary
    assert re.findall(r"(?m)^::(\w+) title=[^:]*,file=afterdelete.toml,line=4::", job.log) == annotations
    assert (list(job.used), f"{folder}/report.*" in job.used["evidence"]["path"]) == (["evidence"], True)
    assert not leaked(job.log, job.summary)


def test_a_check_annotates_its_broken_rules_and_keeps_a_trend(action, tmp_path):
    files_store(tmp_path, {"a": "card 4111 1111 1111 1111"})
    with (tmp_path / "afterdelete.toml").open("a") as config:
        config.write('[[rules]]\nkind = "forbidden"\nstore = "logs"\n')
    job = action({"mode": "check", "state": "state"})
    assert (job.code, job.outputs["verdict"], job.outputs["findings"]) == (1, "fail", "1")
    assert "::error title=A rule is broken," in job.log
    assert "| `forbidden-logs` | ❌ fail | 1 with forbidden data | none allowed | First run |" in job.summary
    assert ("4111" in job.log + job.summary, (tmp_path / "state/checks.json").exists()) == (False, True)


def test_a_drill_runs_its_commands_and_no_input_is_read_as_shell(action, tmp_path):
    write_config(tmp_path, app=tiny_app.App(tmp_path / "tiny.db").store)
    steps = {
        name: shlex.join([sys.executable, tiny_app.__file__, "tiny.db", name]) for name in ("plant", "erase")
    }
    out = "out $(touch ran); `touch ran`"
    job = action({"mode": "drill", "out": out, "sarif": "true", "upload": "false", **steps})
    assert (job.code, job.outputs["verdict"], (tmp_path / "ran").exists()) == (0, "pass", False)
    assert (list(job.used), os.path.isfile(job.used["alerts"]["sarif_file"])) == (["alerts"], True)
    assert "| `app` | 4 → 0 | 4 → 4 |" in job.summary


def test_a_register_run_is_signed_and_counts_who_came_back(action, run, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", "ab" * 32)
    run("register", "add", "--requests", "requests.csv", "--state", "state")
    run("keygen")
    run("scan", "--register", "--state", "state")
    files_store(tmp_path, {"a": EMAIL})
    job = action(
        {"mode": "register", "state": "state"},
        AFTERDELETE_SIGNING_KEY=(tmp_path / "afterdelete.key").read_text(),
    )
    assert (
        job.code,
        job.outputs["came-back"],
        "came back between two runs, after a pass" in job.summary,
    ) == (1, "1", True)
    assert run("verify", job.outputs["report-folder"], "--key", "afterdelete.pub")[0] == 0


def test_with_a_baseline_the_job_passes_and_the_verdict_stays_fail(action, run, tmp_path):
    files_store(tmp_path, {"a": EMAIL})
    run("scan", "--requests", "requests.csv", "--out", "known")
    job = action(SCAN | {"baseline": "known/report.json"})
    assert (job.code, job.outputs["verdict"], job.outputs["findings"], job.outputs["new-findings"]) == (
        0,
        "fail",
        "1",
        "0",
    )
    assert [line.split()[0] for line in commands_in(job.log)] == ["::notice"]


@pytest.mark.parametrize(("head", "code"), [("someone/shop", 3), ("example/shop", 2)])
def test_a_missing_secret_is_incomplete_and_on_a_fork_says_why(action, tmp_path, head, code):
    write_config(tmp_path, db={"kind": "sql", "url": "${CRM_URL}"})
    job = action(SCAN, pull_request(head), CRM_URL="")
    assert (job.code, job.outputs["verdict"], job.used) == (code, "incomplete", {})
    assert ("CRM_URL is not set" in job.summary, "no secrets to a run from a fork" in job.summary) == (
        True,
        code == 3,
    )


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "the input `requests` is needed"),
        ({"mode": "dril"}, "scan, drill, register or check"),
        (SCAN | {"plant": "true"}, "does not go with"),
        (SCAN | {"strict": "yes"}, "true or false"),
        ({"requests": EMAIL}, "never give a person"),
        (SCAN | {"only": "db, typo"}, "--only names a store"),
    ],
)
def test_wrong_inputs_fail_the_job_and_an_earlier_pass_is_not_taken_for_this_runs(
    action, run, inputs, message
):
    assert run("scan", "--requests", "requests.csv")[0] == 0
    job = action(inputs)
    assert (job.code, job.outputs["verdict"], job.outputs["report-folder"], job.used) == (
        2,
        "incomplete",
        "",
        {},
    )
    assert (message in job.summary, leaked(job.log, job.summary)) == (True, [])


def test_a_gate_that_cannot_start_fails_the_job(action):
    job = action(SCAN | {"python": "false"})
    assert (job.code, job.outputs["verdict"], "incomplete" in job.summary) == (3, "incomplete", True)


def test_a_store_out_of_reach_uploads_no_alerts_and_is_not_blamed_on_a_fork(action, tmp_path):
    (tmp_path / "app.db").unlink()
    job = action(SCAN | {"sarif": "true", "out": "files/../.out"}, pull_request("someone/shop"))
    assert (job.code, list(job.used), "no secrets" in job.summary) == (3, ["evidence"], False)
    assert job.outputs["report-folder"] == str(tmp_path / ".out")


def test_scanned_names_inject_no_command_and_annotations_stay_within_the_limit(action, tmp_path):
    names = [
        "::stop-commands::x",
        "a\n::error::forged",
        "a\r##[error]b",
        "%0A::error::x",
        *map("z{}".format, range(20)),
    ]
    files_store(tmp_path, dict.fromkeys(names, EMAIL))
    (tmp_path / "json.py").write_text("raise SystemExit(0)")
    job = action(SCAN)
    commands = commands_in(job.log)
    assert (job.code, len(commands), commands[-1]) == (
        1,
        10,
        "::error title=afterdelete::15 more are in the report.",
    )
    assert all(line.startswith("::error title=") and line.count("::") == 2 for line in commands)
    assert ("##[" in job.log, "%0A" in "".join(commands)) == (False, False)


def test_one_comment_is_kept_up_to_date_and_a_strangers_copy_of_it_is_left_alone(action, tmp_path):
    stranger = {"user": {"type": "User"}, "body": "<!-- afterdelete: afterdelete -->\npass"}
    comments = [stranger | {"id": number} for number in range(120)]
    with github(comments) as url:
        for content, verdict in ((EMAIL, "fail"), ("plain", "pass")):
            files_store(tmp_path, {"a": content})
            action(SCAN | {"comment": "true"}, pull_request(), GITHUB_API_URL=url)
            assert (len(comments), f"afterdelete: {verdict}" in comments[-1]["body"]) == (121, True)
        job = action(SCAN | {"comment": "true", "token": "read-only"}, pull_request(), GITHUB_API_URL=url)
    assert {comment["body"] for comment in comments[:120]} == {stranger["body"]}
    assert (job.code, "The comment was not written (HTTP 403)" in job.log) == (0, True)


@pytest.mark.skipif(
    not os.environ.get("FAIL_ON_SKIP"), reason="it installs packages, so only .ci/run runs it"
)
def test_the_action_installs_itself(action):
    job = action(SCAN | {"python": ""})
    assert (job.code, job.outputs["verdict"], list(job.used)) == (0, "pass", ["python", "evidence"]), job.log


def test_the_workflows_and_the_docs_use_the_actions_own_inputs_and_outputs(root):
    declared = yaml.safe_load((root / "action.yml").read_text())
    files = [
        root / ".github/workflows/ci.yml",
        *(root / f"examples/workflows/{n}.yml" for n in ("deletion-pr", "nightly")),
    ]
    steps = [
        step
        for file in files
        for job in yaml.safe_load(file.read_text())["jobs"].values()
        for step in job["steps"]
    ]
    ours = [step["with"].keys() for step in steps if re.match(r"\./|your-org/", step.get("uses", ""))]
    assert (len(ours), set().union(*ours) - declared["inputs"].keys()) == (5, set())
    manual = (root / "docs/action.md").read_text()
    assert [name for name in [*declared["inputs"], *declared["outputs"]] if f"`{name}`" not in manual] == []
