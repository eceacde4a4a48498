"""Qdrant's local mode, and a loopback server that answers the REST API from it. No real server is at hand."""

import json
import re
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

from pydantic_core import to_json
from qdrant_client import QdrantClient, models

from support.snapshots import vector


def keep_deleted_bytes(client):
    """As most builds of SQLite do. Debian's overwrites them."""
    for collection in client._client.collections.values():
        if collection.storage:
            collection.storage.storage.executescript("pragma secure_delete = off; pragma synchronous = off")


@contextmanager
def local(folder):
    with closing(QdrantClient(path=str(folder))) as client:
        keep_deleted_bytes(client)
        yield client


def put(client, name, payloads, vectors=None, dimensions=64):
    """`payloads` and `vectors` are by id."""
    if not client.collection_exists(name):
        client.create_collection(name, models.VectorParams(size=dimensions, distance="Cosine"))
        keep_deleted_bytes(client)
    points = [
        models.PointStruct(
            id=key,
            payload=payload,
            vector=(vectors or {}).get(key) or vector([*f"{name}{key}".encode()], dimensions).tolist(),
        )
        for key, payload in payloads.items()
    ]
    client.upsert(name, points)


class Refused(Exception):
    def __init__(self, status, **headers):
        self.status, self.headers = status, headers


class Server:
    """Its refusals and its filtered listing follow Qdrant's source."""

    def __init__(self):
        self.client = QdrantClient(":memory:")
        #: Each key's collections, or None for all. Without keys, anyone may read.
        self.keys = {}
        #: By collection, and under None those of the whole server.
        self.snapshots = {}
        self.strict = self.url = None
        self.shard_keys, self.requests = [], []
        #: May change each page of a scroll, or refuse it.
        self.on_scroll = lambda page: page

    def store(self, **keys):
        return {"kind": "qdrant", "url": self.url, "retries": 0, **keys}

    def answer(self, method, path, key, body):
        self.requests.append((method, path, body))
        if self.keys and key not in self.keys:
            raise Refused(403 if key else 401)
        visible = self.keys.get(key)
        if path == "/collections":
            names = [own.name for own in self.client.get_collections().collections]
            return {"collections": [{"name": own} for own in names if visible is None or own in visible]}
        if path == "/snapshots":
            if visible is not None:
                raise Refused(403)
            return self._snapshots(None)
        name, rest = re.fullmatch(r"/collections/([^/]+)/?(.*)", path).groups()
        if not self.client.collection_exists(name := unquote(name)):
            raise Refused(404)
        return getattr(self, "_" + (rest.replace("/", "_") or "info"))(name, **body)

    def _info(self, name):
        info = self.client.get_collection(name)
        info.config.strict_mode_config = self.strict and models.StrictModeConfigOutput(**self.strict)
        info.config.params.sharding_method = models.ShardingMethod("custom" if self.shard_keys else "auto")
        return info

    def _snapshots(self, name):
        return [{"name": own, "size": 1} for own in self.snapshots.get(name, ())]

    def _aliases(self, name):
        return self.client.get_collection_aliases(name)

    def _cluster(self, name):
        shards = [
            {"shard_id": 0, "shard_key": own, "peer_id": 2, "state": "Active"} for own in self.shard_keys
        ]
        return {
            "peer_id": 1,
            "shard_count": 1,
            "local_shards": [],
            "remote_shards": shards,
            "shard_transfers": [],
        }

    def _points_count(self, name, exact):
        if exact and (self.strict or {}).get("search_allow_exact") is False:
            raise Refused(400)
        return self.client.count(name)

    def _points_scroll(self, name, limit, with_payload, with_vector, offset=None):
        if limit > (self.strict or {}).get("max_query_limit", limit):
            raise Refused(400)
        parts = {"with_payload": with_payload, "with_vectors": with_vector}
        points, following = self.client.scroll(name, limit=limit, offset=offset, **parts)
        return self.on_scroll({"points": points, "next_page_offset": following})

    def _points(self, name, ids, **_):
        return self.client.retrieve(name, ids)

    def _points_delete(self, name, points):
        return self.client.delete(name, points)

    def _points_payload(self, name, payload, points):
        return self.client.set_payload(name, payload, points)


@contextmanager
def serving():
    server = Server()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            path, status, headers = self.path.partition("?")[0], 200, {}
            try:
                if path == "/":
                    raise Refused(404)
                answer = {"result": server.answer(self.command, path, self.headers["api-key"], body)}
            except Refused as refusal:
                status, headers, answer = refusal.status, refusal.headers, {"status": {"error": "Refused."}}
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(to_json(answer))

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, args=[0.02]).start()
        server.url = f"http://127.0.0.1:{listening.server_port}"
        try:
            yield server
        finally:
            listening.shutdown()
