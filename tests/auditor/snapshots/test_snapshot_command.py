import base64
import json
import zlib
from datetime import date

import pytest

from afterdelete.auditor import drill
from afterdelete.auditor.base.sealing import Key

from support.people import EMAIL, NAME, day, digests, leaked, write_config
from support.snapshots import KEY, SECRET, execute, vector
from support.stores import sqlite_store
from support.tiny_app import App

WHO = ("--email", EMAIL, "--request-id", "R1", "--workers", 1)
SNAPSHOT, SCAN = ("snapshot", *WHO, "--out", "before"), ("scan", *WHO, "--snapshot", "before")


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "data").mkdir()
    store = sqlite_store(
        tmp_path / "data/shop.db",
        f"""create table users(id integer primary key, email, name);
        create table notes(id integer primary key, user_id references users, body, embedding);
        insert into users values (7, '{EMAIL}', "{NAME}");
        insert into notes values (1, 7, '{SECRET}', x'{vector(1).tobytes().hex()}')""",
    )
    write_config(tmp_path, shop=store)
    return store


def test_it_prints_a_map_changes_nothing_and_keeps_no_content(run, shop, tmp_path):
    before = digests(tmp_path / "data")
    code, printed = run(*SNAPSHOT)
    assert (code, digests(tmp_path / "data")) == (0, before)
    assert "users › email" in printed
    assert "notes › user_id" in printed
    file = tmp_path / "before"
    opened = zlib.decompress(Key(bytes.fromhex(KEY)).unseal("snapshot", file.read_bytes())).decode()
    (lineage,) = json.loads(opened)["lineages"]
    assert (len(lineage["vectors"][0]["projections"]), lineage["facts"], file.stat().st_mode & 0o777) == (
        8,
        None,
        0o600,
    )
    assert not leaked(printed, opened)
    assert "shoebox" not in opened
    assert base64.b64encode(SECRET.encode()[:30]).decode() not in opened

    execute(shop, "delete from users")
    code, printed = run(*SCAN)
    page = (tmp_path / "afterdelete-report/report.html").read_text()
    assert code == 1
    assert all("2 records before, 1 after" in text for text in (printed, page))
    assert 'class="chain"' in page
    assert "were not checked" not in page
    assert not leaked(*(path.read_text() for path in (tmp_path / "afterdelete-report").rglob("*.*")))


def test_a_snapshot_that_cannot_be_used_is_an_error_and_never_a_pass(
    run, shop, tmp_path, monkeypatch, travel
):
    run(*SNAPSHOT, "--expires-in-days", 2)
    execute(shop, "delete from users; delete from notes")
    file, whole = tmp_path / "before", (tmp_path / "before").read_bytes()

    def refusal(*arguments):
        code, printed = run(*arguments or SCAN)
        assert code == 2
        assert not (tmp_path / "afterdelete-report").exists()
        return printed

    for damaged in (b"", whole[:-20], whole[:-20] + whole[-20:].swapcase()):
        file.write_bytes(damaged)
        assert "damaged" in refusal()
    file.write_bytes(whole)
    assert "other requests" in refusal("scan", "--email", "other@example.com", "--snapshot", "before")
    assert "cannot be read" in refusal("scan", *WHO, "--snapshot", "missing")
    for key, message in (("", "not set"), ("77" * 32, "not the key")):
        monkeypatch.setenv("AFTERDELETE_KEY", key)
        assert message in refusal()
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    travel(3)
    assert "expired" in refusal()
    travel(2)
    assert run(*SCAN)[0] == 0


def test_finding_nothing_is_a_loud_warning_and_an_earlier_file_is_not_lost(run, shop, tmp_path):
    run(*SNAPSHOT)
    earlier = (tmp_path / "before").read_bytes()
    execute(shop, "delete from users; delete from notes")
    for arguments in (SNAPSHOT, SCAN):
        code, printed = run(*arguments)
        assert code == 0
        assert "found nothing for R1" in printed
    assert "found nothing for R1" in (tmp_path / "afterdelete-report/report.html").read_text()
    assert (tmp_path / "before.1").read_bytes() == earlier


def test_a_store_that_the_snapshot_missed_and_a_request_that_it_lacks_are_gaps(run, shop, tmp_path):
    write_config(tmp_path, shop=shop, late={"kind": "sql", "url": f"sqlite:///{tmp_path}/late.db"})
    assert run(*SNAPSHOT)[0] == 3
    sqlite_store(tmp_path / "late.db", "create table t(c)")
    execute(shop, "delete from users; delete from notes")
    (tmp_path / "requests.csv").write_text(f"request_id,email\nR2,other@example.com\nR1,{EMAIL}\n")
    assert run("scan", "--requests", "requests.csv", "--snapshot", "before")[0] == 3
    gaps = json.loads((tmp_path / "afterdelete-report/report.json").read_text())["gaps"]
    assert [(gap["store"], gap["requests"]) for gap in gaps] == [("shop", ["R2"]), ("late", ["R2", "R1"])]


def test_the_register_takes_a_snapshot_once_and_drops_it_with_the_person(run, shop, tmp_path, travel):
    code, printed = run("register", "add", *WHO)
    assert code == 0
    assert "notes › user_id" in printed
    execute(shop, "delete from users")
    run("register", "add", *WHO, "--name", NAME)
    code, printed = run("scan", "--register")
    assert code == 1
    assert "linked_row in shop: notes" in printed
    travel(800)
    run("register", "list")
    stored = (tmp_path / "afterdelete-state/register.json").read_bytes()
    assert json.loads(Key(bytes.fromhex(KEY)).unseal("register", stored))["entries"][0]["snapshot"] == ""


@pytest.mark.parametrize(("version", "more"), [(1, []), (2, ["phone"])])
def test_a_stored_snapshot_still_finds_all_that_it_knew(run, shop, root, travel, version, more):
    travel((date(2027, 1, 1) - day(0)).days)
    copies = f"('{SECRET}'), ('+441174960555'), (x'{vector(1).tobytes().hex()}')"
    execute(shop, f"delete from users; create table cache(copy); insert into cache values {copies}")
    code, printed = run(
        "scan", *WHO, "--snapshot", root / f"tests/auditor/snapshots/stored/snapshot-{version}"
    )
    assert code == 1
    assert [
        kind for kind in ("linked_row", "passage", "vector", *more) if f"{kind} in shop" not in printed
    ] == []


def test_the_register_says_when_it_could_take_none(run):
    code, printed = run("register", "add", *WHO)
    assert code == 0
    assert "No snapshot was taken" in printed


def test_the_drill_finds_an_orphan_by_itself_and_needs_no_key(tmp_path, monkeypatch):
    monkeypatch.delenv("AFTERDELETE_KEY")
    app = App(tmp_path / "app.db")
    app.sql("create table orders(id integer primary key, buyer references users)")

    def plant(person):
        app.sql("insert into orders values (null, ?)", app.plant(person)["id"])

    def erase(person):
        app.sql("delete from users where email = ?", person["email"])

    report = drill({"stores": {"db": app.store}}, plant=plant, erase=erase)
    assert [(f.location, f.kind) for f in report.findings if f.status == "fail"] == [
        ("orders › buyer", "linked_row")
    ]
