"""SQLite files that keep what is deleted, and what a reader finds in them."""

import io
import shlex
import sqlite3
import subprocess
import tarfile
from contextlib import closing

from support.inspecting import as_file, findings_of, tally_of
from support.people import COMMAND


def connect(path, *pragmas):
    db = sqlite3.connect(path, isolation_level=None)
    for pragma in ("secure_delete = off", "synchronous = off", *pragmas):
        db.execute(f"pragma {pragma}")
    return db


def store_of(path, **options):
    return {"kind": "sql", "url": f"sqlite:///{path}", **options}


def inside(path):
    """The depth, place and kind of each certain finding, with the file and its logs read from an archive."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for file in path.parent.glob(path.name + "*"):
            if not file.name.endswith("-shm"):
                archive.add(file, file.name)
    tally = tally_of(as_file(packed.getvalue()))
    assert not tally.gaps
    found = findings_of(tally).items()
    return {(key.depth, key.location.split(" › ", 2)[2], key.kind) for key, own in found if own.failing}


def depths(path):
    return {depth for depth, _, _ in inside(path)}


def holds(path, text):
    return any(text.encode() in file.read_bytes() for file in path.parent.glob(path.name + "*"))


def follow_sql(path, finding):
    with closing(connect(path)) as db:
        for step in finding.steps:
            db.execute(step).fetchall()


def follow_shell(finding):
    for step in finding.steps:
        subprocess.run(f'afterdelete() {{ {shlex.join(COMMAND)} "$@"; }}; {step}', shell=True, check=True)
