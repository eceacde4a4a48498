"""Writes the exact locations of findings, for the engineer who has to clean up. This is no evidence."""

import json
from collections.abc import Iterable
from pathlib import Path

from afterdelete.auditor.tally import Matches
from afterdelete.reports.model import Finding
from afterdelete.reports.writing import write_atomically

FORMAT_VERSION = 1


def write_reveal(path: Path, findings: Iterable[tuple[Finding, Matches]]) -> None:
    entries = [
        {
            **finding.model_dump(mode="json", include={"id", "request", "store", "status", "kind"}),
            "places": [
                {"location": location, "record": record} for location, record in sorted(matches.exact)
            ],
        }
        for finding, matches in findings
    ]
    text = json.dumps({"format_version": FORMAT_VERSION, "findings": entries}, indent=1, ensure_ascii=False)
    write_atomically(path, text + "\n", mode=0o600)
