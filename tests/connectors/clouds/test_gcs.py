from datetime import date

import pytest

from afterdelete.auditor import Request
from afterdelete.connectors.gcs.lifecycle import Lifecycle

from support.fake_gcs import refusal, stamp
from support.people import EMAIL, ID, audit, day, found, gaps
from support.remedies import Remedy

LIVE = {"name": "db/a.sql", "timeCreated": "2026-01-01T10:30:00.000Z", "storageClass": "STANDARD"}
OLD = LIVE | {"timeDeleted": "2026-01-10T10:30:00.000Z"}


def removal(item, *conditions, newer=0, moves_to=None, **bucket):
    rules = [{"action": {"type": "Delete"}, "condition": condition} for condition in conditions]
    if moves_to:
        rules.append(
            {"action": {"type": "SetStorageClass", "storageClass": moves_to}, "condition": {"age": 1}}
        )
    found = Lifecycle({"lifecycle": {"rule": rules}, **bucket}).lifetime(item, newer).removal
    return found and (found - date(2025, 12, 31)).days


def limits(report):
    return " ".join(report.stores[0].limits)


@pytest.mark.parametrize(
    ("condition", "applies"),
    [
        ({}, True),
        ({"matchesPrefix": ["logs/", "db/"], "matchesSuffix": [".sql"], "isLive": True}, True),
        ({"matchesPrefix": ["logs/"]}, False),
        ({"matchesSuffix": [".gz"]}, False),
        ({"isLive": False}, False),
        ({"createdBefore": "2026-01-02", "matchesStorageClass": ["STANDARD"]}, True),
        ({"createdBefore": "2026-01-01"}, False),
        ({"matchesStorageClass": ["ARCHIVE"]}, False),
        ({"numNewerVersions": 1}, False),
        ({"daysSinceCustomTime": 1}, False),
        ({"daysSinceNoncurrentTime": 1}, False),
        ({"aConditionOfTheFuture": 1}, False),
    ],
)
def test_a_rule_counts_only_if_all_its_conditions_are_sure_to_hold(condition, applies):
    assert removal(LIVE, {"age": 3} | condition) == (5 if applies else None)


def test_a_rule_waits_for_its_last_condition_and_the_earliest_rule_wins():
    item = LIVE | {"customTime": "2026-01-05T00:00:01Z"}
    assert removal(item, {"age": 3, "daysSinceCustomTime": 2}, {"age": 20}) == 8


def test_a_rule_for_a_class_is_unsure_if_another_moves_the_object_out_of_it():
    assert removal(LIVE, {"age": 3, "matchesStorageClass": ["STANDARD"]}, moves_to="NEARLINE") is None


def test_in_a_versioned_bucket_a_rule_must_delete_the_old_version_too():
    versioned, live_only = {"versioning": {"enabled": True}}, {"age": 3, "isLive": True}
    assert removal(LIVE, live_only, **versioned) is None
    assert removal(LIVE, {"age": 3}, **versioned) == 6
    assert removal(LIVE, live_only, {"daysSinceNoncurrentTime": 10}, **versioned) == 16
    assert [removal(OLD, {"numNewerVersions": 2}, newer=newer, **versioned) for newer in (1, 2)] == [None, 11]


def test_soft_delete_follows_the_deletion_and_a_lock_puts_that_off():
    soft = {"softDeletePolicy": {"retentionDurationSeconds": "604800"}}
    assert removal(LIVE, {"age": 3}, **soft) == 12
    assert (
        removal(LIVE | {"retention": {"retainUntilTime": "2026-01-20T00:00:00Z"}}, {"age": 3}, **soft) == 27
    )
    assert removal(LIVE | {"eventBasedHold": True}, {"age": 3}) is None


def test_a_backup_expires_by_the_buckets_rules_and_shows_its_lock(fake_gcs):
    rule = {"action": {"type": "Delete"}, "condition": {"numNewerVersions": 2, "age": 10}}
    fake_gcs.settings["lifecycle"] = {"rule": [rule]}
    for _ in range(3):
        fake_gcs.put("a", EMAIL, retentionExpirationTime=stamp(2))
    findings = audit(fake_gcs.store(), Request(email=EMAIL, erased=day(0))).findings
    by_age = sorted(findings, key=lambda finding: finding.location)
    assert [finding.status for finding in by_age] == ["expiring", "fail", "fail"]
    assert (by_age[0].expiry.date, by_age[0].locked_until) == (day(11), day(2))


def test_the_emulators_soft_deleted_objects_are_a_gap(gcs):
    gcs.keep_deleted(7)
    gcs.put("a", EMAIL)
    gcs.delete("a")
    assert gaps(audit(gcs.store())) == {("*", "soft_deleted")}


def test_an_object_under_a_customers_key_is_a_gap_and_its_metadata_and_contexts_are_read(fake_gcs):
    more = {
        "customerEncryption": {"keySha256": "x"},
        "crc32c": None,
        "contexts": {"custom": {"by": {"value": EMAIL}}},
    }
    fake_gcs.put("a", "x", {"owner": ID}, **more)
    report = audit(fake_gcs.store())
    assert {location.rpartition(" ")[2] for location in found(report)} == {"metadata.owner", "context.by"}
    assert gaps(report) == {("*", "encrypted")}


def test_unfinished_uploads_under_the_prefix_are_gaps_on_every_page(fake_gcs):
    fake_gcs.put("db/a", "plain")
    fake_gcs.uploads = ["db/1", "db/2", f"db/{EMAIL}", "other/1"]
    report = audit(fake_gcs.store("db/"))
    assert [(gap.location, gap.reason, gap.count) for gap in report.gaps] == [
        ("db/*", "unfinished_upload", 3)
    ]
    assert found(report) == {"db/‹email› › name"}


def test_an_empty_folder_of_a_hierarchical_namespace_still_names_the_person(fake_gcs, run):
    fake_gcs.settings["hierarchicalNamespace"] = {"enabled": True}
    fake_gcs.folders = ["a/", "b/", "users/", f"users/{EMAIL}/"]
    fake_gcs.put("users/readme", "plain")
    assert found(audit(fake_gcs.store("us"))) == {"users/‹email›/ › name"}
    remedy = Remedy(run, {"s": fake_gcs.store()})
    assert remedy.write() == []
    assert "gcloud storage folders delete" in remedy.listed("by-hand.csv")[0]["what to do"]


@pytest.mark.parametrize(
    ("call", "permission"),
    [
        ("versions", "storage.objects.list"),
        ("softDeleted", "storage.objects.list"),
        ("uploads", "storage.multipartUploads.list"),
        ("folders", "storage.folders.list"),
    ],
)
def test_a_listing_that_is_refused_is_a_gap_that_names_a_grant_of_the_manual(
    fake_gcs, root, call, permission
):
    fake_gcs.settings["hierarchicalNamespace"] = {"enabled": True}
    fake_gcs.put("a", "plain")
    fake_gcs.fault = lambda asked: (call in asked.query or asked.path.endswith(call)) and refusal(403)
    (gap,) = audit(fake_gcs.store()).gaps
    assert (gap.reason, f"Allow {permission} " in gap.fix) == ("denied", True)
    assert permission in (root / "docs/buckets.md").read_text()


def test_settings_that_are_refused_and_soft_delete_that_is_off_are_limits(fake_gcs):
    fake_gcs.put("a", "plain")
    fake_gcs.fault = lambda asked: asked.path.endswith("/b/invented") and refusal(403)
    report = audit(fake_gcs.store())
    assert report.verdict == "pass"
    assert "refused: storage.buckets.get" in limits(report)
    assert "Soft delete is off" in limits(report)


def test_a_bucket_where_the_requester_pays_needs_a_project(fake_gcs):
    message = "Bucket is a requester pays bucket but no user project provided."
    fake_gcs.put("a", EMAIL)
    fake_gcs.fault = lambda asked: "userProject" not in asked.query and refusal(400, message)
    assert "user_project" in audit(fake_gcs.store()).gaps[0].fix
    report = audit(fake_gcs.store(user_project="billing"))
    assert (report.verdict, report.gaps) == ("fail", [])


def test_missing_credentials_are_a_gap(fake_gcs):
    (gap,) = audit(fake_gcs.store(anonymous=False)).gaps
    assert (gap.reason, "GOOGLE_APPLICATION_CREDENTIALS" in gap.fix, fake_gcs.asked) == ("denied", True, [])
