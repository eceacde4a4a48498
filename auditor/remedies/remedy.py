"""`afterdelete remedy` after its scan: each store's remedy, written to a folder. No store is changed."""

import tempfile
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from afterdelete.auditor.base.scratch import scratch_folder
from afterdelete.auditor.evidence.requests import SearchEvidence
from afterdelete.auditor.remedies.scripts_folder import ScriptsFolder
from afterdelete.auditor.remedies.store_remedy import remedy_of
from afterdelete.connectors import Unreadable


@dataclass(frozen=True)
class Written:
    """In masked sentences."""

    files: list[str]
    #: Of stores that could not be read again, and so have no script.
    failures: list[str]


def write_remedies(evidence: SearchEvidence, folder: ScriptsFolder, since: datetime) -> Written:
    """`since` is when the scan began, to a fraction of a second."""
    readout, remedies, failures = evidence.readout, [], []
    with scratch_folder() as scratch:
        for run, name in readout.named_runs:
            try:
                remedies.append(remedy_of(evidence, run, name, Path(tempfile.mkdtemp(dir=scratch)), since))
            except Unreadable as error:
                failures.append(f"{name} has no script. {readout.masker.prose(error.detail)}")
    return Written(list(folder.write(remedies, readout.started_at)), failures)
