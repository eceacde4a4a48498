"""What must hold for any bytes, and inputs for a fuzzer to start from."""

import gzip
from pathlib import Path

from afterdelete.connectors import Location
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.containers import Frame, parts_of_stream
from afterdelete.connectors.formats.parts import Plain

from support.containers import CONTAINERS, ENCODINGS, ESCAPES
from support.inspecting import MATCHER
from support.people import CHINESE_NAME, EMAIL, NAME

#: A gap names the exception that it came from. These would be mistakes of ours, and not damage.
_OUR_MISTAKES = (
    "(AttributeError)",
    "(NameError)",
    "(UnboundLocalError)",
    "(RuntimeError)",
    "(IndexError)",
    "(TypeError)",
    "(KeyError)",
)
_TEXT = f"to {EMAIL}, {NAME}, {CHINESE_NAME}"
_SQL = b"""CREATE TABLE `t` (a int, `b` text, KEY k (a));\nINSERT INTO `t` VALUES (1,'a\\'b'),\n(2,0x1f);
INSERT INTO s.t (a, "b") VALUES (f(1, 'x'), 'a''b');\nCOPY t (a, b) FROM stdin;\n\\N\t\\\\x61\n\\.\n"""


def opens(data):
    for part, _ in parts_of_stream(Location("f"), [data], Frame(limits.Budget())):
        if isinstance(part, Plain):
            sum(map(len, part.chunks))
        assert not any(mistake in getattr(part, "detail", "") for mistake in _OUR_MISTAKES), part.detail


def matches(data):
    blobs = []
    for found in [*MATCHER.search(data, blobs), *blobs]:
        assert 0 <= found.start < found.end <= len(data)


def _wrapped(*names):
    return lambda: [
        CONTAINERS[name](inner) for name in names for inner in (_TEXT.encode(), gzip.compress(b"a"))
    ]


def _dumps():
    return [path.read_bytes() for path in (Path(__file__).parent.parent / "fuzz/seeds").iterdir()]


def _texts():
    texts = [escape(f"<p><b>a</b>{_TEXT}<br/>") for escape in ESCAPES.values()]
    return [
        *texts,
        *(encode(text) for encode in ENCODINGS.values() for text in [*texts, gzip.compress(texts[0])]),
    ]


TARGETS = {
    "pg_dump": (opens, _dumps),
    "sql": (opens, lambda: [_SQL]),
    "archives": (
        opens,
        _wrapped("zip", "tar", "gzip", "zlib", "bzip2", "xz or LZMA", "zstd", "LZ4", "framed Snappy"),
    ),
    "objects": (opens, _wrapped("pickle", "MessagePack", "mail or mbox")),
    "encodings": (matches, _texts),
}
