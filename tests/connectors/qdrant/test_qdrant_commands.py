from contextlib import nullcontext

import pytest

from afterdelete.auditor.contract import ConnectorContract

from support import qdrant
from support.citizens import Citizen, Tables
from support.servers import free_port


class Points(Tables):
    has_vectors = True

    def __init__(self, store, address, breakage, opened):
        self.store, self.address, self.breakage, self.opened = store, address, breakage, opened

    def write(self, table, records):
        payloads = {r["id"]: {k: v for k, v in r.items() if k not in ("id", "vector")} for r in records}
        with self.opened() as client:
            qdrant.put(client, table, payloads, {r["id"]: r.get("vector") for r in records})

    def delete(self, table, record_id):
        with self.opened() as client:
            # What stays in dead space has tests of its own.
            if storage := client._client.collections[table].storage:
                storage.storage.execute("pragma secure_delete = on")
            client.delete(table, [record_id])

    def read(self, table):
        with self.opened() as client:
            return {point.id: point.payload for point in client.scroll(table)[0]}


@pytest.fixture(params=["folder", pytest.param("server", marks=pytest.mark.server)])
def points(request, tmp_path):
    if request.param == "folder":
        path, breakage = str(tmp_path / "qdrant"), {"path": str(tmp_path / "nowhere")}
        yield Points({"kind": "qdrant", "path": path}, path, breakage, lambda: qdrant.local(path))
        return
    with qdrant.serving() as server:
        breakage = {"url": f"http://127.0.0.1:{free_port()}"}
        yield Points(server.store(), f"qdrant+{server.url}", breakage, lambda: nullcontext(server.client))


class TestContract(ConnectorContract):
    @pytest.fixture
    def build(self, points):
        def build(texts):
            points.write("memories", [{"id": n, "data": text} for n, text in enumerate(texts)])
            return points.store, points.breakage

        return build


class TestCommands(Citizen):
    @pytest.fixture
    def tables(self, points):
        return points
