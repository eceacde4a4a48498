"""With logins, an oplog and shards. Each test has a database of its own, since an oplog forgets nothing."""

import gzip
import json
import re
import shutil
from datetime import timedelta

import gridfs
import pymongo
import pytest

from afterdelete.auditor import Request
from afterdelete.connectors import Context, Gap
from afterdelete.connectors.mongodb import listing
from afterdelete.connectors.mongodb.options import MongoOptions

from support.document_servers import mongod
from support.people import EMAIL, NAME, PHONE, audit, filler, found, gaps
from support.servers import USER, data_folder, unique, wait_until

pytestmark = pytest.mark.server
PASSWORD = "invented-password"


@pytest.fixture(scope="module")
def server():
    with data_folder() as folder:
        (key := folder / "key").write_text("inventedkey")
        key.chmod(0o600)
        shutil.chown(key, USER or key.owner())
        with mongod(folder, "--replSet=r", f"--keyFile={key}") as server:
            server.initiate()
            server.client.admin.command("createUser", "owner", pwd=PASSWORD, roles=["root"])
            server.client.close()
            server.client = server.connect(f"owner:{PASSWORD}@")
            yield server


def user_with(server, *roles):
    server.client.admin.command("createUser", name := unique("login"), pwd=PASSWORD, roles=roles)
    return server.store_for(f"{name}:{PASSWORD}@")


@pytest.fixture(scope="module")
def auditor(server, root):
    """With the role as the manual gives it."""
    role = re.search(r"(?s)createRole\((.*?)\)\n", (root / "docs/mongodb.md").read_text())[1]
    role = json.loads(re.sub(r"(\w+):", r'"\1":', role))
    server.client.admin.command("createRole", name := role.pop("role"), **role)
    return user_with(server, name)


@pytest.fixture
def db(server):
    db = server.client[unique("shop")]
    db.notes.insert_one({"body": "a parcel"})
    return db


def only(store, db):
    return store | {"databases": [db.name]}


def within(report, db):
    return {location.removeprefix(f"{db.name}.") for location in found(report)}


def test_the_manuals_role_reads_everything_and_can_write_nothing(server, auditor, db):
    db.command("profile", 2)
    db.create_collection("visits", timeseries={"timeField": "at"})
    report = audit(auditor, Request(request_id="R1", email="nobody@example.org"))
    assert (report.verdict, report.gaps, report.stores[0].depths) == ("pass", [], ["live", "history"])
    with pymongo.MongoClient(auditor["url"]) as client, pytest.raises(pymongo.errors.OperationFailure):
        client[db.name].notes.delete_many({})


def test_what_a_user_may_not_list_or_read_is_a_gap(server, db):
    db.users.insert_one({"email": EMAIL})
    server_own = {("local", "unlisted"), ("config", "unlisted")}
    reader = user_with(server, {"role": "read", "db": db.name})
    report = audit(reader)
    assert gaps(report) == {("(whole store)", "unlisted"), *server_own}
    assert (within(report, db), report.stores[0].depths) == ({"users › email"}, ["live"])
    assert gaps(audit(only(reader, db) | {"exclude": ["local", "config"]})) == set()

    notes = [{"resource": {"db": db.name, "collection": "notes"}, "actions": ["find", "collStats"]}]
    server.client.admin.command("createRole", role := unique("role"), privileges=notes, roles=[])
    assert gaps(audit(only(user_with(server, role), db))) == {(db.name, "unlisted"), *server_own}
    listing = [{"resource": {"db": db.name, "collection": ""}, "actions": ["listCollections"]}]
    server.client.admin.command("grantPrivilegesToRole", role, privileges=listing)
    assert gaps(audit(only(user_with(server, role), db))) == {(f"{db.name}.users", "denied"), *server_own}


def test_a_wrong_password_is_a_gap_and_is_not_shown(server):
    report = audit(server.store_for("owner:not-the-password@"))
    assert gaps(report) == {("(whole store)", "denied")}
    assert "not-the-password" not in report.model_dump_json()


def test_the_oplog_gives_back_each_sort_of_write_under_its_field(server, auditor, db):
    db.users.insert_many([{"_id": 1, "email": EMAIL}, {"_id": 2, "contact": {"phones": ["1"] * 20}}])
    db.users.update_one({"_id": 2}, {"$push": {"contact.phones": PHONE}})
    with server.client.start_session() as session, session.start_transaction():
        db.users.update_one({"_id": 1}, {"$set": {"name": NAME}}, session=session)
    gridfs.GridFS(db).put(gzip.compress("\n".join([*filler(300), EMAIL]).encode()), chunkSize=100)
    for name in ("users", "fs.files", "fs.chunks"):
        db.drop_collection(name)
    report = audit(only(auditor, db))
    fields = {f"users › oplog › {field}" for field in ("email", "contact", "name")}
    assert (within(report, db), report.gaps) == ({*fields, "fs.chunks › oplog › data"}, [])
    assert {finding.depth for finding in report.findings} == {"history"}

    exemption = {"store": "s", "table": "users", "columns": ["name"], "basis": "17(3)(b)"}
    exemption |= {"approver": "Finance", "until": "2099-12-31"}
    report = audit(only(auditor, db) | {"exclude": ["fs.*"]}, config={"exemptions": [exemption]})
    assert within(report, db) == fields - {"users › oplog › name"}
    assert not any(
        place.startswith(f"{db.name}.") for place in found(audit(auditor | {"exclude": [db.name]}))
    )


def test_images_of_a_deleted_document_are_found(auditor, db):
    users = db.create_collection("users", changeStreamPreAndPostImages={"enabled": True})
    users.insert_one({"_id": 1, "email": (email := "imaged.person@example.org")})
    users.find_one_and_delete({"_id": 1})
    report = audit(only(auditor, db), Request(request_id="R1", email=email))
    assert within(report, db) == {"users › oplog › email", "users › pre-images › email"}
    # That one names no collection, and so may be another database's.
    assert found(report, "review") == {"config.image_collection › images › email"}


def test_a_new_oplog_as_the_advice_says_keeps_the_data_and_loses_the_person():
    with data_folder() as folder:
        with mongod(folder, "--replSet=r") as server:
            server.initiate()
            users = server.client.shop.create_collection(
                "users", changeStreamPreAndPostImages={"enabled": True}
            )
            users.insert_many([{"email": EMAIL}, {"email": "bo.other@example.com"}])
            users.find_one_and_delete({"email": EMAIL})
            assert len(found(audit(server.store))) == 3
        with mongod(folder) as server:
            server.client.drop_database("local")
            server.client.drop_database("config")
        with mongod(folder, "--replSet=r") as server:
            server.initiate()
            assert audit(server.store).verdict == "pass"
            assert server.client.shop.users.distinct("email") == ["bo.other@example.com"]


def test_a_router_gives_the_live_documents_and_says_that_the_shards_hold_more():
    with data_folder() as folder, mongod(folder, "--replSet=r", "--configsvr") as shard:
        shard.initiate()
        with mongod(folder, f"--configdb=r/127.0.0.1:{shard.port}", program="mongos") as router:
            router.client.admin.command("transitionFromDedicatedConfigServer")
            router.client.admin.command("shardCollection", "shop.users", key={"_id": "hashed"})
            router.client.shop.users.insert_one({"email": EMAIL})
            gridfs.GridFS(router.client.shop).put(NAME.encode(), filename="a", _id=1, chunkSize=4)
            report = audit(router.store)
        assert (found(report), report.gaps) == ({"shop.users › email", "shop.fs/a (version 1)"}, [])
        assert report.stores[0].depths == ["live"]
        assert "shop.users › oplog › email" in found(audit(shard.store))


def test_a_secondary_is_read_and_is_a_gap_once_it_lags(monkeypatch, tmp_path):
    with (
        data_folder() as first,
        data_folder() as second,
        mongod(first, "--replSet=r") as primary,
        mongod(second, "--replSet=r") as secondary,
    ):
        primary.initiate()
        primary.client.shop.users.insert_one({"email": EMAIL})
        members = primary.client.admin.command("replSetGetConfig")["config"]
        members["members"].append(
            {"_id": 1, "host": f"127.0.0.1:{secondary.port}", "priority": 0, "votes": 0}
        )
        primary.client.admin.command("replSetReconfig", members | {"version": members["version"] + 1})
        wait_until(lambda: secondary.client.admin.command("hello")["secondary"])
        url = f"mongodb://127.0.0.1:{primary.port}/?replicaSet=r&readPreference=secondary"
        report = audit({"kind": "mongodb", "url": url})
        assert ("shop.users › email" in found(report), report.gaps) == (True, [])
        assert "One member's oplog" in " ".join(report.stores[0].limits)

        monkeypatch.setattr(listing, "_LONGEST_LAG", timedelta())
        for server, reasons in [(primary, []), (secondary, ["changed"])]:
            planned = listing.plan(MongoOptions(url=server.store["url"]), Context(tmp_path))
            assert [item.reason for item in planned if isinstance(item, Gap)] == reasons
