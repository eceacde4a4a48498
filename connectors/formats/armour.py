"""Reads a file that is base64 or hex from its first byte, and holds a container. It may be of any size."""

import binascii
from collections.abc import Iterator

from afterdelete.connectors.batches import CHUNK_BYTES, Stream
from afterdelete.connectors.formats.parts import Found, Opening
from afterdelete.connectors.formats.source import Source
from afterdelete.connectors.patterns import regex

URL_SAFE = bytes.maketrans(b"-_", b"+/")
_HEX, _BASE64 = regex(rb"[0-9a-fA-F\r\n]*+"), regex(rb"[\w+/\r\n-]*+")


def read(opening: Opening) -> Iterator[Found]:
    is_hex = bool(_HEX.fullmatch(opening.source.peek(4096)))
    yield Stream(opening.location.inside("hex" if is_hex else "base64"), _decoded(opening.source, is_hex))


def decoded_head(head: bytes) -> bytes:
    is_whole = len(head) >= 4096 and _BASE64.fullmatch(head)
    return b"".join(_decoded(Source([head]), bool(_HEX.fullmatch(head)))) if is_whole else b""


def _decoded(source: Source, is_hex: bool) -> Iterator[bytes]:
    """Up to the first other character. The rest stays in the source."""
    held, group = b"", 2 if is_hex else 4
    while (run := (_HEX if is_hex else _BASE64).match(source.peek(CHUNK_BYTES))) and run[0]:
        source.skip(run.end())
        letters = held + run[0].translate(URL_SAFE, b"\r\n")
        whole = len(letters) - len(letters) % group
        yield (binascii.a2b_hex if is_hex else binascii.a2b_base64)(letters[:whole])
        held = letters[whole:]
    if len(held) > 1:
        yield binascii.a2b_base64(held + b"==")
