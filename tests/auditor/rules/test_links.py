"""The rules that compare records with each other."""

import json
import sqlite3
import uuid
from contextlib import closing

import pytest

from afterdelete.auditor.audit import Audit

from support import frameworks
from support.rules import breaches, checked, figures, gaps_of, iso
from support.stores import chroma_client, remember, sqlite_store

OF_MESSAGES = {"column": "source", "parent_store": "app", "parent_table": "messages"}
ORPHANS = {"kind": "orphans", **OF_MESSAGES}


@pytest.fixture
def stores(tmp_path):
    app = sqlite_store(
        tmp_path / "app.db",
        "create table messages(id integer primary key, user_id, deleted_at, expires_at, edited_at)",
        (
            "insert into messages values (?, ?, ?, ?, ?)",
            [
                (1, 7, None, None, None),
                (2, 8, None, iso(days=-1), iso(hours=5)),
                (3, 7, iso(days=1), None, None),
                (4, 7, None, iso(days=1), None),
            ],
        ),
    )
    return {"vectors": {"kind": "chroma", "path": str(tmp_path / "chroma")}, "app": app}


def collections(tmp_path, **metadatas):
    for name, own in metadatas.items():
        ids = [str(number) for number in range(101, 101 + len(own))]
        remember(chroma_client(tmp_path / "chroma"), name, ["text"] * len(own), metadatas=own, ids=ids)


def test_a_record_whose_source_is_gone_or_has_ended_is_an_orphan(stores, tmp_path):
    collections(
        tmp_path,
        good=[{"source": 1}, {"source": "2"}],
        floats=[{"source": 1.0}],
        bad=[{"source": 1}, {"source": 9}, {"source": [1, 9, 10]}, {"source": 3}, {"source": 4}],
        ended=[{"source": 9, "invalid": True}, {"source": 1, "invalid": False}],
        loose=[{"source": 1}, {"other": 1}],
    )
    ending = {"parent_ended": "deleted_at", "parent_expires": "expires_at"}
    report = checked(
        stores,
        {
            "good": {**ORPHANS, "table": ["good", "floats"], **ending},
            "gone": {**ORPHANS, "table": "bad"},
            "outlived": {**ORPHANS, "table": "bad", **ending},
            "not in use": {**ORPHANS, "table": "ended", "ended": "invalid"},
            "loose": {**ORPHANS, "table": "loose"},
            "may be loose": {**ORPHANS, "table": "loose", "optional": "source"},
        },
    )
    assert figures(report) == {
        "good": ("pass", 0),
        "gone": ("fail", 2),
        "outlived": ("fail", 4),
        "not in use": ("pass", 0),
        "loose": ("incomplete", 0),
        "may be loose": ("pass", 0),
    }
    assert breaches(report, "outlived") == {
        ("bad", "orphan", 2, "102", "103"),
        ("bad", "outlived", 2, "104", "105"),
    }
    assert report.layers == {"vector": "fail", "database": "pass"}


def test_checkpoints_meet_their_owner_whatever_the_type_of_its_key(tmp_path, postgres):
    kept, gone = uuid.uuid4(), uuid.uuid4()
    database = postgres.database(
        "create table users(id uuid primary key)", f"insert into users values ('{kept}')"
    )
    with frameworks.sqlite_checkpointer(tmp_path / "chats.db") as checkpointer:
        for user in (kept, gone):
            frameworks.Chat(checkpointer).say(f"chat-{user.hex.upper()}/1", "Hello")
    raw = sqlite_store(
        tmp_path / "raw.db", "create table t(owner)", ("insert into t values (?)", [[kept.bytes]])
    )
    rule = {"kind": "orphans", "parent_store": "pg", "parent_table": "users"}
    report = checked(
        {"chats": frameworks.sql_store(tmp_path / "chats.db"), "raw": raw, "pg": postgres.store(database)},
        {
            "chats": {
                **rule,
                "table": "checkpoints",
                "column": {"field": "thread_id", "pattern": "chat-{id}/*"},
            },
            "bytes": {**rule, "store": "raw", "table": "t", "column": "owner"},
        },
    )
    assert figures(report) == {"chats": ("fail", report.rules[0].records / 2), "bytes": ("pass", 0)}


def test_nobody_is_called_an_orphan_when_the_parents_were_not_read(stores, tmp_path):
    collections(tmp_path, memories=[{"source": 1}])
    (tmp_path / "app.db").unlink()
    report = checked(stores, {"r": {**ORPHANS, "table": "memories"}})
    assert (figures(report), report.findings, report.exit_code) == ({"r": ("incomplete", None)}, [], 3)
    assert ("(whole store)", "missing", 1) in gaps_of(report, "r")


def test_a_source_that_is_written_during_the_check_makes_no_orphan(stores, tmp_path, monkeypatch):
    collections(tmp_path, memories=[{"source": 5}, {"source": 6}])
    read = Audit.read

    def read_and_then_write(*arguments, **options):
        runs = read(*arguments, **options)
        with closing(sqlite3.connect(tmp_path / "app.db", isolation_level=None)) as db:
            db.execute("insert or ignore into messages(id) values (5)")
        return runs

    monkeypatch.setattr(Audit, "read", read_and_then_write)
    report = checked(stores, {"r": {**ORPHANS, "table": "memories"}})
    assert breaches(report, "r") == {("memories", "orphan", 1, "102")}


def test_a_record_under_another_owner_than_its_source_is_a_leak(stores, tmp_path):
    collections(
        tmp_path,
        good=[{"owner": "7", "source": 1}, {"owner": "8", "source": 2}, {"owner": "8", "source": 9}],
        bad=[{"owner": 7, "source": [1, 2]}, {"owner": 8, "source": [2]}],
        astray=[{"owner": 7, "source": 9}],
    )
    rule = {"kind": "leaks", **OF_MESSAGES, "owner": "owner", "parent_owner": "user_id"}
    report = checked(stores, {name: {**rule, "table": name} for name in ("good", "bad", "astray")})
    assert figures(report) == {"good": ("pass", 0), "bad": ("fail", 1), "astray": ("incomplete", 0)}
    assert breaches(report, "bad") == {("bad", "leak", 1, "101")}


def test_a_deletion_log_is_whole_holds_no_content_and_tells_the_truth(tmp_path):
    def entry(**changes):
        usual = {"action": "DELETE", "actor": "ops@example.org", "at": iso(days=2), "ids": "[8, 9]"}
        return usual | {"reason": "asked by the user", "detail": '{"rows": 2}'} | changes

    logs = {
        "good": [
            entry(),
            entry(action="READ", ids="1"),
            entry(ids="2"),
            entry(action="delete_requested", ids="1"),
        ],
        "telling": [entry(detail='{"was": "I live in a van"}'), entry(ids="ann@example.org")],
        "card": [entry(reason="paid with 4111 1111 1111 1111")],
        "vague": [entry(actor=None), entry(ids="[]"), entry(at=None), entry(action="")],
        "false": [entry(ids="[9, 1]"), entry(ids="1", at=iso(minutes=1))],
        "foreign": [entry(action="löschen", ids="1")],
    }
    store = sqlite_store(
        tmp_path / "app.db",
        "create table memories(id, created_at);"
        + ";".join(f'create table "{name}"(action, actor, at, ids, reason, detail)' for name in logs),
        ("insert into memories values (?, ?)", [(1, iso(days=9)), (2, iso(days=1))]),
        *(
            (f'insert into "{name}" values (:action, :actor, :at, :ids, :reason, :detail)', own)
            for name, own in logs.items()
        ),
    )
    rule = {"kind": "deletion_log", "action": "action", "actor": "actor", "timestamp": "at", "column": "ids"}
    rule |= {"parent_table": "memories", "parent_timestamp": "created_at"}
    rules = {name: {**rule, "table": name} for name in logs}
    rules["patient"] = {**rule, "table": "false", "grace": "1h"}
    rules["translated"] = {**rule, "table": "foreign", "actions": "Löschen"}
    report = checked({"s": store}, rules)
    assert {name: breaches(report, name) for name in rules} == {
        "good": set(),
        "telling": {("telling › detail", "log_content", 1, "1"), ("telling › ids", "log_content", 1, "2")},
        "card": {("card › reason", "log_content", 1, "1")},
        "vague": {("vague", "log_incomplete", 4, *"1234")},
        "false": {("false", "not_deleted", 2, "1", "2")},
        "foreign": set(),
        "patient": {("false", "not_deleted", 1, "1")},
        "translated": {("foreign", "not_deleted", 1, "1")},
    }
    assert [figures(report)[name][0] for name in ("good", "foreign")] == ["pass", "incomplete"]
    assert not any(word in report.model_dump_json() for word in ("a van", "ann@", "4111", "ops@"))


def test_each_objective_passes_and_fails_by_its_threshold(stores, tmp_path):
    def memory(owner, topic, value, days=1, source=1, **more):
        fields = {
            "owner": owner,
            "topic": topic,
            "value": value,
            "at": iso(days=days),
            "source": source,
            **more,
        }
        return {name: value for name, value in fields.items() if value is not None}

    collections(
        tmp_path,
        facts=[
            memory("u1", "jdk", "Java 17", 400, changed=iso(hours=9), invalid=iso(hours=8)),
            memory("u1", "jdk", "Java 21"),
            memory("u1", "JDK", "java  21", 200),
            memory("u2", "jdk", "Java 8", source=2),
            memory("u2", "jdk", "Java 11", source=None, changed=iso(hours=3)),
            memory(None, None, "a rumour", 0, source=2),
        ],
    )
    live = {"table": "facts", "ended": "invalid"}
    stale = {"kind": "staleness", **live, "timestamp": "at", "max_age": "180d"}
    clash = {"kind": "contradictions", **live, "owner": "owner", "topic": "topic", "value": "value"}
    sourced = {"kind": "provenance", **live, "source": "source"}
    erasable = {"kind": "erasability", "table": "facts", "owner": "owner", "source": "source"}
    prompt = {"kind": "time_to_invalidate", "table": "facts", "invalidated": "invalid", "max_time": "2h"}
    linked = {**prompt, **OF_MESSAGES, "timestamp": "at", "parent_changed": "edited_at", "optional": "source"}
    expected = [
        (stale, "fail", 0.2),
        (stale | {"max_share": "20%"}, "pass", 0.2),
        (clash, "fail", 1),
        (clash | {"max_share": 0.5}, "pass", 0.5),
        (clash | {"where": {"owner": "u1"}}, "pass", 0),
        (clash | {"where": {"owner": "u1"}, "ended": []}, "fail", 1),
        (sourced | {"min_share": "90%"}, "fail", 0.8),
        (sourced | {"min_share": "80%"}, "pass", 0.8),
        (erasable, "fail", 4 / 6),
        (erasable | {"min_share": "60%"}, "pass", 4 / 6),
        (prompt | {"changed": "changed"}, "fail", 3 * 3600),
        (prompt | {"changed": "changed", "percentile": 50}, "pass", 3600),
        (linked, "fail", 5 * 3600),
        (linked | {"max_time": "6h"}, "pass", 5 * 3600),
    ]
    report = checked(stores, {f"r{n}": rule for n, (rule, _, _) in enumerate(expected)})
    assert list(figures(report).values()) == [
        (said, pytest.approx(figure, 0.02)) for _, said, figure in expected
    ]
    assert breaches(report, "r2") == {("facts", "contradiction", 2, "104", "105")}
    assert breaches(report, "r12") == {("facts", "slow_invalidation", 1, "104")}
    assert {f.status for f in report.findings if f.request == "r1"} == {"tolerated"}
    assert json.loads(report.model_dump_json())["gaps"] == []
