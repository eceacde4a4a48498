"""Real software stores 200 people, all are requested, and nobody may get a silent pass."""

import io
import re
import tarfile

import pytest

from afterdelete.auditor import Request
from afterdelete.connectors import Location, Stream
from afterdelete.connectors.formats import engines as known_engines

from support import engines
from support.inspecting import in_file, tally_of
from support.people import audit

REQUESTS = [Request(request_id=f"R{n}", **person) for n, person in enumerate(engines.PEOPLE)]
#: With what the report calls them.
ENGINES = {
    engines.postgres: "PostgreSQL",
    engines.pg_basebackup: "PostgreSQL",
    engines.mysql: "InnoDB",
    engines.mongodb: "WiredTiger",
    engines.opensearch: "Lucene",
    engines.kuzu: "Kuzu",
}


def content_of(stored, place):
    file, _, member = place.partition(" › ")
    if not member:
        return stored[file]
    with tarfile.open(fileobj=io.BytesIO(stored[file])) as archive:
        return archive.extractfile(member).read()


@pytest.mark.server
@pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: engine.__name__)
def test_each_file_that_holds_the_people_is_a_gap(engine, monkeypatch):
    monkeypatch.setattr("afterdelete.auditor.engine.tally.SHOWN_EXAMPLES", 10_000)
    with engine() as (folder, places):
        stored = {name: (folder / name).read_bytes() for name in {p.partition(" › ")[0] for p in places}}
        report = audit({"kind": "files", "path": str(folder), "include": [*stored]}, REQUESTS)

    assert (len(report.requests), bool(places)) == (200, True)
    assert [request for request in report.requests if request.verdict == "pass"] == []
    unread = tally_of(*(Stream(Location(name, is_path=True), [data]) for name, data in stored.items())).gaps
    for place in places:
        (gap,) = [gap for gap in unread.values() if place in gap.examples]
        assert ENGINES[engine] in " ".join(gap.details)
        assert "audit" in " ".join(gap.fixes)

    # As if nobody had met this engine: with no rule for it, no name and no first bytes.
    monkeypatch.setattr(known_engines, "_ANY_MARK", re.compile(b"(?!)"))
    for place in places:
        assert in_file(bytes(16) + content_of(stored, place)[16:])[1] & {"opaque", "high_entropy"}
