"""A Redis or Valkey server as a store."""

import gzip
import json
import pickle
import re
from datetime import UTC, date, datetime

import pytest
import redis

from afterdelete.auditor import Request
from afterdelete.auditor.config.file import read_config
from afterdelete.auditor.contract import ConnectorContract
from afterdelete.connectors import Context, Table, Unit, Unreadable, registry
from afterdelete.connectors.redis import keys

from support.citizens import Citizen, Tables
from support.people import EMAIL, NAME, PHONE, audit, filler, found, gaps, leaked
from support.redis_servers import redis_cluster, redis_server
from support.remedies import Remedy, run_python
from support.servers import free_port
from support.snapshots import vector

pytestmark = pytest.mark.server


class TestContract(ConnectorContract):
    @pytest.fixture
    def build(self, server):
        def build(texts):
            server.client.mset({f"note:{n}": text for n, text in enumerate(texts)})
            return server.store, {"url": f"redis://127.0.0.1:{free_port()}"}

        return build


class Hashes(Tables):
    has_vectors = True

    def __init__(self, server):
        self.store, self.address, self._client = server.store, server.url, server.client

    def write(self, table, records):
        for record in records:
            fields = {name: value for name, value in record.items() if name not in ("id", "vector")}
            own = vector(1) if "vector" in record else vector(record["id"] + 100)
            self._client.hset(f"{table}:{record['id']}", mapping=fields | {"embedding": own.tobytes()})

    def delete(self, table, record_id):
        self._client.delete(f"{table}:{record_id}")

    def read(self, table):
        hashes = {
            int(key.split(b":")[1]): self._client.hgetall(key) for key in self._client.keys(f"{table}:*")
        }
        return {n: {k.decode(): v.decode("latin-1") for k, v in own.items()} for n, own in hashes.items()}


class TestCommands(Citizen):
    @pytest.fixture
    def tables(self, server):
        return Hashes(server)


def plant_in_every_type(client, padding):
    """The person comes last, after so many other elements."""
    texts = [*filler(padding), EMAIL]
    client.set("string:1", " ".join(texts) + " " * 100 * padding + EMAIL * bool(padding))
    client.set(f"name:{EMAIL}", 1)
    client.hset("hash:1", mapping={f"field{n}": text for n, text in enumerate(texts)})
    client.hset("map:1", mapping=dict.fromkeys(texts, 1))
    client.rpush("list:1", *texts)
    client.sadd("set:1", *texts)
    client.zadd("zset:1", dict.fromkeys(texts, 1))
    client.zadd("score:1", {"a": int(PHONE)})
    with client.pipeline() as pipe:
        for text in texts:
            pipe.xadd("stream:1", {"to": text})
        pipe.execute()
    client.xgroup_create("readers:1", "mailer", mkstream=True)
    client.xgroup_createconsumer("readers:1", "mailer", EMAIL)
    client.set("gzip:1", gzip.compress(f"{EMAIL} ".encode() * 9))
    client.set("pickle:1", pickle.dumps({"first_name": "Renée", "last_name": "D'Example"}))
    client.pfadd("visitors:1", *filler(3000 if padding else 30))
    return {
        "string",
        "name",
        "hash",
        "map",
        "list",
        "set",
        "zset",
        "score",
        "stream",
        "readers",
        "gzip",
        "pickle",
    }


def tables_of(report):
    return {re.match(r"db\d+\.(\w+)", location)[1] for location in found(report)}


@pytest.mark.parametrize("padding", [0, 1000])
def test_every_type_is_read_to_its_end_in_any_database(each_server, padding):
    planted = plant_in_every_type(each_server.database(9), padding)
    report = audit(each_server.store)
    assert (tables_of(report), report.gaps) == (planted, [])
    assert {f.count for f in report.findings if "list" in f.location} == {1}
    assert not leaked(report.model_dump_json())


def test_arrays_and_vector_sets_are_read_to_their_ends(newest):
    newest.call("ARSET", "array:1", 0, *filler(450))
    newest.call("ARSET", "array:1", 10**12, EMAIL)
    for n in range(450):
        newest.call("VADD", "vectors:1", "VALUES", 2, n, 1, f"m{n}", "SETATTR", '{"by": 1}')
    newest.call("VADD", "vectors:1", "VALUES", 2, 1, 1, "z", "SETATTR", json.dumps({"by": EMAIL}))
    report = audit(newest.store)
    assert (found(report), report.gaps) == ({"db0.array › value", "db0.vectors › attributes"}, [])
    assert report.stores[0].read.rows == 902


def test_a_url_with_a_database_reads_only_that(server):
    server.database(2).set("a:1", EMAIL)
    server.database(3).set("b:1", EMAIL)
    assert found(audit(server.store | {"url": f"{server.url}/3?decode_responses=true&protocol=3"})) == {
        "db3.b › value"
    }


def test_a_scan_changes_no_key_no_expiry_and_no_idle_time(newest):
    plant_in_every_type(newest.client, 0)
    newest.call("RESTORE", "old:1", 10**7, newest.call("DUMP", "list:1"), "IDLETIME", 5000)

    def state():
        changes = newest.client.info("persistence")["rdb_changes_since_last_save"]
        return changes, {key: newest.call("PEXPIRETIME", key) for key in newest.client.scan_iter()}

    before = state()
    assert "db0.old › value" in found(audit(newest.store))
    assert (state(), newest.client.object("idletime", "old:1") >= 5000) == (before, True)


def test_the_documented_grants_read_everything(each_server, root):
    grants = re.search(r"ACL SETUSER afterdelete on >\S+ (.*)", (root / "docs/redis.md").read_text())[
        1
    ].split()
    further = ["+commandlog|get"] if "valkey_version" in each_server.client.info() else []
    each_server.call("ACL", "SETUSER", "reader", "reset", "on", ">invented-secret", *grants, *further)
    planted = plant_in_every_type(each_server.database(1), 0)
    url = each_server.url.replace("//", "//reader:invented-secret@")
    report = audit(each_server.store | {"url": url})
    assert (tables_of(report), report.gaps) == (planted, [])
    assert "invented-secret" not in report.model_dump_json()
    with pytest.raises(redis.exceptions.NoPermissionError):
        redis.Redis.from_url(url).set("a", 1)


@pytest.mark.parametrize(
    ("lacking", "gap"),
    [
        (["resetkeys", "~open:*"], ("db0.closed", "denied")),
        (["-slowlog"], ("slow log", "denied")),
        (["-scan"], ("db0", "denied")),
        (["-info"], ("(whole store)", "denied")),
        (["-select"], ("db4", "denied")),
        (["-hscan"], ("db0.closed", "denied")),
        (["off"], ("(whole store)", "denied")),
    ],
)
def test_what_the_user_may_not_read_is_a_gap(server, lacking, gap):
    server.client.set("open:1", "a")
    server.client.hset("closed:1", "to", "a")
    server.database(4).set("open:2", "a")
    server.call("ACL", "SETUSER", "narrow", "reset", "on", ">pw", "~*", "+@all", *lacking)
    report = audit(server.store | {"url": server.url.replace("//", "//narrow:pw@")})
    assert (report.verdict, gap in gaps(report)) == ("incomplete", True)


def test_a_deleted_person_stays_in_the_slow_log_until_the_remedy_resets_it(each_server, run):
    each_server.client.set("note:1", "a")
    each_server.client.config_set("slowlog-log-slower-than", 0)
    each_server.client.hset("users:7", "email", EMAIL)
    each_server.client.set("packed:7", pickle.dumps([NAME, bytes(range(256))]))
    each_server.client.config_set("slowlog-log-slower-than", -1)
    each_server.client.delete("users:7", "packed:7")
    report = audit(each_server.store)
    assert {(f.location, f.kind, f.depth) for f in report.findings} == {
        ("slow log › users › email", "email", "history"),
        ("slow log › command", "name", "history"),
    }
    assert report.gaps == []
    assert audit(each_server.store | {"exclude": ["slow log"]}).stores[0].depths == ["live"]
    remedy = Remedy(run, {"s": each_server.store}, {"email": EMAIL, "name": NAME})
    run_python(*remedy.write())
    assert remedy.left() == set()


def test_valkey_also_remembers_large_commands(redis_servers):
    valkey = redis_servers["valkey"].emptied()
    valkey.client.set("note:1", f"{EMAIL} {'x' * 2**20}")
    valkey.client.set("note:1", "a")
    assert found(audit(valkey.store)) == {"slow log › note › value"}
    valkey.call("COMMANDLOG", "RESET", "LARGE-REQUEST")


def test_prefixes_make_tables_that_patterns_and_ids_can_name(server):
    server.client.mset({"app:users:4101": "a", "app:orders:4101": "b", "app:limits:1": EMAIL, "bare": "c"})
    store = server.store | {"prefixes": ["app:users", "app:limits:"], "id_fields": ["app:users.id"]}
    report = audit(store | {"exclude": ["app:limits"]}, Request(request_id="R1", id="4101", email=EMAIL))
    assert [(f.location, f.status) for f in report.findings] == [("db0.app:users › id", "fail")]


def units_of(store, tmp_path):
    (own,) = read_config({"stores": {"s": store}}).stores
    connector = own.connector(own.options, Context(tmp_path))
    return connector, [item for item in connector.plan() if isinstance(item, Unit)]


def test_a_queue_that_is_drained_meanwhile_hides_no_element(server, tmp_path):
    server.client.rpush("queue:1", *(f"{n:05}" * 400 for n in range(1500)))
    connector, (unit,) = units_of(server.store, tmp_path)
    seen = set()
    for table in connector.read(unit):
        seen.update(table.columns[table.names.index("value")])
        server.client.lpop("queue:1", 37)
    assert seen >= set(server.client.lrange("queue:1", 0, -1)) != set()


def test_a_listing_that_is_cut_short_is_noticed(server, tmp_path, monkeypatch):
    server.client.mset({f"note:{n}": "a" for n in range(100)})
    connector, (unit,) = units_of(server.store, tmp_path)
    monkeypatch.setattr("afterdelete.connectors.redis.scanned", lambda link: [[b"note:1"]])
    with pytest.raises(Unreadable, match="changed"):
        list(connector.read(unit))


def test_a_type_of_an_unknown_module_is_a_gap_and_its_key_is_still_searched(newest, tmp_path, monkeypatch):
    newest.call("ARSET", f"list:{EMAIL}", 0, "a")
    monkeypatch.delitem(keys._TYPES, b"array")
    connector, (unit,) = units_of(newest.store, tmp_path)
    gap, table = connector.read(unit)
    assert (gap.location.place, gap.reason, "array" in gap.detail) == ("db0.list", "unsupported", True)
    assert isinstance(table, Table)
    assert EMAIL.encode() in table.joined


def test_a_replica_that_has_lost_its_master_is_a_gap():
    with redis_server() as replica:
        replica.client.set("note:1", "a")
        replica.client.replicaof("127.0.0.1", free_port())
        assert gaps(audit(replica.store)) == {("(whole store)", "unlisted")}


def test_a_remedy_takes_them_out_of_shared_keys_and_keeps_the_rest(newest, run):
    client, other = newest.database(5), "bo@example.com"
    client.set("greeting:1", f"{other} and {EMAIL}", ex=5000)
    client.set("reset:1", EMAIL)
    client.rpush("queue:1", other, EMAIL, f"cc {EMAIL}, {other}")
    client.sadd("readers:1", other, EMAIL)
    client.zadd("ranks:1", {other: 1, EMAIL: 2, f"{EMAIL} & {other}": 3})
    client.hset("visits:1", mapping={other: 1, EMAIL: 2})
    client.hset("teams:1", mapping={"key": "k", "note": f"{other}, {EMAIL}"})
    client.hexpire("teams:1", 5000, "note")
    entries = [
        client.xadd("events:1", fields) for fields in ({"email": EMAIL}, {"email": other, "cc": EMAIL})
    ]
    client.mset({f"seen:{other}:by:{EMAIL}": 1, f"session:{EMAIL}": 1})
    client.execute_command("ARSET", "slots:1", 3, other, EMAIL)
    client.execute_command("VADD", "near:1", "VALUES", 2, 1, 1, "m", "SETATTR", json.dumps([other, EMAIL]))
    remedy = Remedy(run, {"s": newest.store})
    assert run_python(*remedy.write()) == ""
    assert (client.get("greeting:1"), client.ttl("greeting:1") > 0) == (
        f"{other} and (erased)".encode(),
        True,
    )
    assert not client.exists("reset:1", f"session:{EMAIL}")
    assert client.lrange("queue:1", 0, -1) == [other.encode(), f"cc (erased), {other}".encode()]
    assert client.smembers("readers:1") == {other.encode()}
    assert dict(client.zrange("ranks:1", 0, -1, withscores=True)) == {
        other.encode(): 1,
        f"(erased) & {other}".encode(): 3,
    }
    assert client.hgetall("visits:1") == {other.encode(): b"1"}
    assert client.hgetall("teams:1") == {b"key": b"k", b"note": f"{other}, (erased)".encode()}
    assert client.httl("teams:1", "note")[0] > 0
    assert [entry for entry, _ in client.xrange("events:1")] == entries[1:]
    assert client.execute_command("ARGETRANGE", "slots:1", 3, 4) == [other.encode(), None]
    assert json.loads(client.execute_command("VGETATTR", "near:1", "m")) == [other, "(erased)"]
    assert remedy.left() == {
        ("db5.events › cc", "email"),
        ("db5.seen › key", "email"),
    }
    assert len(remedy.listed("by-hand.csv")) >= 2


def test_a_cached_object_is_its_owners_and_a_similar_login_beside_a_time_is_not_theirs(server, run):
    joined = {"joined": datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC), "born": date(1990, 1, 2)}
    names = {"first_name": "Renée", "last_name": "D'Example"}
    cached = {
        ":1:user:4101": {"id": 4101, "username": "rdexample", "email": EMAIL, **names, **joined},
        ":1:user:4102": {"id": 4102, "username": "rdexample_2", "email": "r2@example.com", **names, **joined},
        ":1:sessionab": {"_auth_user_id": "4101", "theme": "dark"},
        ":1:sessioncd": {"_auth_user_id": "4102", "last_invited": EMAIL},
    }
    server.client.mset({key: pickle.dumps(value) for key, value in cached.items()})
    request = {"email": EMAIL, "name": NAME, "id": "4101", "username": "rdexample"}
    remedy = Remedy(run, {"s": server.store | {"id_fields": ["user.id", "*._auth_user_id"]}}, request)
    assert run_python(*remedy.write()) == ""
    assert set(server.client.scan_iter()) == {b":1:user:4102", b":1:sessioncd"}
    assert remedy.left() == {("db0.keys › value", "email")}
    assert [row["record"] for row in remedy.listed("by-hand.csv")] == ["row :1:sessioncd"]


@pytest.mark.parametrize("scheme", ["redis", "rediss", "valkey"])
def test_its_urls_are_not_taken_for_sql(scheme):
    assert registry.store_for(f"{scheme}://127.0.0.1:1")["kind"] == "redis"


def test_a_sql_store_with_its_url_is_told_the_kind():
    (gap,) = audit({"kind": "sql", "url": f"redis://127.0.0.1:{free_port()}"}).gaps
    assert 'kind = "redis"' in gap.fix


def test_a_cluster_is_read_on_every_node_and_a_moving_or_lost_one_is_a_gap(run):
    with redis_cluster() as (first, second, replica):
        client = redis.RedisCluster("127.0.0.1", first.port, protocol=2)
        for n in range(40):
            client.hset(f"notes:{n}", "email", EMAIL if n < 20 else "bo@example.com")
        assert 0 < first.client.dbsize() < 40
        replica.client.config_set("slowlog-log-slower-than", 0)
        replica.client.echo(EMAIL)
        replica.client.config_set("slowlog-log-slower-than", -1)
        report = audit(second.store)
        assert ({(f.depth, f.count) for f in report.findings}, report.gaps) == (
            {("live", 20), ("history", 1)},
            [],
        )

        remedy = Remedy(run, {"s": second.store})
        assert run_python(*remedy.write()) == ""
        assert (remedy.left(), first.client.dbsize() + second.client.dbsize()) == (set(), 20)

        first.call("CLUSTER SETSLOT", 1, "MIGRATING", second.call("CLUSTER MYID"))
        assert gaps(audit(second.store)) == {("db0", "changed")}
        first.process.kill()
        first.process.wait()
        assert {reason for _, reason in gaps(audit(second.store))} == {"unreachable"}
