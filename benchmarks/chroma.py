"""An audit of a large Chroma folder at every depth, beside paging through it with Chroma's client.

Run from the checkout, on Linux: .venv/bin/python benchmarks/chroma.py
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import measure

LIMIT_MB = 1000
BATCH, SUBJECTS = 5000, 100
PLANTED = "planted.subject@example.org"
WORDS = """asked about parcel invoice refund prefers morning calls moved house last spring wants paper copies
    allergic nuts renewed plan twice complained late delivery thanked support team travels often""".split()  # noqa: SIM905
OPEN = """import chromadb, sys
client = chromadb.PersistentClient(sys.argv[1], chromadb.Settings(anonymized_telemetry=False))
memories = client.get_collection('memories')
"""
PAGE = f"""{OPEN}for offset in range(0, memories.count(), {BATCH}):
    memories.get(limit={BATCH}, offset=offset, include=['documents', 'metadatas', 'embeddings'])"""


def build(path, records, dimensions):
    """One record in a hundred is deleted. So is the subject's, long enough ago to have left the log."""
    import chromadb

    client = chromadb.PersistentClient(path, chromadb.Settings(anonymized_telemetry=False))
    # The graph's quality changes no file's layout, and the default takes ten times as long to build.
    settings = {"hnsw": {"ef_construction": 16}}
    memories = client.create_collection("memories", embedding_function=None, configuration=settings)
    pick, vectors = random.Random(0), np.random.default_rng(0)
    for first in range(0, records, BATCH):
        numbers = range(first, min(first + BATCH, records))
        texts = [f"buyer{n}@example.com {' '.join(pick.choices(WORDS, k=25))}" for n in numbers]
        texts[0] += f" {PLANTED}" * (first == 0)
        memories.add(
            ids=[f"m{n}" for n in numbers],
            documents=texts,
            metadatas=[{"user_id": f"buyer_{n % 20_000}", "topic": pick.choice(WORDS)} for n in numbers],
            embeddings=vectors.normal(size=(len(numbers), dimensions)).astype("float32"),
        )
    memories.delete(ids=[f"m{n}" for n in range(0, records, 100)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=200_000)
    parser.add_argument("--dimensions", type=int, default=384)
    parser.add_argument("--build", help="only build the store, in this folder")
    arguments = parser.parse_args()
    if arguments.build:
        return build(arguments.build, arguments.records, arguments.dimensions)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([sys.executable, *sys.argv, "--build", folder / "chroma"], check=True)
        size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        copy = shutil.copytree(folder / "chroma", folder / "copy")  # The client writes to what it opens.
        peer_seconds, code, peer_peak = measure(sys.executable, "-c", PAGE, copy)
        if code:
            sys.exit("Paging failed.")
        absent = [f"gone{n}@example.com,Gone Person{n}" for n in range(SUBJECTS - 1)]
        (folder / "requests.csv").write_text("\n".join(["email,name", *absent, PLANTED]))
        (folder / "c.toml").write_text(
            '[stores.memory]\nkind = "chroma"\npath = "chroma"\ndepth = "remnant"\n'
        )
        files = [
            "--config",
            folder / "c.toml",
            "--requests",
            folder / "requests.csv",
            "--out",
            folder / "out",
        ]
        seconds, _, peak = measure(sys.executable, "-m", "afterdelete.auditor", "scan", *files)
        report = json.loads((folder / "out/report.json").read_text())
    places = {finding["location"] for finding in report["findings"]}
    if report["gaps"] or "chroma.sqlite3 › full-text index" not in places:
        sys.exit(f"The scan did not read everything and find the deleted subject: {report['gaps']}")
    print("| Store | Memory | Time | The client's memory | Its time | Time ratio |")
    print("|---|---|---|---|---|---|")
    title = f"{arguments.records:,} records of {arguments.dimensions} dimensions, {size / 1e6:,.0f} MB"
    cells = [f"{peak:.0f} MB", f"{seconds:.1f} s", f"{peer_peak:.0f} MB", f"{peer_seconds:.1f} s"]
    print("|", " | ".join([title, *cells, f"{seconds / peer_seconds:.2f}×"]), "|")
    return sys.exit(peak >= LIMIT_MB)


if __name__ == "__main__":
    main()
