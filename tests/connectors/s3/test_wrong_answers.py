"""A server, or a proxy before it, that answers with the status 200 and something else than was asked for."""

import base64
import re
import zlib

import pytest

from support.people import EMAIL, audit, filler, found, gaps
from support.proxy import rewriting
from support.snapshots import KEY
from support.stores import Bucket

CONTENT = "\n".join([*filler(), EMAIL]).encode()
CHECKSUM = base64.b64encode(zlib.crc32(CONTENT).to_bytes(4)).decode()
SIGN_IN = b"<html><body>Please sign in</body></html>"


def is_download(exchange):
    return exchange.method == "GET" and re.search(r"/a(\?versionId=[\w-]+)?$", exchange.path)


def serving(body, keeps=lambda name: "checksum" not in name, **headers):
    def rewrite(exchange):
        if is_download(exchange):
            exchange.body = body
            exchange.headers = {k: v for k, v in exchange.headers.items() if keeps(k)} | headers

    return rewrite


def through(rewrite, bucket, options=None, **keys):
    with rewriting(bucket.port, rewrite) as port:
        return audit(bucket.store(port=port, **keys), workers=1, **options or {})


@pytest.mark.parametrize("versioned", [True, False])
@pytest.mark.parametrize(
    "rewrite",
    [
        serving(CONTENT[: len(CONTENT) // 2]),
        serving(b""),
        serving(SIGN_IN, keeps=lambda name: False, etag='"page-1"'),
        serving(SIGN_IN.ljust(len(CONTENT)), keeps=lambda name: False),
        serving(SIGN_IN.ljust(len(CONTENT))),
        serving(SIGN_IN.ljust(len(CONTENT)), **{"x-amz-checksum-crc32": CHECKSUM}),
        serving(SIGN_IN.ljust(len(CONTENT)), **{"x-amz-checksum-crc32": f"{CHECKSUM}-2"}),
    ],
    ids=[
        "half",
        "nothing",
        "a page",
        "a page of the right length",
        "with the right ETag too",
        "and the checksum",
        "and one of parts",
    ],
)
def test_other_bytes_than_the_objects_are_a_gap(s3, rewrite, versioned):
    (bucket := Bucket(s3, versioned)).put("a", CONTENT)
    assert gaps(through(rewrite, bucket)) == {("*", "damaged")}


def test_the_cache_does_not_keep_them(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    bucket.put("a", CONTENT)
    faults = [serving(CONTENT[:100])]
    with rewriting(bucket.port, lambda exchange: [fault(exchange) for fault in faults]) as port:
        store, cache = bucket.store(port=port), tmp_path / "cache"
        assert audit(store, cache=cache).verdict == "incomplete"
        faults.clear()
        assert audit(store, cache=cache).verdict == "fail"
        faults.append(lambda exchange: exchange.method == "HEAD" and exchange.headers.clear())
        assert gaps(audit(store, cache=cache)) == {("*", "damaged")}


def test_an_etag_that_is_no_digest_is_no_gap(bucket):
    bucket.put("a", "plain")
    same_length = b"other"
    assert through(serving(same_length, **{"x-amz-server-side-encryption": "aws:kms"}), bucket).gaps == []
    assert through(serving(same_length), bucket, md5_etags=False).gaps == []


def test_an_object_that_was_overwritten_after_the_listing_is_read_as_it_now_is(s3):
    (bucket := Bucket(s3, versioned=False)).put("a", "plain")
    report = through(lambda exchange: "?versions" in exchange.path and bucket.put("a", CONTENT), bucket)
    assert (found(report), report.gaps) == ({"a"}, [])


@pytest.mark.parametrize("fault", ["none", "other bytes", "another range", "short"])
def test_a_resumed_download_is_checked_too(bucket, fault):
    content = CONTENT * 600
    bucket.put("a", content)

    def rewrite(exchange):
        if is_download(exchange):
            exchange.headers = {k: v for k, v in exchange.headers.items() if "checksum" not in k}
        if is_download(exchange) and exchange.status == 200:
            exchange.headers["x-amz-checksum-crc32"] = base64.b64encode(
                zlib.crc32(content).to_bytes(4)
            ).decode()
            exchange.cut_at = len(content) - 1000
        elif is_download(exchange) and fault == "another range":
            exchange.headers["content-range"] = f"bytes 7-{len(exchange.body) + 6}/{len(content)}"
        elif is_download(exchange) and fault != "none":
            exchange.body = SIGN_IN.ljust(len(exchange.body) * (fault == "other bytes"))

    assert gaps(through(rewrite, bucket, md5_etags=False)) == (
        set() if fault == "none" else {("*", "damaged")}
    )


@pytest.mark.parametrize(
    ("call", "body"), [("key-marker", SIGN_IN), ("key-marker", b""), ("?uploads", SIGN_IN)]
)
def test_a_page_that_is_no_listing_does_not_end_the_listing_quietly(bucket, call, body):
    bucket.put("a", "plain")

    def rewrite(exchange):
        if call in exchange.path:
            exchange.body = body
        elif "?versions" in exchange.path and call == "key-marker":
            more = b"<IsTruncated>true</IsTruncated><NextKeyMarker>a</NextKeyMarker>"
            exchange.body = exchange.body.replace(b"<IsTruncated>false</IsTruncated>", more)

    assert through(rewrite, bucket, retries=0).verdict == "incomplete"


@pytest.mark.parametrize(("call", "entry"), [("list-type", b"Contents"), ("tagging", b"Tag")])
def test_fewer_keys_or_tags_than_the_server_counts_are_a_gap(bucket, call, entry):
    for key in "ab":
        bucket.put(key, "plain", Tagging="kind=export")

    def rewrite(exchange):
        if call in exchange.path:
            exchange.body = re.sub(rb"(?s)<%s>.*?</%s>" % (entry, entry), b"", exchange.body, count=1)

    assert {gap.reason for gap in through(rewrite, bucket, versions=False).gaps} == {"damaged"}


def test_an_old_version_without_an_id_is_a_gap_and_the_current_one_is_read_once(bucket):
    bucket.put("a", CONTENT)
    bucket.put("a", "plain")

    def as_google(exchange):
        exchange.body = exchange.body.replace(b"VersionId>", b"Generation>")

    report = through(as_google, bucket)
    assert (gaps(report), report.stores[0].read.files) == ({("*", "unsupported")}, 1)
