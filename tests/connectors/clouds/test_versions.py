"""Versions, soft delete and wrong answers, through each maker's client against a fake of its service."""

import base64
import gzip
import random
import re

import pytest

from afterdelete.auditor import Request
from afterdelete.connectors.object_store.listed import RANGE_BYTES

from support import fake_azure, fake_gcs
from support.people import EMAIL, ID, audit, day, found, gaps, leaked
from support.remedies import Remedy, run_python
from support.snapshots import KEY

pytestmark = pytest.mark.server
ERASED = Request(request_id="R1", email=EMAIL, erased=day(0))
SIGN_IN = b"<html><body>Please sign in</body></html>"


@pytest.fixture(params=["fake_gcs", "fake_azure"])
def cloud(request):
    return request.getfixturevalue(request.param)


def refusal(cloud, status):
    """It quotes the person, as real ones quote the object's name."""
    if isinstance(cloud, fake_gcs.FakeBucket):
        return fake_gcs.refusal(status, EMAIL)
    return fake_azure.refusal(
        status, "AuthorizationPermissionMismatch" if status == 403 else "ServerBusy", EMAIL
    )


def test_old_versions_on_every_page_are_history(cloud):
    old = [cloud.put("users.csv", EMAIL) for _ in range(3)]
    cloud.put("users.csv", "plain")
    hidden, live = cloud.put("gone.csv", EMAIL), cloud.put("z.csv", EMAIL)
    cloud.delete("gone.csv")
    report = audit(cloud.store())
    assert {(f.location, f.depth) for f in report.findings} == {
        *((f"users.csv (version {version})", "history") for version in old),
        (f"gone.csv (version {hidden})", "history"),
        (f"z.csv (version {live})", "live"),
    }
    assert (report.gaps, report.stores[0].depths) == ([], ["live", "history"])


def test_a_soft_deleted_object_is_a_gap_and_its_name_and_metadata_are_read(cloud):
    cloud.keep_deleted(7)
    cloud.put("readme", "plain")
    cloud.purge(cloud.put("old/a.csv", EMAIL))
    report = audit(cloud.store())
    assert (report.verdict, gaps(report)) == ("incomplete", {("old/*", "soft_deleted")})
    assert (report.stores[0].coverage.read, report.stores[0].coverage.unread) == (1, 1)

    cloud.purge(cloud.put(f"old/{EMAIL}", "x", {"owner": ID}))
    findings = audit(cloud.store(), Request(email=EMAIL, id=ID, erased=day(0))).findings
    assert {(f.kind, f.depth, f.status, f.expiry.date) for f in findings} == {
        (kind, "history", "expiring", day(7)) for kind in ("email", "id")
    }


def test_a_soft_deleted_backup_can_be_presumed_to_expire(cloud):
    cloud.keep_deleted(7)
    cloud.purge(cloud.put("db/monday.sql", "rows", age=3))
    report = audit(cloud.store(skip_older_backups=True), ERASED)
    assert ([(f.kind, f.status, f.expiry.date) for f in report.findings], report.gaps) == (
        [("not_read", "expiring", day(7))],
        [],
    )


def test_the_cache_remembers_what_a_soft_deleted_version_held(cloud, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    cloud.keep_deleted(7)
    versions = cloud.put("theirs", EMAIL), cloud.put("others", "plain")
    audit(cloud.store(), ERASED, cache=tmp_path / "cache")
    for version in versions:
        cloud.purge(version)
    report = audit(cloud.store(), ERASED, cache=tmp_path / "cache")
    assert [(f.depth, f.status, f.expiry.date) for f in report.findings] == [("history", "expiring", day(7))]
    assert report.gaps == []


def test_a_large_object_with_gzip_as_its_encoding_is_not_transcoded(cloud):
    noise = base64.b32encode(random.Random(1).randbytes(RANGE_BYTES + 100_000))
    body = gzip.compress(b" ".join(re.findall(b".{1,9}", noise)) + f" {EMAIL}".encode(), 1)
    assert len(body) > RANGE_BYTES
    cloud.put("a.txt", body, encoding="gzip")
    report = audit(cloud.store())
    assert (len(report.findings), report.gaps) == (1, [])


@pytest.mark.parametrize("wrong", [lambda body: body[:10], lambda body: SIGN_IN.ljust(len(body))])
def test_other_bytes_than_the_objects_are_a_gap(cloud, wrong):
    def fault(asked):
        if cloud.is_download(asked):
            status, headers, body = cloud.answer(asked)
            return status, headers, wrong(body)
        return None

    cloud.put("a", EMAIL * 9)
    cloud.fault = fault
    assert gaps(audit(cloud.store())) == {("*", "damaged")}


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("text/html", SIGN_IN),
        ("application/xml", b""),
        ("application/json", b"{}"),
        ("application/xml", b"<a/>"),
    ],
)
def test_a_page_that_is_no_listing_does_not_end_the_listing_quietly(cloud, kind, body):
    for key in "abc":
        cloud.put(key, EMAIL if key == "c" else "plain")
    cloud.fault = lambda asked: (
        {"marker", "pageToken"} & {*asked.query} and (200, {"Content-Type": kind}, body)
    )
    assert audit(cloud.store(retries=0)).verdict == "incomplete"


def test_a_refused_object_is_a_gap_that_names_the_permission_and_the_rest_is_read(cloud):
    for key in "ab":
        cloud.put(key, EMAIL)
    cloud.fault = lambda asked: asked.path.endswith("/a") and refusal(cloud, 403)
    report = audit(cloud.store())
    assert (len(report.findings), gaps(report)) == (1, {("*", "denied")})
    assert re.match(r"Allow (storage\.objects\.get|blobs/read) ", report.gaps[0].fix)
    assert not leaked(report.model_dump_json())


@pytest.mark.parametrize("fault", ["busy", "cut"])
def test_a_request_that_fails_is_sent_again_until_the_retries_are_spent(cloud, fault):
    def failing(asked):
        if cloud.is_download(asked) and next(left, False):
            status, headers, body = cloud.answer(asked)
            return (
                refusal(cloud, 503)
                if fault == "busy"
                else (status, headers | {"Content-Length": 99}, body[:3])
            )
        return None

    cloud.put("a", EMAIL)
    cloud.fault, left = failing, iter([True])
    report = audit(cloud.store(retries=1))
    assert (report.verdict, report.gaps) == ("fail", [])
    left = iter([True] * 99)
    assert {gap.reason for gap in audit(cloud.store(retries=0)).gaps} == {"unreachable"}


def test_a_version_that_goes_after_the_listing_is_a_gap(cloud):
    version = cloud.put("a", EMAIL)
    cloud.fault = lambda asked: cloud.is_download(asked) and cloud.purge(version)
    assert gaps(audit(cloud.store())) == {("*", "changed")}


def test_a_legal_hold_keeps_a_backup_from_expiring(cloud):
    cloud.hold(cloud.put("a", EMAIL))
    (finding,) = audit(cloud.store(retention="30d"), ERASED).findings
    assert (finding.status, finding.legal_hold) == ("fail", True)


def test_a_dump_in_a_directory_is_read_with_its_table_of_contents(cloud, postgres, tmp_path):
    database = postgres.database("create table users(email text)", f"insert into users values ('{EMAIL}')")
    postgres.dump(database, "-Fd", "-f", tmp_path / "dump")
    for file in (tmp_path / "dump").iterdir():
        cloud.put(f"db/{file.name}", file.read_bytes())
    (location,) = found(audit(cloud.store()))
    assert location.endswith("users › email")


def test_a_remedy_removes_each_version_that_was_read_and_no_other(cloud, run):
    own, reused, held = (f"exports/{EMAIL}.{suffix}" for suffix in ("zip", "txt", "pdf"))
    cloud.keep_deleted(7)
    cloud.purge(cloud.put(own, "soft-deleted"))
    for key, body in [(own, "a"), (own, "b"), (reused, "c"), ("bystander", "d")]:
        cloud.put(key, body)
    to_hold = cloud.put(held, "e")
    remedy = Remedy(run, {"s": cloud.store()})
    (script,) = remedy.write()
    assert {asked.method for asked in cloud.asked} == {"GET"}
    cloud.put(reused, "written since")
    cloud.hold(to_hold)

    assert held in run_python(script)
    run_python(script)

    assert cloud.versions() == [
        ("bystander", b"d", True),
        (held, b"e", True),
        (reused, b"written since", True),
    ]
    assert any("It is soft-deleted" in row["what to do"] for row in remedy.listed("by-hand.csv"))
