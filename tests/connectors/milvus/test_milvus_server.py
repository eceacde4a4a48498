import grpc
import pytest
from pymilvus import DataType
from pymilvus.grpc_gen import common_pb2, milvus_pb2

from afterdelete.auditor import Request

from support import milvus
from support.people import EMAIL, ID, NAME, audit, found, gaps

pytestmark = pytest.mark.server


@pytest.fixture
def server(tmp_path):
    with milvus.serving(tmp_path / "milvus.db") as server:
        milvus.put(server.client, "memories", [{"id": 1, "data": EMAIL}, {"id": 2, "data": "a parcel"}])
        yield server


def changing(server, call, change):
    """`change` is given the request first, and then Lite's answer."""

    def answer(request, context):
        change(request, response := getattr(server.own, call)(request, context))
        return response

    server.replaced[call] = answer


def test_a_scan_pages_through_odd_keys_only_reads_and_sends_none_back(server):
    keys = ["", *(f'"\\\n{n}-{EMAIL}' for n in range(1100))]
    server.client.create_database("eu")
    milvus.put(server.connect("eu"), "users", [{"id": key, "name": NAME} for key in keys])
    server.calls.clear()
    report = audit(server.store())
    counts = {f.location: f.count for f in report.findings}
    assert counts == {"memories › data": 1, "eu/users › id": 1100, "eu/users › name": 1101}
    assert report.gaps == []
    assert all(
        call.startswith(("Connect", "Describe", "Get", "List", "Query", "Show")) for call, _ in server.calls
    )
    assert "dexample" not in str(server.calls)
    queries = [request for call, request in server.calls if call == "Query"]
    assert not any("vector" in query.output_fields for query in queries)
    assert (queries[0].consistency_level, queries[0].use_default_consistency) == (common_pb2.Strong, False)


def test_a_url_may_name_one_database(server):
    server.client.create_database("eu")
    milvus.put(server.connect("eu"), "users", [{"id": 1, "name": NAME}])
    assert found(audit(server.store(url=f"{server.url}/eu"))) == {"eu/users › name"}


def test_a_released_collection_is_a_gap_and_stays_released(server):
    server.client.release_collection("memories")
    assert ("memories", "archived") in gaps(audit(server.store()))
    assert server.client.get_load_state("memories")["state"].name == "NotLoad"


def test_a_released_partition_is_a_gap_and_its_name_is_searched(server):
    def release(request, response):
        if "old" in request.partition_names:
            response.state = common_pb2.LoadStateNotLoad

    for name in ("old", ID):
        server.client.create_partition("memories", name)
    changing(server, "GetLoadState", release)
    report = audit(server.store())
    assert gaps(report) == {("memories › old", "archived")}
    assert found(report) == {"memories › data", "memories › partitions"}


def test_fewer_rows_than_counted_are_a_gap(server):
    def count_one_more(request, response):
        if "count(*)" in request.output_fields:
            response.fields_data[0].scalars.long_data.data[0] += 1

    changing(server, "Query", count_one_more)
    assert gaps(audit(server.store())) == {("memories", "changed")}


def with_nullable_field(server):
    schema = server.client.create_schema(enable_dynamic_field=True)
    schema.add_field("id", DataType.INT64, is_primary=True)
    schema.add_field("vector", DataType.FLOAT_VECTOR, dim=64)
    schema.add_field("note", DataType.VARCHAR, max_length=99, nullable=True)
    server.client.create_collection("notes", schema=schema)
    milvus.put(server.client, "notes", [{"id": 1, "eton": NAME}])


def test_a_field_that_is_left_out_is_a_gap(server):
    def leave_out(request, response):
        for field in [field for field in response.fields_data if field.field_name == "note"]:
            response.fields_data.remove(field)

    with_nullable_field(server)
    changing(server, "Query", leave_out)
    assert gaps(audit(server.store())) == {("notes", "unsupported")}


def test_a_dynamic_field_is_found_behind_a_later_field_of_its_name(server):
    def rename(request, response):
        for texts in (own.scalars.json_data.data for own in response.fields_data if own.is_dynamic):
            texts[:] = [text.replace(b"eton", b"note") for text in texts]

    with_nullable_field(server)
    changing(server, "Query", rename)
    assert found(audit(server.store(include=["notes"]))) == {"notes › $meta.note"}


def test_row_level_security_is_skipped_or_is_a_gap(server):
    def refuse(request, response):
        if request.skip_rls:
            response.status.code = 1401

    changing(server, "DescribeCollection", lambda _, own: own.properties.add(key="rls.enabled", value="true"))
    changing(server, "Query", refuse)
    assert gaps(audit(server.store())) == {("memories", "denied")}


def test_each_snapshot_is_a_gap(server):
    server.replaced["ListSnapshots"] = lambda *_: milvus_pb2.ListSnapshotsResponse(snapshots=["nightly"])
    assert gaps(audit(server.store())) == {("memories › nightly", "unsupported")}


@pytest.mark.parametrize(
    ("database", "collection", "reasons"),
    [("*", "*", []), ("default", "*", ["unlisted"]), ("*", "memories", ["unlisted"])],
)
def test_a_role_for_some_collections_is_a_gap(server, database, collection, reasons):
    role = {"name": "audit"}
    grant = {"role": role, "db_name": database, "object_name": collection, "object": {"name": "Collection"}}
    grant["grantor"] = {"privilege": {"name": "CollectionReadOnly"}}
    server.replaced = {
        "SelectUser": lambda *_: milvus_pb2.SelectUserResponse(results=[{"user": role, "roles": [role]}]),
        "SelectRole": lambda *_: milvus_pb2.SelectRoleResponse(results=[{"role": role}]),
        "SelectGrant": lambda *_: milvus_pb2.SelectGrantResponse(entities=[grant]),
    }
    report = audit(server.store(token="audit:invented-password"))
    assert gaps(report) == {("(whole store)", reason) for reason in reasons}
    assert "invented-password" not in report.model_dump_json()


@pytest.mark.parametrize(
    ("call", "code", "place"),
    [("Query", "PERMISSION_DENIED", "memories"), ("Connect", "UNAUTHENTICATED", "(whole store)")],
)
def test_a_refusal_is_a_gap_that_does_not_quote_the_server(server, call, code, place):
    server.replaced[call] = lambda _, context: context.abort(grpc.StatusCode[code], "quoted")
    report = audit(server.store(), Request(request_id="R1", email=EMAIL))
    assert gaps(report) == {(place, "denied")}
    assert "quoted" not in report.model_dump_json()
