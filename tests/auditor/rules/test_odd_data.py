"""Data that a rule could take for healthy, or for broken, and be wrong."""

import io
import json
import pickle
import uuid

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from afterdelete.auditor import InputError

from support.rules import ago, breaches, checked, figures, iso
from support.stores import files_store, sqlite_store

MONTH = {"kind": "retention", "timestamp": "at", "ttl": "30d"}


def verdicts(report):
    return {name: verdict for name, (verdict, _) in figures(report).items()}


def test_records_that_a_file_hides_are_a_gap_and_those_that_it_shows_are_judged(tmp_path, postgres):
    database = postgres.database("create table m as select now() - interval '1 year' as at, true as kept")
    fresh, book, columnar = json.dumps({"at": iso(days=1), "kept": True}), openpyxl.Workbook(), io.BytesIO()
    book.active.append(["at", "id"])
    book.active.append([ago(days=1).replace(tzinfo=None), "a"])
    book.save(workbook := io.BytesIO())
    pyarrow.parquet.write_table(pyarrow.table({"meta": [{"at": ago(days=40)}]}), columnar)
    files = {
        "inserts/old.sql": postgres.dump(database, "--data-only", "--inserts"),
        "pickled/m.pkl": pickle.dumps([{"at": "2019-01-01"}]),
        "dumped/all.sql": postgres.dump(database),
        "book/a.xlsx": workbook.getvalue(),
        "nested/Renée_Example.parquet": columnar.getvalue(),
    }
    store = files_store(
        tmp_path, files | {f"{name}/m.json": fresh for name in ("inserts", "pickled", "dumped", "fresh")}
    )
    report = checked(
        {"s": store},
        {
            "inserts": {**MONTH, "table": "m", "path": "inserts"},
            "pickled": {**MONTH, "table": "m", "path": "pickled"},
            "dumped": {**MONTH, "table": "m", "path": "dumped", "where": {"kept": "true"}},
            "book": {**MONTH, "path": "book"},
            "nested": {**MONTH, "path": "nested", "timestamp": "meta.at"},
            "typo": {**MONTH, "path": ["fresh", "frehs"]},
            "no parents": {"kind": "orphans", "path": "fresh", "column": "at", "parent_path": "usres"},
        },
    )
    expected = {"dumped": "fail", "book": "pass", "nested": "fail"}
    assert verdicts(report) == dict.fromkeys(verdicts(report), "incomplete") | expected
    assert "Renée" not in report.model_dump_json()


def test_forbidden_data_in_files_is_told_by_its_column(tmp_path, bucket):
    bucket.put("csv/a.csv", "id,ssn,userPassword\n1,536904399,$ummer2024!\n2,ragged,row,4111111111111111\n")
    bucket.put("orders/a.csv", "order_id,billing\n4111111111111111,5555555555554444\n")
    bucket.put("tagged/a", "", Metadata={"note": "card 4111111111111111"})
    bucket.put("tagged/", "")
    rule = {"kind": "forbidden"}
    report = checked(
        {"s": bucket.store()},
        {
            "csv": {**rule, "path": "csv"},
            "orders": {**rule, "path": "orders", "skip_columns": "billing"},
            "tagged": {**rule, "path": "tagged"},
            "folder": {"kind": "erasability", "path": "tagged", "owner": "file.metadata.note"},
        },
    )
    assert breaches(report, "csv") == {
        ("csv/*", "national_id", 1),
        ("csv/*", "credential", 1),
        ("csv/*", "card", 1),
    }
    assert verdicts(report) == {"csv": "fail", "orders": "pass", "tagged": "fail", "folder": "pass"}


def test_placeholders_and_broken_values_are_not_taken_at_their_word(tmp_path):
    key, never = uuid.uuid4(), ["9999-12-31", "infinity", "0001-01-01 00:00:00+00:00", iso(days=-3)]
    tables = {
        "open": ("until, source", [(end, "[null]") for end in never]),
        "alive": ("deleted_at", [("0001-01-01T00:00:00Z",), ("\\N",), (None,)]),
        "json": ("meta", [(json.dumps({"at": iso(days=1)}),), ("{'at': '2019-01-01'}",)]),
        "twice": ("meta", [(json.dumps(json.dumps({"at": "2019-01-01"})),)]),
        "ticks": ("at", [(638_700_000_000_000_000,)]),
        "chat[old]": ("at, parent, invalid", [(iso(days=9), key.urn, None)]),
        "parents": ("id, changed", [(key.hex, None)]),
        "log": (
            "action, actor, at, id, digest",
            [("erasure_request_completed", "a", iso(days=1), str(key), bytes(32))],
        ),
    }
    store = sqlite_store(
        tmp_path / "app.db",
        ";".join(f'create table "{name}"({columns})' for name, (columns, _) in tables.items()),
        *(
            (f'insert into "{n}" values ({",".join("?" * len(rows[0]))})', rows)
            for n, (_, rows) in tables.items()
        ),
    )
    link = {"table": "chat[old]", "column": "parent", "parent_table": "parents"}
    late = {
        "kind": "time_to_invalidate",
        **link,
        "timestamp": "at",
        "invalidated": "invalid",
        "max_time": "1h",
    }
    late["parent_changed"] = "changed"
    log = {"kind": "deletion_log", **link, "table": "log", "column": "id", "timestamp": "at"}
    log |= {"action": "action", "actor": "actor"}
    expected = [
        ({"kind": "provenance", "table": "open", "ended": "until", "source": "source"}, "fail"),
        ({"kind": "soft_delete", "table": "alive", "timestamp": "deleted_at", "grace": "1d"}, "pass"),
        ({**MONTH, "table": "json", "timestamp": "meta.at", "optional": "meta.at"}, "incomplete"),
        ({**MONTH, "table": "twice", "timestamp": "meta.at"}, "fail"),
        ({**MONTH, "table": "ticks"}, "incomplete"),
        ({"kind": "orphans", **link}, "pass"),
        (late, "pass"),
        (late | {"column": "at"}, "incomplete"),
        (log, "fail"),
        (log | {"actions": "erased"}, "incomplete"),
        (log | {"parent_where": {"changed": "x"}}, "incomplete"),
    ]
    report = checked({"s": store}, {f"r{n}": rule for n, (rule, _) in enumerate(expected)})
    assert list(verdicts(report).values()) == [verdict for _, verdict in expected]
    assert (report.rules[0].breaches, breaches(report, "r8")) == (4, {("log", "not_deleted", 1, "1")})


def test_a_parent_that_several_schemas_have_must_be_named_in_full(postgres):
    tenants = (f"create schema {name}; create table {name}.users as select 1 id" for name in "ab")
    store = postgres.store(postgres.database(*tenants))
    with pytest.raises(InputError, match="several schemas have 'users'"):
        checked(
            {"s": store},
            {"r": {"kind": "orphans", "table": "a.users", "column": "id", "parent_table": "users"}},
        )
