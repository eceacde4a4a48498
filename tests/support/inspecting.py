"""Searches bytes as a worker would, in this process, which is a thousand times quicker than an audit."""

from afterdelete.auditor.id_places import IdPlaces
from afterdelete.auditor.inspection import Inspector
from afterdelete.auditor.masking import Masker
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.subjects import load_subjects
from afterdelete.connectors import Location, Stream, Table

from support.people import SUBJECT

MATCHER = Matcher(load_subjects(SUBJECT).identifiers)


def tally_of(batch, **options):
    inspector = Inspector(MATCHER, Masker(MATCHER), IdPlaces([], [], MATCHER.identifiers), **options)
    inspector.take(batch)
    return inspector.tally


def _outcome(tally):
    found = {key.location for key, matches in tally.settled_findings().items() if matches.failing}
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
