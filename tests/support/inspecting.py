"""Searches bytes as a worker would, in this process, which is a thousand times quicker than an audit."""

from afterdelete.auditor.config.file import Store
from afterdelete.auditor.config.keys import StoreKeys
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.requests.subjects import load_subjects
from afterdelete.auditor.search.results import Matched
from afterdelete.auditor.search.scanner import SearchBrief
from afterdelete.connectors import Location, Stream, Table
from afterdelete.connectors.batches import CHUNK_BYTES
from afterdelete.connectors.files import Files

from support.people import SUBJECT

MATCHER = Matcher(load_subjects(SUBJECT).identifiers)


def tally_of(*batches, matcher=MATCHER, window_bytes=CHUNK_BYTES, **keys):
    """`keys` are those of a store's table in the config."""
    store = Store("s", "", StoreKeys(kind="files", **keys), Files, Files.options_type(path="."))
    brief = SearchBrief(identifiers=matcher.identifiers)
    scanner = brief.scanner(store, Masker(matcher), lambda size: None, reveal=False)
    scanner.window_bytes = window_bytes
    for batch in batches:
        scanner.take(batch)
    scanner.catch_up()
    return scanner.tally


def findings_of(tally):
    return tally.of(Matched).settled()


def _outcome(tally):
    found = {key.location for key, matches in findings_of(tally).items() if matches.failing}
    return found, {str(reason) for _, reason in tally.gaps}


def as_file(data, size=1 << 20):
    return Stream(
        Location("f", is_path=True), (data[start : start + size] for start in range(0, len(data), size))
    )


def in_file(data, size=1 << 20, **options):
    """The failing locations, and the reasons of the gaps."""
    return _outcome(tally_of(as_file(data, size), **options))


def in_cell(data):
    return _outcome(tally_of(Table(Location("t"), ["c"], [[b"plain", data, b""]], keys=[1, 2, 3])))
