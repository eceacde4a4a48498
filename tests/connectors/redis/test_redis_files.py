"""Dumps and logs that Redis and Valkey wrote."""

import gzip
import json
import random
import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor import Request
from afterdelete.auditor.config.file import read_config
from afterdelete.connectors import Context, Location, Table, Unit
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.parts import Opening
from afterdelete.connectors.formats.redis import files
from afterdelete.connectors.formats.source import Source

from support import engines
from support.inspecting import as_file, findings_of, in_cell, in_file, tally_of
from support.people import EMAIL, NAME, PHONE, audit, filler, found
from support.redis_servers import RELEASES, redis_server
from support.servers import wait_until
from support.stores import files_store

pytestmark = pytest.mark.server
#: On both sides of each size at which a packed list writes a length or a number in another way.
SIZES = [0, 1, 20, 63, 64, 125, 126, 127, 4095, 4096, 16376, 16377, 16378, 16379, 16380, 20000]
NUMBERS = [
    sign * (2**bits + step) for bits in (0, 7, 12, 15, 23, 31, 62) for step in (-1, 0) for sign in (1, -1)
]


def rows_of(tables):
    return Counter(
        frozenset((name, cell) for name, cell in zip(table.names, row, strict=True) if cell)
        for table in tables
        if isinstance(table, Table) and table.depth == "live"
        for row in zip(*table.columns, strict=True)
    )


def served(server, tmp_path):
    (store,) = read_config({"stores": {"s": server.store}}).stores
    connector = store.connector(store.options, Context(tmp_path))
    return rows_of(
        table for unit in connector.plan() if isinstance(unit, Unit) for table in connector.read(unit)
    )


def dumped(data):
    source = Source([data])
    tables = list(files.read_dump(Opening(Location("f"), source, limits.Budget(lambda: None, len(data)), 0)))
    assert not source.peek(1)
    return rows_of(tables)


def fill_at_random(server, seed):
    pick, info = random.Random(seed), server.client.info()
    is_valkey, is_newest = "valkey_version" in info, info["redis_version"].startswith("8.")

    def value(kind):
        if kind == "number" or (kind == "any" and pick.random() < 0.3):
            return str(pick.choice(NUMBERS))
        size = pick.choice(SIZES if kind == "any" else SIZES[:4])
        return pick.choice([pick.randbytes(size), (b"ab " * size)[:size]])

    for n in range(60):
        client, kind = server.database(n % 3), pick.choice(["number", "short", "any"])
        values = [value(kind) for _ in range(pick.choice([1, 5, 100] if kind == "any" else [1, 5, 600]))]
        client.set(f"string:{n}", values[0], ex=pick.choice([None, 9999]))
        client.rpush(f"list:{n}", *values)
        client.sadd(f"set:{n}", *values)
        client.zadd(f"zset:{n}", {own: pick.choice([0, 7, -2.5, 442079460123]) for own in values})
        client.hset(
            f"hash:{n}", mapping={f"f{at}": own for at, own in enumerate(values[:99] if n % 2 else values)}
        )
        if n % 4 == 0 and (is_valkey or is_newest):
            client.execute_command("HEXPIRE", f"hash:{n}", 9999, "FIELDS", 1, "f0")
        ids = [client.xadd(f"stream:{n}", {pick.choice("ab"): own, "c": 1}) for own in values[:120]]
        client.xgroup_create(f"stream:{n}", "group", 0)
        client.xreadgroup("group", "reader", {f"stream:{n}": ">"}, 2)
        client.xdel(f"stream:{n}", pick.choice(ids))
        if is_newest:
            client.execute_command("XNACK", f"stream:{n}", "group", "FAIL", "IDS", 1, ids[0])
            client.execute_command("ARINSERT" if n % 2 else "ARSET", f"array:{n}", 5, *values, "1.5")
            own = ["REDUCE", 1] * (n % 2), ["SETATTR", json.dumps({"n": n})] * (n % 3 > 0)
            client.execute_command("VADD", f"vectors:{n}", *own[0], "VALUES", 2, n, 1, f"m{n}", *own[1])


@pytest.mark.parametrize("packed_bytes", [64, 100_000])
def test_a_dump_has_the_very_records_that_the_server_gives(each_server, tmp_path, packed_bytes):
    for setting in ("hash-max-listpack-value", "zset-max-listpack-value"):
        each_server.client.config_set(setting, packed_bytes)
    fill_at_random(each_server, packed_bytes)
    rows = served(each_server, tmp_path)
    assert dumped(each_server.dump()) == rows
    assert rows.total() > 10_000


def test_a_dump_is_opened_wherever_it_lies_and_a_clean_one_passes(each_server):
    each_server.client.function_load(
        "#!lua name=a\nredis.register_function('a', function() end)", replace=True
    )
    each_server.client.rpush("queue:1", *filler(), f"jo{EMAIL}")
    assert in_file(each_server.dump()) == (set(), set())
    each_server.client.sadd("phones:1", int(PHONE))
    data = each_server.dump()
    assert PHONE[1:].encode() not in data
    assert in_file(gzip.compress(data), 50) == ({"f › phones › value"}, set())
    assert in_cell(data)[0]


def test_a_deleted_entry_of_a_stream_is_a_remnant_in_the_dump(each_server):
    first, _ = (each_server.client.xadd("events:1", {"to": to}) for to in (EMAIL, "bo@example.com"))
    each_server.client.xdel("events:1", first)
    assert [(key.location, key.depth) for key in findings_of(tally_of(as_file(each_server.dump())))] == [
        ("f › events › to", "remnant")
    ]


def test_what_a_stream_remembers_of_its_producers_is_searched(newest):
    newest.call("XADD", "events:1", "IDMP", "mailer", EMAIL, "*", "a", "b")
    assert in_file(newest.dump()) == ({"f › events › message id"}, set())


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("has_preamble", ["yes", "no"])
def test_nobody_passes_in_a_log_until_it_is_rewritten(release, has_preamble, tmp_path):
    requests = [Request(request_id=f"R{n}", **person) for n, person in enumerate(engines.PEOPLE)]
    options = [
        "--appendonly",
        "yes",
        "--aof-use-rdb-preamble",
        has_preamble,
        "--aof-timestamp-enabled",
        "yes",
    ]
    with redis_server(release, *options) as server:

        def rewritten():
            server.client.bgrewriteaof()
            wait_until(lambda: not server.client.info("persistence")["aof_rewrite_in_progress"])
            wait_until(
                lambda: len([*server.folder.glob("*/*.base.*"), *server.folder.glob("*/*.incr.*")]) == 2
            )

        def audited():
            shutil.rmtree(tmp_path / "copy", ignore_errors=True)
            shutil.copytree(server.folder, tmp_path / "copy")
            return audit({"kind": "files", "path": str(tmp_path / "copy")}, requests)

        # As a migration does. The log then has them only compressed.
        server.client.set("mailing:1", engines.MAILING)
        payload = server.client.dump("mailing:1")
        server.client.set("mailing:1", "a")
        rewritten()
        server.client.restore("copy:1", 0, payload)
        server.client.delete("copy:1")
        report = audited()
        assert ({request.verdict for request in report.requests}, report.gaps) == ({"fail"}, [])
        assert {f.depth for f in report.findings} == {"history"}
        rewritten()
        assert audited().verdict == "pass"


def logged(*commands):
    lines = ([b"*%d" % len(c), *(b"$%d\r\n%s" % (len(a.encode()), a.encode()) for a in c)] for c in commands)
    return b"".join(line + b"\r\n" for own in lines for line in own)


def test_a_log_is_read_by_field(tmp_path):
    log = logged(
        ["SELECT", "0"],
        ["HSET", "orders:1", "user_id", "4101", "amount", "5"],
        ["HSET", "orders:2", "user_id", "7", "amount", "4101"],
        ["XADD", "events:1", "MINID", "=", "1-1", "5-1", "user_id", "4101"],
        ["HSET", "people:1", "last_name", "D'Example", "city", "Leeds", "first_name", "Renée"],
        ["SET", "limit:1", "a", "EX", "4101"],
    )
    store = files_store(tmp_path, {"a.aof": log}, id_fields=["*.user_id"])
    report = audit(store, Request(request_id="R1", id="4101", name=NAME))
    assert {location.split(" › ")[1] for location in found(report)} == {"orders", "events", "people"}
    assert ({f.count for f in report.findings}, report.gaps) == ({1}, [])


@given(
    st.sampled_from(["SET", "MSET", "HSET", "ZADD", "XADD", "SADD", "JSON.SET", "EVAL"]),
    st.lists(st.sampled_from(["a", "1-1", "*", "=", "NX", "7"]), max_size=7),
    st.integers(0, 7),
    st.floats(0, 1),
)
def test_no_argument_of_any_command_is_lost_even_in_a_log_that_is_cut(name, arguments, at, cut):
    log = logged(["SELECT", "0"], [name, *arguments[:at], f"to {EMAIL} ", *arguments[at:]])
    end = log.index(b".org ") + 5
    assert in_file(log[: end + int((len(log) - end) * cut)], 11)[0]


def test_a_dump_that_is_cut_or_flipped_is_never_a_silent_pass(server):
    server.client.hset("users:1", "email", EMAIL)
    server.client.rpush("queue:1", *filler(9))
    server.client.xadd("events:1", {"a": 1})
    data = server.dump()
    assert all(in_file(data[:end])[1] for end in range(10, len(data), 3))
    own = range(data.index(EMAIL.encode()), data.index(EMAIL.encode()) + len(EMAIL))
    flipped = (
        data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]
        for at in range(len(data))
        if at not in own
    )
    assert all(any(in_file(each)) for each in flipped)


def module_value(name, version, *strings):
    code = sum(files.values._NAME_LETTERS.index(c) << 58 - 6 * n for n, c in enumerate(name)) | version
    items = b"".join(b"\5" + bytes([len(own)]) + own for own in strings)
    return b"\7\3a:1\x81" + code.to_bytes(8, "big") + b"\2\1" + items + b"\0"


@pytest.mark.parametrize(
    ("value", "outcome"),
    [
        (module_value("ReJSON-RL", 3, json.dumps({"to": EMAIL}).encode()), ({"f › a › value"}, set())),
        (module_value("ReJSON-RL", 0, b"to"), (set(), {"unsupported"})),
        (module_value("MBbloom--", 4, EMAIL.encode()), ({"f › a › value"}, {"unsupported"})),
        (b"\x63\3a:1\1x", (set(), {"unsupported"})),
    ],
)
def test_a_modules_json_is_read_and_an_unknown_type_is_a_gap(value, outcome):
    assert in_file(b"REDIS0011\xfe\0" + value + b"\xff" + bytes(8)) == outcome
