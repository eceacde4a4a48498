"""Takes a snapshot of some stores, and scans them with it later."""

import numpy as np

from afterdelete.auditor import Request, scan, snapshot

from support.frameworks import connected
from support.people import EMAIL, ID, NAME

KEY = "5e" * 32
PERSON = Request(request_id="R1", email=EMAIL, name=NAME, id=ID)
OTHER = "cust_5550001"
SECRET = "keeps three bees in a shoebox behind the boiler and has never told the landlord about any of them"
GREETING = "Thank you for writing to us today, we will look into this and come back to you very soon indeed"
CHINESE_SECRET = "她把三只蜜蜂养在锅炉后面的鞋盒里，从来没有告诉过房东这件事情"
UUIDS = [f"0b1c2d3e-4f50-4a6b-8c7d-{n:012x}" for n in range(0xABC001, 0xABC011)]


def vector(seed, dimensions=64):
    return np.random.default_rng(seed).normal(size=dimensions).astype(np.float32)


def execute(store, script):
    """Leaves no remnants."""
    with connected(store["url"].removeprefix("sqlite:///")) as db:
        db.executescript(f"pragma synchronous = off; {script}; vacuum; pragma wal_checkpoint(truncate)")


class Scene:
    def __init__(self, folder, stores, requests=PERSON, **config):
        self.config, self.requests, self.file = {"stores": stores, **config}, requests, folder / "snapshot"
        self.before = snapshot(self.config, requests, out=self.file, workers=1)

    def scan(self, **options):
        self.report = scan(self.config, self.requests, snapshot=self.file, workers=1, **options)
        return self.report

    def left(self, status="fail", depth="live"):
        """The location, kind and number of records of each finding."""
        findings = self.scan().findings
        return {
            (f.location, f.kind, f.count) for f in findings if f.status == status and depth in (None, f.depth)
        }
