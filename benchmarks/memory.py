"""Peak memory and time of a scan of large stores, beside a program that only reads the same data.

Run from the checkout, on Linux: .venv/bin/python benchmarks/memory.py
"""

import argparse
import json
import os
import random
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import boto3
import psutil
from isal import igzip

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support import servers

LIMIT_MB = 400
PLANTED = "planted.subject@example.org"
SUBJECTS = 100
ROW = "i, 'buyer' || i || '@example.com', 'Test Buyer' || i, '+4420' || (70000000 + i), "
ROW += "'asked about parcel ' || i"
DOWNLOAD = """import boto3, gzip, sys
body = boto3.client('s3', endpoint_url=sys.argv[1]).get_object(Bucket='backups', Key='dump.gz')['Body']
with gzip.open(body) as file:
    while file.read(1 << 20): pass"""
SELECT = "import sqlite3, sys\nfor _ in sqlite3.connect(sys.argv[1]).execute('select * from t'): pass"


def measure(*command):
    """Seconds, exit code, and the highest resident memory of any one process, in MB."""
    started, peak = time.perf_counter(), [0]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def watch():
        while process.returncode is None:
            with suppress(psutil.Error, OSError, IndexError):
                for each in [process, *process.children(recursive=True)]:
                    status = Path(f"/proc/{each.pid}/status").read_text()
                    peak[0] = max(peak[0], int(status.split("VmHWM:")[1].split()[0]) * 1024)
            time.sleep(0.05)

    threading.Thread(target=watch, daemon=True).start()
    code = process.wait()
    return time.perf_counter() - started, code, peak[0] / 1e6


def postgres_table(folder, stack, rows):
    postgres = stack.enter_context(servers.postgres_server(servers.postgres_programs()))
    database = postgres.database(
        f"create table t(id, email, name, phone, note) as select {ROW} from generate_series(1, {rows}) i",
        f"update t set note = '{PLANTED}' where id = {rows}; alter table t add primary key (id)",
        "vacuum analyze t",
    )
    store = postgres.store(database)
    return store, "psql COPY", [postgres.programs / "psql", store["url"], "-c", "copy t to stdout"]


def sqlite_table(folder, stack, rows):
    with closing(sqlite3.connect(folder / "app.db")) as db:
        db.executescript(f"""
            create table t(id integer primary key, email, name, phone, note);
            with recursive n(i) as (select 1 union all select i + 1 from n where i < {rows})
            insert into t select {ROW} from n;
            update t set note = '{PLANTED}' where id = {rows}""")
    store = {"kind": "sql", "url": f"sqlite:///{folder}/app.db"}
    return store, "Python SELECT", [sys.executable, "-c", SELECT, folder / "app.db"]


def gzip_object(folder, stack, megabytes):
    pick = random.Random(1)
    lines = (
        json.dumps(
            {"email": f"buyer{n}@example.com", "name": f"Test Buyer{n}", "token": pick.randbytes(16).hex()}
        )
        for n in range(100_000)
    )
    block = "\n".join([*lines, ""]).encode()
    with open(folder / "dump.gz", "wb") as file, igzip.open(file, "wb") as packed:
        while file.tell() < megabytes * 1e6:
            packed.write(block)
        packed.write(PLANTED.encode())
    port = servers.free_port()
    stack.enter_context(
        servers.running(sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port))
    )
    servers.wait_until(lambda: socket.create_connection(("127.0.0.1", port))).close()
    endpoint = f"http://127.0.0.1:{port}"
    s3 = boto3.client("s3", endpoint_url=endpoint)
    s3.create_bucket(Bucket="backups")
    with open(folder / "dump.gz", "rb") as file:
        s3.put_object(Bucket="backups", Key="dump.gz", Body=file)
    store = {"kind": "s3", "url": "s3://backups", "endpoint_url": endpoint, "timeout": 120}
    return store, "boto3 and gzip", [sys.executable, "-c", DOWNLOAD, endpoint]


def scan(folder, store):
    keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in store.items())
    (folder / "afterdelete.toml").write_text(f"[stores.big]\n{keys}")
    absent = [
        f"gone{n}@example.com,Gone Person{n},+120255501{n:02},cust_9{n:06}" for n in range(SUBJECTS - 1)
    ]
    (folder / "requests.csv").write_text("\n".join(["email,name,phone,id", *absent, PLANTED]))
    files = [
        "--config",
        folder / "afterdelete.toml",
        "--requests",
        folder / "requests.csv",
        "--out",
        folder / "out",
    ]
    seconds, _, peak = measure(sys.executable, "-m", "afterdelete.auditor", "scan", *files)
    report = json.loads((folder / "out/report.json").read_text())
    if report["gaps"] or [finding["count"] for finding in report["findings"]] != [1]:
        sys.exit(f"The scan did not read everything and find the one subject: {report['gaps']}")
    return seconds, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--megabytes", type=int, default=2000, help="of the object, compressed")
    arguments = parser.parse_args()
    os.environ.pop("AWS_PROFILE", None)
    os.environ.update(
        AWS_ACCESS_KEY_ID="invented-key",
        AWS_SECRET_ACCESS_KEY="invented-secret",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
    )
    works = [
        (f"PostgreSQL, {arguments.rows:,} rows", postgres_table, arguments.rows),
        (f"SQLite, {arguments.rows:,} rows", sqlite_table, arguments.rows),
        (f"S3, {arguments.megabytes:,} MB of gzip", gzip_object, arguments.megabytes),
    ]
    print("| Store | Peak memory of a process | Time | Peer | Its memory | Its time | Time ratio |")
    print("|---|---|---|---|---|---|---|")
    peaks = []
    for title, build, size in works:
        with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
            store, peer, command = build(Path(name), stack, size)
            peer_seconds, code, peer_peak = measure(*command)
            if code:
                sys.exit(f"{peer} failed")
            seconds, peak = scan(Path(name), store)
        peaks.append(peak)
        cells = [f"{peak:.0f} MB", f"{seconds:.1f} s", peer, f"{peer_peak:.0f} MB", f"{peer_seconds:.1f} s"]
        print("|", " | ".join([title, *cells, f"{seconds / peer_seconds:.1f}×"]), "|", flush=True)
    sys.exit(max(peaks) >= LIMIT_MB)


if __name__ == "__main__":
    main()
