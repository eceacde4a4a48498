import uuid

import pytest
from qdrant_client import models

from afterdelete.auditor import Request

from support import qdrant
from support.people import EMAIL, ID, NAME, audit, found, gaps

pytestmark = pytest.mark.server


@pytest.fixture
def server():
    with qdrant.serving() as server:
        qdrant.put(server.client, "memories", {n: {"data": EMAIL * (n == 29)} for n in range(30)})
        yield server


def test_a_scan_pages_within_strict_mode_only_reads_and_sends_no_id_back(server):
    ids = [str(uuid.uuid5(uuid.NAMESPACE_DNS, str(n))) for n in range(60)]
    qdrant.put(server.client, "memories", {key: {"data": EMAIL} for key in ids})
    server.strict = {"enabled": True, "max_query_limit": 8, "search_allow_exact": False}
    report = audit(server.store())
    assert ([f.count for f in report.findings], report.gaps) == ([61], [])
    assert {path.rpartition("/")[2] for method, path, _ in server.requests if method != "GET"} == {"scroll"}
    assert not [key for key in ids if key[:8] in str(server.requests)]
    assert not any(body.get("with_vector") for *_, body in server.requests)


def test_a_page_that_is_short_of_the_count_is_a_gap(server):
    server.on_scroll = lambda page: page | {"points": page["points"][:-1]}
    assert gaps(audit(server.store())) == {("memories", "changed")}


def test_a_rate_limit_is_waited_for(server):
    def refuse_once(page):
        server.on_scroll = lambda page: page
        raise qdrant.Refused(429, **{"Retry-After": "1"})

    server.on_scroll = refuse_once
    report = audit(server.store())
    assert (found(report), report.gaps) == ({"memories › data"}, [])


@pytest.mark.parametrize(
    ("key", "reasons"),
    [("key-for-all", []), ("key-for-notes", ["unlisted"]), ("key-for-none", ["denied"])],
)
def test_a_key_that_does_not_see_every_collection_is_a_gap(server, key, reasons):
    qdrant.put(server.client, "notes", {1: {"data": "a parcel"}})
    server.keys = {"key-for-all": None, "key-for-notes": ["notes"]}
    report = audit(server.store(api_key=key))
    assert gaps(report) == {("(whole store)", reason) for reason in reasons}
    assert report.verdict == ("incomplete" if reasons else "fail")
    assert key not in report.model_dump_json()


def test_each_snapshot_is_a_gap(server):
    server.snapshots = {None: ["full.snapshot"], "memories": ["old.snapshot"]}
    places = {"(snapshots) › full.snapshot", "memories › old.snapshot"}
    assert gaps(audit(server.store())) == {(place, "unsupported") for place in places}


def test_aliases_metadata_and_shard_keys_are_searched(server):
    server.client.create_collection("empty", {}, metadata={"owner": NAME})
    alias = models.CreateAlias(collection_name="empty", alias_name=ID)
    server.client.update_collection_aliases([models.CreateAliasOperation(create_alias=alias)])
    server.shard_keys = ["cy@example.org"]
    request = Request(request_id="R1", name=NAME, id=ID, email="cy@example.org")
    assert found(audit(server.store(include=["empty"]), request)) == {
        f"empty › {field}" for field in ("aliases", "metadata.owner", "shard keys")
    }
