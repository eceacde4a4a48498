"""Servers on loopback that keep what is posted to them."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from support.quick import skip_if_quick


@contextmanager
def serving(answer):
    """`answer(request, body)` gives a status and a JSON value."""
    skip_if_quick()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, value = answer(
                self, json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
            )
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

        do_POST = do_PATCH = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def receiver():
    def answer(request, body):
        if body and server.status == 200:
            server.received.append(body)
        return server.status if body else 200, {}

    with serving(answer) as server:
        server.status, server.received, server.url = 200, [], server.url + "/invented-secret-path"
        yield server


@contextmanager
def github(comments):
    """The comments of pull request 5, as a workflow's token sees them."""

    def answer(request, body):
        url, issues = urlsplit(request.path), "/repos/example/shop/issues"
        if request.headers["Authorization"] != "Bearer invented-token" or url.path == "/user":
            return 403, {}
        if (request.command, url.path) == ("GET", f"{issues}/5/comments"):
            size, page = (int(parse_qs(url.query)[key][0]) for key in ("per_page", "page"))
            return 200, comments[(page - 1) * size : page * size]
        if (request.command, url.path) == ("POST", f"{issues}/5/comments"):
            comments.append({"id": len(comments), "user": {"type": "Bot"}} | body)
            return 201, {}
        comments[int(url.path.removeprefix(f"{issues}/comments/"))].update(body)
        return 200, {}

    with serving(answer) as server:
        yield server.url
