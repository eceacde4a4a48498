"""What a step can tell GitHub's runner, and learn from it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from afterdelete.reports.terminal import inert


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
