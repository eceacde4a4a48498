"""A real Django project with allauth and simple-history, audited from each person's email address alone."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections import defaultdict
from pathlib import Path

import pytest

from afterdelete.auditor import scan, snapshot

import support
from support.redis_servers import redis_server
from support.remedies import run_psql, run_python

FAILING = {
    ("shop_historicaluser › email", "email"),
    ("shop_historicalprofile › phone", "phone"),
    ("shop_subscriber › email", "email"),
    ("shop_paymentevent › payload", "id"),
    ("shop_usage › user_id", "linked_row"),
    ("chat.log", "id"),
    ("sms.log", "phone"),
    ("oauth.log", "id"),
    ("refunds.log", "linked_key"),
    ("payouts.csv", "iban"),
    ("api.log", "linked_row"),
    ("db1.user › value", "email"),
    ("db1.resets › key", "email"),
    ("db1.basket › id", "linked_row"),
    ("db1.keys › value", "linked_row"),
}
TO_REVIEW = {("access.log", "ip"), ("labels.log", "address")}


EXEMPTION = """
[[exemptions]]
store = "{store}"
table = "shop_invoice"
columns = ["number", "total", "billed_to", "pdf"]
basis = "17(3)(b)"
approver = "Head of Finance"
until = 2099-12-31
[[exemptions]]
store = "files"
path = "media/invoices/*"
basis = "17(3)(b)"
approver = "Head of Finance"
until = 2099-12-31
"""


CACHE_IDS = ["user.id", "basket.id", "*._auth_user_id"]


def live(stage, url, folder=".", cache=""):
    settings = {"SHOP_DATABASE": url, "SHOP_CACHE": cache}
    subprocess.run([sys.executable, "life.py", stage], env=os.environ | settings, cwd=folder, check=True)


@pytest.fixture
def cache(tmp_path, postgres, database):
    with redis_server() as server:
        server.shop = f"{server.url}/1"
        live("visit", postgres.store(database)["url"], tmp_path, server.shop)
        yield server


@pytest.fixture(scope="module")
def opened(tmp_path_factory, postgres):
    folder, database = tmp_path_factory.mktemp("shop"), postgres.database()
    shutil.copytree(Path(support.__file__).with_name("django_shop"), folder, dirs_exist_ok=True)
    live("open", postgres.store(database)["url"], folder)
    return folder, database


@pytest.fixture
def database(opened, tmp_path, postgres):
    shutil.copytree(opened[0], tmp_path, dirs_exist_ok=True)
    return postgres.database(options=f"template {opened[1]} strategy file_copy")


def test_every_planted_residue_is_found_and_nothing_of_anyone_else(tmp_path, postgres, run, database, cache):
    url = postgres.store(database)["url"]
    assert run("init", "--store", postgres.reader(database)["url"])[0] == 0
    (shop,) = tomllib.loads((tmp_path / "afterdelete.toml").read_text())["stores"].values()
    assert [field for field in shop["id_fields"] if field.endswith(".id")] == [
        "public.auth_user.id",
        "public.shop_historicaluser.id",
    ]
    files = {"kind": "files", "path": "files", "id_paths": ["/users/{id}/"]}
    stores = {"shop": shop, "files": files, "cache": cache.store | {"id_fields": CACHE_IDS}}
    config = {"stores": stores} | tomllib.loads(EXEMPTION.format(store="shop"))
    snapshot(config, "requests.csv", out="before")

    live("erase-badly", url)
    report = scan(config, "requests.csv", snapshot="before", out="out")
    found = defaultdict(set)
    for finding in report.findings:
        found[finding.request, finding.status].add((finding.location.removeprefix("public."), finding.kind))
    for request in report.requests:
        assert found[request.id, "fail"] >= FAILING, request.id
        assert found[request.id, "review"] >= TO_REVIEW, request.id
        assert any(
            place.startswith("media/licences/") and kind == "file"
            for place, kind in found[request.id, "fail"]
        )
    assert not [f.location for f in report.findings if f.location == "bystanders.log"]
    written = "".join(file.read_text() for file in Path("out").rglob("*.*")).lower()
    for person in json.loads(Path("truth.json").read_text())["subjects"]:
        keys = ("login", "old_email", "phone", "street", "ip", "customer", "intent", "uid", "iban", "scan")
        assert [key for key in keys if person[key].lower() in written] == []

    live("erase-well", url, cache=cache.shop)
    report = scan(config, "requests.csv", snapshot="before")
    left = {(f.location, f.kind, f.status) for f in report.findings if "invoice" not in f.location}
    assert (report.verdict, left) == ("pass", set())


def contents(server, database):
    tables = server.execute(database, "select tablename from pg_tables where schemaname = 'public'")
    return {name: set(server.execute(database, f"select t::text from {name} t")) for (name,) in tables}


def values_in(client):
    return {key: client.get(key) for key in client.scan_iter()}


def files_in(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_five_commands_lead_from_init_to_green_and_nobody_else_loses_anything(
    tmp_path, postgres, run, database, cache
):
    """Requests have a name that some forty customers share, and an id that is in every log."""
    url, whom = postgres.store(database)["url"], ["--requests", "requests-in-full.csv"]
    stores = [postgres.reader(database)["url"], cache.url, "files"]
    assert run("init", *(f"--store={store}" for store in stores))[0] == 0
    config = Path("afterdelete.toml")
    store = next(iter(tomllib.loads(config.read_text())["stores"]))
    text = config.read_text().replace('kind = "redis"', f'kind = "redis"\nid_fields = {CACHE_IDS}')
    config.write_text(text + 'id_paths = ["/users/{id}/"]\n' + EXEMPTION.format(store=store))
    assert run("snapshot", *whom, "--out", "before")[0] == 0
    live("erase-badly", url)
    whom += ["--snapshot", "before"]
    assert run("scan", *whom)[0] == 1
    red = json.loads(Path("afterdelete-report/report.json").read_text())
    scans = {f["request"] for f in red["findings"] if "licences" in f["location"] and f["kind"] == "name"}
    assert (scans >= {"R-A", "R-B"}, red["gaps"]) == (True, [])
    # What the shop's own code does once it is right.
    ideal, before = (
        postgres.database(options=f"template {database} strategy file_copy"),
        files_in(Path("files")),
    )
    shutil.copytree(tmp_path, folder := tmp_path.with_name(f"{tmp_path.name}-ideal"))
    for key in cache.database(1).scan_iter():
        cache.database(1).copy(key, key, destination_db=2)
    live("erase-well", postgres.store(ideal)["url"], folder, f"{cache.url}/2")
    kept = values_in(cache.database(2))
    cache.database(2).flushdb()

    code, said = run("remedy", *whom, "--out", "remedies")
    assert (code, "by-hand" in said) == (0, False), said
    assert run_psql(Path("remedies", f"{store}.sql"), postgres, database) == []
    assert run_python("remedies/files-remedy.py") == run_python("remedies/redis-remedy.py") == ""
    assert values_in(cache.database(1)) == kept

    code, said = run("scan", *whom)
    assert code == 0, said
    (of_cache,) = re.findall(r"(?s)\[stores\.redis\].*?\n\n", config.read_text())
    assert len(config.read_text().replace(of_cache, "").splitlines()) <= 60
    assert len(of_cache.splitlines()) <= 8
    assert contents(postgres, database) == contents(postgres, ideal)
    after, well = files_in(Path("files")), files_in(folder / "files")
    assert after.keys() == well.keys()
    for name, content in after.items():
        lines = set(content.splitlines())
        assert lines >= set(well[name].splitlines()), name
        assert len(lines - set(before[name].splitlines())) <= 12, name
    report = json.loads(Path("afterdelete-report/report.json").read_text())
    namesakes = {
        f["status"] for f in report["findings"] if f["kind"] == "name" and "auth_user" in f["location"]
    }
    assert namesakes == {"dismissed"}
