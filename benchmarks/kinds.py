"""Scans of several kinds of data, beside one of plain JSON lines. It prints the manual's table.

Run from the checkout, on Linux: .venv/bin/python benchmarks/kinds.py
It needs PostgreSQL. Times are the CPU seconds of all processes, as the median of three runs.
ripgrep is no peer here: with `-iw` it takes seconds for each megabyte of Chinese.
"""

import argparse
import base64
import csv
import io
import json
import random
import resource
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import uuid
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import pandas
from isal import igzip
from speed import PLANTED, Bench, json_lines, people, servers, words

FILES = 8


def until(size, lines):
    own, total = [], 0
    while total < size:
        own.append(next(lines).encode())
        total += len(own[-1])
    return b"".join(own)


def logs(size):
    """Each line has two UUIDs, a trace id and a session in base64. Some have a checksum or a JWT."""
    pick, paths = random.Random(6), words(200, 7)

    def url_safe(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=").decode()

    def line(number):
        request, account = (uuid.UUID(bytes=pick.randbytes(16), version=4) for _ in range(2))
        text = (
            f"2025-03-{1 + number // 86400 % 28:02}T{number // 3600 % 24:02}:{number // 60 % 60:02}:"
            f"{number % 60:02}.{pick.randrange(1000):03}Z level=info request={request} "
            f"trace={pick.randbytes(16).hex()} span={pick.randbytes(8).hex()} method=GET "
            f"path=/v1/{pick.choice(paths)}/{account} status=200 took={pick.randrange(900)}ms "
            f"session={base64.b64encode(pick.randbytes(pick.choice([16, 18, 24, 32]))).decode()}"
        )
        if number % 5 == 0:
            text += f" sha256={pick.randbytes(32).hex()}"
        if number % 20 == 0:
            claims = json.dumps({"sub": str(account), "exp": 1_740_000_000 + number}).encode()
            parts = b'{"alg":"HS256","typ":"JWT"}', claims, pick.randbytes(32)
            text += f" token={'.'.join(map(url_safe, parts))}"
        return text + "\n"

    return until(size, map(line, range(sys.maxsize)))


def chinese(size):
    """The 3,755 commonest characters, as unevenly used as in prose, with full-width punctuation."""
    pick = random.Random(8)
    characters = [bytes([0xB0 + n // 94, 0xA1 + n % 94]).decode("gb2312") for n in range(3755)]
    pick.shuffle(characters)
    weights = [1 / (rank + 10) for rank in range(len(characters))]
    clauses = ["".join(pick.choices(characters, weights, k=pick.randint(5, 16))) for _ in range(20_000)]

    def line(number):
        text = "，".join(pick.choices(clauses, k=pick.randint(3, 12))) + pick.choice("。。！？")
        return json.dumps({"id": number, "text": text}, ensure_ascii=False) + "\n"

    return until(size, map(line, range(sys.maxsize)))


def pg_dump(size):
    rows = [json.loads(line) for line in json_lines(size).splitlines()]
    copied = "".join("\t".join([str(n), *row.values()]) + "\n" for n, row in enumerate(rows))
    with servers.postgres_server(servers.postgres_programs()) as server:
        database = server.database(
            "create table customers(id int primary key, email text, name text, phone text, login text,"
            " note text, joined timestamptz default now(), token uuid default gen_random_uuid())"
        )
        url = server.store(database)["url"]
        copy = "copy customers(id, email, name, phone, login, note) from stdin"
        subprocess.run([server.programs / "psql", url, "-qc", copy], input=copied.encode(), check=True)
        return subprocess.check_output([server.programs / "pg_dump", url])


def source_code(size):
    """Python's own library, which no generator wrote. Its tests hold damaged files, and are left out."""
    root, left_out = Path(sysconfig.get_path("stdlib")), {"site-packages", "test", "tests", "idle_test"}
    files = [own for own in sorted(root.rglob("*.py")) if left_out.isdisjoint(own.relative_to(root).parts)]
    return until(size, (own.read_text() for own in cycle(files)))


def labelled(size):
    """People with the subjects' given names and family names, but never both of one subject."""
    pick = random.Random(9)
    subjects = {tuple(name.split()) for _, name, _, _ in islice(people(True), 10_000)}
    known = [name.split()[1] for _, name, _, _ in islice(people(True), 1000)]
    for number, line in enumerate(json_lines(size).splitlines()):
        row = json.loads(line)
        given, family = row["name"].split()
        if number % 10 == 0 and (given, shared := pick.choice(known)) not in subjects:
            family = shared
        note = " ".join(row["text"].split()[:12])
        yield {"first_name": given, "last_name": family, "email": row["email"], "note": note}


def as_csv(rows):
    rows, text = list(rows), io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def by_column(size):
    return pandas.DataFrame(labelled(2 * size)).to_json().encode()


def as_lines(write):
    return lambda size: "".join(f"{write(row)}\n" for row in labelled(2 * size)).encode()


KINDS = {
    "plain": ("JSON lines", json_lines),
    "gzip": ("The same in gzip", json_lines),
    "logs": ("Logs dense with UUIDs, hex and base64", logs),
    "chinese": ("Chinese text", chinese),
    "dump": ("A `pg_dump`", pg_dump),
    "source": ("Source code: Python's library", source_code),
    "names-json": ("Names in parts: JSON lines", as_lines(json.dumps)),
    "names-logfmt": (
        "Names in parts: logfmt",
        as_lines(lambda row: " ".join(f'{key}="{value}"' for key, value in row.items())),
    ),
    "names-csv": ("Names in parts: CSV", lambda size: as_csv(labelled(2 * size))),
    "names-cells": (
        "Names in parts: CSV with line breaks in cells",
        lambda size: as_csv(row | {"note": row["note"].replace(" ", "\n", 2)} for row in labelled(2 * size)),
    ),
    "names-columns": ("Names in parts: JSON by column", by_column),
}


def cpu_seconds(*command):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, capture_output=True, check=False)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def scan(python, folder):
    shutil.rmtree(out := folder / "out", ignore_errors=True)
    files = "--config", folder / "c.toml", "--requests", folder / "requests.csv", "--out", out
    seconds = cpu_seconds(python, "-m", "afterdelete.auditor", "scan", *files)
    report = json.loads((out / "report.json").read_bytes())
    found = {finding["request"] for finding in report["findings"] if finding["status"] == "fail"}
    if report["gaps"] or found != {"row-2"}:
        sys.exit(f"The scan did not read everything and find just the subject: {report['gaps']}, {found}")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=400)
    parser.add_argument("--subjects", type=int, default=1000)
    parser.add_argument("--only", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--python", default=sys.executable, help="that of another installation")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        (data := (folder := Path(name)) / "data").mkdir()
        (data / "planted.txt").write_text(f"{' ' * 20_000}{PLANTED[0]}")  # Enough to compile everything.
        (folder / "c.toml").write_text(f'[stores.big]\nkind = "files"\npath = "{data}"\n')
        Bench(folder, 0, 0).requests(arguments.subjects)

        def seconds():
            return median(scan(arguments.python, folder) for _ in range(arguments.runs))

        start, first = seconds(), None
        print(f"Without data, a scan takes {start:.1f} s. That is left out.\n")
        print("| Data | CPU time for 1,000 MB | Speed beside the first |\n|---|---|---|")
        for kind in arguments.only:
            title, make = KINDS[kind]
            part = make(arguments.megabytes * 1e6 / FILES)
            stored = igzip.compress(part) if kind == "gzip" else part
            for old in data.glob("part-*"):
                old.unlink()
            for number in range(FILES):
                (data / f"part-{number}{'.gz' * (kind == 'gzip')}").write_bytes(stored)
            time.sleep(2)  # A fresher file is read twice.
            ours = (seconds() - start) / (FILES * len(part) / 1e9)
            first = first or ours
            print(f"| {title} | {ours:.1f} s | {first / ours:.2f}× |", flush=True)


if __name__ == "__main__":
    main()
