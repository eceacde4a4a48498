"""Keeps compiled templates as Python keeps compiled modules: for the process, and in `__pycache__`."""

import sys
import zlib
from contextlib import suppress
from pathlib import Path
from types import CodeType

import jinja2
from jinja2.bccache import Bucket

_PACKAGE = Path(__file__).parent


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Jinja compares a template's source. Our filters, our settings and its version shape the code too."""

    def __init__(self) -> None:
        super().__init__(str(_PACKAGE / "__pycache__"), f"template.%s.{sys.implementation.cache_tag}.cache")
        sources = b"".join(file.read_bytes() for file in sorted(_PACKAGE.glob("*.py")))
        self._makers = f"{jinja2.__version__} {zlib.crc32(sources)} "
        self._loaded: dict[str, CodeType | None] = {}

    def get_source_checksum(self, source: str) -> str:
        return super().get_source_checksum(self._makers + source)

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.code = self._loaded.get(bucket.checksum)
        if bucket.code is None:
            with suppress(Exception):  # A damaged file is compiled again.
                super().load_bytecode(bucket)
            self._loaded[bucket.checksum] = bucket.code

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._loaded[bucket.checksum] = bucket.code
        if not sys.dont_write_bytecode:
            with suppress(OSError):
                super().dump_bytecode(bucket)


COMPILED = _Compiled()
