"""Checks that deleted people are gone. These names are the public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from afterdelete.auditor.api import Erasure, check, drill, scan, snapshot
    from afterdelete.auditor.base.errors import InputError
    from afterdelete.auditor.remedies.outcome import ScrubError
    from afterdelete.auditor.remedies.scrub import scrub
    from afterdelete.auditor.requests.request import Request
    from afterdelete.auditor.rules.forbidden import forbidden_data
    from afterdelete.reports.model import Report, Verdict

__all__ = [
    "Erasure",
    "InputError",
    "Report",
    "Request",
    "ScrubError",
    "Verdict",
    "check",
    "drill",
    "forbidden_data",
    "scan",
    "scrub",
    "snapshot",
]

_HOMES = {
    **dict.fromkeys(["Erasure", "check", "drill", "scan", "snapshot"], "auditor.api"),
    "InputError": "auditor.base.errors",
    "Report": "reports.model",
    "Request": "auditor.requests.request",
    "ScrubError": "auditor.remedies.outcome",
    "Verdict": "reports.model",
    "forbidden_data": "auditor.rules.forbidden",
    "scrub": "auditor.remedies.scrub",
}


def __getattr__(name: str) -> Any:
    # On first use, so that `afterdelete --help` loads none of it.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"afterdelete.{_HOMES[name]}"), name)
