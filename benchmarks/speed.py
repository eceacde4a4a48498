"""Whole scans beside programs that only search or fetch the same data. It prints the manual's table.

Run from the checkout, on Linux: .venv/bin/python benchmarks/speed.py
It needs ripgrep, PostgreSQL and MinIO (on PATH, or in the folder $MINIO_BIN), and 8 GB in TMPDIR.
"""

import argparse
import csv
import json
import os
import random
import secrets
import shutil
import sqlite3
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import islice
from pathlib import Path
from statistics import median_low

import boto3
from isal import igzip
from measuring import measure

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support import servers

COMMAND = [sys.executable, "-m", "afterdelete.auditor"]
PLANTED = ("p.planted1@example.org", "Test Planted", "+493010000001", "user_10000001")
FILES, PEER_SECONDS = 8, 120
ROW = "i, 'buyer' || i || '@example.com', 'Test Buyer' || i, '+4420' || (70000000 + i), "
ROW += "'asked about parcel ' || i"
SELECT = "import sqlite3, sys\nfor _ in sqlite3.connect(sys.argv[1]).execute('select * from t'): pass"
DOWNLOAD = """import boto3, concurrent.futures, sys
s3 = boto3.client('s3', endpoint_url=sys.argv[1])
pages = s3.get_paginator('list_objects_v2').paginate(Bucket='backups')
def fetch(key):
    s3.get_object_tagging(Bucket='backups', Key=key)
    for _ in s3.get_object(Bucket='backups', Key=key)['Body'].iter_chunks(1 << 20): pass
with concurrent.futures.ThreadPoolExecutor(8) as pool:
    list(pool.map(fetch, (item['Key'] for page in pages for item in page['Contents'])))"""


def words(count, seed):
    pick = random.Random(seed)
    syllables = [first + vowel for first in "bcdfghklmnprstvw" for vowel in "aeiou"]
    return [
        "".join(pick.choices(syllables, k=pick.randint(1, 4))) + pick.choice("nrst") for _ in range(count)
    ]


def people(are_subjects):
    """Both sorts share given names, domains and the shape of their numbers. A few have an accent."""
    pick, given = random.Random(are_subjects), words(2000, 1)
    given[::20] = [name + "é" for name in given[::20]]
    family = [name + ("ova" if are_subjects else "son") for name in words(3000, 2 + are_subjects)]
    while True:
        first, last = pick.choice(given), pick.choice(family)
        number = 2 * pick.randrange(5_000_001, 50_000_000) + are_subjects
        email = f"{first[0]}.{last}{number % 9973}@example.{pick.choice(['org', 'com', 'net'])}"
        yield email, f"{first} {last}".title(), f"+4930{number}", f"user_{number}"


def json_lines(size):
    pick, vocabulary, lines, total = random.Random(4), words(1000, 5), [], 0
    sentences = [" ".join(pick.choices(vocabulary, k=26)).capitalize() + "." for _ in range(5000)]
    others = people(False)
    while total < size:
        person = next(others)
        record = dict(
            zip(("email", "name", "phone", "user"), person, strict=True), text=pick.choice(sentences)
        )
        lines.append(json.dumps(record))
        total += len(lines[-1]) + 1
    return "\n".join([*lines, ""]).encode()


class Bench:
    def __init__(self, folder, megabytes, rows, runs=1):
        self.folder, self.megabytes, self.rows, self.runs = folder, megabytes, rows, runs
        self.part = json_lines(megabytes * 1e6 / FILES)

    def requests(self, count):
        subjects = [PLANTED, *islice(people(True), count - 1)]
        with open(self.folder / "requests.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("email", "name", "phone", "id"), *subjects])
        (self.folder / "patterns").write_text("".join(f"{value}\n" for own in subjects for value in own))

    def scan(self, store, *more):
        """The median run. One with a cache would change the next."""
        return median_low(self._scan(store, *more) for _ in range(1 if more else self.runs))

    def _scan(self, store, *more):
        keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in store.items())
        (self.folder / "c.toml").write_text(f"[stores.big]\n{keys}")
        shutil.rmtree(out := self.folder / "out", ignore_errors=True)
        files = "--config", self.folder / "c.toml", "--requests", self.folder / "requests.csv", "--out", out
        seconds, _, peak = measure(*COMMAND, "scan", *files, *more)
        report = json.loads((out / "report.json").read_bytes())
        if report["gaps"] or not any(finding["request"] == "row-2" for finding in report["findings"]):
            sys.exit(f"The scan did not read everything and find the subject: {report['gaps']}")
        return seconds, peak

    def row(self, work, ours, peer="", *command):
        cells = ["", "", ""]
        if command:
            each = [measure(*command, limit=PEER_SECONDS) for _ in range(self.runs)]
            seconds, code, _ = median_low(each)
            if code:
                sys.exit(f"{peer} failed.")
            over = "over " * (code is None)
            cells = [peer, f"{over}{seconds:.1f} s", f"{over}{seconds / ours[0]:.2f}×"]
        print("|", " | ".join([work, f"{ours[0]:.1f} s", f"{ours[1]:,.0f} MB", *cells]), "|", flush=True)

    def files(self, name, parts, pack=bytes, suffix=""):
        (path := self.folder / name).mkdir()
        packed = {id(part): pack(part) for part in parts}
        for number, part in enumerate(parts):
            (path / f"{number}.jsonl{suffix}").write_bytes(
                packed[id(part)] + pack(b"" if number else PLANTED[0].encode())
            )
        return {"kind": "files", "path": str(path)}

    def text(self, counts=(1, 1000, 10_000)):
        store, search = (
            self.files("plain", [self.part] * FILES),
            ("rg", "-Fiwc", "-f", self.folder / "patterns"),
        )
        for count in counts:
            self.requests(count)
            peer = ("ripgrep", *search, store["path"]) if count <= 10_000 else ()
            self.row(f"{self.megabytes:,} MB, {count:,} subject{'s' * (count > 1)}", self.scan(store), *peer)
        shutil.rmtree(store["path"])

    def crowd(self):
        self.text([100_000])

    def gzip(self):
        store = self.files("packed", [self.part] * FILES, igzip.compress, ".gz")
        self.requests(1)
        search = "rg", "-Fiwcz", "-f", self.folder / "patterns", store["path"]
        self.row(f"{self.megabytes:,} MB in gzip, 1 subject", self.scan(store), "ripgrep -z", *search)
        shutil.rmtree(store["path"])

    def growth(self):
        self.requests(100)
        for times in (3, 30):
            store = self.files("one", [b""])
            with open(f"{store['path']}/0.jsonl", "ab") as file:
                file.writelines(
                    [b"\n", *[self.part[: self.part.rfind(b"\n", 0, self.megabytes * 100_000) + 1]] * times]
                )
            self.row(f"One file of {times * self.megabytes // 10:,} MB, 100 subjects", self.scan(store))
            shutil.rmtree(store["path"])

    def postgres(self):
        self.requests(100)
        with servers.postgres_server(servers.postgres_programs()) as server:
            for rows in (self.rows // 10, self.rows):
                database = server.database(
                    f"create table t(id, email, name, phone, note) as select {ROW} "
                    f"from generate_series(1, {rows}) i",
                    f"update t set note = '{PLANTED[0]}' where id = {rows}",
                    "alter table t add primary key (id)",
                    "vacuum analyze t",
                )
                store = server.reader(database)
                copy = server.programs / "psql", store["url"], "-c", "copy t to stdout"
                self.row(f"PostgreSQL, {rows:,} rows, 100 subjects", self.scan(store), "psql COPY", *copy)
                if rows < self.rows:
                    deep = server.store(database, exclude=["write-ahead log"])
                    server.execute(database, "create extension pageinspect")
                    self.row("The same with its raw pages", self.scan(deep))

    def sqlite(self):
        self.requests(100)
        with closing(sqlite3.connect(file := self.folder / "app.db")) as db:
            db.executescript(f"""create table t(id integer primary key, email, name, phone, note);
                with recursive n(i) as (select 1 union all select i + 1 from n where i < {self.rows})
                insert into t select {ROW} from n;
                update t set note = '{PLANTED[0]}' where id = {self.rows}""")
        ours = self.scan({"kind": "sql", "url": f"sqlite:///{file}"})
        self.row(
            f"SQLite, {self.rows:,} rows, 100 subjects",
            ours,
            "Python SELECT",
            sys.executable,
            "-c",
            SELECT,
            file,
        )
        file.unlink()

    def s3(self):
        self.requests(100)
        with ExitStack() as stack:
            s3, endpoint = minio(stack)
            s3.create_bucket(Bucket="backups")
            s3.put_bucket_versioning(Bucket="backups", VersioningConfiguration={"Status": "Enabled"})
            objects = {f"large/{n}": self.part + PLANTED[0].encode() * (n == 0) for n in range(2 * FILES)}
            objects |= {f"small/{n}": self.part[n * 4000 : (n + 1) * 4000] for n in range(5 * self.megabytes)}
            with ThreadPoolExecutor(4) as pool:
                list(
                    pool.map(lambda key: s3.put_object(Bucket="backups", Key=key, Body=objects[key]), objects)
                )
            store = {"kind": "s3", "url": "s3://backups", "endpoint_url": endpoint}
            work = f"S3, {2 * self.megabytes:,} MB and {5 * self.megabytes:,} small objects, 100 subjects"
            self.row(work, self.scan(store), "boto3, with tags", sys.executable, "-c", DOWNLOAD, endpoint)
            for work in ("Its large objects, filling `--cache`", "The same again, from the cache"):
                self.row(
                    work, self.scan(store | {"url": "s3://backups/large/"}, "--cache", self.folder / "cache")
                )

    def help(self):
        seconds, _, peak = min(measure(*COMMAND, "--help") for _ in range(5))
        print(f"| `afterdelete --help`, the best of five | {seconds:.2f} s | {peak:.0f} MB | | | |")


def minio(stack):
    address, folder = f"127.0.0.1:{servers.free_port()}", stack.enter_context(tempfile.TemporaryDirectory())
    program = shutil.which("minio", path=os.environ.get("MINIO_BIN")) or sys.exit("MinIO is not installed.")
    stack.enter_context(servers.running(program, "server", folder, "--address", address, "--quiet"))
    s3 = boto3.client("s3", endpoint_url=f"http://{address}")

    def is_up():
        with suppress(Exception):
            return s3.list_buckets()

    servers.wait_until(is_up)
    return s3, f"http://{address}"


def main():
    works = ["text", "gzip", "crowd", "growth", "postgres", "sqlite", "s3", "help"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=1, help="of which the median counts")
    parser.add_argument("--only", nargs="+", choices=works, default=works)
    arguments = parser.parse_args()
    os.environ.pop("AWS_PROFILE", None)
    os.environ.update(
        dict.fromkeys(["AWS_ACCESS_KEY_ID", "MINIO_ROOT_USER"], "invented-key"),
        **dict.fromkeys(["AWS_SECRET_ACCESS_KEY", "MINIO_ROOT_PASSWORD"], "invented-secret"),
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        MINIO_BROWSER="off",
        MINIO_UPDATE="off",
        AFTERDELETE_KEY=secrets.token_hex(32),
    )
    print("| Work | Time | Memory | Peer | Its time | Our speed |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        bench = Bench(Path(name), arguments.megabytes, arguments.rows, arguments.runs)
        for work in arguments.only:
            getattr(bench, work)()


if __name__ == "__main__":
    main()
