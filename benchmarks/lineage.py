"""What a scan with a snapshot finds after faulty deletions, and its time beside a plain scan's.

Run from the checkout, on Linux: .venv/bin/python benchmarks/lineage.py
"""

import argparse
import gzip
import json
import os
import random
import secrets
import sqlite3
import sys
import tempfile
import uuid
from collections import Counter
from contextlib import closing
from pathlib import Path

import chromadb
import numpy as np
from measuring import measure

BATCH, DIMENSIONS, EACH = 5000, 384, 3
GREETING = "Thank you for getting in touch with us today, we will look into this and come back to you soon."
SCHEMA = """create table plans(id integer primary key, title);
    create table users(id integer primary key, email, name, plan_id references plans);
    create table orders(id integer primary key, user_id references users, placed);
    create table parcels(id integer primary key, order_id references orders, address);
    create table history(id integer primary key, memory_id, event);
    insert into plans values (1, 'free')"""
CONFIG = """[stores.shop]\nkind = "sql"\nurl = "sqlite:///shop.db"
[stores.memory]\nkind = "chroma"\npath = "chroma"
[stores.exports]\nkind = "files"\npath = "exports"
"""
#: Each way to fail, and where it leaves a record. Everyone has such records, and they name nobody.
FAULTS = {"order": "orders", "parcel": "parcels", "history": "history", "text": "training", "vector": "cache"}


class Company:
    def __init__(self, folder, people):
        self.folder, self.pick, self.vectors = folder, random.Random(0), np.random.default_rng(0)
        self.words = [
            "".join(self.pick.choices("abcdefghiklmnoprstu", k=self.pick.randint(2, 9))) for _ in range(3000)
        ]
        self.db = sqlite3.connect(folder / "shop.db")
        self.db.executescript(SCHEMA)
        client = chromadb.PersistentClient(
            str(folder / "chroma"), chromadb.Settings(anonymized_telemetry=False)
        )
        settings = {"embedding_function": None, "configuration": {"hnsw": {"ef_construction": 16}}}
        self.memories, self.cache = (
            client.create_collection(name, **settings) for name in ("memories", "cache")
        )
        self.lines, self.memory_ids = {}, {}
        for first in range(0, people, BATCH):
            self.sign_up(range(first + 1, min(first + BATCH, people) + 1), "person")

    def sign_up(self, numbers, word):
        """Person n has the user, history row, line and cached vector n, and orders and parcels from 3n."""
        texts = [self.pick.choices(self.words, k=30) for _ in numbers]
        vectors = self.vectors.normal(size=(len(numbers), DIMENSIONS)).astype("float32")
        for n, text in zip(numbers, texts, strict=True):
            self.memory_ids[n] = str(uuid.UUID(int=self.pick.getrandbits(128), version=4))
            self.db.execute(
                "insert into users values (?, ?, ?, 1)", [n, f"{word}{n}@example.com", f"Test {word}{n}"]
            )
            self.db.execute("insert into history values (?, ?, 'ADD')", [n, self.memory_ids[n]])
            for row in rows_of(n):
                self.db.execute(
                    "insert into orders values (?, ?, ?)", [row, n, str(self.pick.getrandbits(40))]
                )
                address = " ".join(self.pick.choices(self.words, k=3))
                self.db.execute("insert into parcels values (?, ?, ?)", [row, row, address])
            start = self.pick.randint(0, 15)
            self.lines[n] = json.dumps({"text": f"{GREETING} Summary: {' '.join(text[start : start + 15])}"})
        self.db.commit()
        self.memories.add(
            [self.memory_ids[n] for n in numbers],
            vectors,
            [{"user_id": n, "email": f"{word}{n}@example.com"} for n in numbers],
            [f"{GREETING} {' '.join(text)}" for text in texts],
        )
        self.cache.add(list(map(str, numbers)), vectors / np.linalg.norm(vectors, axis=1)[:, None])
        self.export()

    def export(self):
        (self.folder / "exports").mkdir(exist_ok=True)
        (self.folder / "exports/training.gz").write_bytes(
            gzip.compress("\n".join(self.lines.values()).encode())
        )

    def erase(self, n, faults):
        """Returns what is left, as places and keys."""
        steps = {
            "order": lambda: self.db.execute("delete from orders where user_id = ?", [n]),
            "parcel": lambda: self.db.execute("delete from parcels where id / ? = ?", [EACH, n]),
            "history": lambda: self.db.execute("delete from history where id = ?", [n]),
            "text": lambda: self.lines.update({n: "{}"}),
            "vector": lambda: self.cache.delete([str(n)]),
        }
        self.db.execute("delete from users where id = ?", [n])
        self.memories.delete([self.memory_ids[n]])
        for name in steps.keys() - faults:
            steps[name]()
        return {(FAULTS[f], key) for f in faults for key in (rows_of(n) if f in ("order", "parcel") else [n])}


def rows_of(n):
    return range(EACH * n, EACH * (n + 1))


def compare(report, left):
    """Live findings, record by record. Chroma's files hold every subject, and are not counted."""
    seen, wrong = set(), 0
    for finding in (finding for finding in report["findings"] if finding["depth"] == "live"):
        place = finding["location"].split()[0].removesuffix(".gz")
        own = {(finding["request"], place, int(key)) for key in [*finding["row_keys"], *finding["lines"]]}
        seen |= own & left if finding["status"] == "fail" else set()
        wrong += finding["count"] + finding["more_to_review"] - len(own & left)
    return seen, wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=20_000)
    parser.add_argument("--subjects", type=int, default=200)
    arguments, os.environ["AFTERDELETE_KEY"] = parser.parse_args(), secrets.token_hex(32)
    with (
        tempfile.TemporaryDirectory() as name,
        closing((company := Company(Path(name), arguments.people)).db),
    ):
        folder, pick = Path(name), company.pick
        subjects = pick.sample(range(1, arguments.people + 1), arguments.subjects)
        (folder / "c.toml").write_text(CONFIG)
        rows = (f"R{n},person{n}@example.com" for n in subjects)
        (folder / "r.csv").write_text("\n".join(["request_id,email", *rows]))

        def run(command, *more):
            files = "--config", folder / "c.toml", "--requests", folder / "r.csv"
            return measure(sys.executable, "-m", "afterdelete.auditor", command, *files, *more)

        taking, code, taking_peak = run("snapshot", "--out", folder / "snapshot")
        if code:
            sys.exit("The snapshot failed.")
        # A fifth are erased well, and each of their keys is given to a newcomer.
        clean, left = subjects[::5], set()
        for n in subjects:
            faults = set() if n in clean else set(pick.sample(sorted(FAULTS), pick.randint(1, 3)))
            left |= {(f"R{n}", *record) for record in company.erase(n, faults)}
        company.sign_up(clean, "newcomer")
        plain, _, _ = run("scan", "--out", folder / "plain")
        seconds, _, peak = run("scan", "--snapshot", folder / "snapshot", "--out", folder / "out")
        report, size = (
            json.loads((folder / "out/report.json").read_text()),
            (folder / "snapshot").stat().st_size,
        )
    seen, wrong = compare(report, left)
    found, planted = (Counter(place for _, place, _ in records) for records in (seen, left))
    print("Found:", ", ".join(f"{found[place]} of {planted[place]} in {place}" for place in FAULTS.values()))
    print(f"In all {len(seen)} of {len(left)}. Of other people: {wrong}. Gaps: {len(report['gaps'])}.")
    print(f"Snapshot: {taking:.1f} s, {taking_peak:.0f} MB of memory, a file of {size / 1e3:,.0f} kB")
    print(
        f"Scan: {seconds:.1f} s and {peak:.0f} MB, against {plain:.1f} s without it: {seconds / plain:.2f}×"
    )
    sys.exit(len(seen) < 0.99 * len(left) or wrong > 0 or bool(report["gaps"]))


if __name__ == "__main__":
    main()
