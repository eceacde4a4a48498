"""CPU time and memory on small files that unfold to much work: many tables, members or repeated values.

Run from the checkout: .venv/bin/python benchmarks/small_files.py --jars /usr/share/maven/lib
"""

import argparse
import io
import itertools
import json
import shutil
import sqlite3
import sys
import tarfile
import tempfile
import zipfile
from contextlib import closing
from functools import partial
from pathlib import Path

import py7zr
import pyarrow
from measuring import measure_cpu
from pyarrow import parquet

PLANTED = "planted.subject@example.org"
MOST_SECONDS, MOST_MB = 30, 500
MEMBERS, LEVELS = 10, 7


def tables(count, folder):
    with closing(sqlite3.connect(folder / "tenants.db", isolation_level=None)) as db:
        db.execute("begin")
        for number in range(count):
            db.execute(f"create table tenant{number}(id integer primary key, email)")
            db.execute(f"insert into tenant{number} values (1, ?)", ["a@example.com" if number else PLANTED])
        db.execute("commit")
    return f"sqlite:///{folder}/tenants.db"


def tables_in_a_folder(count, folder):
    tables(count, folder)
    return folder


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for number, data in enumerate(members):
            archive.writestr(zipfile.ZipInfo(str(number)), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for number, data in enumerate(members):
            info = tarfile.TarInfo(str(number))
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def seven_zipped(members):
    with py7zr.SevenZipFile(buffer := io.BytesIO(), "w") as archive:
        for number, data in enumerate(members):
            archive.writestr(data, str(number))
    return buffer.getvalue()


def nested(packers, folder, differ=False):
    data = PLANTED.encode()
    for pack in itertools.islice(itertools.cycle(packers), LEVELS):
        data = pack([data + b" %d" % number * differ for number in range(MEMBERS)])
    (folder / "nested").write_bytes(data)
    return folder


def one_value(rows, size, folder):
    column = pyarrow.DictionaryArray.from_arrays([0] * rows, [f"{PLANTED} ".ljust(size, "x")])
    options = {"compression": "zstd", "store_schema": False, "write_statistics": False}
    parquet.write_table(pyarrow.table({"note": column}), folder / "repeated", **options)
    return folder


def jars(source, folder):
    for jar in source.glob("*.jar"):
        shutil.copy(jar, folder)
    (folder / "planted.txt").write_text(PLANTED)
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jars", type=Path, required=True, help="a folder of them")
    parser.add_argument("--python", default=sys.executable, help="of the installation to measure")
    parser.add_argument("--limit", type=float, default=60, help="CPU seconds after which a scan is ended")
    parser.add_argument("--only", default="", help="a part of the titles to run")
    options, holds = parser.parse_args(), True
    cases = {
        "SQLite, 2,000 tables": partial(tables, 2000),
        "SQLite, 4,000 tables": partial(tables, 4000),
        "SQLite, 4,000 tables, in a folder": partial(tables_in_a_folder, 4000),
        "Nested zip": partial(nested, [zipped]),
        "Nested zip, members differ": partial(nested, [zipped], differ=True),
        "Nested tar.gz": partial(nested, [tarred]),
        "Nested zip, tar.gz and 7z, members differ": partial(
            nested, [zipped, tarred, seven_zipped], differ=True
        ),
        "Parquet, one value of 100 kB in 8,192 rows": partial(one_value, 8192, 10**5),
        "Parquet, one value of 1 MB in 100,000 rows": partial(one_value, 100_000, 10**6),
        "Jars": partial(jars, options.jars),
    }
    print("| Input | Its size | CPU time | Memory | Gaps |\n|---|---|---|---|---|")
    for title in (title for title in cases if options.only in title):
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as out:
            command = ["scan", "--store", cases[title](Path(folder)), "--email", PLANTED, "--out", out]
            seconds, peak, has_ended = measure_cpu(
                options.python, "-m", "afterdelete.auditor", *command, "--workers", "1", limit=options.limit
            )
            report = json.loads(Path(out, "report.json").read_text()) if has_ended else {}
            gaps = ", ".join(sorted({gap["reason"] for gap in report.get("gaps", [])}))
            holds &= bool(report.get("findings")) and seconds < MOST_SECONDS and peak < MOST_MB
            size = sum(file.stat().st_size for file in Path(folder).iterdir())
            time = f"{seconds:.1f} s" if has_ended else f"ended after {seconds:.0f} s"
            print(f"| {title} | {size / 1e3:,.1f} kB | {time} | {peak:,.0f} MB | {gaps} |", flush=True)
    sys.exit(0 if holds else "A scan missed the subject, or went past its limit.")


if __name__ == "__main__":
    main()
