from datetime import UTC, date, datetime

import boto3
import pytest
from botocore.stub import Stubber

from afterdelete.connectors.s3.lifecycle import Lifecycle, Version, versions_in
from afterdelete.connectors.s3.settings import BucketSettings


def at(day):
    return datetime(2026, 1, day, 10, 30, tzinfo=UTC)


CURRENT = Version("db/a", "null", 100, at(1))
OLD = Version("db/a", "v1", 100, at(1), is_current=False, replaced=at(2), newer=1)


def removal(version, *rules, versioned=False, tags=None):
    found = Lifecycle([{"Status": "Enabled"} | rule for rule in rules], versioned).removal(
        version, tags or {}
    )
    return found and found[0]


@pytest.mark.parametrize(
    ("conditions", "applies"),
    [
        ({"Prefix": "db/"}, True),
        ({"Prefix": "logs/"}, False),
        ({"Status": "Disabled"}, False),
        ({"Filter": {}}, True),
        ({"Filter": {"ObjectSizeGreaterThan": 100}}, False),
        ({"Filter": {"ObjectSizeLessThan": 100}}, False),
        (
            {
                "Filter": {
                    "And": {"Prefix": "db/", "Tags": [{"Key": "a", "Value": "1"}], "ObjectSizeLessThan": 101}
                }
            },
            True,
        ),
        ({"Filter": {"And": {"Tags": [{"Key": "a", "Value": "1"}, {"Key": "b", "Value": "2"}]}}}, False),
    ],
)
def test_a_rule_counts_only_if_all_its_conditions_hold(conditions, applies):
    expected = date(2026, 1, 5) if applies else None
    assert removal(CURRENT, {"Expiration": {"Days": 3}} | conditions, tags={"a": "1"}) == expected


def test_the_earliest_rule_wins_and_a_transition_is_no_end():
    by_date = {"Expiration": {"Date": datetime(2026, 1, 3, tzinfo=UTC)}}
    assert removal(CURRENT, {"Expiration": {"Days": 3}}, by_date) == date(2026, 1, 3)
    assert (
        removal(CURRENT, {"Transitions": [{"Days": 3}]}, {"Expiration": {"ExpiredObjectDeleteMarker": True}})
        is None
    )


@pytest.mark.parametrize(("kept", "expected"), [(0, date(2026, 1, 4)), (1, date(2026, 1, 4)), (2, None)])
def test_an_old_version_counts_from_its_successor_unless_it_is_among_those_kept(kept, expected):
    rule = {"NoncurrentVersionExpiration": {"NoncurrentDays": 1, "NewerNoncurrentVersions": kept}}
    assert removal(OLD, rule, {"Expiration": {"Days": 1}}, versioned=True) == expected


def test_successors_are_found_across_pages_and_delete_markers():
    def entry(key, day, latest=False):
        return {"Key": key, "VersionId": str(day), "LastModified": at(day), "IsLatest": latest}

    pages = [
        {"Versions": [entry("a", 7), entry("a", 3)], "DeleteMarkers": [entry("a", 9, True), entry("a", 5)]},
        {"Versions": [entry("a", 1), entry("b", 2, True)]},
    ]
    versions = [v for page in versions_in(iter(pages)) for v in page if not v.is_marker]
    assert [(v.replaced and v.replaced.day, v.newer) for v in versions] == [(9, 0), (5, 1), (3, 2), (None, 0)]


@pytest.mark.parametrize(
    ("prefix", "replicas"), [("", ["s3://copy/db/"]), ("db/x/", ["s3://copy/db/x/"]), ("logs/", [])]
)
def test_only_replication_of_the_stores_prefix_counts_and_a_refused_setting_is_named(prefix, replicas):
    """Stubbed, since moto forgets a replication rule's prefix."""
    client = boto3.client("s3", endpoint_url="http://127.0.0.1:9")
    rule = {
        "Status": "Enabled",
        "Filter": {"And": {"Prefix": "db/"}},
        "Destination": {"Bucket": "arn:aws:s3:::copy"},
    }
    with Stubber(client) as stub:
        stub.add_client_error(
            "get_bucket_lifecycle_configuration", "NoSuchLifecycleConfiguration", http_status_code=404
        )
        stub.add_client_error("get_bucket_versioning", "AccessDenied", http_status_code=403)
        stub.add_response("get_object_lock_configuration", {})
        stub.add_response(
            "get_bucket_replication", {"ReplicationConfiguration": {"Role": "r", "Rules": [rule]}}
        )
        lifecycle, reach = BucketSettings(client, "bucket", prefix).read()
    assert (reach.replicas, lifecycle.versioned) == (replicas, True)
    assert reach.limits[0].endswith("refused: s3:GetBucketVersioning.")
