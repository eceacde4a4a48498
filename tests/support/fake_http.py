"""Serves a fake store on loopback."""

import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from support.quick import skip_if_quick

#: Entries on a page of a listing.
PAGE = 2


class Asked(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict


class Fake:
    def __init__(self):
        self.asked = []
        #: Takes what was asked, and may give a status, headers and a body in place of the store's.
        self.fault = lambda asked: None

    def answer(self, asked):
        raise NotImplementedError


def page_of(entries, token):
    """And the next token."""
    start = int(token or 0)
    return entries[start : start + PAGE], str(start + PAGE) if start + PAGE < len(entries) else None


def part_of(body, wanted, headers):
    if not wanted:
        return 200, headers, body
    start, end = map(int, re.fullmatch(r"bytes=(\d+)-(\d+)", wanted).groups())
    part = body[start : end + 1]
    return 206, headers | {"Content-Range": f"bytes {start}-{start + len(part) - 1}/{len(body)}"}, part


@contextmanager
def serving(fake):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url, headers = urlsplit(self.path), {name.lower(): value for name, value in self.headers.items()}
            asked = Asked(self.command, unquote(url.path), dict(parse_qsl(url.query, True)), headers)
            fake.asked.append(asked)
            status, headers, body = fake.fault(asked) or fake.answer(asked)
            body = body.encode() if isinstance(body, str) else body
            self.send_response_only(status)
            for header in ({"Content-Length": len(body)} | headers).items():
                self.send_header(*header)
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(body)

        do_DELETE = do_HEAD = do_POST = do_PUT = do_GET

    skip_if_quick()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        fake.port = server.server_port
        try:
            yield fake
        finally:
            server.shutdown()
