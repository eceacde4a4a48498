"""The words that all renderers share."""

from collections.abc import Sequence
from dataclasses import dataclass

from afterdelete.reports.model import Finding, Gap, GapReason, Report, Status, StoreResult, Verdict

LAYERS = {"vector": "Vector stores", "database": "Databases", "backup": "Backups", "files": "Files"}
KINDS = {
    "email": "Email address",
    "name": "Name",
    "phone": "Phone number",
    "id": "Id",
    "text": "Text to forget",
}
DEPTHS = {
    "live": "Live: an ordinary read returns it",
    "history": "History: an old version or a write log",
    "remnant": "Remnant: left in the store's files",
}
MATCHES = {
    "exact": "as given",
    "normalised": "in other case or spacing",
    "escaped": "escaped",
    "other_accents": "with accents added or left out",
    "family_name_first": "family name first",
    "split_over_fields": "split over neighbouring fields",
    "other_phone_format": "in another phone format",
    "in_binary_data": "inside binary data",
    "id_path": "in a path that holds ids",
}
DOUBTS = {
    "weak_identifier": "The identifier is short or shared, and nothing else of the person is in the record.",
    "record_of_someone_else": "The record belongs to someone else.",
    "similar_spelling": "The spelling is close, but not the same.",
    "part_of_longer_value": "It may be part of a longer value.",
}
GAPS = {
    GapReason.MISSING: "Not found",
    GapReason.EMPTY: "Nothing to read",
    GapReason.UNREACHABLE: "Unreachable",
    GapReason.DENIED: "Access denied",
    GapReason.UNLISTED: "Listing may be incomplete",
    GapReason.TIMEOUT: "Timed out",
    GapReason.CHANGED: "Changed during the audit",
    GapReason.ARCHIVED: "Archived",
    GapReason.UNFINISHED_UPLOAD: "Unfinished upload",
    GapReason.ENCRYPTED: "Encrypted",
    GapReason.DAMAGED: "Damaged",
    GapReason.IMAGE: "Image",
    GapReason.UNSUPPORTED: "Not opened",
    GapReason.HIGH_ENTROPY: "Unreadable data",
    GapReason.LIMIT: "Past a limit",
    GapReason.MISSING_EXTRA: "Library not installed",
    GapReason.ERROR: "Error",
    GapReason.DEPTH: "Depth out of reach",
    GapReason.WEAK_IDENTIFIERS: "Identifiers too weak",
    GapReason.TIME_LIMIT: "Out of time",
    GapReason.INTERRUPTED: "Interrupted",
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def size(number: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if number < 1000:
            return f"{number:.{0 if unit == 'bytes' else 1}f} {unit}"
        number /= 1000
    return f"{number:,.1f} TB"


@dataclass(frozen=True)
class Section:
    """Some stores, with their findings and gaps: one store, a layer or the whole report."""

    verdict: Verdict
    stores: Sequence[StoreResult]
    findings: Sequence[Finding]
    gaps: Sequence[Gap]

    @classmethod
    def of(cls, report: Report, verdict: Verdict, stores: Sequence[StoreResult]) -> "Section":
        names = {store.name for store in stores}
        findings = [finding for finding in report.findings if finding.store in names]
        return cls(verdict, stores, findings, [gap for gap in report.gaps if gap.store in names])

    @property
    def failing(self) -> int:
        return sum(finding.status is Status.FAIL for finding in self.findings)

    @property
    def open_gaps(self) -> int:
        return sum(gap.accepted is None for gap in self.gaps)

    @property
    def counts(self) -> list[str]:
        """What stays in plain sight beside the verdict."""
        to_review, accepted = len(self.findings) - self.failing, len(self.gaps) - self.open_gaps
        parts = [
            self.failing and counted(self.failing, "finding"),
            to_review and f"{to_review:,} to review",
            self.open_gaps and counted(self.open_gaps, "gap"),
            accepted and counted(accepted, "accepted gap"),
        ]
        return [part for part in parts if part]

    @property
    def depth(self) -> str:
        """The depth that all of the stores that were read have reached."""
        reached = [set(store.depths) for store in self.stores if store.depths]
        if not reached:
            return "not read"
        common = set.intersection(*reached)
        if "remnant" in common:
            return "down to remnants"
        if "history" in common:
            return "live data and history"
        return "live data only" if all(depths == common for depths in reached) else "live data, some history"

    @property
    def amount(self) -> str:
        rows, files = (sum(getattr(s.read, what) for s in self.stores) for what in ("rows", "files"))
        parts = [rows and counted(rows, "record"), files and counted(files, "file")]
        return ", ".join([*(part for part in parts if part), size(sum(s.read.bytes for s in self.stores))])


def whole(report: Report) -> Section:
    return Section.of(report, report.verdict, report.stores)


def layers(report: Report) -> dict[str, Section]:
    return {
        layer: Section.of(report, verdict, [store for store in report.stores if store.layer == layer])
        for layer, verdict in report.layers.items()
    }


def headline(report: Report) -> str:
    section = whole(report)
    if report.verdict is Verdict.FAIL:
        failed = sum(request.verdict is Verdict.FAIL for request in report.requests)
        whose = (
            "The person's data"
            if len(report.requests) == 1
            else (f"Data for {failed:,} of {counted(len(report.requests), 'request')}")
        )
        return f"{whose} {'is' if section.failing else 'may be'} still stored."
    if report.verdict is Verdict.INCOMPLETE:
        return "Erasure is not shown: some of the data could not be checked."
    if section.findings:
        return "No certain match was found, but some matches need a person's review."
    return "No identifier was found in what was read."


def scope_notes(report: Report) -> list[str]:
    """What the user's own choices kept out of the audit."""
    notes = []
    if report.stores_left_out:
        notes.append(f"Stores left out of this run: {', '.join(report.stores_left_out)}.")
    for store in report.stores:
        if store.excluded:
            parts = [
                f"{e.pattern or 'all but ' + ', '.join(store.include)} ({e.count:,})" for e in store.excluded
            ]
            notes.append(f"Excluded from {store.name}: {'; '.join(parts)}.")
    if report.ignored_columns:
        notes.append(f"Columns of the requests file that were ignored: {', '.join(report.ignored_columns)}.")
    return notes
