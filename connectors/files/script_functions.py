"""Removes files and rewrites lines, each only if it is still as it was read."""

import bz2
import gzip
import hashlib
import lzma
import os
import shutil
import tempfile
from collections.abc import Callable
from typing import IO, Any

#: By a line's number: its SHA-256, and what to put at which bytes of it. Nothing removes the line.
Edits = dict[int, tuple[str, list[tuple[int, int, bytes]]]]
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def fingerprint(path: str) -> str:
    if os.path.islink(path):
        return os.readlink(path)
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remove(path: str, expected: str) -> None:
    if not os.path.lexists(path):
        return
    if fingerprint(path) == expected:
        os.remove(path)
    else:
        print(f"Left alone, since it has changed: {path!r}")


def remove_folder(path: str) -> None:
    if os.path.isdir(path) and os.listdir(path):
        print(f"Left alone, since it is not empty: {path!r}")
    elif os.path.isdir(path):
        os.rmdir(path)


def copy_edited(source: IO[bytes], target: IO[bytes], edits: Edits) -> set[int]:
    """Returns the numbers of the lines that were changed."""
    done = set()
    for number, line in enumerate(source, 1):
        if number in edits and hashlib.sha256(line).hexdigest() == edits[number][0]:
            done.add(number)
            line = line if edits[number][1] else b""
            for start, end, new in sorted(edits[number][1], reverse=True):
                line = line[:start] + new + line[end:]
        target.write(line)
    return done


def rewrite(path: str, edits: Edits) -> None:
    if not os.path.exists(path):
        print(f"Not found. It may have been moved or rotated: {path!r}")
        return
    opener, path = OPENERS.get(os.path.splitext(path)[1].lower(), open), os.path.realpath(path)
    before = os.stat(path)
    with tempfile.TemporaryDirectory(dir=os.path.dirname(path)) as folder:
        draft = os.path.join(folder, os.path.basename(path))
        with opener(path, "rb") as source, opener(draft, "wb") as target:
            done = copy_edited(source, target, edits)
        shutil.copystat(path, draft)  # A backup expires by its time.
        if (os.stat(draft).st_uid, os.stat(draft).st_gid) != (before.st_uid, before.st_gid):
            os.chown(draft, before.st_uid, before.st_gid)
        with open(draft, "ab") as written:
            os.fsync(written.fileno())
        if (os.stat(path).st_size, os.stat(path).st_mtime_ns) != (before.st_size, before.st_mtime_ns):
            print(f"Left alone, since it is being written to: {path!r}")
            return
        if done:
            os.replace(draft, path)
    if left := sorted(edits.keys() - done):
        print(f"Left alone, since they have changed or were rewritten already: lines {left} of {path!r}")
