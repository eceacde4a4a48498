"""A large batch: the cost of a scan with many hits, of its pages, and of using the overview in Chromium.

Run from the checkout, on Linux: .venv/bin/python benchmarks/batch.py
"""

import argparse
import json
import shutil
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from measuring import measure
from playwright.sync_api import sync_playwright

COMMAND = [sys.executable, "-m", "afterdelete.auditor"]
TABLES = 4


def build(folder, requests, hits):
    today = datetime.now(UTC).date()
    for name in ("gone", "absent"):
        rows = (f"REQ-{n},{name}{n}@example.com,{today - timedelta(n % 40)}" for n in range(requests))
        (folder / f"{name}.csv").write_text("\n".join(["request_id,email,received", *rows]))
    with closing(sqlite3.connect(folder / "app.db")) as db:
        for table in range(TABLES):
            db.executescript(f"""create table events_{table}(id integer primary key, recipient);
                with recursive n(i) as (select 1 union all select i + 1 from n where i < {hits // TABLES})
                insert into events_{table} select i, 'gone' || (i % {requests}) || '@example.com' from n""")


def in_chromium(file):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        page.goto(file.as_uri())
        page.screenshot()
        opened = time.perf_counter()
        page.evaluate("document.querySelectorAll('#grid th button')[2].click()")
        page.screenshot()
        return opened - started, time.perf_counter() - opened


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--hits", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build(folder, arguments.requests, arguments.hits)
        works = {
            title: measure(
                *COMMAND,
                "scan",
                "--store",
                folder / "app.db",
                "--requests",
                folder / f"{who}.csv",
                "--out",
                folder / who,
            )
            for title, who in (
                ("The peer: a scan for people who are not there", "absent"),
                ("The scan", "gone"),
            )
        }
        works["`afterdelete report`"] = measure(
            *COMMAND, "report", folder / "gone", "--out", folder / "again"
        )
        report = json.loads((folder / "gone/report.json").read_text())
        if [code for _, code, _ in works.values()] != [0, 1, 0] or sum(
            f["count"] for f in report["findings"]
        ) != arguments.hits:
            sys.exit("The scans did not find what was planted.")
        peer = next(iter(works.values()))[0]
        print("| Work | Time | Time ratio | Memory |\n|---|---|---|---|")
        for title, (seconds, _, peak) in works.items():
            print(f"| {title} | {seconds:.1f} s | {seconds / peer:.1f}× | {peak:.0f} MB |")
        overview, total = (
            folder / "gone/report.html",
            sum(f.stat().st_size for f in (folder / "gone").rglob("*")),
        )
        print(
            f"The overview has {overview.stat().st_size / 1e6:.1f} MB, and the folder {total / 1e6:.0f} MB."
        )
        print("Chromium shows it in {:.1f} s and sorts it in {:.1f} s.".format(*in_chromium(overview)))


if __name__ == "__main__":
    main()
