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

import numpy as np
from speed import words

from afterdelete.memory import Memory, schema
from afterdelete.memory.recalling import CANDIDATES
from afterdelete.memory.words import digest_of

VOCABULARY = sorted(set(words(20_000, 7)))
ROWS = {word: row for row, word in enumerate(VOCABULARY)}
TABLE = np.random.default_rng(0).normal(size=(len(VOCABULARY), 384)).astype("float32")
QUERIES = 200


def embed(texts):
    return [TABLE[[ROWS.get(word, len(word)) for word in text.split()]].sum(axis=0) for text in texts]


def fill(memory, count):
    """A tenth is one team's, and the rest is 100 to a user. In one transaction, to save half an hour."""
    pick, now, rows = random.Random(0), time.time(), []
    for number in range(count):
        owner, text = f"user-{number // 100}", " ".join(pick.choices(VOCABULARY, k=12))
        scope = "user" if number % 10 else "team:all"
        space = memory.user(owner, teams="all")._access.spaces[scope]
        row = {"key": str(uuid.uuid4()), "kind": "memory", "state": "active", "source": "user", "text": text}
        row |= {"owner": owner, "scope": scope, "space": space, "digest": digest_of(text)}
        rows.append(row | {"created_at": now, "updated_at": now})
    with memory._core.stores.change() as change:
        change.db.execute(schema.records.insert(), rows)
    return rows


def timed(call):
    started = time.perf_counter()
    result = call()
    return time.perf_counter() - started, result


def recall(memory, rows, teams):
    pick, ours, bare, hits = random.Random(1), [], [], 0
    collection = memory._core.stores.vectors._collection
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=100_000)
    count = parser.parse_args().memories
    with tempfile.TemporaryDirectory() as folder:
        with Memory(folder, embedder=embed) as memory:
            rows = fill(memory, count)
        with Memory(folder, embedder=embed) as memory:  # Opening it indexes them.
            print(
                "| Open to the user | Recall | Bare query | Time ratio | Best result right |\n"
                + "|---" * 5
                + "|"
            )
            print("| Their own 90 |", recall(memory, rows, ()), "|")
            print(f"| Those and a team's {count // 10:,} |", recall(memory, rows, "all"), "|", flush=True)
            one, other = memory.user("user-1"), memory.user("user-2")
            seconds, _ = timed(lambda: one.forget(one.plan(everything=True), audit=False))
            print(f"\nForgetting a person with 100 memories: {seconds:.2f} s")
            seconds, receipt = timed(lambda: other.forget(other.plan(everything=True)))
            print(f"With a receipt: {seconds:.0f} s, remnants: {receipt.has_remnants}", flush=True)
            print(f"Compacting: {timed(memory.compact)[0]:.0f} s", flush=True)
            seconds, receipt = timed(receipt.recheck)
            print(f"Auditing again: {seconds:.0f} s\n{receipt}")
            raise SystemExit(not receipt.passed)


if __name__ == "__main__":
    main()
