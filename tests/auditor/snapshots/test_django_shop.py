"""A real Django project with allauth and simple-history, audited from each person's email address alone."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from collections import defaultdict
from pathlib import Path

from afterdelete.auditor import scan, snapshot

import support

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
}
TO_REVIEW = {("access.log", "ip"), ("labels.log", "address")}


def test_every_planted_residue_is_found_and_nothing_of_anyone_else(tmp_path, postgres, run):
    shutil.copytree(Path(support.__file__).with_name("django_shop"), tmp_path, dirs_exist_ok=True)
    database = postgres.database()

    def live(stage):
        url = postgres.store(database)["url"]
        subprocess.run(
            [sys.executable, "life.py", stage], env=os.environ | {"SHOP_DATABASE": url}, check=True
        )

    live("open")
    assert run("init", "--store", postgres.reader(database)["url"])[0] == 0
    (shop,) = tomllib.loads((tmp_path / "afterdelete.toml").read_text())["stores"].values()
    assert [field for field in shop["id_fields"] if field.endswith(".id")] == [
        "public.auth_user.id",
        "public.shop_historicaluser.id",
    ]
    files = {"kind": "files", "path": "files", "id_paths": ["/users/{id}/"]}
    config = {"stores": {"shop": shop, "files": files}}
    snapshot(config, "requests.csv", out="before")

    live("erase-badly")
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

    live("erase-well")
    report = scan(config, "requests.csv", snapshot="before")
    assert (report.verdict, [(f.request, f.location, f.kind, f.doubts) for f in report.findings]) == (
        "pass",
        [],
    )
