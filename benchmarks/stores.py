"""An audit of a server with many records, beside paging through them with the same client.

It fails at over twice the client's time, or a quarter more memory than a tenth of the records.
Run from the checkout, with the servers' folders in the variables that .ci/run names:

    .venv/bin/python benchmarks/stores.py [KIND ...] [--records N]
"""

import argparse
import json
import random
import sys
import tempfile
from collections.abc import Callable
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from measuring import measure

from afterdelete.connectors.batches import UNIT_ROWS

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support import document_servers, redis_servers, servers

MOST_TIME, MOST_GROWTH = 2, 1.25
BATCH, SUBJECTS = 10_000, 100
PLANTED = "planted.subject@example.org"
WORDS = """asked about parcel invoice refund prefers morning calls moved house last spring wants paper copies
    allergic nuts renewed plan twice complained late delivery thanked support team travels often""".split()  # noqa: SIM905
NOTES = [" ".join(random.Random(seed).choices(WORDS, k=20)) for seed in range(4999)]
START = datetime(2024, 1, 1, tzinfo=UTC)


def record(number):
    """About 300 bytes. The subject is in the first."""
    return {
        "user_id": number % 20_000,
        "email": f"buyer{number}@example.com" if number else PLANTED,
        "created_at": START + timedelta(seconds=number),
        "address": {"city": WORDS[number % len(WORDS)].title(), "postcode": f"{number % 90_000 + 10_000}"},
        "tags": [WORDS[number % 7], WORDS[number % 11]],
        "note": NOTES[number % len(NOTES)],
    }


class Kind(NamedTuple):
    #: Starts a server. Gives its URL, and a function that stores the records with some numbers.
    serving: Callable
    #: A program that pages through all records at the URL in `sys.argv[1]`, and decodes them.
    paging: str
    #: Fewer records are read by one worker alone, so their memory is no measure for more.
    fewest: int = 0


@contextmanager
def mongodb():
    from bson import ObjectId

    def own_id(number):
        """As a client would have made it on that day."""
        return ObjectId((int(START.timestamp()) + number).to_bytes(4) + number.to_bytes(8))

    with servers.data_folder() as folder, document_servers.mongod(folder) as server:
        notes = server.client.shop.notes
        yield (
            server.store["url"],
            lambda numbers: notes.insert_many({"_id": own_id(n), **record(n)} for n in numbers),
        )


@contextmanager
def opensearch():
    with servers.data_folder() as folder, document_servers.opensearch(folder, "-Xms1g", "-Xmx1g") as server:
        # Paging reads only the source, and indexing the fields would take several times as long.
        definition = {"mappings": {"dynamic": False}, "settings": {"translog.durability": "async"}}
        server.client.indices.create(index="notes", body=definition)
        yield server.store["url"], lambda numbers: server.index("notes", {n: record(n) for n in numbers})


@contextmanager
def redis():
    def flat(number):
        return {
            name: v if isinstance(v, str) else json.dumps(v, default=str)
            for name, v in record(number).items()
        }

    def store(numbers):
        with server.client.pipeline(transaction=False) as pipe:
            for number in numbers:
                pipe.hset(f"notes:{number}", mapping=flat(number))
            pipe.execute()

    with redis_servers.redis_server("installed", "--hash-max-listpack-value", "256") as server:
        yield server.url, store


REDIS_PAGING = """
import redis, sys
client, cursor = redis.Redis.from_url(sys.argv[1]), None
while cursor != 0:
    cursor, keys = client.scan(cursor or 0, count=1000)
    pipe = client.pipeline(transaction=False)
    for key in keys: pipe.hgetall(key)
    pipe.execute()
"""
KINDS = {
    "redis": Kind(redis, REDIS_PAGING),
    "mongodb": Kind(
        mongodb,
        "import pymongo, sys\nclient = pymongo.MongoClient(sys.argv[1])\n"
        "for _ in client.shop.notes.find(batch_size=10_000): pass",
        fewest=2 * UNIT_ROWS,
    ),
    "opensearch": Kind(
        opensearch,
        "import sys\nfrom opensearchpy import OpenSearch, helpers\n"
        "for _ in helpers.scan(OpenSearch(sys.argv[1]), index='notes', size=2000): pass",
    ),
}


def audit(kind, url, records):
    """Its seconds and megabytes."""
    with tempfile.TemporaryDirectory() as name:
        folder, absent = Path(name), [f"gone{n}@example.com,Gone Person{n}" for n in range(SUBJECTS - 1)]
        (folder / "requests.csv").write_text("\n".join(["email,name", *absent, PLANTED]))
        (folder / "c.toml").write_text(f'[stores.s]\nkind = "{kind}"\nurl = "{url}"\n')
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
    if report["gaps"] or not report["findings"] or report["stores"][0]["read"]["rows"] < records:
        sys.exit(f"The scan did not read everything and find the subject: {report['gaps']}")
    return seconds, peak


def paging(kind, url):
    seconds, code, peak = measure(sys.executable, "-c", KINDS[kind].paging, url)
    if code:
        sys.exit("Paging failed.")
    return seconds, peak


def run(kind, records, repeats):
    """Measures at a tenth of the records, or `fewest`, and at all. Returns whether both targets are met."""
    peaks, stored = [], 0
    with KINDS[kind].serving() as (url, store):
        for size in (min(max(records // 10, KINDS[kind].fewest), records), records):
            for first in range(stored, size, BATCH):
                store(range(first, min(first + BATCH, size)))
            stored = size
            # The first round also warms the server's caches.
            rounds = [(paging(kind, url), audit(kind, url, size)) for _ in range(repeats)]
            (peer_seconds, peer_peak), (seconds, peak) = map(min, zip(*rounds, strict=True))
            cells = [f"{peak:.0f} MB", f"{seconds:.1f} s", f"{peer_peak:.0f} MB", f"{peer_seconds:.1f} s"]
            print(
                "|",
                " | ".join([kind, f"{size:,}", *cells, f"{seconds / peer_seconds:.2f}×"]),
                "|",
                flush=True,
            )
            peaks.append(peak)
    return seconds <= MOST_TIME * peer_seconds and peaks[1] <= MOST_GROWTH * peaks[0]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"any of {', '.join(KINDS)}; by default all")
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=2, help="the quickest round counts")
    arguments = parser.parse_args()
    if unknown := set(arguments.kinds) - set(KINDS):
        parser.error(f"there is no such kind: {', '.join(sorted(unknown))}")
    print("| Store | Records | Memory | Time | The client's memory | Its time | Time ratio |")
    print("|---|---|---|---|---|---|---|")
    met = [run(kind, arguments.records, arguments.repeats) for kind in arguments.kinds or KINDS]
    return sys.exit(not all(met))


if __name__ == "__main__":
    main()
