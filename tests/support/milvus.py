"""Milvus Lite, served on loopback. A test can replace any call, for what only a full server does."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import grpc
from milvus_lite import MilvusLite
from milvus_lite.adapter.grpc.servicer import MilvusServicer
from pymilvus import MilvusClient
from pymilvus.grpc_gen.milvus_pb2_grpc import add_MilvusServiceServicer_to_server

from support.snapshots import vector


class Server:
    def __init__(self, lite, stack):
        self.lite, self.own, self._stack = lite, MilvusServicer(lite), stack
        self.calls, self.replaced, self.url = [], {}, None

    def __getattr__(self, call):
        def answer(request, context):
            self.calls.append((call, request))
            return self.replaced.get(call, getattr(self.own, call))(request, context)

        return answer

    def connect(self, database=""):
        return self._stack.enter_context(closing(MilvusClient(self.url, db_name=database, dedicated=True)))

    def store(self, **keys):
        return {"kind": "milvus", "url": self.url, "retries": 0, **keys}


@contextmanager
def serving(folder):
    with MilvusLite(str(folder)) as lite, ExitStack() as stack:
        server, listening = Server(lite, stack), grpc.server(stack.enter_context(ThreadPoolExecutor(2)))
        add_MilvusServiceServicer_to_server(server, listening)
        server.url = f"http://127.0.0.1:{listening.add_insecure_port('127.0.0.1:0')}"
        listening.start()
        stack.callback(listening.stop, None)
        server.client = server.connect()
        yield server


def put(client, name, rows, **options):
    """In a collection as the client makes it by default: an `id`, a `vector` and dynamic fields."""
    if not client.has_collection(name):
        keys = {"id_type": "string", "max_length": 200} if isinstance(rows[0]["id"], str) else {}
        client.create_collection(name, 64, **keys)
    rows = [{"vector": vector([*f"{name}{row['id']}".encode()]).tolist(), **row} for row in rows]
    client.insert(name, rows, **options)
