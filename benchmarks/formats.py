"""Peak memory and time on large backups and on decompression bombs, beside a program that only unpacks them.

Run from the checkout, on Linux: .venv/bin/python benchmarks/formats.py
"""

import argparse
import base64
import bz2
import gzip
import io
import json
import random
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pyarrow
from isal import igzip
from measuring import measure
from pyarrow import parquet

PLANTED = "planted.subject@example.org"
LIMIT_MB, BOMB_SECONDS, BOMB_CAP = 500, 30, 10**9
BOMB_GIGABYTES = 20
READ_PARQUET = """import sys, pyarrow.parquet as parquet
for _ in parquet.ParquetFile(sys.argv[1]).iter_batches(use_threads=False): pass"""


def readings(pick):
    return " ".join(str(pick.randrange(10**6)) for _ in range(40))


def hex_token(pick):
    return pick.randbytes(48).hex()


def base64_token(pick):
    return base64.b64encode(pick.randbytes(96)).decode()


def people(count, value):
    pick = random.Random(1)
    return [
        {"email": f"buyer{n}@example.com", "name": f"Test Buyer{n}", "data": value(pick)}
        for n in range(count)
    ]


def tar_gz(path, megabytes, value):
    block = "".join(json.dumps(row) + "\n" for row in people(100_000, value)).encode()
    member = tarfile.TarInfo("people.jsonl")
    member.size = len(block)
    packed = igzip.compress(member.tobuf() + block + bytes(-len(block) % tarfile.BLOCKSIZE))
    with path.open("wb") as file:
        while file.tell() < megabytes * 1e6:
            file.write(packed)
        last = io.BytesIO()
        with tarfile.open(fileobj=last, mode="w:gz") as archive:
            member.size = len(PLANTED)
            archive.addfile(member, io.BytesIO(PLANTED.encode()))
        file.write(last.getvalue())
    return "tar -t", ["tar", "-tzf", path]


def parquet_file(path, megabytes, value):
    table = pyarrow.Table.from_pylist(people(1_000_000, value))
    with parquet.ParquetWriter(path, table.schema) as writer:
        while path.stat().st_size < megabytes * 1e6:
            writer.write_table(table)
        writer.write_table(pyarrow.Table.from_pylist([{"email": PLANTED}], table.schema))
    return "pyarrow", [sys.executable, "-c", READ_PARQUET, path]


def bombs():
    def repeated(compress, byte):
        return compress(byte * 10**8) * BOMB_GIGABYTES * 10

    def zips(data, levels):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for number in range(16):
                archive.writestr(str(number), data)
        return zips(buffer.getvalue(), levels - 1) if levels > 1 else buffer.getvalue()

    yield "gzip of zeros", repeated(gzip.compress, b"\0")
    yield "gzip of one letter", repeated(gzip.compress, b"A")
    yield "bzip2 of zeros", repeated(bz2.compress, b"\0")
    yield "zip, four deep", zips(bytes(10**7), 4)


def scan(file, *wrapper):
    out = file.with_name("out")
    command = [
        sys.executable,
        "-m",
        "afterdelete.auditor",
        "scan",
        "--store",
        file,
        "--email",
        PLANTED,
        "--out",
        out,
    ]
    seconds, _, peak = measure(*wrapper, *command)
    report = json.loads((out / "report.json").read_text())
    return (
        seconds,
        peak,
        [finding["count"] for finding in report["findings"]],
        [gap["reason"] for gap in report["gaps"]],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the backups' sizes")
    scale, holds = parser.parse_args().scale, True
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "backup")
        print("| Bomb | Its size | Memory | Time until the gap `limit` |\n|---|---|---|---|")
        for title, data in bombs():
            file.write_bytes(data)
            seconds, peak, _, gaps = scan(file, "prlimit", f"--data={BOMB_CAP}")
            holds &= gaps == ["limit"] and seconds < BOMB_SECONDS
            print(
                f"| {title} | {len(data) / 1e3:,.0f} kB | {peak:.0f} MB | {seconds:.1f} s |",
                flush=True,
            )
        print("\n| Backup | Memory | Time | Peer | Its time | Time ratio |\n|---|---|---|---|---|---|")
        for title, build, megabytes, value in (
            ("Parquet", parquet_file, 1000, readings),
            ("tar.gz", tar_gz, 5000, readings),
            ("tar.gz of hex tokens", tar_gz, 50, hex_token),
            ("tar.gz of base64 tokens", tar_gz, 50, base64_token),
        ):
            peer, command = build(file, megabytes * scale, value)
            peer_seconds, code, _ = measure(*command)
            seconds, peak, counts, gaps = scan(file)
            holds &= (code, counts, gaps) == (0, [1], []) and peak < LIMIT_MB
            cells = [
                f"{peak:.0f} MB",
                f"{seconds:.0f} s",
                peer,
                f"{peer_seconds:.1f} s",
                f"{seconds / peer_seconds:.1f}×",
            ]
            print(f"| {title}, {file.stat().st_size / 1e6:,.0f} MB | {' | '.join(cells)} |", flush=True)
    sys.exit(0 if holds else "A scan missed the subject, had another gap, or went past its limit.")


if __name__ == "__main__":
    main()
