"""What a step learns from GitHub's runner, the Action's inputs included, and what it can tell it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from afterdelete.auditor.base.errors import InputError
from afterdelete.reports.terminal import inert

_OF_ALL = ("config", "out", "baseline")
_VALUES = {
    "scan": (*_OF_ALL, "requests", "snapshot", "cache", "max-time"),
    "register": (*_OF_ALL, "state", "cache", "max-time"),
    "check": (*_OF_ALL, "state", "max-time"),
    "drill": (*_OF_ALL, "plant", "erase", "settle", "timeout", "depth"),
}
_SWITCHES = {"scan": ("strict",), "register": ("strict", "skip-pending"), "check": ("strict",), "drill": ()}
_REQUIRED = {"scan": ("requests",), "register": ("state",), "check": (), "drill": ("plant", "erase")}


def value(name: str) -> str:
    return os.environ.get("INPUT_" + name.upper().replace("-", "_"), "").strip()


def is_on(name: str) -> bool:
    if value(name).lower() not in ("", "true", "false"):
        raise InputError(f"The input `{name}` is true or false.")
    return value(name).lower() == "true"


def out_folder() -> Path:
    return Path(value("out") or "afterdelete-report").resolve()


def arguments() -> list[str]:
    """GitHub enforces neither `required` nor which inputs go together."""
    mode = value("mode")
    if mode not in _VALUES:
        raise InputError("The input `mode` is scan, drill, register or check.")
    for name in _REQUIRED[mode]:
        if not value(name):
            raise InputError(f"With `mode: {mode}`, the input `{name}` is needed.")
    given = {name for names in _VALUES.values() for name in names if value(name)}
    switched = {name for names in _SWITCHES.values() for name in names if is_on(name)}
    for name in sorted((given - {*_VALUES[mode]}) | (switched - {*_SWITCHES[mode]})):
        raise InputError(f"The input `{name}` does not go with `mode: {mode}`.")
    for name in ("sarif", "comment", "upload"):
        is_on(name)
    if not out_folder().as_posix().isprintable():
        raise InputError("The input `out` is one line.")
    if "@" in value("requests") and not Path(value("requests")).exists():
        raise InputError(
            "The input `requests` is a file's path. Inputs are printed in the log, so never give a person."
        )
    stores = (name.strip() for name in value("only").replace("\n", ",").split(","))
    return [
        *(["scan", "--register"] if mode == "register" else [mode]),
        *(f"--{name}={value(name)}" for name in sorted(given)),  # With `=`, no value is taken for a flag.
        *(f"--{name}" for name in sorted(switched)),
        *(f"--only={name}" for name in stores if name),
    ]


def event() -> Mapping[str, Any]:
    try:
        return dict(json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()))
    except (KeyError, OSError, ValueError):
        return {}


def gets_no_secrets() -> bool:
    request = event().get("pull_request") or {}
    head, base = (((request.get(side) or {}).get("repo") or {}).get("full_name") for side in ("head", "base"))
    is_fork = head != base and os.environ.get("GITHUB_EVENT_NAME") != "pull_request_target"
    return is_fork or os.environ.get("GITHUB_ACTOR") == "dependabot[bot]"


def set_outputs(outputs: Mapping[str, object]) -> None:
    """Each is one line, so none can set another."""
    _append(
        "GITHUB_OUTPUT",
        "".join(f"{name}={' '.join(str(value).splitlines())}\n" for name, value in outputs.items()),
    )


def add_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown)


def annotate(level: str, message: str, **properties: object) -> None:
    settings = ",".join(
        f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value
    )
    print(f"::{level} {settings}::{_escaped(message)}", flush=True)


def _escaped(text: str) -> str:
    return inert(text).replace("%", "%25")


def _append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8", errors="replace") as file:
        file.write(text)
