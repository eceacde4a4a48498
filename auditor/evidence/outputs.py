"""Where an audit's results go. It is checked first, so that hours of reading are not lost to a typo."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.file import Config
from afterdelete.auditor.config.output_paths import keep_out_of_stores, make_folder, remedies_in
from afterdelete.auditor.matching.masker import spelled
from afterdelete.auditor.search.marks import status_of
from afterdelete.auditor.search.results import Matches
from afterdelete.reports.drafts import write_atomically
from afterdelete.reports.file_names import TREND
from afterdelete.reports.model import Finding, Report, Status
from afterdelete.reports.own_files import foreign_files, remove_report
from afterdelete.reports.writing import warm_up, write_report

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

_REVEAL_VERSION = 1


@dataclass(frozen=True)
class Outputs:
    folder: Path | None = None
    reveal: Path | None = None
    signing_key: "Ed25519PrivateKey | None" = field(default=None, repr=False)

    def prepare(self, config: Config) -> None:
        """Once all is in order, it removes the folder's earlier report."""
        folder, reveal = self.folder, self.reveal
        if folder and reveal and reveal.resolve().is_relative_to(folder.resolve()):
            raise InputError(
                "--reveal holds identifiers, and the report's folder gets shared. Put it elsewhere."
            )
        if reveal and reveal.is_dir():
            raise InputError("--reveal names a folder. Name a file.")
        if folder:
            for name in ("report.json", "report.html", "tracker.csv", "requests/page.html"):
                keep_out_of_stores("--out", folder / name, config)
            make_folder("--out", folder)
            if remedies_in(folder):
                raise InputError("--out holds the scripts of `remedy`, and a report's folder gets shared.")
        if reveal:
            keep_out_of_stores("--reveal", reveal, config)
            make_folder("--reveal", reveal.parent)
        if folder and self.signing_key and foreign_files(folder):
            raise InputError(
                "--out holds other files, which `verify` would call added. Sign into a folder of its own."
            )
        if folder:
            remove_report(folder, but=[TREND])

    def warm_up(self) -> Iterable[None]:
        return warm_up() if self.folder else ()

    def write(self, report: Report, matches: Iterable[tuple[Finding, Matches]]) -> None:
        if self.folder:
            write_report(report, self.folder, self.signing_key)
        if self.reveal:
            _write_reveal(self.reveal, matches)


def _statuses(finding: Finding, matches: Matches) -> dict[tuple[str, str], Status]:
    """By location and record, the gravest."""
    pairs = (((spelled(mark.location), mark.record), status_of(mark, finding)) for mark in matches.exact)
    return dict(sorted(pairs, key=lambda pair: list(Status).index(pair[1]), reverse=True))


def _write_reveal(path: Path, findings: Iterable[tuple[Finding, Matches]]) -> None:
    """The exact locations, for the engineer who has to clean up. This is no evidence."""
    entries = [
        {
            **finding.model_dump(mode="json", include={"id", "request", "store", "status", "kind"}),
            "places": [
                {"location": location, "record": record, "status": status}
                for (location, record), status in sorted(_statuses(finding, matches).items())
            ],
        }
        for finding, matches in findings
    ]
    text = json.dumps({"format_version": _REVEAL_VERSION, "findings": entries}, indent=1, ensure_ascii=False)
    write_atomically(path, text + "\n", mode=0o600)
