"""A store's gaps as evidence: those met in reading, those that follow from the config, and their fixes."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from fnmatch import fnmatchcase

from afterdelete.auditor.config.policy import AcceptedGapKeys
from afterdelete.auditor.engine.store_run import StoreRun
from afterdelete.auditor.engine.tally import Unread, add_gap
from afterdelete.auditor.evidence.policy import config_lines
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.matching.spelling import Doubt
from afterdelete.auditor.search.id_places import covers
from afterdelete.auditor.search.records import names_of
from afterdelete.auditor.search.results import Matched
from afterdelete.connectors import Depth, Location
from afterdelete.reports.model import Gap, GapReason

FIXES = {
    GapReason.MISSING: "Check the store's path or URL for a typo.",
    GapReason.EMPTY: "Check the store's path, URL, prefix and patterns for a typo.",
    GapReason.UNREACHABLE: "Check that the store is up and reachable from here, then run the audit again.",
    GapReason.DENIED: "Check the credentials, and give the audit read access. `afterdelete doctor` tests it.",
    GapReason.UNLISTED: "Grant the right to list everything, or declare the scope in the config.",
    GapReason.TIMEOUT: "Run the audit at a quieter time or on a replica, or raise the store's time-outs.",
    GapReason.CHANGED: "Run the audit again, at a quieter time if it recurs.",
    GapReason.ARCHIVED: "Restore the objects (aws s3api restore-object), then run the audit again.",
    GapReason.SOFT_DELETED: "Audit again when the soft-delete period has ended, or restore it first. For a "
    "backup, `skip_older_backups` counts it as expiring, and `--cache` remembers what it held.",
    GapReason.UNFINISHED_UPLOAD: "Abort the upload (aws s3api abort-multipart-upload), and add a lifecycle "
    "rule with AbortIncompleteMultipartUpload.",
    GapReason.ENCRYPTED: "Decrypt it into a private folder, and audit that as a `files` store.",
    GapReason.DAMAGED: "Replace it with an intact copy, or delete it. What could be read was searched.",
    GapReason.IMAGE: "Have a person look at the images, then accept this gap.",
    GapReason.UNSUPPORTED: "Unpack or restore it, and audit the result as its own store.",
    GapReason.HIGH_ENTROPY: "Find out what wrote it. Audit a decrypted or unpacked copy, or accept this gap.",
    GapReason.OPAQUE: "Find out what wrote it. Audit an export as text, or accept this gap if it can hold "
    "nobody.",
    GapReason.LIMIT: "Check that it is a real backup. If so, unpack it and audit the result.",
    GapReason.MISSING_EXTRA: "Install the library that this store needs.",
    GapReason.ERROR: "Run the audit again. If it recurs, `afterdelete doctor` shows where.",
    GapReason.DEPTH: "Audit the store where that depth is in reach, or take `depth` out of its config.",
    GapReason.WEAK_IDENTIFIERS: "Add an email, a phone or a full name to the request, or say where ids "
    "live with `id_fields` or `id_paths`.",
    GapReason.TIME_LIMIT: "Raise --max-time, or audit the stores one at a time with --only.",
    GapReason.INTERRUPTED: "Run the audit again.",
    GapReason.NOT_SEEN: "Make `plant` write to this layer as the application does, allow it time with "
    "--settle, or leave the layer out of `layers` in the config's [drill] table.",
    GapReason.COMMAND_FAILED: "Run the command by hand, with a JSON object of email, name, phone and id.",
    GapReason.CONTROL: "Check that this is the right store, and that the value is still in it. If it is "
    "stored encrypted, a subject would not be found either: audit a decrypted copy.",
    GapReason.NO_VALUE: "Correct these records.",
    GapReason.SNAPSHOT: "Keep the stores' names. Take the snapshot again if the person is not deleted yet. "
    "Otherwise look for their nameless records by hand, and accept this gap.",
}
#: These are about one run, not about a store, so the config cannot accept them.
_NEVER_ACCEPTED = {
    GapReason.INTERRUPTED,
    GapReason.TIME_LIMIT,
    GapReason.WEAK_IDENTIFIERS,
    GapReason.COMMAND_FAILED,
    GapReason.NOT_SEEN,
    GapReason.CONTROL,
}


def unmatched_id_fields(run: StoreRun) -> list[str]:
    """A pattern may also name a JSON member inside a column, which only a hit would show."""
    return [
        pattern
        for pattern in run.store.keys.id_fields
        if pattern not in run.tally.of(Matched).id_fields_seen
        and not any(
            covers(spelling, names_of(unit.location, unit.aliases), column)
            for spelling in (pattern, *([pattern.rpartition(".")[0]] if pattern.count(".") > 1 else []))
            for unit in run.tables.values()
            for column in unit.columns
        )
    ]


def missing_controls(run: StoreRun) -> int:
    return len({*run.store.keys.controls}) - len(run.tally.of(Matched).controls)


def add_config_gaps(run: StoreRun, masker: Masker) -> None:
    """What the config asked for and the listing did not have."""

    def add(place: str, reason: GapReason, detail: str, fix: str = "") -> None:
        add_gap(run.tally, masker, Location(place), reason, detail, fix)

    if run.scope is None:  # The listing failed, which is a gap already.
        return
    if not run.has_content and not run.tally.gaps:
        add("", GapReason.EMPTY, "The store has nothing to read.")
    for pattern in run.scope.unused_includes:
        add(pattern, GapReason.EMPTY, "This `include` pattern matches nothing.")
    demanded = run.store.keys.depth
    for depth in list(Depth)[: list(Depth).index(demanded) + 1] if demanded else ():
        if depth not in run.depths:
            add("", GapReason.DEPTH, f"The config demands the depth `{depth}`, which is out of reach.")
    for depth in (depth for depth in run.store.enforced if depth not in run.depths):
        detail = f"The drill enforces the depth `{depth}`, which is out of reach."
        add("", GapReason.DEPTH, detail, "Lower --depth.")
    # A number that was skipped may be an id in the column that a misspelt pattern was meant to name.
    matched = run.tally.of(Matched)
    has_strays = matched.skipped_numbers or any(
        Doubt.UNDECLARED in own.doubts for own in matched.findings.values()
    )
    unmatched = unmatched_id_fields(run) if has_strays and run.tally.total().rows else []
    for pattern in unmatched:
        if (run.tables and not pattern.startswith("*")) or len(unmatched) == len(run.store.keys.id_fields):
            detail = "This `id_fields` pattern names no column."
            add(pattern, GapReason.MISSING, detail, "Correct the pattern.")


def names_gap(entry: AcceptedGapKeys, store: str, location: str, reason: str) -> bool:
    is_there = entry.location == location or fnmatchcase(location, entry.location)
    return is_there and (entry.store, entry.gap) == (store, reason) and reason not in _NEVER_ACCEPTED


def gaps_of(
    gaps: Mapping[tuple[str, str], Unread],
    store: str,
    name: str,
    accepted: Sequence[AcceptedGapKeys],
    masker: Masker,
    today: date,
) -> Iterator[Gap]:
    """`name` is the store's in the report."""
    for (location, reason_name), unread in sorted(gaps.items()):
        reason = GapReason(reason_name)
        acceptable = reason not in _NEVER_ACCEPTED
        naming = [entry for entry in accepted if names_gap(entry, store, location, reason)]
        holding = (
            e for e in naming if unread.count <= (e.count or unread.count) and today <= (e.expires or today)
        )
        entry = next(holding, None)
        pinned = {"store": name, "location": location, "gap": reason, "count": unread.count}
        yield Gap(
            store=name,
            location=location,
            reason=reason,
            count=unread.count,
            detail=" ".join(sorted(unread.details)),
            examples=sorted(unread.examples),
            fix=" ".join(sorted(unread.fixes)) or FIXES[reason],
            accept_with=config_lines("accepted_gaps", pinned, today, "say why this is acceptable")
            if acceptable
            else None,
            accepted=masker.remark(entry.reason) if entry else None,
            accepted_until=entry.expires if entry else None,
            acceptance_lapsed=bool(naming and not entry),
        )
