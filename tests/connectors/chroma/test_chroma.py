import json

import chromadb
import pytest

from afterdelete.auditor import Request
from afterdelete.auditor.config.file import read_config
from afterdelete.connectors import Context, Unit, Unreadable
from afterdelete.connectors.chroma import server

from support.people import EMAIL, ID, NAME, PHONE, audit, filler, found, gaps, leaked
from support.proxy import http, proxy_to, rewriting
from support.servers import unique
from support.stores import chroma_client, remember, sqlite_store


def add_database(client, tenant):
    admin = chromadb.AdminClient(client.get_settings())
    admin.create_tenant(tenant)
    admin.create_database("support", tenant)
    return {"tenant": tenant, "database": "support"}


@pytest.fixture
def folder(tmp_path):
    return chroma_client(tmp_path), {"kind": "chroma", "path": str(tmp_path)}


@pytest.fixture
def served(chroma_port):
    where = add_database(chromadb.HttpClient("127.0.0.1", chroma_port), unique("tenant"))
    store = {"kind": "chroma", "url": f"http://127.0.0.1:{chroma_port}", "tenants": [where["tenant"]]}
    return chromadb.HttpClient("127.0.0.1", chroma_port, **where), store


@pytest.fixture(params=["folder", "served"])
def either(request):
    return request.getfixturevalue(request.param)


def fields(report):
    return {location.split("/")[-1] for location in found(report)}


def test_ids_documents_metadata_and_names_are_all_content(either):
    client, store = either
    metadata = {"number": int(PHONE), "tags": ["a", EMAIL], ID: True}
    remember(
        client, "notes", [NAME, "plain"], ids=[f"{ID}:1", "b"], metadatas=[metadata, None], uris=[EMAIL, "u"]
    )
    client.create_collection(f"{ID}_chat", embedding_function=None, metadata={"owner": EMAIL})
    report = audit(store)
    assert fields(report) == {
        *(f"notes › {field}" for field in ("id", "document", "number", "tags", "uri", "column names")),
        *("‹id›_chat › name", "‹id›_chat › metadata.owner"),
    }
    assert not report.gaps
    assert not leaked(report.model_dump_json())


def test_a_short_id_fails_in_its_metadata_field_only(either):
    client, store = either
    remember(client, "notes", ["a", "b"], metadatas=[{"user_id": 42, "age": 7}, {"user_id": 7, "age": 42}])
    report = audit(store | {"id_fields": ["notes.user_id"]}, Request(id="42"))
    assert [(f.location.split("/")[-1], f.count) for f in report.findings] == [("notes › user_id", 1)]
    assert gaps(audit(store | {"id_fields": ["*.userid"]}, Request(id="42"))) == {("*.userid", "missing")}


def test_a_folder_is_read_in_every_tenant(folder, tmp_path):
    client, store = folder
    remember(chroma_client(tmp_path, **add_database(client, "europe")), "tickets", [EMAIL])
    assert found(audit(store)) == {"europe/support/tickets › document"}


def test_a_deleted_or_overwritten_record_is_found_in_the_write_log(folder):
    client, store = folder
    notes = remember(client, "notes", [EMAIL, NAME], ids=["a", "b"])
    notes.delete(ids=["a"])
    notes.update(ids=["b"], documents=["removed"], embeddings=[[0, 1]])
    assert {(f.location, f.kind, f.depth) for f in audit(store).findings if f.depth != "remnant"} == {
        ("notes › write log › document", kind, "history") for kind in ("email", "name")
    }


def test_the_list_metadata_of_a_dropped_collection_is_a_remnant(folder):
    client, store = folder
    remember(client, "other", ["plain"])
    remember(client, "gone", ["plain"], metadatas=[{"tags": [EMAIL]}])
    client.delete_collection("gone")
    assert {(f.kind, f.depth) for f in audit(store).findings} == {("email", "remnant")}


def test_a_folder_without_collections_is_a_gap(folder):
    assert gaps(audit(folder[1])) == {("(whole store)", "empty")}


def test_a_stray_file_in_the_folder_is_read_too(folder, tmp_path):
    remember(folder[0], "notes", ["plain"])
    (tmp_path / "export.json").write_text(EMAIL)
    # Chroma fills an index's unused space from this process's memory, which may hold the subject.
    assert found(audit(folder[1])) - {"notes › vector index › unused space"} == {"export.json"}


def test_an_unknown_layout_is_read_as_sqlite_and_is_a_gap(tmp_path):
    sqlite_store(
        tmp_path / "chroma.sqlite3", f"create table future(a); insert into future values ('{EMAIL}')"
    )
    report = audit({"kind": "chroma", "path": str(tmp_path)})
    assert (found(report), gaps(report)) == ({"future › a"}, {("(whole store)", "unsupported")})


def test_a_depth_out_of_reach_is_a_gap_only_if_the_config_demands_it(served):
    client, store = served
    remember(client, "notes", ["plain"])
    assert audit(store | {"depth": "live"}).verdict == "pass"
    assert gaps(audit(store | {"depth": "history"})) == {("(whole store)", "depth")}


def test_a_servers_tenants_must_be_declared_and_exist(served):
    client, store = served
    remember(client, "notes", ["plain"])
    assert gaps(audit(store | {"tenants": []})) == {("(whole store)", "unlisted")}
    assert [gap.location for gap in audit(store | {"tenants": [*store["tenants"], "typo"]}).gaps] == ["typo"]


def test_headers_are_sent_and_never_shown(served, chroma_port):
    client, store = served
    remember(client, "notes", [EMAIL])

    def refuse(data):
        return b" HTTP/1.1" in data and b"Bearer right-token" not in data and http(401, "bad wrong-token")

    with proxy_to(chroma_port, refuse=refuse) as proxy:
        store |= {"url": f"http://127.0.0.1:{proxy.port}"}
        right, wrong = (
            audit(store | {"headers": {"Authorization": f"Bearer {t}-token"}}) for t in ("right", "wrong")
        )
    assert (right.verdict, gaps(wrong)) == ("fail", {("(whole store)", "denied")})
    assert "-token" not in right.model_dump_json() + wrong.model_dump_json()
    assert not leaked(proxy.requests.decode())


def test_more_records_than_a_page_holds_are_each_read_once(either):
    client, store = either
    remember(client, "notes", filler(5300))
    remember(client, "notes", [EMAIL])
    report = audit(store)
    assert (report.stores[0].read.rows, report.findings[0].count) == (5301, 1)


def test_deleting_between_pages_hides_no_record(served, tmp_path, monkeypatch):
    client, store = served
    monkeypatch.setattr(server, "PAGE", 20)
    ids = [f"r{i}" for i in range(60)]
    notes = remember(client, "notes", filler(60), ids=ids)
    (parsed,) = read_config({"stores": {"s": store}}).stores
    connector = parsed.connector(parsed.options, Context(tmp_path))
    (unit,) = (item for item in connector.plan() if isinstance(item, Unit))

    tables = connector.read(unit)
    seen = list(next(tables).keys)
    notes.delete(ids=ids[:5])
    assert seen + [key for table in tables for key in table.keys] == ids

    tables = connector.read(unit)
    next(tables)
    notes.delete(ids=ids[5:20])
    with pytest.raises(Unreadable) as raised:
        list(tables)
    assert (raised.value.reason, raised.value.retry) == ("changed", True)


@pytest.mark.parametrize(
    ("quota", "message", "sizes"),
    [
        (9999, "", [5000]),
        (250, "Quota exceeded: 'Limit value' exceeded quota limit: 5000 exceeds limit of 250.", [5000, 250]),
        (250, "Too many", [5000, 300, 150]),
    ],
)
def test_pages_shrink_only_for_a_server_that_refuses_them(served, chroma_port, quota, message, sizes):
    client, store = served
    remember(client, "notes", [*filler(700), EMAIL])
    asked = []

    def refuse(exchange):
        if exchange.path.endswith("/get"):
            asked.append(json.loads(exchange.asked)["limit"])
            if asked[-1] > quota:
                exchange.status = 422
                exchange.body = json.dumps({"error": "ChromaError", "message": message}).encode()

    with rewriting(chroma_port, refuse) as port:
        report = audit(store | {"url": f"http://127.0.0.1:{port}"})
    assert (report.verdict, report.gaps, report.stores[0].read.rows) == ("fail", [], 701)
    assert list(dict.fromkeys(asked)) == sizes


@pytest.mark.parametrize("kept", [0, 1])
@pytest.mark.parametrize("what", ["records", "collections"])
def test_a_server_that_gives_less_than_it_counts_is_a_gap(served, chroma_port, what, kept):
    client, store = served
    for name in ("notes", "others"):
        remember(client, name, ["plain", "words"])
    first = {}

    def withhold(exchange):
        if what == "records" and exchange.path.endswith("/get"):
            page = first.setdefault(exchange.path, json.loads(exchange.body))
            exchange.body = json.dumps({k: v and v[:kept] for k, v in page.items()}).encode()
        elif what == "collections" and "/collections?" in exchange.path:
            exchange.body = json.dumps(
                json.loads(exchange.body)[: kept * ("offset=0" in exchange.path)]
            ).encode()

    with rewriting(chroma_port, withhold) as port:
        report = audit(store | {"url": f"http://127.0.0.1:{port}", "retries": 0})
    assert {(gap.reason, gap.detail) for gap in report.gaps} == {
        ("changed", f"The server counts 2 {what}, and gave {kept}.")
    }
