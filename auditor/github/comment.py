"""Keeps one comment on the pull request up to date."""

import itertools
import json
import os
import re
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from afterdelete.auditor.github import runner

_PAGE = 100


def post() -> None:
    """A comment that cannot be written is a warning. The gate does not depend on it."""
    request = runner.event().get("pull_request") or {}
    number, commit = request.get("number"), (request.get("head") or {}).get("sha", "")
    if not isinstance(number, int):
        print("There is no pull request to comment on.")
        return
    server, repository, run = (
        os.environ[f"GITHUB_{name}"] for name in ("SERVER_URL", "REPOSITORY", "RUN_ID")
    )
    name = re.sub(r"[^\w.]+", "-", runner.value("name"))
    mark = f"<!-- afterdelete: {name} -->\n"
    summary = Path(runner.value("summary")).read_text("utf-8")
    link = f"[The full report]({server}/{repository}/actions/runs/{run})"
    body = {"body": f"{mark}{summary}\nFor commit {commit}. {link}\n"}
    issues = f"/repos/{repository}/issues"
    try:
        if ours := _find(f"{issues}/{number}/comments", mark):
            _call("PATCH", f"{issues}/comments/{ours}", body)
        else:
            _call("POST", f"{issues}/{number}/comments", body)
    except (OSError, HTTPException, ValueError) as error:
        cause = f"HTTP {error.code}" if isinstance(error, HTTPError) else type(error).__name__
        runner.annotate(
            "warning",
            f"The comment was not written ({cause}). It needs `pull-requests: write`, which forks lack.",
            title="afterdelete",
        )


def _find(path: str, mark: str) -> int | None:
    """Not a comment in which someone else has copied the mark: they could edit the verdict."""
    try:
        login = _call("GET", "/user")["login"]
    except HTTPError:  # A workflow's or an app's token is no user.
        login = None
    for page in itertools.count(1):
        comments = _call("GET", f"{path}?per_page={_PAGE}&page={page}")
        for comment in comments:
            author = comment.get("user") or {}
            is_ours = author.get("login") == login if login else author.get("type") == "Bot"
            if is_ours and (comment.get("body") or "").startswith(mark):
                return int(comment["id"])
        if len(comments) < _PAGE:
            break
    return None


def _call(method: str, path: str, body: object = None) -> Any:
    headers = {
        "Accept": "application/vnd.github+json",
        "Content-Type": "application/json",
        "User-Agent": "afterdelete",
    }
    data = None if body is None else json.dumps(body).encode()
    request = Request(os.environ["GITHUB_API_URL"] + path, data, headers, method=method)
    request.add_unredirected_header("Authorization", f"Bearer {runner.value('token')}")
    with urlopen(request, timeout=30) as response:
        return json.load(response)
