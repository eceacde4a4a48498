"""Recall in a large memory beside a bare Chroma query with the same filter, then forgetting and compacting.

Run from the checkout: .venv/bin/python benchmarks/memory_recall.py
The embedder is a table lookup, so that neither side's time is a model's.
"""

import argparse
import random
import statistics
import tempfile
import time
import uuid
from functools import partial

import chromadb
import numpy as np
from speed import words

from afterdelete.memory import Memory, schema
from afterdelete.memory.access import Access
from afterdelete.memory.recalling import CANDIDATES
from afterdelete.memory.vectors import as_cell, embedded
from afterdelete.memory.words import digest_of

VOCABULARY = sorted(set(words(20_000, 7)))
ROWS = {word: row for row, word in enumerate(VOCABULARY)}
TABLE = np.random.default_rng(0).normal(size=(len(VOCABULARY), 384)).astype("float32")
QUERIES, BATCH = 200, 5000


def embed(texts):
    return [TABLE[[ROWS.get(word, len(word)) for word in text.split()]].sum(axis=0) for text in texts]


def fill(memory, collection, count):
    """A tenth is one team's, and the rest is 100 to a user. In a few transactions, to save ten minutes."""
    pick, now, rows = random.Random(0), time.time(), []
    for number in range(count):
        owner, text = f"user-{number // 100}", " ".join(pick.choices(VOCABULARY, k=12))
        scope = "user" if number % 10 else "team:all"
        space = Access.of(owner, (), "all", None, None, 0).spaces[scope]
        row = {"key": str(uuid.uuid4()), "kind": "memory", "state": "active", "source": "user", "text": text}
        row |= {"owner": owner, "scope": scope, "space": space, "digest": digest_of(text)}
        rows.append(row | {"created_at": now, "updated_at": now})
    # Users write in turns, so nobody's rows lie together in the file.
    pick.shuffle(rows)
    for start in range(0, count, BATCH):
        batch = rows[start : start + BATCH]
        vectors = embedded(embed, [row["text"] for row in batch])
        with memory._core.database.change() as change:
            cells = [row | {"vector": as_cell(vector)} for row, vector in zip(batch, vectors, strict=True)]
            change.db.execute(schema.records.insert(), cells)
        if collection:
            collection.add([row["key"] for row in batch], vectors, [{"space": row["space"]} for row in batch])
    return rows


def timed(call):
    started = time.perf_counter()
    result = call()
    return time.perf_counter() - started, result


def recall(memory, collection, rows, teams):
    pick, ours, bare, hits = random.Random(1), [], [], 0
    for row in pick.sample([row for row in rows if row["scope"] == "user"], QUERIES):
        user, query = memory.user(row["owner"], teams=teams), " ".join(row["text"].split()[:4])
        spaces = list(user._access.spaces.values())
        where = {"space": {"$in": spaces} if teams else spaces[0]}
        search = partial(
            collection.query, embed([query]), n_results=CANDIDATES, where=where, include=["distances"]
        )
        calls = [(ours, partial(user.recall, query)), (bare, search)]
        for times, call in pick.sample(calls, 2):  # Either may warm a cache for the other.
            seconds, found = timed(call)
            times.append(seconds)
            hits += times is ours and found[0].record.text == row["text"]
    ours, bare = (statistics.median(times) * 1000 for times in (ours, bare))
    return f"{ours:.1f} ms | {bare:.1f} ms | {ours / bare:.2f}× | {hits} of {QUERIES}"


def forget(memory):
    one, other = memory.user("user-1"), memory.user("user-2")
    print("\n| For a person with 100 memories | Time |\n|---|---|")
    seconds, _ = timed(lambda: one.forget(one.plan(everything=True), audit=False))
    print(f"| Forgetting, without an audit | {seconds:.2f} s |")
    seconds, receipt = timed(lambda: other.forget(other.plan(everything=True), compact=True))
    print(f"| Forgetting, with a compaction and a receipt | {seconds:.1f} s |")
    print(f"| Compacting the whole memory | {timed(memory.compact)[0]:.1f} s |")
    seconds, again = timed(receipt.recheck)
    print(f"| Auditing again | {seconds:.1f} s |\n\n{receipt}")
    return receipt.passed and again.passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--only-forgetting", action="store_true", help="spares the filling of Chroma")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Memory(f"{folder}/memory", embedder=embed) as memory:
        if options.only_forgetting:
            fill(memory, None, options.memories)
        else:
            client = chromadb.PersistentClient(
                f"{folder}/chroma", chromadb.Settings(anonymized_telemetry=False)
            )
            collection = client.create_collection(
                "peer", embedding_function=None, configuration={"hnsw": {"space": "cosine"}}
            )
            rows = fill(memory, collection, options.memories)
            print("| Open to the user | Recall | Chroma's query | Time ratio | Best result right |")
            print("|---" * 5 + "|")
            print("| Their own 90 |", recall(memory, collection, rows, ()), "|")
            print(f"| Those and a team's {len(rows) // 10:,} |", recall(memory, collection, rows, "all"), "|")
            client.close()
        raise SystemExit(not forget(memory))


if __name__ == "__main__":
    main()
