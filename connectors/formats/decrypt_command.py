"""Pipes a stream through the store's own `decrypt` command."""

import os
import selectors
import signal
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, cast

from afterdelete.connectors.batches import CHUNK_BYTES, Reason, Unreadable

_FIX = "Run the store's `decrypt` command on it by hand. If it is not encrypted, narrow `decrypt_paths`."


def decrypted(chunks: Iterable[bytes], command: str, timeout: float) -> Iterator[bytes]:
    """What the command prints on standard error is dropped: it may quote the data or the key."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AFTERDELETE_")}
    with subprocess.Popen(
        command,
        shell=True,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
        start_new_session=True,
    ) as process:
        try:
            yield from _exchange(process, iter(chunks), timeout)
            code = process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise Unreadable(
                Reason.TIMEOUT, "The `decrypt` command was silent for longer than `timeout`.", _FIX
            ) from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    if code:
        raise Unreadable(Reason.ENCRYPTED, f"The `decrypt` command exited with {code}.", _FIX)


def _exchange(process: subprocess.Popen[bytes], chunks: Iterator[bytes], timeout: float) -> Iterator[bytes]:
    stdin, stdout = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
    os.set_blocking(stdin.fileno(), False)
    pending, given, taken = memoryview(b""), 0, 0
    with selectors.DefaultSelector() as selector:
        selector.register(stdin, selectors.EVENT_WRITE)
        selector.register(stdout, selectors.EVENT_READ)
        while selector.get_map():
            if not (ready := selector.select(timeout)):
                raise subprocess.TimeoutExpired("", timeout)
            for key, _ in ready:
                if key.fileobj is stdout:
                    if not (output := os.read(key.fd, CHUNK_BYTES)):
                        selector.unregister(stdout)
                    taken += len(output)
                    yield output
                elif pending or (pending := memoryview(next(filter(None, chunks), b""))):
                    try:
                        pending, given = pending[os.write(key.fd, pending) :], given + 1
                    except BrokenPipeError:
                        raise Unreadable(
                            Reason.ENCRYPTED, "The `decrypt` command did not read all of it.", _FIX
                        ) from None
                else:
                    selector.unregister(stdin)
                    stdin.close()
    if given and not taken and not process.wait(timeout):  # It may have written to a file.
        raise Unreadable(Reason.ENCRYPTED, "The `decrypt` command printed nothing.", _FIX)
