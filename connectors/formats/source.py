"""A stream of chunks as a file that can be looked ahead in, and that ends quietly where it breaks off."""

from collections.abc import Iterable, Iterator

from afterdelete.connectors.batches import CHUNK_BYTES, Reason, Unreadable
from afterdelete.connectors.formats import limits


class Source:
    """So all that came before the damage is read. Whoever made it reports its `failure`."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._buffer, self._at, self._passed = b"", 0, 0
        self._has_ended = False
        self.failure: Unreadable | None = None

    def peek(self, size: int, start: int = 0) -> bytes:
        if len(self._buffer) - self._at < size and not self._has_ended:
            self._fill(size)
        return self._buffer[self._at + start : self._at + size]

    def read(self, size: int) -> bytes:
        data = self.peek(size)
        self._at += len(data)
        return data

    def readline(self) -> bytes:
        size = 256
        while (end := (ahead := self.peek(size)).find(b"\n")) < 0 and len(ahead) == size:
            size *= 2
        return self.read(end + 1 or len(ahead))

    def skip(self, size: int) -> None:
        """Over what was peeked at."""
        self._at += size

    def tell(self) -> int:
        return self._passed + self._at

    def take(self, size: int) -> Iterator[bytes]:
        while size > 0:
            if not (chunk := self.read(min(size, CHUNK_BYTES))):
                raise Unreadable(Reason.DAMAGED, "It ends early.")
            size -= len(chunk)
            yield chunk

    def rest(self) -> Iterator[bytes]:
        while self.peek(1):
            yield self.read(min(len(self._buffer) - self._at, CHUNK_BYTES))

    def skip_zeros(self) -> None:
        while (ahead := self.peek(1 << 16)) and not ahead[0]:
            self.skip(len(ahead) - len(ahead.lstrip(b"\0")))

    def _fill(self, size: int) -> None:
        parts = [self._buffer[self._at :]] if self._at < len(self._buffer) else []
        held = sum(map(len, parts))
        self._passed += self._at
        try:
            while held < size and (chunk := next(self._chunks, None)) is not None:
                parts.append(chunk)
                if (held := held + len(chunk)) > limits.VALUE_BYTES + CHUNK_BYTES and held < size:
                    raise limits.too_large("value", limits.VALUE_BYTES)
            self._has_ended = held < size
        except Unreadable as error:
            if error.retry or error.reason is Reason.LIMIT:
                raise
            self.failure = error
        finally:
            self._buffer, self._at = b"".join(parts), 0
