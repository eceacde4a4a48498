"""A TCP proxy on loopback that stands between an audit and a test's own server, and misbehaves."""

import socket
import threading
from contextlib import contextmanager, suppress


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
