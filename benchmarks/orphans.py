"""An orphan rule over SQL rows and Chroma records at three sizes, beside a script that joins their ids.

Run from the checkout, on Linux: .venv/bin/python benchmarks/orphans.py
"""

import argparse
import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import chromadb
import numpy as np
from measuring import measure

LIMIT_MB, BATCH = 1000, 5000
CONFIG = """
stores.app = { kind = "sql", url = "sqlite:///app.db" }
stores.memory = { kind = "chroma", path = "chroma" }

[[rules]]
kind = "orphans"
store = "memory"
table = "memories"
column = "message_id"
parent_store = "app"
parent_table = "messages"
"""
PEER = f"""import chromadb, sqlite3, sys
ids = {{row[0] for row in sqlite3.connect(sys.argv[1] + '/app.db').execute('select id from messages')}}
client = chromadb.PersistentClient(sys.argv[1] + '/chroma', chromadb.Settings(anonymized_telemetry=False))
memories = client.get_collection('memories')
offsets = range(0, memories.count(), {BATCH})
pages = (memories.get(limit={BATCH}, offset=at, include=['metadatas']) for at in offsets)
print(sum(own['message_id'] not in ids for page in pages for own in page['metadatas']))"""


def grow(folder, start, end):
    """There is a record for every fifth row, and one record in a thousand has lost its row."""
    with closing(sqlite3.connect(folder / "app.db")) as db, db:
        db.execute("create table if not exists messages(id text primary key, user_id, body)")
        rows = (
            (f"message-{n}", n % 20_000, "asked about a parcel " * 5) for n in range(start, end) if n % 5000
        )
        db.executemany("insert into messages values (?, ?, ?)", rows)
    client = chromadb.PersistentClient(folder / "chroma", chromadb.Settings(anonymized_telemetry=False))
    settings = {"hnsw": {"ef_construction": 16}}
    memories = client.get_or_create_collection("memories", embedding_function=None, configuration=settings)
    for first in range(start, end, 5 * BATCH):
        numbers = range(first, min(first + 5 * BATCH, end), 5)
        memories.add(
            ids=[f"memory-{n}" for n in numbers],
            documents=["prefers calls in the morning"] * len(numbers),
            metadatas=[{"message_id": f"message-{n}"} for n in numbers],
            embeddings=np.random.default_rng(first).random((len(numbers), 8), "float32"),
        )
    client.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows, built = parser.parse_args().rows, 0
    print(
        "| Rows | Records | Orphans | Time | Memory | The script's time | Time ratio |\n" + "|---" * 7 + "|"
    )
    with tempfile.TemporaryDirectory() as name:
        (config := Path(name, "c.toml")).write_text(CONFIG)
        for size in (rows // 4, rows // 2, rows):
            grow(Path(name), built, built := size)
            command = sys.executable, "-m", "afterdelete.auditor", "check", "--config", config
            seconds, _, peak = measure(*command, "--out", f"{name}/out")
            report = json.loads(Path(name, "out/report.json").read_bytes())
            peer, code, _ = measure(sys.executable, "-c", PEER, name)
            orphans = report["rules"][0]["breaches"]
            if code or report["gaps"] or orphans != len(range(0, size, 5000)) or peak > LIMIT_MB:
                sys.exit(f"It found {orphans} orphans in {peak:.0f} MB, with the gaps {report['gaps']}.")
            cells = (
                f"{size:,}",
                f"{size // 5:,}",
                orphans,
                f"{seconds:.1f} s",
                f"{peak:.0f} MB",
                f"{peer:.1f} s",
            )
            print("|", *(f"{cell} |" for cell in cells), f"{seconds / peer:.2f}× |", flush=True)


if __name__ == "__main__":
    main()
