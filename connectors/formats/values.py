"""Writes nested values as text that reads like JSON, and sets aside the bytes in them that need opening."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from afterdelete.connectors.formats import cells
from afterdelete.connectors.patterns import regex

_UTF_32 = regex(rb"(?:..[\0-\2]\0)+", re.DOTALL)
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


class Pairs(dict[Any, Any]):
    """A map that keeps repeated and unhashable keys."""

    def __init__(self, pairs: Any) -> None:
        super().__init__()
        self._pairs = list(pairs)

    def items(self) -> Any:
        return self._pairs


class ArrayMemory(bytes):
    """The memory of an array whose numbers may be of any type."""


@dataclass
class Writer:
    #: Opens a type of the format's own, or returns it as it is.
    unwrap: Callable[[Any], Any] = lambda value: value
    blobs: list[bytes] = field(default_factory=list)

    def written(self, value: Any) -> bytes:
        value = self.unwrap(value)
        if isinstance(value, str):
            return b'"%s"' % value.translate(_ESCAPES).encode("utf-8", "surrogatepass")
        if isinstance(value, bytes | bytearray):
            return b'"%s"' % self._bytes(bytes(value), isinstance(value, ArrayMemory))
        if isinstance(value, Mapping):
            return b"{%s}" % b", ".join(
                b"%s: %s" % (self.written(k), self.written(v)) for k, v in value.items()
            )
        if isinstance(value, list | tuple):
            is_vector = len(value) >= 16 and all(
                type(number) is float and abs(number) < 1e6 for number in value
            )
            return b"[]" if is_vector else b"[%s]" % b", ".join(map(self.written, value))
        return b"null" if value is None else str(value).encode("utf-8", "replace")

    def cell(self, value: Any) -> bytes:
        """A value that fills a field needs no quotes, and is opened like any cell."""
        if isinstance(value, str):
            return value.encode("utf-8", "surrogatepass")
        return value if isinstance(value, bytes) else b"" if value is None else self.written(value)

    def _bytes(self, data: bytes, is_array: bool) -> bytes:
        if _UTF_32.fullmatch(data) and data.strip(b"\0"):  # NumPy's strings.
            return data + b"\n" + re.sub("\0+", "\n", data.decode("utf-32-le", "replace")).encode()
        if not cells.is_closed(data) and (is_array or not any(cells.unpacked(data))):
            return data
        self.blobs.append(data)
        return b""
