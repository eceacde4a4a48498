"""The contract suite on files, SQL, Chroma, S3 and the example of an outside connector."""

import chromadb
import pytest

from afterdelete.auditor.contract import ConnectorContract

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


class TestContract(ConnectorContract):
    @pytest.fixture(params=KINDS)
    def build(self, request, tmp_path):
        (tmp_path / "stores").mkdir()
        return getattr(Builders(request, tmp_path / "stores"), request.param)
