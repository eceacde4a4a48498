"""What a scan costs besides its bytes: to start, for each file, and for each record with a match.

Run from the checkout, on Linux: .venv/bin/python benchmarks/overheads.py
"""

import argparse
import csv
import json
import resource
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

EMAIL, NAME = "planted.subject@example.org", "Test Planted"
LIBRARIES = "import hyperscan, jinja2, numpy, rich.table, typer; from pydantic import BaseModel, TypeAdapter"
READ = "import pathlib, sys\nfor file in pathlib.Path(sys.argv[1]).glob('*/*'): file.read_bytes()"


def cost(command):
    """Seconds on the clock, and those of all its processes on the CPU."""
    started, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, capture_output=True, check=False)
    return time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


class Bench:
    def __init__(self, folder, runs):
        self.folder, self.runs = folder, runs

    def scan(self, path, email=EMAIL, name=NAME):
        store = f'kind = "files"\npath = "{path}"'
        store = f'kind = "sql"\nurl = "sqlite:///{path}"' if path.suffix == ".db" else store
        (config := self.folder / "c.toml").write_text(f"[stores.s]\n{store}")
        options = "--config", config, "--email", email, "--name", name, "--out", self.folder / "out"
        return [sys.executable, "-m", "afterdelete.auditor", "scan", *options]

    def row(self, work, ours, records, peer, theirs):
        def median(command):
            return map(statistics.median, zip(*(cost(command) for _ in range(self.runs)), strict=True))

        (_, their_cpu), (seconds, cpu) = median(theirs), median(ours)
        report = json.loads((self.folder / "out/report.json").read_bytes())
        if report["gaps"] or {finding["count"] for finding in report["findings"]} != {records}:
            sys.exit(f"{work}: the scan did not find what was planted.")
        print(f"| {work} | {seconds:.2f} s | {cpu:.2f} s | {peer} | {cpu / their_cpu:.1f}× |", flush=True)

    def start(self):
        (file := self.folder / "note.txt").write_text(f"Write to {EMAIL}.")
        cost(ours := self.scan(file))  # So that Python has its bytecode.
        self.row("One small file", ours, 1, "Importing its libraries", [sys.executable, "-c", LIBRARIES])

    def files(self, count):
        for number in range(count):
            file = self.folder / f"tiny/{number // 1000}/note-{number}.json"
            file.parent.mkdir(parents=True, exist_ok=True)
            email = f"buyer{number}@example.com" if number else EMAIL
            file.write_text(json.dumps({"email": email, "text": f"asked about parcel {number}"}))
        time.sleep(2)  # A file that has just been written is read twice.
        peer = [sys.executable, "-c", READ, self.folder / "tiny"]
        self.row(f"{count:,} tiny files", self.scan(self.folder / "tiny"), 1, "Reading them in Python", peer)

    def rows(self, count):
        titles = "id", "email", "name", "note"
        for what, name in (("An address", ""), ("An address and a name", NAME)):
            rows = [(number, EMAIL, name, f"opened page {number}") for number in range(1, count + 1)]
            with closing(sqlite3.connect(database := self.folder / f"{len(name)}.db")) as db, db:
                db.execute("create table events(id integer primary key, email, name, note)")
                db.executemany("insert into events values (?, ?, ?, ?)", rows)
            with open(table := self.folder / "events.csv", "w", newline="") as file:
                csv.writer(file).writerows([titles, *rows])
            for where, path in (("SQLite", database), ("CSV", table)):
                peer = "A scan for someone else", self.scan(path, "absent@example.org", "Test Absent")
                self.row(f"{what} in each of {count:,} rows of {where}", self.scan(path), count, *peer)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    print("| Work | Time | CPU time | Peer | CPU time ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        bench = Bench(Path(name), arguments.runs)
        bench.start()
        bench.files(arguments.files)
        bench.rows(arguments.rows)


if __name__ == "__main__":
    main()
