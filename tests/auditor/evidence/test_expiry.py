import os
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from afterdelete.auditor import InputError
from afterdelete.reports import wording

from support.people import EMAIL, SUBJECT, audit, day
from support.proxy import rewriting
from support.reports import messages
from support.stores import Bucket, chroma_client, files_store, notes_store, remember

ERASED_TODAY = replace(SUBJECT, erased=day(0))
EXPIRE = {"Expiration": {"Days": 30}}
REMOVE_OLD = {"NoncurrentVersionExpiration": {"NoncurrentDays": 5}}


def outcome(store, request=ERASED_TODAY):
    (alike,) = {(f.status, f.expiry and f.expiry.date, *f.refusals) for f in audit(store, request).findings}
    return alike


def backups(folder, ages, **options):
    store = files_store(folder, dict.fromkeys(ages, EMAIL), **options)
    for name, age in ages.items():
        os.utime(folder / "files" / name, (0, time.time() - age * 86_400))
    return store


def set_rule(bucket, rule):
    rules = [{"ID": "tidy", "Status": "Enabled", "Filter": {"Prefix": ""}} | rule]
    bucket.client.put_bucket_lifecycle_configuration(
        Bucket=bucket.name, LifecycleConfiguration={"Rules": rules}
    )


@pytest.mark.parametrize(
    ("age", "erased", "expected"),
    [
        (10, -5, ("expiring", day(20))),
        (5, -5, ("expiring", day(25))),
        (30, -5, ("expiring", day(0))),
        (31, -5, ("fail", day(-1), "overdue")),
        (4, -5, ("fail", day(26), "made_after_erasure")),
        (10, None, ("fail", day(20), "erasure_date_unknown")),
    ],
)
def test_a_backup_may_wait_only_if_it_is_older_than_the_erasure_and_not_overdue(
    tmp_path, age, erased, expected
):
    store = backups(tmp_path, {"a.sql": age}, retention="30d")
    assert outcome(store, replace(SUBJECT, erased=erased and day(erased))) == expected


def test_a_backup_without_an_end_or_without_a_date_fails(tmp_path):
    assert outcome(backups(tmp_path, {"a.sql": 1}, layer="backup")) == ("fail", None, "expiry_unknown")
    assert outcome(notes_store(tmp_path, EMAIL, retention="30d")) == ("fail", None, "backup_date_unknown")


def test_backups_whose_names_mask_alike_are_judged_each_by_its_own_date(tmp_path):
    ages = {"495550001001.sql": 9, "495550002001.sql": 3}
    store = backups(tmp_path, ages, retention="30d")
    assert outcome(store) == ("expiring", day(27))
    (finding,) = audit(store, replace(SUBJECT, erased=day(-5))).findings
    assert (finding.status, finding.count, finding.more_excused, finding.made) == ("fail", 1, 1, day(-3))


def test_the_lifecycle_rule_gives_the_date_and_the_report_says_which(bucket, travel):
    bucket.put("a.sql", EMAIL)
    set_rule(bucket, EXPIRE | REMOVE_OLD)
    by_rule, declared = (
        audit(bucket.store(**keys), ERASED_TODAY).findings[0] for keys in ({}, {"retention": "1w"})
    )
    assert (by_rule.expiry.date, wording.source_of(by_rule.expiry)) == (
        day(37),
        "the bucket's lifecycle rule “tidy”",
    )
    assert (declared.expiry.date, wording.source_of(declared.expiry)) == (
        day(7),
        "the declared retention of 7 days",
    )
    assert (declared.last_day, by_rule.expiry.lifecycle_date) == (day(37), None)
    travel(38)
    assert outcome(bucket.store()) == ("fail", day(37), "overdue")


def test_an_expiry_alone_removes_nothing_from_a_versioned_bucket(s3):
    for versioned, expected in ((True, ("fail", None, "expiry_unknown")), (False, ("expiring", day(31)))):
        bucket = Bucket(s3, versioned)
        bucket.put("a.sql", EMAIL)
        set_rule(bucket, EXPIRE)
        assert outcome(bucket.store()) == expected


def test_an_old_version_expires_unless_the_rule_keeps_the_newest_ones(bucket):
    bucket.put("a.sql", EMAIL, Tagging="class=dump")
    bucket.put("a.sql", "clean")
    set_rule(bucket, REMOVE_OLD | {"Filter": {"Tag": {"Key": "class", "Value": "dump"}}})
    assert outcome(bucket.store()) == ("expiring", day(6))
    set_rule(bucket, REMOVE_OLD | {"Filter": {"Tag": {"Key": "class", "Value": "other"}}})
    assert outcome(bucket.store()) == ("fail", None, "expiry_unknown")


def test_a_bucket_that_is_no_backup_gets_no_time_from_its_lifecycle_rule(bucket):
    bucket.put("a.txt", EMAIL)
    set_rule(bucket, EXPIRE | REMOVE_OLD)
    assert outcome(bucket.store(layer="files")) == ("fail", None)


def test_a_lock_is_shown_and_moves_the_date_and_a_legal_hold_has_none(s3, travel):
    bucket = Bucket(s3, ObjectLockEnabledForBucket=True)
    until = datetime.now(UTC) + timedelta(60)
    version = bucket.put("a.sql", EMAIL, ObjectLockMode="COMPLIANCE", ObjectLockRetainUntilDate=until)
    store = bucket.store(retention="30d")
    report = audit(store, ERASED_TODAY)
    assert [(f.status, f.locked_until, f.last_day) for f in report.findings] == [
        ("expiring", day(60), day(60))
    ]
    assert "Object Lock" in " ".join(report.stores[0].limits)
    travel(31)
    assert outcome(store) == ("fail", day(30), "overdue")
    assert "Wait for the lock on a.sql to end" in messages(audit(store, ERASED_TODAY))[0]
    travel(0)
    s3.put_object_legal_hold(Bucket=bucket.name, Key="a.sql", VersionId=version, LegalHold={"Status": "ON"})
    assert outcome(store) == ("fail", day(30), "legal_hold")


@pytest.mark.parametrize(
    ("header", "value", "keys", "expected"),
    [
        ("replication-status", "FAILED", {}, ("fail", None, "expiry_suspended")),
        ("replication-status", "PENDING", {"retention": "40d"}, ("fail", None, "expiry_suspended")),
        ("replication-status", "COMPLETED", {}, ("expiring", day(37))),
        ("object-lock-event-hold", "ON", {"retention": "40d"}, ("fail", None, "expiry_suspended")),
        ("object-lock-event-hold", "OFF", {}, ("expiring", day(37))),
    ],
)
def test_a_version_that_the_lifecycle_passes_over_is_promised_no_expiry(
    bucket, header, value, keys, expected
):
    bucket.put("a.sql", EMAIL)
    set_rule(bucket, EXPIRE | REMOVE_OLD)
    with rewriting(bucket.port, lambda exchange: exchange.headers.update({f"x-amz-{header}": value})) as port:
        assert outcome(bucket.store(port=port, **keys)) == expected


def test_a_replica_is_named_until_it_is_audited_too(s3):
    source, replica = Bucket(s3), Bucket(s3)
    for bucket in (source, replica):
        bucket.put("db/a.sql", "plain")
    rule = {"Status": "Enabled", "Prefix": "db/", "Destination": {"Bucket": f"arn:aws:s3:::{replica.name}"}}
    s3.put_bucket_replication(
        Bucket=source.name, ReplicationConfiguration={"Role": "invented", "Rules": [rule]}
    )

    def unaudited(prefix, **others):
        report = audit({}, config={"stores": {"s": source.store(prefix), **others}})
        return len(report.stores[0].unaudited_replicas), "Replicas of s" in " ".join(
            wording.scope_notes(report)
        )

    assert unaudited("") == unaudited("db/", other=replica.store("db/x/")) == (1, True)
    assert unaudited("db/", other=replica.store()) == (0, False)


def test_a_write_log_has_its_grace_period_and_live_data_has_none(tmp_path, travel):
    memories = remember(chroma_client(tmp_path), "memories", [EMAIL, "plain"], ids=["a", "b"])
    store = {"kind": "chroma", "path": str(tmp_path), "grace": "7d"}
    assert outcome(store) == ("fail", None)
    memories.delete(["a"])
    assert outcome({"kind": "chroma", "path": str(tmp_path)}) == ("fail", None)
    assert outcome(store, SUBJECT) == ("fail", None, "erasure_date_unknown")
    assert "Record the date of the erasure" in messages(audit(store))[0]
    travel(7)
    assert outcome(store) == ("expiring", day(7))
    travel(8)
    assert outcome(store) == ("fail", day(7), "overdue")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"retention": 30}, "write days"),
        ({"retention": "1m"}, "write days"),
        ({"layer": "backup", "grace": "1d"}, "no grace"),
    ],
)
def test_a_period_needs_a_clear_unit(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        audit(files_store(tmp_path, {}, **keys))
