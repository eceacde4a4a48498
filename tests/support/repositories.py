"""Repositories that git itself writes."""

import hashlib
import os
import struct
import subprocess
import zlib

from support.people import filler

_SETTINGS = {
    **{f"GIT_{role}_NAME": "Team" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "team@example.com" for role in ("AUTHOR", "COMMITTER")},
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
}


def git(folder, *arguments, **options):
    command, environment = ["git", *map(str, arguments)], os.environ | _SETTINGS
    done = subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True, **options)
    return done.stdout.decode().strip()


def commit(folder, files, *options, message="Change the seed data"):
    """None removes a file. Returns the commit as a location names it."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "-m", message, *options)
    return f"commit {git(folder, 'rev-parse', 'HEAD')[:8]}"


def new_repository(folder, *options):
    folder.mkdir(exist_ok=True)
    git(folder, "init", "--template=", "--initial-branch=main", *options)
    return folder


def with_removed_line(folder, line, *options):
    """The version with the line is the middle one, which a pack keeps as a delta. Returns its commit."""
    new_repository(folder, *options)
    versions = [filler(100), [*filler(100), line], filler(200)]
    return [commit(folder, {"data/seed.csv": "\n".join(lines)}) for lines in versions][1]


def packed(folder):
    git(folder, "repack", "-adf")
    (pack,) = folder.glob(".git/objects/pack/*.pack")
    return pack.read_bytes()


def pack_of_deltas(factors):
    """Each delta repeats the version before it so many times, and adds a letter."""

    def size(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + size(number >> 7)

    def entry(kind, content, base=b""):
        header = bytes([128 | kind << 4 | len(content) & 15]) + size(len(content) >> 4)
        return header + base + zlib.compress(content)

    entries, length = [entry(3, b"a b\n" * 16)], 64
    for factor in factors:
        starts = range(0, min(length, 1 << 27), 1 << 23)
        copies = b"".join(b"\xff" + struct.pack("<II", at, min(length - at, 1 << 23))[:7] for at in starts)
        delta = size(length) + size(length := factor * length + 1) + copies * factor + b"\1a"
        entries.append(entry(6, delta, bytes([len(entries[-1])])))
    data = b"PACK" + struct.pack(">II", 2, len(entries)) + b"".join(entries)
    return data + hashlib.sha1(data).digest()
