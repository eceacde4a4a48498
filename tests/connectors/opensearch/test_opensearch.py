import base64
import gzip
import json
from contextlib import contextmanager

import pytest

from afterdelete.auditor.contract import ConnectorContract
from afterdelete.connectors.opensearch.mappings import without_source
from afterdelete.connectors.registry import store_for

from support.citizens import Citizen, Tables
from support.document_servers import opensearch
from support.people import EMAIL, NAME, audit, filler, found, gaps, leaked
from support.proxy import proxy_to, rewriting
from support.remedies import Remedy, run_python
from support.servers import data_folder, free_port, wait_until

pytestmark = pytest.mark.server
NOTES = {number: {"body": text} for number, text in enumerate(filler(30))}
SMALL_PAGES = {"max_result_window": 10}


@pytest.fixture(scope="module")
def server():
    with data_folder() as folder, opensearch(folder) as server:
        yield server


@pytest.fixture
def search(server):
    server.wipe()
    return server


@contextmanager
def answering(server, rewrite):
    """A store whose answers `rewrite(exchange, answer)` may change in place."""

    def in_json(exchange):
        rewrite(exchange, answer := json.loads(exchange.body))
        exchange.body = json.dumps(answer).encode()

    with rewriting(server.port, in_json) as port:
        yield {"kind": "elasticsearch", "url": f"http://127.0.0.1:{port}", "retries": 0}


class TestContract(ConnectorContract):
    @pytest.fixture(params=["opensearch", "elasticsearch"])
    def build(self, search, request):
        def build(texts):
            search.index("notes", {number: {"body": text} for number, text in enumerate(texts)})
            return search.store | {"kind": request.param}, {"url": f"http://127.0.0.1:{free_port()}"}

        return build


class Indexes(Tables):
    key, has_vectors = "_id", True

    def __init__(self, server):
        self.server, self.store, self.address = server, server.store, f"opensearch+{server.store['url']}"

    def write(self, table, records):
        self.server.index(table, {own["id"]: {k: v for k, v in own.items() if k != "id"} for own in records})

    def delete(self, table, record_id):
        self.server.client.delete(index=table, id=record_id, refresh=True)

    def read(self, table):
        hits = self.server.client.search(index=table)["hits"]["hits"]
        return {int(hit["_id"]): hit["_source"] for hit in hits}


class TestCommands(Citizen):
    @pytest.fixture
    def tables(self, search):
        return Indexes(search)


def test_each_kind_has_its_scheme_which_means_https():
    assert store_for("elasticsearch://a:9200") == {"kind": "elasticsearch", "url": "https://a:9200"}
    assert store_for("opensearch+http://a") == {"kind": "opensearch", "url": "http://a"}


def test_hidden_indexes_data_streams_ids_routing_and_attachments_are_read(search):
    client, packed = search.client, base64.b64encode(gzip.compress(EMAIL.encode())).decode()
    search.index(".quiet", {EMAIL: {}}, settings={"hidden": True})
    client.index(index="files", body={"attachment": packed}, routing=NAME, refresh=True)
    client.indices.put_index_template(name="t", body={"index_patterns": ["events"], "data_stream": {}})
    client.index(index="events", body={"@timestamp": "2024-01-01", "user": {"mail": EMAIL}}, refresh=True)
    report = audit(search.store)
    stream = ".ds-events-000001 › user"
    assert found(report) == {".quiet › _id", "files › _routing", "files › attachment › base64", stream}
    assert (report.gaps, found(audit(search.store | {"include": ["events"]}))) == ([], {stream})


def test_no_alias_or_default_pipeline_filters_what_is_read(search):
    nothing = {"term": {"body": "nothing"}}
    pipeline = {"request_processors": [{"filter_query": {"query": nothing}}]}
    search.client.search_pipeline.put(id="hide", body=pipeline)
    settings, aliases = {"search.default_pipeline": "hide"}, {"notes": {"filter": nothing}}
    search.index("notes-1", {1: {"body": EMAIL}}, settings=settings, aliases=aliases)
    assert search.client.search(index="notes-1")["hits"]["hits"] == []
    report = audit(search.store | {"include": ["notes"]})
    assert (found(report), report.gaps) == ({"notes-1 › body"}, [])


def test_a_field_name_an_alias_and_a_pipeline_outlast_the_documents(search):
    aliases = {"theirs": {"filter": {"term": {"mail": EMAIL}}}}
    search.index("votes", {1: {"by": {NAME: 1}}, 2: {"by": {"bo": 1}}}, aliases=aliases)
    search.client.delete(index="votes", id=1, refresh=True)
    search.client.ingest.put_pipeline(id="p", body={"processors": [{"drop": {"if": f"ctx.to == '{EMAIL}'"}}]})
    report = audit(search.store)
    search.client.ingest.delete_pipeline(id="p")
    assert found(report) == {"votes › mapping", "votes › aliases", "(cluster) › ingest"}


def test_a_closed_or_blocked_index_a_lost_shard_and_a_missing_source_are_gaps(search):
    indices = search.client.indices
    for name in ("closed", "blocked", "whole"):
        search.index(name, NOTES)
    indices.close(index="closed")
    indices.put_settings(index="blocked", body={"blocks.read": True})
    # One node has room for only one of its two shards.
    halved = {"number_of_shards": 2, "number_of_replicas": 0, "routing.allocation.total_shards_per_node": 1}
    indices.create(index="halved", body={"settings": halved}, wait_for_active_shards=0)
    stored = {"_source": {"enabled": False}, "properties": {"mail": {"type": "keyword", "store": True}}}
    search.index("bare", {1: {"mail": EMAIL}}, mappings=stored)
    search.index("partial", {1: {"name": NAME, "mail": EMAIL}}, mappings={"_source": {"excludes": ["mail"]}})
    report = audit(search.store | {"retries": 0})
    assert found(report) == {"bare › mail", "partial › name"}
    assert gaps(report) == {
        ("closed", "archived"),
        ("blocked", "denied"),
        ("halved", "unreachable"),
        ("bare", "unsupported"),
        ("partial", "unsupported"),
    }


@pytest.mark.parametrize(
    ("source", "missing"),
    [
        ({"excludes": ["embed*"]}, []),
        ({"excludes": ["e*"]}, ["e*"]),
        ({"excludes": ["labels.secret"]}, ["labels.secret"]),
        ({"includes": ["user", "email", "labels"]}, []),
        ({"includes": ["user.id", "email", "labels"]}, ["user.name"]),
    ],
)
def test_only_a_vector_may_be_missing_from_the_source(source, missing):
    text = {"type": "text"}
    fields = {"embedding": {"type": "knn_vector"}, "email": text, "labels": {"type": "flat_object"}}
    fields["user"] = {"properties": {"id": text, "name": text}}
    assert without_source({"_source": source, "properties": fields}) == missing


def test_a_write_that_awaits_a_refresh_is_waited_for_or_is_a_gap(search):
    for name, interval in [("never", "-1"), ("flushed", "-1"), ("settled", "-1"), ("soon", "4s")]:
        search.index(name, {1: {"body": "a parcel"}}, settings={"refresh_interval": interval})
        if name != "settled":
            search.client.index(index=name, id=1, body={"body": EMAIL})
        if name == "flushed":
            search.client.indices.flush(index=name)
    report = audit(search.store)
    assert (found(report), gaps(report)) == ({"soon › body"}, {("never", "changed"), ("flushed", "changed")})


def test_paging_only_reads_sends_nothing_stored_and_leaves_no_scroll_open(search):
    nested = {"properties": {"a": {"type": "nested", "properties": {"b": {"type": "nested"}}}}}
    documents = {f"{n}:{EMAIL}": {"a": [{"b": [{"c": NAME}, {}]}, {}]} for n in range(35)}
    search.index("notes", documents, settings=SMALL_PAGES | {"number_of_shards": 2}, mappings=nested)
    with proxy_to(search.port) as proxy:
        report = audit({"kind": "opensearch", "url": f"http://127.0.0.1:{proxy.port}"})
    assert ([finding.count for finding in report.findings], report.gaps) == ([35, 35], [])
    sent = proxy.requests.decode()
    assert (leaked(sent), "PUT " in sent, "_refresh" in sent) == ([], False, False)
    (node,) = search.client.nodes.stats(metric="indices")["nodes"].values()
    assert node["indices"]["search"]["open_contexts"] == 0


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda page: page.update(timed_out=True), "unreachable"),
        (lambda page: page["_shards"].update(failed=1), "unreachable"),
        (lambda page: page["hits"]["hits"].clear(), "changed"),
        (lambda page: page["hits"]["hits"] and page["hits"]["hits"].pop(), "changed"),
        (lambda page: page.update(_scroll_id="FGluY2x1ZGVfY29udGV4dF91dWlk"), "error"),
    ],
)
def test_a_short_page_is_a_gap(search, fault, reason):
    search.index("notes", NOTES, settings=SMALL_PAGES)
    with answering(
        search, lambda asked, page: asked.path == "/_search/scroll" and "hits" in page and fault(page)
    ) as store:
        assert gaps(audit(store)) == {("notes", reason)}


def test_an_expired_scroll_is_started_again(search):
    search.index("notes", NOTES | {"last": {"body": EMAIL}}, settings=SMALL_PAGES)
    ended = []

    def expire(_, page):
        if "_scroll_id" in page and not ended:
            ended.append(search.client.clear_scroll(scroll_id=page["_scroll_id"]))

    with answering(search, expire) as store:
        report = audit(store | {"retries": 1})
    assert (len(ended), [finding.count for finding in report.findings], report.gaps) == (1, [1], [])


def test_documents_that_a_role_hides_show_in_the_count(search):
    search.index("notes", NOTES)

    def hide_one(asked, page):
        if asked.path.startswith("/notes/_search"):
            page["hits"]["hits"].pop()
            page["hits"]["total"]["value"] -= 1

    with answering(search, hide_one) as store:
        assert gaps(audit(store)) == {("notes", "changed")}


WHOLE = "(whole store)"
NO_API_KEYS = "Cannot retrieve privileges for API keys with assigned role descriptors."


@pytest.mark.parametrize(
    ("path", "status", "answer", "plain", "declared"),
    [
        ("/_plugins/_security/authinfo", 200, {"roles": ["own_index", "all_access"]}, None, None),
        ("/_plugins/_security/authinfo", 200, {"roles": ["readall", "support"]}, (WHOLE, "denied"), None),
        ("/_security/user/_privileges", 200, {"indices": [{"names": ["*"]}]}, None, None),
        ("/_security/user/_privileges", 400, {"error": {"reason": NO_API_KEYS}}, (WHOLE, "denied"), None),
        (
            "/_security/user",
            200,
            {"indices": [{"field_security": [{"grant": ["a"]}]}]},
            *[(WHOLE, "denied")] * 2,
        ),
        ("/_cluster/state", 403, {}, *[(WHOLE, "unlisted")] * 2),
        ("/notes/_stats", 403, {}, *[("notes", "denied")] * 2),
    ],
)
def test_what_a_role_may_hide_is_a_gap_and_the_rest_is_read(search, path, status, answer, plain, declared):
    search.index("notes", {1: {"body": EMAIL}})

    def as_secured(asked, own):
        if asked.path.startswith(path):
            asked.status = status
            own.clear()
            own.update(answer)

    with answering(search, as_secured) as store:
        for keys, gap in [({}, plain), ({"unrestricted": True}, declared)]:
            report = audit(store | keys)
            assert (found(report), gaps(report)) == ({"notes › body"}, {gap} - {None})


@pytest.mark.parametrize(
    ("login", "keys", "header"),
    [
        ("auditor:invented%40word@", {}, "Basic " + base64.b64encode(b"auditor:invented@word").decode()),
        ("", {"headers": {"Authorization": "ApiKey invented-key"}}, "ApiKey invented-key"),
        ("", {"aws_region": "eu-west-1"}, "AWS4-HMAC-SHA256 Credential=invented-access-key"),
    ],
)
def test_each_way_to_log_in_reaches_the_server_and_not_the_report(search, login, keys, header):
    search.index("notes", NOTES)
    with proxy_to(search.port) as proxy:
        report = audit({"kind": "opensearch", "url": f"http://{login}127.0.0.1:{proxy.port}", **keys})
    assert (report.verdict, header in proxy.requests.decode()) == ("pass", True)
    assert "invented" not in report.model_dump_json()


def test_deleted_documents_are_counted_until_the_manuals_steps_purge_them(search):
    def deleted():
        return [limit for limit in audit(search.store).stores[0].limits if limit.startswith("notes: Deleted")]

    def on_disk():
        return any(
            b"dexample" in file.read_bytes() for file in search.folder.glob("data/**/*") if file.is_file()
        )

    client = search.client
    search.index("notes", NOTES | {"theirs": {"body": EMAIL}})
    client.delete(index="notes", id="theirs", refresh=True)
    (limit,) = deleted()
    assert (limit.endswith(": 2."), on_disk()) == (True, True)
    settings = {"soft_deletes.retention_lease.period": "0s", "merge.policy.expunge_deletes_allowed": 0}
    client.indices.put_settings(index="notes", body=settings)

    def purged():
        client.indices.flush(index="notes", force=True)
        client.indices.forcemerge(index="notes", only_expunge_deletes=True)
        client.indices.refresh(index="notes")
        return not client.indices.stats(index="notes")["_all"]["total"]["docs"]["deleted"]

    wait_until(purged, 120)
    client.indices.flush(index="notes", force=True)
    assert (deleted(), on_disk(), client.count(index="notes")["count"]) == ([], False, len(NOTES))


def test_a_remedy_follows_routing_and_spares_what_it_could_not_write_back(search, run):
    client, mention = search.client, {"user_id": 55, "thread": {"n": 1.5, "text": f"ask {EMAIL} soon"}}
    client.indices.create(index="notes", body={"settings": {"number_of_shards": 3}})
    client.index(index="notes", id="a/b?", body={"email": EMAIL}, routing="r1")
    client.index(index="notes", id=2, body=mention, routing="r2", refresh=True)
    search.index("vectors", {1: mention}, mappings={"_source": {"excludes": ["embedding"]}})
    stored = {"_source": {"enabled": False}, "properties": {"email": {"type": "keyword", "store": True}}}
    search.index("bare", {1: {"email": EMAIL}}, mappings=stored)
    (script,) = Remedy(run, {"s": search.store}).write()
    with pytest.raises(AssertionError, match="Refused changes: 2"):
        run_python(script)
    (hit,) = client.search(index="notes")["hits"]["hits"]
    assert (hit["_routing"], hit["_source"]["thread"]) == ("r2", {"n": 1.5, "text": "ask (erased) soon"})
    assert client.get(index="vectors", id=1)["_version"] == 1
