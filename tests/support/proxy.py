"""Proxies on loopback that stand between an audit and a test's own server, and misbehave."""

import socket
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Proxy:
    """`fault(sent)` is asked before each piece of a response. It answers "cut", "hang" or None."""

    def __init__(self, target_port, fault=None, refuse=None):
        self.requests = bytearray()
        self.sent = 0
        self._target, self._fault, self._refuse = target_port, fault, refuse
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.port = self._listener.getsockname()[1]

    def serve(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self._target))
                self._sockets += [client, server]
                for pump in (self._up, self._down):
                    threading.Thread(target=pump, args=[client, server], daemon=True).start()

    def _up(self, client, server):
        with suppress(OSError):
            while data := client.recv(65536):
                self.requests += data
                if self._refuse and (response := self._refuse(data)):
                    client.sendall(response)
                    break
                server.sendall(data)
        _shut(server)

    def _down(self, client, server):
        with suppress(OSError):
            while data := server.recv(65536):
                fault = self._fault and self._fault(self.sent)
                if fault == "hang":
                    return
                if fault == "cut":
                    break
                self.sent += len(data)
                client.sendall(data)
        _shut(client, server)

    def close(self):
        _shut(*self._sockets)
        for each in self._sockets:
            each.close()


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


def once_after(size, fault="cut"):
    left = [fault]
    return lambda sent: left.pop() if sent > size and left else None


def always_after(size, fault="cut"):
    return lambda sent: fault if sent > size else None


def http(status, body=""):
    head = f"HTTP/1.1 {status} No\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    return (head + body).encode()


@contextmanager
def proxy_to(port, **behaviour):
    proxy = Proxy(port, **behaviour)
    threading.Thread(target=proxy.serve, daemon=True).start()
    try:
        yield proxy
    finally:
        proxy.close()


@dataclass
class Exchange:
    """A request and its answer. The headers' names are in lower case."""

    method: str
    path: str
    asked: bytes
    status: int
    headers: dict
    body: bytes
    #: The connection ends after so many bytes of the body.
    cut_at: int | None = None


@contextmanager
def rewriting(port, rewrite):
    """`rewrite(exchange)` may change each answer, which then goes out well-formed. Gives the port."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(HTTPConnection("127.0.0.1", port)) as server:
                server.request(self.command, self.path, asked, dict(self.headers))
                answer = server.getresponse()
                headers = {name.lower(): value for name, value in answer.getheaders()}
                exchange = Exchange(self.command, self.path, asked, answer.status, headers, answer.read())
            rewrite(exchange)
            exchange.headers.pop("transfer-encoding", None)
            if self.command != "HEAD":
                exchange.headers["content-length"] = len(exchange.body)
            self.send_response_only(exchange.status)
            for header in (exchange.headers | {"connection": "close"}).items():
                self.send_header(*header)
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(exchange.body[: exchange.cut_at])

        do_DELETE = do_HEAD = do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield proxy.server_port
        finally:
            proxy.shutdown()
