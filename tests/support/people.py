"""An invented subject, and short ways to audit for them."""

import hashlib
import html
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

from afterdelete.auditor import Request, scan

NAME, EMAIL, PHONE = "Renée D'Example", "renee.dexample@example.org", "+442079460123"
ID, CHINESE_NAME, EMPLOYER = "cust_8841307", "李示例", "示例物流"
SUBJECT = Request(request_id="R1", email=EMAIL, name=[NAME, CHINESE_NAME], phone=PHONE, id=ID, text=EMPLOYER)
HOSTILE = "<img src=x onerror=document.title=1>{{7*7}}<script>document.title=1<"
COMMAND = [sys.executable, "-m", "afterdelete.auditor"]


def day(offset):
    return datetime.now(UTC).date() + timedelta(offset)


def filler(count=50):
    return [f"buyer{i}@example.com asked about parcel {i * 3}" for i in range(count)]


def audit(store, requests=SUBJECT, config=None, **options):
    return scan({"stores": {"s": store}, **(config or {})}, requests, **options)


def found(report, status="fail"):
    return {finding.location for finding in report.findings if finding.status == status}


def gaps(report):
    return {(gap.location, gap.reason.value) for gap in report.gaps}


def command(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def write_config(folder, **stores):
    text = "".join(
        f"[stores.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in store.items())
        for name, store in stores.items()
    )
    (folder / "afterdelete.toml").write_text(text)
    return folder / "afterdelete.toml"


def leaked(*texts):
    text = html.unescape(unquote("\n".join(texts))).lower()
    secrets = [NAME, EMAIL, PHONE[3:], ID, CHINESE_NAME, EMPLOYER, "dexample"]
    return [s for s in secrets if s.lower() in text or json.dumps(s)[1:-1].lower() in text]


def digests(folder):
    return {
        path: (hashlib.sha256(path.read_bytes()).digest(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
        if path.is_file()
    }
