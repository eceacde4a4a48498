"""Every command on a Chroma folder."""

from contextlib import closing

import pytest

from support.citizens import Citizen, Tables
from support.snapshots import vector
from support.stores import chroma_client


class Collections(Tables):
    has_vectors = True

    def __init__(self, folder):
        self.store, self.address = {"kind": "chroma", "path": str(folder)}, str(folder)

    def write(self, table, records):
        with closing(chroma_client(self.address)) as client:
            client.get_or_create_collection(table, embedding_function=None).add(
                ids=[str(record["id"]) for record in records],
                embeddings=[record.get("vector") or vector(record["id"] + 100) for record in records],
                metadatas=[
                    {k: v for k, v in record.items() if k not in ("id", "vector")} for record in records
                ],
            )

    def delete(self, table, record_id):
        with closing(chroma_client(self.address)) as client:
            client.get_collection(table).delete([str(record_id)])

    def read(self, table):
        with closing(chroma_client(self.address)) as client:
            found = client.get_collection(table).get()
        return dict(zip(map(int, found["ids"]), found["metadatas"], strict=True))


@pytest.mark.slow
class TestChroma(Citizen):
    @pytest.fixture
    def tables(self, tmp_path):
        return Collections(tmp_path / "chroma")
