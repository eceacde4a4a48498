"""CPU time and peak memory on large git packs, beside git unpacking them, and on bombs in git and documents.

Run from the checkout, on Linux: PYTHONPATH=tests .venv/bin/python benchmarks/git_and_documents.py
"""

import gzip
import json
import random
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from measuring import measure_cpu

from support.documents import compound
from support.repositories import git, new_repository, pack_of_deltas

PLANTED = "planted.subject@example.org"
LIMIT_SECONDS = 300


def edits(pick):
    """Many small files, of which each commit changes three."""
    files = {}
    for _ in range(20_000):
        names = [f"src/{number % 50}/{number}.txt" for number in pick.sample(range(2000), 3)]
        for name in names:
            lines = files.setdefault(
                name, [b"parcel %d is late\n" % pick.randrange(10**6) for _ in range(200)]
            )
            lines[pick.randrange(200)] = b"buyer%d@example.com\n" % pick.randrange(10**6)
        yield {name: b"".join(files[name]) for name in names}


def exports(pick):
    """Large files that share nothing."""
    for number in range(20):
        rows = (b"%d,buyer%d@example.com\n" % (row, pick.randrange(10**9)) for row in range(1_500_000))
        yield {f"export{number}.csv": b"".join(rows)}


def repository(folder, commits):
    new_repository(folder, "--bare")
    git(folder, "config", "core.bigFileThreshold", "10m")
    git(folder, "config", "core.compression", "1")
    with subprocess.Popen(["git", "fast-import", "--quiet"], cwd=folder, stdin=subprocess.PIPE) as importer:
        for number, files in enumerate(commits):
            importer.stdin.write(
                b"commit refs/heads/main\ncommitter T <t@example.com> %d +0000\ndata 0\n" % number
            )
            for name, data in ({"seed.txt": PLANTED.encode() if number == 5 else b""} | files).items():
                importer.stdin.write(b"M 644 inline %s\ndata %d\n%s\n" % (name.encode(), len(data), data))
    git(folder, "repack", "-adf")
    counts = dict(line.split(": ") for line in git(folder, "count-objects", "-v").splitlines())
    sizes = git(folder, "cat-file", "--batch-all-objects", "--batch-check=%(objectsize)").split()
    stored, unpacked = int(counts["size-pack"]) / 1e3, sum(map(int, sizes)) / 1e6
    return f"{len(sizes):,} objects, {stored:,.0f} MB, {unpacked:,.0f} MB unpacked"


def bombs():
    yield "Deltas that each double their base", pack_of_deltas([2] * 40)
    yield "1,000 deltas of 67 MB each", pack_of_deltas([2] * 20 + [1] * 1000)
    zeros = zlib.compressobj()
    loose = zeros.compress(b"blob %d\0" % (2 * 10**9)) + b"".join(
        zeros.compress(bytes(10**8)) for _ in range(20)
    )
    yield "A loose object of 2 GB", loose + zeros.flush()
    yield "RTF of 20 million groups, in gzip", gzip.compress(rb"{\rtf1 " + rb"{\* a}" * 20 * 10**6 + b"}")
    yield (
        "A slide's object of 2 GB",
        compound({"PowerPoint Document": struct.pack("<HHII", 0x10, 0x1011, len(loose) + 4, 1) + loose}),
    )


def scan(store, out):
    command = [sys.executable, "-m", "afterdelete.auditor", "scan", "--store", store, "--email", PLANTED]
    seconds, peak, has_ended = measure_cpu(*command, "--out", out, limit=LIMIT_SECONDS)
    if not has_ended:
        sys.exit(f"A scan was ended after {seconds:.0f} s, at {peak:.0f} MB.")
    report = json.loads((out / "report.json").read_text())
    return seconds, peak, len(report["findings"]), {gap["reason"] for gap in report["gaps"]}


def main():
    holds = True
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print("| Bomb | Its size | Memory | CPU time until the gap `limit` |\n|---|---|---|---|")
        for title, data in bombs():
            (folder / "bomb").write_bytes(data)
            seconds, peak, _, gaps = scan(folder / "bomb", folder / "out")
            holds &= "limit" in gaps
            print(f"| {title} | {len(data) / 1e3:,.0f} kB | {peak:.0f} MB | {seconds:.0f} s |", flush=True)
        print("\n| Pack | Memory | CPU time | `git cat-file`'s | Ratio |\n|---|---|---|---|---|")
        for commits in (edits, exports):
            title = repository(store := folder / commits.__name__, commits(random.Random(1)))
            unpack = ["git", "-C", store, "cat-file", "--batch-all-objects", "--unordered", "--batch"]
            peer, _, _ = measure_cpu(*unpack, limit=LIMIT_SECONDS)
            seconds, peak, findings, gaps = scan(store, folder / "out")
            holds &= (findings, gaps) == (1, set())
            print(
                f"| {title} | {peak:.0f} MB | {seconds:.0f} s | {peer:.1f} s | {seconds / peer:.0f}× |",
                flush=True,
            )
    sys.exit(0 if holds else "A scan missed the subject, or had other gaps than expected.")


if __name__ == "__main__":
    main()
