"""Snapshots of earlier formats and of earlier requests keep applying."""

from datetime import UTC, date, datetime

import pytest

from afterdelete.auditor import Request
from afterdelete.auditor.config.file import read_config
from afterdelete.auditor.requests.subjects import load_subjects
from afterdelete.auditor.snapshots.contents import RequestSnapshot, Step
from afterdelete.auditor.snapshots.corrections import corrected
from afterdelete.auditor.snapshots.digests import Digester
from afterdelete.auditor.snapshots.file import identity_of
from afterdelete.auditor.snapshots.index import SnapshotIndex

DIGESTER = Digester(b"k")


def test_a_request_is_the_same_with_its_username_as_an_id_and_with_its_addresses_ignored():
    then, now = Request(id="jsmith"), Request(username="jsmith", ip="203.0.113.7", address="14 Larch Row")
    assert len({tuple(identity_of(load_subjects(own).identifiers, DIGESTER)) for own in (then, now)}) == 1


@pytest.mark.parametrize(
    ("declared", "doubt"), [("emails.id", None), ("users.id", "linked_by_an_earlier_config")]
)
def test_in_format_1_a_start_at_a_key_that_is_no_longer_declared_is_doubted(declared, doubt):
    places = [(None, "emails", "id"), (0, "users", "user_id"), (None, "users", "id")]
    steps = [Step(after=after, store="db", place=place, via=via) for after, place, via in places]
    old = RequestSnapshot(taken_at=datetime.now(UTC), expires=date.max, identity=[], steps=steps)
    config = read_config(
        {"stores": {"db": {"kind": "sql", "url": "sqlite:///a.db", "id_fields": [declared]}}}
    )
    index = corrected(SnapshotIndex(DIGESTER, {0: old}), load_subjects(Request(id="7")), config)
    assert [step.doubt for step in index.snapshots[0].steps] == [doubt, doubt, None]
