"""The contract, and every command, on LanceDB and Delta Lake."""

import pytest

from afterdelete.auditor import InputError
from afterdelete.auditor.contract import ConnectorContract
from afterdelete.connectors.registry import store_for

from support.citizens import BY_ID, THEIRS, Citizen, fill
from support.lakes import DeltaTables, LanceTables, files_in, places
from support.people import EMAIL, NAME, audit, gaps
from support.remedies import Remedy, run_python
from support.servers import free_port
from support.stores import Bucket

KINDS = pytest.mark.parametrize("kind", [LanceTables, DeltaTables], ids=lambda own: own.kind)


@KINDS
class TestContract(ConnectorContract):
    @pytest.fixture(params=["folder", "bucket"])
    def build(self, request, kind, tmp_path):
        def build(texts):
            is_local = request.param == "folder"
            tables = kind(tmp_path / "lake" if is_local else request.getfixturevalue("bucket"))
            tables.write("notes", [{"id": n, "body": text} for n, text in enumerate(texts)])
            nowhere = {"endpoint_url": f"http://127.0.0.1:{free_port()}"}
            return tables.store, {"path": str(tmp_path / "nowhere")} if is_local else nowhere

        return build


@KINDS
class TestCitizen(Citizen):
    @pytest.fixture
    def tables(self, kind, tmp_path):
        return kind(tmp_path / "lake")


@KINDS
@pytest.mark.parametrize("is_versioned", [False, True])
def test_a_remedy_clears_a_bucket_but_for_its_old_versions(kind, is_versioned, s3, run):
    fill(tables := kind(Bucket(s3, is_versioned)))
    remedy = Remedy(run, {"s": tables.store}, {"email": EMAIL, "name": NAME})
    assert "Left alone" not in run_python(*remedy.write())
    report = audit(tables.store)
    assert (THEIRS in tables.read("users"), report.gaps) == (False, [])
    assert {depth for _, depth in places(report)} == ({"history"} if is_versioned else set())


@KINDS
def test_a_stray_file_is_read_and_tables_and_columns_can_be_left_out(kind, tmp_path):
    fill(tables := kind(tmp_path / "lake"))
    tables.delete("users", THEIRS)
    (tmp_path / "lake/export.csv").write_text(EMAIL)
    report = audit(tables.store | {"exclude": ["notes", "users.name"]})
    assert {place for place, _ in places(report) if "statistics" not in place} == {
        "export.csv",
        "users › old rows › email",
    }
    assert gaps(report) == set()


@KINDS
def test_a_folder_without_a_table_is_a_gap_and_is_still_searched(kind, tmp_path):
    (tmp_path / "a.txt").write_text(EMAIL)
    report = audit(kind(tmp_path).store)
    assert (gaps(report), places(report)) == ({("(whole store)", "missing")}, {("a.txt", "live")})


@KINDS
def test_a_path_is_taken_for_a_lake_only_if_it_holds_nothing_else(kind, tmp_path):
    fill(kind(tmp_path))
    assert store_for(str(tmp_path))["kind"] == store_for(str(next(tmp_path.iterdir())))["kind"] == kind.kind
    (tmp_path / "app.log").touch()
    assert store_for(str(tmp_path))["kind"] == "files"
    assert store_for(f"{kind.kind}://{tmp_path}") == {"kind": kind.kind, "path": str(tmp_path)}
    assert store_for(f"{kind.kind}+s3://b/p") == {"kind": kind.kind, "url": "s3://b/p"}


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, "either `path`"),
        ({"url": "https://example.org"}, "that of a bucket"),
        ({"path": "a", "region": "x"}, "region"),
        ({"url": "s3://b", "endpoint_url": "x"}, "endpoint_url"),
    ],
)
def test_a_wrong_key_is_named(keys, said):
    with pytest.raises(InputError, match=said):
        audit({"kind": "delta", **keys})


@KINDS
def test_a_short_id_in_a_deletes_condition_is_found(kind, tmp_path):
    fill(tables := kind(tmp_path / "lake"))
    tables.table("notes").delete(f"user_id = {THEIRS}")
    report = audit(tables.store | {"id_fields": ["*.user_id"]}, BY_ID)
    assert {place.split(" › ")[1] for place, _ in places(report)} & {"log", "transactions"}


@KINDS
@pytest.mark.parametrize("cloud", ["gcs", "azure"])
def test_a_table_is_read_in_any_kind_of_bucket(kind, cloud, request, tmp_path):
    fill(tables := kind(tmp_path))
    tables.delete("users", THEIRS)
    bucket = request.getfixturevalue(cloud)
    for name, data in files_in(tmp_path).items():
        bucket.put(name, data)
    report = audit(bucket.store() | {"kind": kind.kind})
    assert (places(report), report.gaps) == (places(audit(tables.store)), [])
