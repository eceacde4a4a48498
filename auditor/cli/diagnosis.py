"""Says whether each store can be reached and read in full, what is missing, and how big it is."""

from rich.console import Console

from afterdelete.auditor.audit import Audit
from afterdelete.auditor.config.file import Config
from afterdelete.auditor.engine.runner import Engine, OnProgress
from afterdelete.auditor.engine.store_run import StoreRun
from afterdelete.auditor.evidence.gaps import unmatched_id_fields
from afterdelete.auditor.evidence.report import Readout
from afterdelete.auditor.evidence.requests import SearchEvidence
from afterdelete.auditor.requests.subjects import Subjects
from afterdelete.auditor.search.scanner import SearchBrief
from afterdelete.connectors import fast_path
from afterdelete.reports.model import Gap, Report, StoreResult
from afterdelete.reports.terminal import gap_line, say
from afterdelete.reports.vocabulary import counted, size
from afterdelete.reports.wording import intake_notes, scope_notes

_MOST_GAPS = 20


def probed(
    config: Config, subjects: Subjects, max_time: float | None, on_progress: OnProgress = lambda runs: None
) -> tuple[Readout, Report]:
    """Reads only the start of each table, file and object."""
    audit = Audit(config, Engine(on_progress=on_progress), max_time=max_time)
    with audit.running():
        readout = audit.read(SearchBrief.of(subjects, config, reads_all=True, probing=True))
        return readout, SearchEvidence(readout, subjects, was_probed=True).report()


def print_diagnosis(console: Console, readout: Readout, report: Report) -> None:
    for run, store in zip(readout.runs, report.stores, strict=True):
        gaps = [gap for gap in report.gaps if gap.store == store.name and gap.accepted is None]
        state = "ready" if not gaps else "partly readable" if run.units_read else "not readable"
        say(console, f"{store.name} ({store.kind}): {state}", "bold yellow" if gaps else "bold green")
        if run.has_content:
            say(console, f"  size: {_size(run, store)}")
        _print_gaps(console, gaps)
        for pattern in unmatched_id_fields(run) if run.tables else ():
            say(console, f"  warning: the id_fields pattern {readout.masker.name(pattern)} names no column")
        for limit in store.limits:
            say(console, f"  limit: {limit}")
    for note in [*scope_notes(report), *intake_notes(report)]:
        say(console, note)
    if not fast_path.kernels:
        say(Console(stderr=True), _without_the_extension(), "yellow")


def _without_the_extension() -> str:
    slower = "The search runs in Python, which finds the same and is several times slower"
    if fast_path.is_turned_off:
        return f"{slower}: {fast_path.SWITCH} is set."
    return f"{slower}: the C extension was not built. Install again with a C compiler and Python's headers."


def _size(run: StoreRun, store: StoreResult) -> str:
    things = counted(store.read.files, "file") if store.read.files else counted(store.read.places, "table")
    return f"about {size(run.size_planned)} in {things}"


def _print_gaps(console: Console, gaps: list[Gap]) -> None:
    for gap in gaps[:_MOST_GAPS]:
        say(console, f"  gap: {gap_line(gap).removeprefix(gap.store + ': ')}")
        say(console, f"    fix: {gap.fix}")
    if len(gaps) > _MOST_GAPS:
        say(console, f"  and {len(gaps) - _MOST_GAPS:,} more gaps")
