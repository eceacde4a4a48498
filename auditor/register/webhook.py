"""Tells a URL which verdicts have changed."""

import json
from collections.abc import Sequence
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.register.history import PastRun
from afterdelete.reports.model import Verdict
from afterdelete.reports.vocabulary import counted

_MOST_CHANGES = 1000
_TIMEOUT_SECONDS = 15


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would turn the POST into a GET, and look like a delivery."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def check(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_valid = (
            parts.scheme in ("http", "https") and parts.hostname and not parts.username and parts.port != 0
        )
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError("The webhook must be an https:// or http:// URL without a user name.")


def message(runs: Sequence[PastRun]) -> dict[str, Any] | None:
    """None if there is no news in these runs. That a new request passes is none."""
    changes = [
        {"run": run.number, **change.model_dump(mode="json", exclude={"entry"})}
        for run in runs
        for change in run.changes
        if change.previous or change.verdict is not Verdict.PASS
    ]
    if not changes:
        return None
    changes.sort(key=lambda change: not change["came_back"])
    changed, came_back = {c["request"] for c in changes}, {c["request"] for c in changes if c["came_back"]}
    last = runs[-1]
    return {
        "format_version": 1,
        # Only counts: chat services read `text` as markup.
        "text": f"afterdelete: {last.verdict}. The verdict changed for {counted(len(changed), 'request')}."
        + f" {len(came_back):,} came back after a pass." * bool(came_back),
        "verdict": last.verdict,
        "run": last.number,
        "changes": changes[:_MOST_CHANGES],
        "more_changes": max(len(changes) - _MOST_CHANGES, 0),
    }


def post(url: str, body: dict[str, Any]) -> str | None:
    """Returns what went wrong, without the URL, which is usually a secret."""
    headers = {"Content-Type": "application/json", "User-Agent": "afterdelete"}
    try:
        build_opener(_NoRedirects).open(
            Request(url, json.dumps(body).encode(), headers), timeout=_TIMEOUT_SECONDS
        ).close()
    except HTTPError as error:
        return f"HTTP {error.code}"
    except (OSError, HTTPException, ValueError) as error:
        return type(getattr(error, "reason", error)).__name__
    return None
