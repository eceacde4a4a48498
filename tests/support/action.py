"""Runs action.yml's shell steps as GitHub's runner would. Steps that use other actions are only noted."""

import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml


@dataclass
class Job:
    code: int = 0
    log: str = ""
    summary: str = ""
    outputs: dict = field(default_factory=dict)
    #: By step id, the inputs of the actions that would have run.
    used: dict = field(default_factory=dict)


def evaluate(expression, context):
    """The few operators that the Action uses."""
    for operator, combine in (
        (" || ", lambda a, b: a or b),
        (" && ", lambda a, b: a and b),
        (" == ", str.__eq__),
        (" != ", str.__ne__),
    ):
        if operator in expression:
            return combine(*(evaluate(side, context) for side in expression.split(operator, 1)))
    if expression == "always()":
        return True
    if expression.startswith("'"):
        return expression[1:-1]
    return context.get(expression, "") if expression.startswith("steps.") else context[expression]


def expand(text, context):
    return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: evaluate(found[1], context), str(text))


def run_action(root, workspace, inputs, event=None, **variables):
    action, job = yaml.safe_load((root / "action.yml").read_text()), Job()
    context = {"github.token": "invented-token", "steps.python.outputs.python-path": sys.executable}
    inputs = {"python": sys.executable} | inputs
    assert inputs.keys() <= action["inputs"].keys()
    for name, declared in action["inputs"].items():
        context[f"inputs.{name}"] = inputs.get(name, expand(declared.get("default", ""), context))
    with tempfile.TemporaryDirectory() as temporary:
        files = {f"GITHUB_{name}": Path(temporary, name) for name in ("OUTPUT", "STEP_SUMMARY", "EVENT_PATH")}
        files["GITHUB_EVENT_PATH"].write_text(json.dumps(event or {}))
        runner = (
            {key: value for key, value in os.environ.items() if not key.startswith("GITHUB_")}
            | files
            | {
                "GITHUB_ACTION_PATH": root,
                "GITHUB_WORKSPACE": workspace,
                "GITHUB_EVENT_NAME": "pull_request" if event else "schedule",
                "GITHUB_SERVER_URL": "https://github.example",
                "GITHUB_REPOSITORY": "example/shop",
                "GITHUB_RUN_ID": "7",
                "RUNNER_TEMP": temporary,
            }
        )
        for step in action["runs"]["steps"]:
            condition = step.get("if", "always()" if not job.code else "''")
            if not evaluate(condition, context) or (job.code and "always()" not in condition):
                continue
            if "uses" in step:
                job.used[step["id"]] = {key: expand(value, context) for key, value in step["with"].items()}
                continue
            assert "${{" not in step["run"]
            for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"):
                files[name].write_text("")
            done = subprocess.run(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                env=runner | variables | {key: expand(value, context) for key, value in step["env"].items()},
                cwd=workspace,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            job.code, job.log = done.returncode or job.code, job.log + done.stdout
            job.summary += files["GITHUB_STEP_SUMMARY"].read_text()
            for line in files["GITHUB_OUTPUT"].read_text().splitlines():
                name, _, value = line.partition("=")
                context[f"steps.{step['id']}.outputs.{name}"] = value
    job.outputs = {name: expand(output["value"], context) for name, output in action["outputs"].items()}
    return job
