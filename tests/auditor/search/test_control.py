"""A value that a store is known to hold shows that the search could have found someone there."""

import base64
import gzip
import sqlite3
from contextlib import closing

import pytest

from afterdelete.auditor import InputError, Request, check, scan

from support.people import EMAIL, SUBJECT, audit, command, found, gaps, write_config
from support.snapshots import KEY
from support.stores import files_store

CONTROL, ACCOUNT = "living.canary@example.org", "acct_7741203"
BLIND = {("(whole store)", "control")}


def everything_in(folder):
    return "".join(file.read_text() for file in folder.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    ("control", "stored"),
    [
        (CONTROL, gzip.compress(f"7,{CONTROL.upper()}".encode())),
        (ACCOUNT, base64.b64encode(f"for {ACCOUNT}".encode())),
        ("+442079460999", b"call (020) 7946 0999"),
        ("Living Canary", b"Canary, Living"),
        ([CONTROL, ACCOUNT, CONTROL], f"{CONTROL} {ACCOUNT}".encode()),
    ],
)
def test_a_control_that_is_found_is_said_and_is_no_finding(tmp_path, control, stored):
    report = audit(files_store(tmp_path, {"a": stored}, control=control), out=tmp_path / "out")
    assert (report.verdict, report.findings, report.stores[0].control_found) == ("pass", [], True)
    assert "The search found the control" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("stored", ["nobody", f"a{CONTROL} {ACCOUNT}", CONTROL])
def test_a_control_that_is_not_found_is_a_gap_that_cannot_be_accepted(tmp_path, stored):
    accepted = [{"store": "s", "location": "*", "gap": "control", "reason": "always"}]
    store = files_store(tmp_path, {"a": stored}, control=[CONTROL, ACCOUNT])
    report = audit(store, config={"accepted_gaps": accepted})
    assert (report.verdict, gaps(report), report.stores[0].control_found) == ("incomplete", BLIND, False)
    assert report.requests[0].verdict == "incomplete"


def test_a_control_counts_only_in_its_own_store(tmp_path):
    for name, text in {"right": CONTROL, "wrong": "nobody", "plain": CONTROL}.items():
        (tmp_path / name).write_text(text)
    stores = {name: {"kind": "files", "path": str(tmp_path / name)} for name in ("right", "wrong", "plain")}
    stores["right"]["control"] = stores["wrong"]["control"] = CONTROL
    report = scan({"stores": stores}, SUBJECT)
    assert [(s.verdict, s.control_found) for s in report.stores] == [
        ("pass", True),
        ("incomplete", False),
        ("pass", None),
    ]


def test_what_is_left_from_before_a_column_was_encrypted_is_no_control(tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.db", isolation_level=None)) as db:
        db.executescript("pragma secure_delete = off; create table users(email)")
        db.executemany("insert into users values (?)", [[f"{CONTROL} and a long note"], ["second"]])
        store = {"kind": "sql", "url": f"sqlite:///{tmp_path / 'app.db'}", "control": CONTROL}
        assert audit(store).verdict == "pass"
        db.execute("update users set email = 'x7' where rowid = 1")
    assert {f.depth for f in audit(store, Request(email=CONTROL)).findings} == {"remnant"}
    assert gaps(audit(store)) == BLIND


@pytest.mark.slow
def test_a_control_is_masked_like_an_identifier_by_every_command(tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    files = {f"{ACCOUNT}/a": f"{EMAIL} 4111 1111 1111 1111", f"{ACCOUNT}/b": b"Salted__" + bytes(99)}
    store = files_store(tmp_path, files, control=ACCOUNT)
    assert found(audit(store, out=tmp_path / "out/scan")) == {"‹id›/a"}
    rule = {"kind": "forbidden", "store": "s"}
    assert found(check({"stores": {"s": store}, "rules": [rule]}, out=tmp_path / "out/check")) == {"‹id›/*"}
    config = ["--config", write_config(tmp_path, s=store)]
    doctor = command("doctor", *config).stdout
    assert ("‹id›/" in doctor, "Control" in doctor) == (True, False)
    taken = command("snapshot", *config, "--email", EMAIL, "--out", tmp_path / "snapshot").stdout
    assert ACCOUNT not in everything_in(tmp_path / "out") + doctor + taken


@pytest.mark.parametrize("control", ["42", "abc", "@", "+1 555"])
def test_a_control_that_could_be_a_coincidence_is_refused(tmp_path, control):
    with pytest.raises(InputError, match=r"stores\.s\.control: this could turn up by chance"):
        audit(files_store(tmp_path, {}, control=control))


def test_the_cache_keeps_a_control_and_a_new_one_is_looked_for(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    bucket.put("a", CONTROL)
    first, second, other = (
        audit(bucket.store(control=control), cache=tmp_path / "cache").stores[0]
        for control in (CONTROL, CONTROL, ACCOUNT)
    )
    assert [(s.control_found, bool(s.carried)) for s in (first, second, other)] == [
        (True, False),
        (True, True),
        (False, False),
    ]
