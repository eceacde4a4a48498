"""What a scan finds in generated pictures, and the CPU time for one beside RapidOCR's own.

Run from the checkout: .venv/bin/python benchmarks/pictures.py
"""

import argparse
import io
import os
import random
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import picture_set

from afterdelete.auditor import Request, scan
from afterdelete.connectors import Location
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.containers import parts_of_stream
from afterdelete.connectors.formats.frames import Frame

OUTCOMES = ("fail", "review", "gap", "pass")


def outcomes(samples):
    """One scan, with a request for each identifier, so that none supports another."""
    sought = [
        (f"{number}/picture.{own.suffix}", own, row, kind, value)
        for number, own in enumerate(samples)
        for row, kind, value in [*((k, k, v) for k, v in own.planted.items()), ("", "email", own.absent)]
    ]
    names = {pair: f"R-{n}" for n, pair in enumerate(dict.fromkeys(entry[3:] for entry in sought))}
    requests = [Request(request_id=name, **{kind: [value]}) for (kind, value), name in names.items()]
    with tempfile.TemporaryDirectory() as folder:
        for path, own, *_ in sought:
            Path(folder, path).parent.mkdir(exist_ok=True)
            Path(folder, path).write_bytes(own.data)
        report = scan({"stores": {"pictures": {"kind": "files", "path": folder}}}, requests, workers=1)
    statuses = defaultdict(set)
    for finding in report.findings:
        statuses[finding.request, finding.location].add(finding.status)
    unread = {path for gap in report.gaps for path in gap.examples}
    for path, own, row, kind, value in sought:
        seen = {*statuses[names[kind, value], path], *["gap"] * (path in unread), "pass"}
        yield path, own, row, value, next(outcome for outcome in OUTCOMES if outcome in seen)
    print(f"{report.stores[0].read.pictures} pictures were read, and {len(unread)} are a gap.\n")


def accuracy(samples, is_verbose):
    counts = defaultdict(Counter)
    for path, own, kind, value, outcome in outcomes(samples):
        rows = ["All planted", own.kind, kind, *["in Chinese"] * own.is_chinese] if kind else ["Look-alikes"]
        for row in rows:
            counts[row][outcome] += 1
        if is_verbose and outcome != ("fail" if kind else "pass"):
            print(path, kind or "look-alike of", value, outcome)
    print("| | Count | Fail | Review | Only a gap | Pass |\n|---|---|---|---|---|---|")
    for row, own in sorted(counts.items()):
        print(f"| {row} | {own.total()} | {' | '.join(str(own[outcome]) for outcome in OUTCOMES)} |")


def speed(font, rounds):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from rapidocr import RapidOCR

    threads = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
    bare, pick = RapidOCR(params={"Global.log_level": "error", **threads}), random.Random(0)
    page = picture_set.scan(pick, font, [], lambda count: picture_set.prose(pick, count), 38, (1240, 1754))[0]

    def own(data):
        list(parts_of_stream(Location("picture"), [data], Frame(limits.Budget())))

    print("\n| CPU seconds | afterdelete | RapidOCR | Ratio |\n|---|---|---|---|")
    for name, picture in {
        "A page at 150 dpi": page,
        "A page at 300 dpi": page.resize((2480, 3508)),
        "A portrait of 200 × 200": picture_set.portrait(pick),
        "A portrait of 3000 × 4000": picture_set.portrait(pick).resize((3000, 4000)),
    }.items():
        picture.convert("RGB").save(file := io.BytesIO(), "jpeg")
        times = [[seconds(read, file.getvalue()) for read in (own, bare)] for _ in range(rounds + 1)]
        ours, theirs = map(statistics.median, zip(*times[1:], strict=True))
        print(f"| {name} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")


def seconds(read, data):
    started = time.process_time()
    read(data)
    return time.process_time() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, default=300)
    parser.add_argument("--seed", type=int, default=9000, help="of the first picture")
    parser.add_argument("--fonts", choices=picture_set.LATIN_FONTS, default="fresh")
    parser.add_argument("--font-folder", type=Path, default=Path("/usr/share/fonts"))
    parser.add_argument("--rounds", type=int, default=3, help="of the timing")
    parser.add_argument("--verbose", action="store_true", help="list what was not read cleanly")
    given = parser.parse_args()
    if seeds := range(given.seed, given.seed + given.pictures):
        accuracy([picture_set.sample(seed, given.fonts, given.font_folder) for seed in seeds], given.verbose)
    if given.rounds:
        speed(next(given.font_folder.rglob(picture_set.LATIN_FONTS[given.fonts][0])), given.rounds)
