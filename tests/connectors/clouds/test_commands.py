"""Every command on Google Cloud Storage and Azure Blob, in their emulators."""

import gzip
import json
import re
import tomllib
from pathlib import Path

import pytest

from afterdelete.auditor import Request, drill
from afterdelete.auditor.contract import ConnectorContract

from support.people import EMAIL, ID, NAME, audit, day, filler, gaps, leaked
from support.proxy import proxy_to
from support.remedies import WITH_NAME, Remedy, run_python
from support.rules import checked, figures
from support.servers import free_port
from support.snapshots import KEY, SECRET, Scene

pytestmark = pytest.mark.server


@pytest.fixture(params=["gcs", "azure"])
def cloud(request, monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    return request.getfixturevalue(request.param)


def places(report, status="fail"):
    return {re.sub(r" \(version .*\)", "", f.location) for f in report.findings if f.status == status}


class TestContract(ConnectorContract):
    @pytest.fixture
    def build(self, cloud):
        def build(texts):
            cloud.put("notes.txt", "\n".join(texts))
            return cloud.store(), cloud.store(port=free_port())

        return build


def test_init_writes_a_config_that_doctor_finds_ready(cloud, run):
    cloud.put("db/a.txt", EMAIL)
    store = cloud.store("db/")
    assert run("init", "--store", store["url"])[0] == 0
    (written,) = tomllib.loads(Path("afterdelete.toml").read_text())["stores"].values()
    assert written == {"kind": store["kind"], "url": store["url"]}
    with open("afterdelete.toml", "a") as file:
        file.writelines(
            f"{key} = {json.dumps(value)}\n" for key, value in store.items() if key not in written
        )
    code, said = run("doctor")
    assert (code, ": ready" in said, leaked(said)) == (0, True, []), said


def test_names_and_metadata_are_content_and_only_reads_are_sent(cloud):
    cloud.put(f"a b+c%20/ü#?/{EMAIL}.csv", "plain")
    cloud.put("empty", metadata={"owner": ID})
    with proxy_to(cloud.port) as proxy:
        report = audit(cloud.store(port=proxy.port))
    assert (places(report), report.gaps) == (
        {"a b+c%20/ü#?/‹email›.csv › name", "empty › metadata.owner"},
        [],
    )
    assert set(re.findall(rb"(?m)^(\w+) /", proxy.requests)) == {b"GET"}
    assert not leaked(report.model_dump_json())


def test_a_large_object_is_read_whole_in_ranges(cloud):
    cloud.put("log", "\n".join([EMAIL, *filler(200_000), EMAIL]))
    report = audit(cloud.store())
    assert (report.gaps, report.findings[0].lines) == ([], [1, 200_002])


def test_gzip_as_a_content_encoding_is_opened_and_one_without_a_mark_is_a_gap(cloud):
    cloud.put("a.txt", gzip.compress(EMAIL.encode() * 9), encoding="gzip")
    cloud.put("br/page", b"\x0b\x02\x80", encoding="br")
    report = audit(cloud.store())
    assert (len(report.findings), gaps(report)) == (1, {("br/*", "unsupported")})


def test_a_mistyped_bucket_or_prefix_is_a_gap(cloud):
    cloud.put("backups/a", EMAIL)
    assert gaps(audit(cloud.store("bakcups/"))) == {("(whole store)", "empty")}
    cloud.name = "nowhere"
    assert gaps(audit(cloud.store())) == {("(whole store)", "missing")}


def test_patterns_and_id_paths_are_relative_to_the_prefix(cloud):
    for key in ("app/avatars/42.txt", "app/avatars/420.txt", "app/invoices/42.txt", "app/tmp/avatars/42.txt"):
        cloud.put(key, "x")
    report = audit(cloud.store("app/", id_paths=["avatars/{id}.*"], exclude=["tmp/"]), Request(id="42"))
    assert (places(report), report.stores[0].excluded[0].count) == ({"app/avatars/‹id›.txt › name"}, 1)


def test_an_exemption_retains_its_path_and_a_backup_expires_with_its_retention(cloud):
    cloud.put("invoices/1.txt", EMAIL)
    cloud.put("nightly.txt", EMAIL)
    exemption = {"store": "s", "path": "invoices/*", "basis": "17(3)(b)", "approver": "Finance"}
    config = {"exemptions": [exemption | {"until": "2099-12-31"}]}
    report = audit(cloud.store(retention="30d"), Request(email=EMAIL, erased=day(0)), config)
    assert (places(report, "retained"), places(report, "expiring")) == ({"invoices/1.txt"}, {"nightly.txt"})
    assert [f.expiry.date for f in report.findings if f.status == "expiring"] == [day(30)]


def test_rules_judge_objects_by_their_age_and_their_rows(cloud, travel):
    cloud.put("app/logs/a.csv", "id,created_at\n1,2001-01-01\n")
    travel(2)
    rule = {"kind": "retention", "path": "logs/"}
    rules = {"day": rule | {"ttl": "1d"}, "week": rule | {"ttl": "1w"}}
    report = checked(
        {"s": cloud.store("app/")}, rules | {"rows": rule | {"ttl": "1w", "timestamp": "created_at"}}
    )
    assert figures(report) == {"day": ("fail", 1), "week": ("pass", 0), "rows": ("fail", 1)}


def test_a_snapshot_finds_a_nameless_copy_of_their_text(cloud, tmp_path):
    cloud.put("notes.jsonl", json.dumps({"email": EMAIL, "body": SECRET}))
    scene = Scene(tmp_path, {"s": cloud.store(layer="files")}, Request(request_id="R1", email=EMAIL))
    cloud.delete("notes.jsonl")
    cloud.put("copy.txt", SECRET)
    assert {(f.kind, f.status) for f in scene.scan().findings} == {("passage", "fail")}


@pytest.mark.parametrize(("erased", "verdict"), [(["a", "b"], "pass"), (["a"], "fail")])
def test_a_drill_tells_a_whole_erasure_from_half_of_one(cloud, erased, verdict):
    cloud.put("readme", "plain")
    report = drill(
        {"stores": {"s": cloud.store(layer="files")}},
        plant=lambda person: [cloud.put(key + person["id"], person["email"]) for key in "ab"],
        erase=lambda person: [cloud.delete(key + person["id"]) for key in erased],
    )
    assert (report.verdict, report.gaps) == (verdict, [])


def test_the_cache_spares_what_is_unchanged_and_nothing_else(cloud, tmp_path):
    cloud.put("a", EMAIL)
    cloud.put("b", "plain")
    with proxy_to(cloud.port) as proxy:
        first = audit(cloud.store(port=proxy.port), cache=tmp_path / "cache")
        cloud.put("b", EMAIL[:5])
        proxy.requests.clear()
        second = audit(cloud.store(port=proxy.port), cache=tmp_path / "cache")
    assert (second.findings, second.stores[0].carried.files) == (first.findings, 1)
    assert re.findall(rb"GET \S*/([ab])[? ]", proxy.requests) == [b"b"]


def test_a_remedy_removes_what_is_theirs_and_leaves_what_is_shared_or_has_changed(cloud, run):
    hostile = f'{EMAIL}/\'"""{{x}}) ; import os'
    for key in (hostile, f"{EMAIL}/reused", "app.log"):
        cloud.put(key, f"{EMAIL}\nbo.other@example.com\n" if key == "app.log" else "theirs")
    cloud.put("p1.json", json.dumps({"name": NAME, "email": EMAIL}))
    remedy = Remedy(run, {"s": cloud.store()}, WITH_NAME)
    (script,) = remedy.write()
    cloud.put(f"{EMAIL}/reused", "written since")

    assert run_python(script).count("Left alone") == 1
    run_python(script)

    assert cloud.keys() == ["app.log", f"{EMAIL}/reused"]
    assert [row["location"][:7] for row in remedy.listed("by-hand.csv")] == ["app.log"]
