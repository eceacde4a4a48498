import gzip
import json
import re
import threading
from contextlib import suppress

import pytest
from botocore.utils import parse_timestamp

from afterdelete.auditor import Request
from afterdelete.auditor.config.file import read_config
from afterdelete.connectors import Context, Unit
from afterdelete.connectors.s3.client import moment

from support.people import CHINESE_NAME, EMAIL, ID, audit, filler, found, gaps, leaked
from support.proxy import always_after, http, once_after, proxy_to
from support.stores import Bucket

DENIED = http(403, "<Error><Code>AccessDenied</Code></Error>")
LARGE = "\n".join(filler(80_000))


def test_old_versions_and_those_behind_delete_markers_are_history(bucket):
    old = bucket.put("users.csv.gz", gzip.compress(EMAIL.encode()))
    bucket.put("users.csv.gz", "")
    hidden = bucket.put("gone.csv", EMAIL)
    bucket.client.delete_object(Bucket=bucket.name, Key="gone.csv")
    assert {(f.location, f.depth) for f in audit(bucket.store()).findings} == {
        (f"users.csv.gz (version {old})", "history"),
        (f"gone.csv (version {hidden})", "history"),
    }


def test_keys_tags_and_metadata_are_content(s3):
    bucket = Bucket(s3, versioned=False)
    bucket.put(f"a b+c/{EMAIL}.csv")
    words = "=?UTF-8?B?5p2O56S65L6L?="
    bucket.put(
        "x", Tagging=f"owner={ID}", Metadata={"by": words}, ContentDisposition=f'inline; filename="{EMAIL}"'
    )
    report = audit(bucket.store())
    assert found(report) == {
        "a b+c/‹email›.csv › name",
        "x › tag.owner",
        "x › metadata.by",
        "x › ContentDisposition",
    }
    assert CHINESE_NAME not in leaked(report.model_dump_json())


def test_a_delete_marker_alone_still_names_the_subject(bucket):
    bucket.put("readme")
    version = bucket.put(EMAIL)
    bucket.client.delete_object(Bucket=bucket.name, Key=EMAIL)
    bucket.client.delete_object(Bucket=bucket.name, Key=EMAIL, VersionId=version)
    assert [(f.kind, f.depth) for f in audit(bucket.store()).findings] == [("email", "history")]


def test_a_listing_is_followed_past_its_first_page(bucket, tmp_path):
    from moto.s3.models import s3_backends

    keys = [f"k{i:04}" for i in range(1100)]
    backend = s3_backends["123456789012"]["aws"]
    for key in keys:  # Through HTTP, this would take half a minute.
        backend.put_object(bucket.name, key, b"")
    (store,) = read_config({"stores": {"s": bucket.store()}}).stores
    planned = store.connector(store.options, Context(tmp_path)).plan()
    assert [item.key for unit in planned if isinstance(unit, Unit) for item in unit.detail] == keys


def test_archived_objects_are_one_gap_per_folder_and_their_metadata_is_read(bucket):
    for year in (2019, 2020):
        bucket.put(f"old/{year}.csv", EMAIL, StorageClass="GLACIER", Metadata={"owner": ID})
    bucket.put("instant.csv", "plain", StorageClass="GLACIER_IR")
    report = audit(bucket.store())
    assert [(g.location, g.reason, g.count) for g in report.gaps] == [("old/*", "archived", 2)]
    assert [f.kind for f in report.findings] == ["id", "id"]


def test_an_encoding_that_has_no_mark_is_a_gap(bucket):
    bucket.put("page", b"\x0b\x02\x80", ContentEncoding="br")
    assert gaps(audit(bucket.store())) == {("*", "unsupported")}


def test_an_unfinished_upload_under_the_prefix_is_a_gap(bucket):
    bucket.put("db/a", "plain")
    for key in ("db/big", "other/big"):
        bucket.client.create_multipart_upload(Bucket=bucket.name, Key=key)
    assert gaps(audit(bucket.store("db/"))) == {("db/*", "unfinished_upload")}


@pytest.mark.parametrize(
    ("status", "code", "verdict"), [(404, "NoSuchUpload", "pass"), (403, "AccessDenied", "incomplete")]
)
def test_a_listed_upload_is_dropped_only_if_the_bucket_denies_having_it(bucket, status, code, verdict):
    bucket.put("a", "plain")
    bucket.client.create_multipart_upload(Bucket=bucket.name, Key="big")
    answer = http(status, f"<Error><Code>{code}</Code></Error>")
    with proxy_to(bucket.port, refuse=lambda data: b"uploadId=" in data and answer) as proxy:
        assert audit(bucket.store(port=proxy.port)).verdict == verdict


def test_a_mistyped_bucket_or_prefix_is_a_gap(bucket):
    bucket.put("backups/a", EMAIL)
    assert gaps(audit(bucket.store("bakcups/"))) == {("(whole store)", "empty")}
    assert gaps(audit(bucket.store() | {"url": "s3://nowhere"})) == {("(whole store)", "missing")}


def test_patterns_are_relative_to_the_prefix(bucket):
    bucket.put("db/keep/a", "plain")
    bucket.put("db/tmp/a", EMAIL)
    assert audit(bucket.store("db/", exclude=["tmp/"])).verdict == "pass"
    assert gaps(audit(bucket.store("db/", include=["keep/*", "typo/*"]))) == {("typo/*", "empty")}


def test_a_short_id_fails_in_a_declared_path_only(s3):
    bucket = Bucket(s3, versioned=False)
    for key in ("app/avatars/42.txt", "app/avatars/420.txt", "app/invoices/42.txt"):
        bucket.put(key)
    report = audit(bucket.store("app/", id_paths=["avatars/{id}.*"]), Request(id="42"))
    assert [(f.location, f.status) for f in report.findings] == [("app/avatars/‹id›.txt › name", "fail")]


@pytest.mark.parametrize(
    ("call", "permission", "verdict"),
    [
        (rb"\?versions", "s3:ListBucketVersions", "fail"),
        (rb"\?uploads", "s3:ListBucketMultipartUploads", "fail"),
        (rb"\?tagging", "s3:GetObjectVersionTagging", "fail"),
        (rb"/a\?versionId", "s3:GetObjectVersion", "incomplete"),
    ],
)
def test_a_missing_permission_is_named_and_the_rest_is_read(bucket, root, call, permission, verdict):
    bucket.put("a", EMAIL)
    with proxy_to(bucket.port, refuse=lambda data: re.search(call, data) and DENIED) as proxy:
        report = audit(bucket.store(port=proxy.port))
    (gap,) = report.gaps
    assert (gap.reason, report.verdict) == ("denied", verdict)
    assert f"Allow {permission} " in gap.fix
    policy = re.search(r"```json\n(.*?)```", (root / "docs/buckets.md").read_text(), re.DOTALL)[1]
    assert any(permission in statement["Action"] for statement in json.loads(policy)["Statement"])


def test_throttling_is_retried_and_only_reads_are_sent(bucket):
    bucket.put("a", EMAIL)
    slow = [http(503, "<Error><Code>SlowDown</Code></Error>")]
    with proxy_to(bucket.port, refuse=lambda data: b"/a?" in data and slow and slow.pop()) as proxy:
        report = audit(bucket.store(port=proxy.port))
    assert (report.verdict, report.gaps, slow) == ("fail", [], [])
    assert set(re.findall(rb"^(\w+) /", proxy.requests, re.MULTILINE)) == {b"GET"}


def test_a_download_that_breaks_off_is_resumed(bucket):
    bucket.put("a", f"{EMAIL}\n{LARGE}\n{EMAIL}")
    with proxy_to(bucket.port, fault=once_after(2_500_000)) as proxy:
        report = audit(bucket.store(port=proxy.port))
    assert (report.gaps, report.findings[0].lines) == ([], [1, 80_002])
    assert b"bytes=" in proxy.requests


@pytest.mark.parametrize("fault", ["cut", "hang"])
def test_a_server_that_dies_or_hangs_is_a_gap_and_what_was_found_is_kept(bucket, fault):
    bucket.put("a", f"{EMAIL}\n{LARGE}")
    with proxy_to(bucket.port, fault=always_after(2_500_000, fault)) as proxy:
        report = audit(bucket.store(port=proxy.port, timeout=1, retries=1))
    assert (report.verdict, gaps(report)) == ("fail", {("*", "unreachable")})


@pytest.mark.parametrize(
    ("cap", "overlap"), [({}, True), ({"max_connections": 2}, False), ({"max_mb_per_second": 99}, False)]
)
def test_small_objects_are_asked_for_together_unless_the_store_has_a_cap(bucket, cap, overlap):
    meeting = threading.Barrier(3, timeout=30 if overlap else 1)

    def meet(data):
        with suppress(threading.BrokenBarrierError):
            if b"tagging" in data:
                meeting.wait()

    for key in "abc":
        bucket.put(key, f"{EMAIL} {key}")
    with proxy_to(bucket.port, refuse=meet) as proxy:
        report = audit(bucket.store(port=proxy.port, **cap))
    assert (len(report.findings), report.gaps, meeting.broken) == (3, [], not overlap)


def test_a_small_object_that_breaks_off_is_a_gap_after_those_before_it(bucket):
    bucket.put("a", EMAIL)
    bucket.put("b", "plain")
    short = b'HTTP/1.1 200 OK\r\nContent-Length: 5\r\nETag: "b"\r\n\r\npl'
    with proxy_to(bucket.port, refuse=lambda data: b"/b?versionId" in data and short) as proxy:
        report = audit(bucket.store(port=proxy.port, retries=0, timeout=2))
    assert (len(report.findings), {gap.reason for gap in report.gaps}) == (1, {"unreachable"})


@pytest.mark.parametrize(
    "text", ["2026-01-02T03:04:05.678Z", "Fri, 02 Jan 2026 03:04:05 GMT", "2 January 2026 3:04 pm GMT", "0"]
)
def test_a_time_is_read_as_the_clients_own_parser_reads_it(text):
    assert moment(text) == parse_timestamp(text)


def test_missing_credentials_are_a_gap(bucket, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    report = audit(bucket.store())
    assert gaps(report) == {("(whole store)", "denied")}
    assert "credentials" in report.gaps[0].fix
