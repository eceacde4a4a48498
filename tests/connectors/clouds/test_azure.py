import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, quote

import pytest
from azure.storage.blob import generate_container_sas

from afterdelete.auditor import InputError, Request
from afterdelete.auditor.config.file import read_config
from afterdelete.auditor.config.secrets import without_passwords
from afterdelete.connectors import Context, Reach, Unit

from support.clouds import ACCOUNT, ACCOUNT_KEY
from support.fake_azure import RESOURCE_ID, http_date, refusal
from support.people import EMAIL, ID, audit, day, found, gaps, write_config
from support.remedies import WITH_NAME, Remedy, run_python
from support.servers import free_port


def limits(report):
    return " ".join(report.stores[0].limits)


def sas(container, permission="rlt", hours=1):
    expiry = datetime.now(UTC) + timedelta(hours=hours)
    return generate_container_sas(ACCOUNT, container.name, ACCOUNT_KEY, permission=permission, expiry=expiry)


def connection_string(port, account=ACCOUNT):
    return f"AccountName={account};AccountKey={ACCOUNT_KEY};BlobEndpoint=http://127.0.0.1:{port}/{account}"


def test_a_snapshot_is_history_and_tags_are_content(azure):
    taken = azure.put("users.csv", EMAIL).create_snapshot()["snapshot"]
    azure.put("users.csv", "plain", tags={"owner": ID})
    report = audit(azure.store())
    assert {(f.location, f.depth) for f in report.findings} == {
        (f"users.csv (version snapshot {taken})", "history"),
        ("users.csv › tag.owner", "live"),
    }
    assert "tags = false" in limits(audit(azure.store(tags=False)))


def test_append_and_page_blobs_are_read(azure):
    azure.put("log", EMAIL, blob_type="AppendBlob")
    azure.put("disk", EMAIL.ljust(1024), blob_type="PageBlob")
    report = audit(azure.store())
    assert (found(report), report.gaps) == ({"log", "disk"}, [])


def test_archived_blobs_and_uncommitted_blocks_are_gaps_and_an_empty_blob_is_none(azure):
    azure.put("cold/a", EMAIL, {"owner": ID}).set_standard_blob_tier("Archive")
    azure.own.get_blob_client("half/b").stage_block("1", EMAIL)
    azure.put("empty")
    report = audit(azure.store())
    assert gaps(report) == {("cold/*", "archived"), ("half/*", "unfinished_upload")}
    assert found(report) == {"cold/a › metadata.owner"}
    assert not any("aws" in gap.fix for gap in report.gaps)


def test_a_remedy_removes_their_snapshots_and_leaves_a_blob_whose_snapshot_is_someone_elses(azure, run):
    azure.put(f"{EMAIL}.txt", "theirs").create_snapshot()
    azure.put("p.json", "{}").create_snapshot()
    azure.put("p.json", json.dumps(WITH_NAME))
    (script,) = Remedy(run, {"s": azure.store(credential=ACCOUNT_KEY)}, WITH_NAME).write()
    assert ACCOUNT_KEY not in script.read_text()
    assert run_python(script).count("Left alone") == 1
    assert [blob.name for blob in azure.own.list_blobs(include=["snapshots"])] == ["p.json"] * 2


def test_a_read_only_token_for_the_container_is_enough(azure, monkeypatch):
    monkeypatch.delenv("AZURE_STORAGE_KEY")
    azure.put("a", EMAIL)
    report = audit(azure.store(credential=sas(azure)))
    assert (report.verdict, report.gaps) == ("fail", [])
    assert "Soft-deleted containers were not listed" in limits(report)


def test_a_connection_string_must_be_that_of_the_account(azure, monkeypatch):
    azure.put("a", EMAIL)
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection_string(azure.port))
    assert audit(azure.store()).verdict == "fail"
    (gap,) = audit(azure.store() | {"url": f"azure://another/{azure.name}"}).gaps
    assert "another storage account" in gap.detail


@pytest.mark.parametrize("kind", ["expired", "cannot list", "no server", "wrong key", "no key", "malformed"])
def test_no_credential_reaches_the_output(azure, run, kind):
    azure.put("a", "plain")
    credential = {
        "expired": sas(azure, hours=-1),
        "cannot list": sas(azure, "r"),
        "no server": sas(azure),
        "wrong key": ACCOUNT_KEY[4:],
        "no key": "not-base64-at-all",
        "malformed": f"AccountKey={ACCOUNT_KEY};oops",
    }[kind]
    port = free_port() if kind == "no server" else None
    write_config(Path(), s=azure.store(port=port, credential=credential, retries=0))
    code, said = run("scan", "--email", EMAIL)
    written = "".join(file.read_text() for file in Path("afterdelete-report").rglob("*.*"))
    secret = parse_qs(credential).get("sig", [credential.removesuffix(";oops")[-16:]])[0]
    assert code == 3, said
    assert [form for form in (secret, quote(secret), quote(secret, "")) if form in said + written] == []


def test_a_token_in_the_url_is_refused_and_neither_shown_nor_written(run):
    url = "azure://invented/box?sv=2025-01-05&sp=rl&sig=InventedSignature"
    with pytest.raises(InputError, match="as `credential`") as raised:
        read_config({"stores": {"s": {"kind": "azure", "url": url}}})
    said = run("init", "--store", url)[1] + without_passwords(f"{url} AccountKey=InventedSignature")
    assert "InventedSignature" not in f"{raised.value} {said} {Path('afterdelete.toml').read_text()}"


def test_missing_credentials_are_a_gap(fake_azure, monkeypatch):
    monkeypatch.delenv("AZURE_STORAGE_KEY")
    (gap,) = audit(fake_azure.store(endpoint_url=f"https://127.0.0.1:{free_port()}/invented")).gaps
    assert (gap.reason, "No usable credentials" in gap.detail) == ("denied", True)


@pytest.mark.parametrize(
    ("url", "endpoint"),
    [
        ("azure://acme/box/db/", "https://acme.blob.core.windows.net"),
        ("azure://acme.blob.core.chinacloudapi.cn/box/db/", "https://acme.blob.core.chinacloudapi.cn"),
    ],
)
def test_a_url_names_the_account_or_its_host(url, endpoint):
    options = read_config({"stores": {"s": {"kind": "azure", "url": url}}}).stores[0].options
    assert (options.endpoint, options.account, options.bucket, options.prefix) == (
        endpoint,
        "acme",
        "box",
        "db/",
    )


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"url": "azure://box"}, "azure://account/container"),
        ({"url": "azure://acme/box", "resource_id": RESOURCE_ID}, "storageAccounts/acme"),
    ],
)
def test_a_config_that_names_too_little_or_two_accounts_is_refused(keys, advice):
    with pytest.raises(InputError, match=advice):
        read_config({"stores": {"s": {"kind": "azure", **keys}}})


def test_a_blob_under_a_customers_key_is_a_gap_and_so_is_its_metadata(fake_azure):
    fake_azure.put("a", EMAIL)
    fake_azure.put("empty/b")
    for blob in fake_azure.blobs:
        blob.has_customer_key = True
    assert gaps(audit(fake_azure.store())) == {("*", "encrypted"), ("empty/*", "encrypted")}


def test_the_source_of_a_copy_is_read_without_its_token(fake_azure, tmp_path):
    fake_azure.put("a", "plain", CopySource=f"https://invented.example/box/{EMAIL}.csv?sig=InventedSignature")
    report = audit(fake_azure.store(), reveal=tmp_path / "exact.json")
    assert [f.location.rpartition(" ")[2] for f in report.findings] == ["copy_source"]
    assert "InventedSignature" not in (tmp_path / "exact.json").read_text()


@pytest.mark.parametrize(("kind", "gap"), [("AppendBlob", set()), ("BlockBlob", {("*", "changed")})])
def test_only_an_append_blob_may_change_during_the_scan(fake_azure, kind, gap):
    def grow(asked):
        if fake_azure.is_download(asked):
            fake_azure.blobs[0].body += b" and more"
            fake_azure.blobs[0].properties["Etag"] = "0x1"

    fake_azure.is_versioned, fake_azure.fault = False, grow
    fake_azure.put("log", "plain", BlobType=kind)
    assert gaps(audit(fake_azure.store())) == gap


@pytest.mark.parametrize("way", ["refused", "left out"])
def test_tags_that_the_role_may_not_read_are_a_gap_and_the_rest_is_read(fake_azure, way):
    def fault(asked):
        if "tags" in (include := asked.query.get("include", "")):
            asked.query["include"] = include.replace("tags", "")
            return way == "refused" and refusal(403, "AuthorizationPermissionMismatch")
        return None

    fake_azure.put("a", EMAIL)
    fake_azure.blobs[0].tags, fake_azure.fault = {"owner": ID}, fault
    report = audit(fake_azure.store())
    assert (report.verdict, [(g.reason, "blobs/tags/read" in g.fix) for g in report.gaps]) == (
        "fail",
        [("denied", True)],
    )
    assert audit(fake_azure.store(tags=False)).gaps == []


@pytest.mark.parametrize("is_hierarchical", [True, False])
def test_only_a_hierarchical_namespace_may_refuse_to_list_versions(fake_azure, is_hierarchical):
    fake_azure.is_versioned, fake_azure.headers = False, {"x-ms-is-hns-enabled": str(is_hierarchical).lower()}
    fake_azure.fault = lambda asked: (
        "versions" in asked.query.get("include", "") and refusal(400, "InvalidQueryParameterValue")
    )
    fake_azure.put("a", "plain")
    report = audit(fake_azure.store())
    assert gaps(report) == (set() if is_hierarchical else {("(whole store)", "unsupported")})
    assert ("hierarchical namespace" in limits(report)) == is_hierarchical


def test_a_soft_deleted_directory_is_a_gap_and_a_live_one_is_a_name(fake_azure):
    fake_azure.is_versioned, fake_azure.soft_days = False, 7
    for name in (f"users/{EMAIL}", "old/exports"):
        fake_azure.put(name, metadata={"hdi_isfolder": "true"}, **{"Content-Type": None})
    fake_azure.delete("old/exports")
    report = audit(fake_azure.store())
    assert (found(report), gaps(report)) == ({"users/‹email› › name"}, {("old/*", "soft_deleted")})


def test_a_remedy_does_not_take_a_live_blob_for_its_soft_deleted_namesake(fake_azure, run):
    fake_azure.is_versioned, fake_azure.soft_days = False, 7
    fake_azure.put("p.csv", "x", {"owner": EMAIL})
    fake_azure.put("p.csv", "someone else's")
    assert Remedy(run, {"s": fake_azure.store()}).write() == []


def test_a_remedy_leaves_no_version_of_a_blob_from_before_versioning(fake_azure, run):
    fake_azure.is_versioned = False
    fake_azure.put(f"{EMAIL}.txt", "theirs", age=1)
    fake_azure.is_versioned = True
    run_python(*Remedy(run, {"s": fake_azure.store()}).write())
    assert fake_azure.versions() == []


@pytest.mark.parametrize(("name", "verdict"), [("box", "incomplete"), ("box2", "pass")])
def test_a_soft_deleted_container_of_the_same_name_is_a_gap(fake_azure, name, verdict):
    fake_azure.put("a", "plain")
    fake_azure.deleted_containers = [name]
    assert audit(fake_azure.store()).verdict == verdict


def test_the_containers_hold_a_blobs_lock_and_tracked_access_are_shown(fake_azure):
    fake_azure.headers = {"x-ms-has-legal-hold": "true", "x-ms-has-immutability-policy": "true"}
    fake_azure.put("a", EMAIL, ImmutabilityPolicyUntilDate=http_date(3), LastAccessTime=http_date())
    report = audit(fake_azure.store(retention="30d"), Request(email=EMAIL, erased=day(0)))
    assert [(f.status, f.legal_hold, f.locked_until) for f in report.findings] == [("fail", True, day(3))]
    assert "immutability policy" in limits(report)
    assert "tracks access" in limits(report)


@pytest.fixture
def managed(fake_azure, monkeypatch, tmp_path):
    """Plans in this process, where the identity is a stand-in. Gives the days until each removal."""
    identity = SimpleNamespace(get_token=lambda scope: SimpleNamespace(token="invented"))
    monkeypatch.setattr("azure.identity.DefaultAzureCredential", lambda: identity)
    fake_azure.management["objectReplicationPolicies"] = {"value": []}

    def plan(actions=None, filters=None, prefix="", enabled=True, **service):
        fake_azure.management["blobServices/default"] = {"properties": service}
        if actions:
            actions = {part: {"delete": days} for part, days in actions.items()}
            definition = {"actions": actions, "filters": {"blobTypes": ["blockBlob"], **(filters or {})}}
            rules = [{"name": "r", "enabled": enabled, "definition": definition}]
            fake_azure.management["managementPolicies/default"] = {"properties": {"policy": {"rules": rules}}}
        more = {"resource_id": RESOURCE_ID, "management_url": f"http://127.0.0.1:{fake_azure.port}"}
        (store,) = read_config({"stores": {"s": fake_azure.store(prefix, **more)}}).stores
        planned = list(store.connector(store.options, Context(tmp_path)).plan())
        plan.reaches = [item for item in planned if isinstance(item, Reach)]
        removals = (own.lifetime.removal for item in planned if isinstance(item, Unit) for own in item.detail)
        return [removal and (removal - day(0)).days for removal in removals]

    return plan


BASE = {"baseBlob": {"daysAfterModificationGreaterThan": 30}}
VERSION = {"version": {"daysAfterCreationGreaterThan": 60}}


def test_a_lifecycle_rule_counts_only_if_it_is_sure_to_apply(fake_azure, managed):
    fake_azure.is_versioned = False
    fake_azure.put("db/a", "x", age=10)
    fake_azure.blobs[0].tags = {"kind": "dump"}
    tagged = [{"name": "kind", "op": "==", "value": value} for value in ("dump", "log")]
    assert managed() == managed(BASE, enabled=False) == [None]
    assert managed(BASE, {"prefixMatch": ["logs", "box/db"], "blobIndexMatch": tagged[:1]}) == [21]
    for filters in ({"prefixMatch": ["db/"]}, {"blobTypes": ["appendBlob"]}, {"blobIndexMatch": tagged}):
        assert managed(BASE, filters) == [None]
    assert managed({"baseBlob": {"daysAfterLastAccessTimeGreaterThan": 30}}) == [None]
    assert managed(BASE, deleteRetentionPolicy={"enabled": True, "days": 7}) == [28]


def test_with_versioning_a_rule_must_delete_the_versions_too(fake_azure, managed):
    fake_azure.put("a", "x", age=20)
    fake_azure.put("a", "y", age=10)
    assert managed(BASE, isVersioningEnabled=True) == managed(BASE) == [None, None]
    assert managed(VERSION, isVersioningEnabled=True) == [41, None]
    assert managed(BASE | VERSION, isVersioningEnabled=True) == [41, 51]


def test_replicas_of_the_prefix_are_named_and_refused_settings_are_a_limit(fake_azure, managed):
    rule = {
        "sourceContainer": "box",
        "destinationContainer": "copy",
        "filters": {"prefixMatch": ["db/x", "logs/"]},
    }
    policy = {"sourceAccount": RESOURCE_ID, "destinationAccount": "spare", "rules": [rule]}
    inward = policy | {"sourceAccount": "spare", "destinationAccount": "invented"}
    fake_azure.management["objectReplicationPolicies"] = {
        "value": [{"properties": p} for p in (policy, inward)]
    }
    managed(prefix="db/")
    assert [replica for reach in managed.reaches for replica in reach.replicas] == ["azure://spare/copy/db/x"]
    fake_azure.fault = lambda asked: RESOURCE_ID in asked.path and refusal(403, "AuthorizationFailed")
    managed()
    assert any("the role Reader" in limit for reach in managed.reaches for limit in reach.limits)
