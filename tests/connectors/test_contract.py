"""What every connector must do, the example of an outside one included."""

import pickle

import chromadb
import pytest

from afterdelete.auditor.config.file import read_config
from afterdelete.connectors import Context, Unit

from support.people import EMAIL, audit, digests, filler, gaps, leaked
from support.servers import free_port, unique
from support.stores import Bucket, chroma_client, files_store, notes_store, remember

KINDS = ["files", "sqlite", "postgres", "mariadb", "mysql", "chroma_folder", "chroma_server", "s3", "outside"]


class Builders:
    """Each returns a store that holds these texts, and the change that makes it unreadable."""

    def __init__(self, request, folder):
        self.fixture, self.folder = request.getfixturevalue, folder
        self.nowhere = {"path": str(folder / "nowhere")}

    def files(self, texts):
        return files_store(self.folder, {"notes.txt": "\n".join(texts)}), self.nowhere

    def sqlite(self, texts):
        return notes_store(self.folder, *texts), {"url": f"sqlite:///{self.folder}/no#where.db"}

    def _server(self, server, texts):
        rows = ", ".join(f"('{text}')" for text in texts)
        store = server.store(
            server.database("create table notes(body text)", f"insert into notes values {rows}")
        )
        return store, {"url": store["url"].replace(str(server.port), str(free_port()))}

    def postgres(self, texts):
        return self._server(self.fixture("postgres"), texts)

    def mariadb(self, texts):
        return self._server(self.fixture("mariadb"), texts)

    def mysql(self, texts):
        return self._server(self.fixture("mysql"), texts)

    def chroma_folder(self, texts):
        remember(chroma_client(self.folder / "chroma"), "notes", texts)
        return {"kind": "chroma", "path": str(self.folder / "chroma")}, self.nowhere

    def chroma_server(self, texts):
        port, tenant = self.fixture("chroma_port"), unique("tenant")
        admin = chromadb.AdminClient(chromadb.HttpClient("127.0.0.1", port).get_settings())
        admin.create_tenant(tenant)
        admin.create_database("main", tenant)
        remember(chromadb.HttpClient("127.0.0.1", port, tenant=tenant, database="main"), "notes", texts)
        store = {"kind": "chroma", "url": f"http://127.0.0.1:{port}", "tenants": [tenant]}
        return store, {"url": f"http://127.0.0.1:{free_port()}"}

    def s3(self, texts):
        bucket = Bucket(self.fixture("s3"))
        bucket.put("notes.txt", "\n".join(texts))
        return bucket.store(), {"endpoint_url": f"http://127.0.0.1:{free_port()}"}

    def outside(self, texts):
        self.fixture("install_connector")(
            "ini", "afterdelete_ini:Ini", self.fixture("root") / "examples/connector"
        )
        (self.folder / "a.ini").write_text(
            "".join(f"[s{i}]\nbody = {text}\n" for i, text in enumerate(texts))
        )
        return {"kind": "ini", "path": str(self.folder / "a.ini")}, self.nowhere


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "stores").mkdir()
    return tmp_path / "stores"


@pytest.fixture(params=KINDS)
def build(request, folder):
    return getattr(Builders(request, folder), request.param)


def test_a_planted_subject_fails_and_nothing_changes(build, folder):
    store, _ = build([*filler(), f"write to {EMAIL} soon"])
    before = digests(folder)
    report = audit(store)
    assert (report.verdict, report.gaps) == ("fail", [])
    assert [(f.kind, f.count, f.depth) for f in report.findings] == [("email", 1, "live")]
    assert not leaked(report.model_dump_json())
    assert digests(folder) == before


def test_a_store_without_the_subject_passes_and_says_what_was_read(build):
    report = audit(build([*filler(), f"jo{EMAIL}"])[0])
    assert (report.verdict, report.findings, report.gaps) == ("pass", [], [])
    assert report.stores[0].read.bytes >= len("".join(filler()))
    assert "live" in report.stores[0].depths


def test_an_unreadable_store_is_a_gap_and_is_not_created(build, folder):
    store, breakage = build(filler())
    before = set(folder.rglob("*"))
    report = audit(store | breakage | {"retries": 0})
    assert report.verdict == "incomplete"
    assert gaps(report) in ({("(whole store)", "missing")}, {("(whole store)", "unreachable")})
    assert report.stores[0].depths == []
    assert set(folder.rglob("*")) == before


def test_excluding_everything_leaves_nothing_to_pass(build):
    report = audit(build([EMAIL])[0] | {"exclude": ["*"]})
    assert gaps(report) == {("(whole store)", "empty")}
    assert report.stores[0].excluded[0].count >= 1


def test_units_can_be_pickled_and_hold_no_address(build, tmp_path):
    (store,) = read_config({"stores": {"s": build(filler())[0]}}).stores
    (tmp_path / "scratch/s").mkdir(parents=True)
    planned = store.connector(store.options, Context(tmp_path / "scratch/s")).plan()
    units = [item for item in planned if isinstance(item, Unit)]
    assert units
    assert pickle.loads(pickle.dumps(units)) == units
    assert b"127.0.0.1" not in pickle.dumps(units)
