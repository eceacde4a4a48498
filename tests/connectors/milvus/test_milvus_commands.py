from contextlib import nullcontext

import pytest

from afterdelete.auditor.contract import ConnectorContract

from support import milvus
from support.citizens import Citizen, Tables
from support.servers import free_port

pytestmark = pytest.mark.server


class Entities(Tables):
    has_vectors = True

    def __init__(self, store, address, breakage, opened):
        self.store, self.address, self.breakage, self.opened = store, address, breakage, opened

    def write(self, table, records):
        with self.opened() as server:
            milvus.put(server.client, table, records)

    def delete(self, table, record_id):
        with self.opened() as server:
            server.client.delete(table, [record_id])

    def read(self, table):
        with self.opened() as server:
            server.client.load_collection(table)
            rows = server.client.query(table, limit=100)
            return {row["id"]: {k: v for k, v in row.items() if k not in ("id", "vector")} for row in rows}


@pytest.fixture(params=["folder", "server"])
def entities(request, tmp_path):
    path = str(tmp_path / "milvus.db")
    if request.param == "folder":
        breakage = {"path": str(tmp_path / "nowhere.db")}
        yield Entities({"kind": "milvus", "path": path}, path, breakage, lambda: milvus.serving(path))
        return
    with milvus.serving(path) as server:
        breakage = {"url": f"http://127.0.0.1:{free_port()}", "timeout": 1}
        yield Entities(server.store(), f"milvus+{server.url}", breakage, lambda: nullcontext(server))


class TestContract(ConnectorContract):
    @pytest.fixture
    def build(self, entities):
        def build(texts):
            entities.write("memories", [{"id": n, "data": text} for n, text in enumerate(texts)])
            return entities.store, entities.breakage

        return build


class TestCommands(Citizen):
    @pytest.fixture
    def tables(self, entities):
        return entities
