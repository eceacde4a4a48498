"""Checks that deleted people are gone. These names are the public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from afterdelete.auditor.audit import scan
    from afterdelete.auditor.drills.api import drill
    from afterdelete.auditor.errors import InputError
    from afterdelete.auditor.lineage.api import Erasure, snapshot
    from afterdelete.auditor.remedies.outcome import ScrubError
    from afterdelete.auditor.remedies.scrub import scrub
    from afterdelete.auditor.requests import Request
    from afterdelete.auditor.rules.api import check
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
    "Erasure": "auditor.lineage.api",
    "ScrubError": "auditor.remedies.outcome",
    "scrub": "auditor.remedies.scrub",
    "InputError": "auditor.errors",
    "Report": "reports.model",
    "Request": "auditor.requests",
    "Verdict": "reports.model",
    "check": "auditor.rules.api",
    "forbidden_data": "auditor.rules.forbidden",
    "drill": "auditor.drills.api",
    "scan": "auditor.audit",
    "snapshot": "auditor.lineage.api",
}


def __getattr__(name: str) -> Any:
    # On first use, so that `afterdelete --help` loads none of it.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"afterdelete.{_HOMES[name]}"), name)
