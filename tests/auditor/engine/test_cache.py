import json
import os
import re
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from dataclasses import replace

import pytest

from afterdelete.auditor import InputError, Request, scan, snapshot
from afterdelete.auditor.engine import cache
from afterdelete.connectors.listed_file import ListedFile

from support.containers import CONTAINERS
from support.people import COMMAND, EMAIL, ID, SUBJECT, audit, day, found, leaked, write_config
from support.pictures import picture, saved
from support.proxy import proxy_to
from support.servers import wait_until
from support.snapshots import KEY, SECRET
from support.stores import Bucket, files_store

NEWCOMER = Request(request_id="R2", email="second.person@example.org")


@pytest.fixture
def nightly(s3, bucket, tmp_path, monkeypatch):
    """Scans through a proxy. Gives the report, and the keys whose content was fetched."""
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    with proxy_to(bucket.port) as proxy:

        def run(requests=SUBJECT, bucket=bucket, config=None, options=None, **keys):
            proxy.requests.clear()
            store = bucket.store(port=proxy.port, **keys)
            report = audit(store, requests, config, cache=tmp_path / "cache", workers=1, **options or {})
            fetched = re.findall(rb"GET /[\w-]+/([^? ]+)(?:\?versionId=[\w-]+)? HTTP", proxy.requests)
            return report, {key.decode() for key in fetched}

        yield run


def test_a_second_scan_reads_only_what_is_new_and_reports_the_same(nightly, bucket, tmp_path):
    bucket.put("a.gz", CONTAINERS["gzip"](f"x\n{EMAIL}".encode()))
    bucket.put("b", "plain")
    bucket.put("locked", os.urandom(9000))
    first, fetched = nightly()
    assert (fetched, first.stores[0].carried) == ({"a.gz", "b", "locked"}, None)
    second, fetched = nightly(options={"out": tmp_path / "out"})
    assert (fetched, second.findings, second.gaps) == ({"locked"}, first.findings, first.gaps)
    assert (second.stores[0].read, second.stores[0].carried.files) == (first.stores[0].read, 2)
    assert "2 unchanged objects" in (tmp_path / "out/report.html").read_text()
    assert not leaked((tmp_path / "cache").read_bytes().decode("latin-1"))

    bucket.put("a.gz", "replaced")
    bucket.client.put_object_tagging(
        Bucket=bucket.name, Key="b", Tagging={"TagSet": [{"Key": "u", "Value": ID}]}
    )
    third, _ = nightly()
    assert third.findings == audit(bucket.store()).findings
    assert {(f.kind, f.depth) for f in third.findings} == {("email", "history"), ("id", "live")}
    assert third.stores[0].carried.files == 2


def test_whatever_could_change_a_result_makes_it_read_again(nightly, bucket, s3, tmp_path, monkeypatch):
    bucket.put("a", NEWCOMER.email)
    nightly()
    report, fetched = nightly([SUBJECT, NEWCOMER])
    assert (fetched, [f.request for f in report.findings]) == ({"a"}, ["R2"])
    report, fetched = nightly(NEWCOMER)
    assert (fetched, [f.request for f in report.findings]) == (set(), ["R2"])
    assert nightly(NEWCOMER, id_fields=["*.user_id"])[1] == {"a"}
    assert nightly(NEWCOMER, options={"reveal": tmp_path / "exact"})[1] == {"a"}
    with closing(sqlite3.connect(tmp_path / "cache")) as db, db:
        db.execute("update entries set sealed = (select max(sealed) from entries)")
    assert nightly(NEWCOMER)[1] == {"a"}
    monkeypatch.setattr(cache, "code_version", lambda: "another")
    assert nightly(NEWCOMER)[1] == {"a"}
    (plain := Bucket(s3, versioned=False)).put("a", "plain")
    assert [nightly(bucket=plain)[1] for _ in range(2)] == [{"a"}] * 2


def test_what_a_snapshot_leads_to_is_carried_over(nightly, bucket, tmp_path):
    version = bucket.put("own.jsonl", json.dumps({"user_id": ID, "text": SECRET}))
    bucket.put("copy.txt", SECRET)
    snapshot({"stores": {"s": bucket.store()}}, SUBJECT, out=tmp_path / "before", workers=1)
    bucket.client.delete_object(Bucket=bucket.name, Key="own.jsonl", VersionId=version)
    (first, _), (second, fetched) = (nightly(options={"snapshot": tmp_path / "before"}) for _ in range(2))
    assert ([f.kind for f in second.findings], second.findings, fetched) == (
        ["passage"],
        first.findings,
        set(),
    )


def test_a_killed_scan_is_resumed(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    for number in range(12):
        bucket.put(f"part{number}", "x " * 50_000)
    config = write_config(tmp_path, s=bucket.store(max_mb_per_second=0.1))

    def entries():
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"file:{tmp_path}/cache?mode=ro", uri=True)) as db,
        ):
            return db.execute("select count(*) > 2 from entries").fetchone()[0]

    arguments = [
        "scan",
        "--config",
        config,
        "--email",
        EMAIL,
        "--cache",
        tmp_path / "cache",
        "--out",
        tmp_path / "out",
    ]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.DEVNULL) as process:
        wait_until(entries)
        process.send_signal(signal.SIGKILL)
    (store,) = audit(bucket.store(), Request(email=EMAIL), cache=tmp_path / "cache").stores
    assert (store.verdict, store.read.files) == ("pass", 12)
    assert 2 <= store.carried.files < 12


def test_a_file_that_is_no_cache_is_refused_and_kept(nightly, tmp_path):
    (tmp_path / "cache").write_text("a requests file " * 20)
    with pytest.raises(InputError, match="--cache"):
        nightly()
    assert (tmp_path / "cache").read_text() == "a requests file " * 20


def test_older_backups_are_presumed_to_hold_the_person_until_their_date(tmp_path, travel):
    store = files_store(
        tmp_path, {"old/a": "plain", "new/b": "plain"}, retention="30d", skip_older_backups=True
    )
    os.utime(tmp_path / "files/old/a", (0, time.time() - 10 * 86_400))
    request = replace(SUBJECT, erased=day(-5))
    report = audit(store, request)
    (finding,) = report.findings
    assert (finding.location, finding.kind, finding.status, finding.expiry.date) == (
        "old/*",
        "not_read",
        "expiring",
        day(20),
    )
    assert (report.verdict, report.stores[0].coverage.read, report.stores[0].coverage.unread) == (
        "pass",
        1,
        1,
    )
    assert audit(store, SUBJECT).stores[0].read.files == 2
    travel(21)
    assert found(audit(store, request)) == {"old/*"}
    with pytest.raises(InputError, match="no backup"):
        scan({"stores": {"s": store | {"retention": None}}}, request)


def test_a_new_request_does_not_make_it_read_the_backups_from_before_its_erasure(nightly, bucket):
    bucket.put("dump", "plain")
    earlier, keys = replace(SUBJECT, erased=day(-5)), {"retention": "30d", "skip_older_backups": True}
    assert nightly(earlier, **keys)[1] == {"dump"}
    report, fetched = nightly([replace(NEWCOMER, erased=day(0)), earlier], **keys)
    assert (fetched, [(f.request, f.kind, f.status) for f in report.findings]) == (
        set(),
        [("R2", "not_read", "expiring")],
    )


@pytest.mark.slow
def test_a_local_file_is_read_again_only_after_a_write_even_if_its_size_and_date_are_kept(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    store = files_store(tmp_path, {"scan": saved(picture(EMAIL)), "note": "x" * len(EMAIL)})
    time.sleep(0.2)

    def run(**keys):
        report = audit(store | keys, cache=tmp_path / "cache", workers=1)
        carried = report.stores[0].carried
        return found(report), carried and carried.files, report.stores[0].read.pictures

    assert [run(), run()] == [({"scan"}, None, 1), ({"scan"}, 2, 1)]
    status = (note := tmp_path / "files/note").stat()
    note.write_text(EMAIL)
    os.utime(note, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert run() == ({"scan", "note"}, 1, 1)
    assert run(read_pictures=False) == ({"note"}, None, 0)


def test_a_file_that_was_written_just_now_or_since_it_was_listed_is_not_cached(tmp_path, monkeypatch):
    (file := tmp_path / "note").write_text("first")
    listed, written_at = ListedFile.at(str(file), "note"), file.stat().st_ctime
    monkeypatch.setattr(time, "time", lambda: written_at + 0.01)
    assert not listed.is_as_listed()
    monkeypatch.setattr(time, "time", lambda: written_at + 60)
    assert listed.is_as_listed()
    file.write_text("second")
    assert not listed.is_as_listed()
