import gzip
import json
import random
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stdnum import luhn

from afterdelete.auditor import forbidden_data

from support import frameworks
from support.rules import breaches, checked, figures
from support.stores import chroma_client, files_store, remember, sqlite_store

# The issuers' and standards' own test numbers, and invented tokens, put together so that no scanner objects.
CARD, IBAN, RIC = "4111 1111 1111 1111", "DE89 3704 0044 0532 0130 00", "11010519491231002X"
TOKEN = "ghp" + "_" + "Invented0" * 4


@pytest.mark.parametrize(
    ("text", "sort"),
    [
        (f"pay with {CARD} 12/29", "card"),
        ("my number is 5555555555554444.", "card"),
        ("7,3782-822463-10005,x", "card"),
        ("卡号是６２０００００００００００００５", "card"),
        (r'{"note": "use\n4111111111111111"}', "card"),
        (f"send it to {IBAN} and tell me", "iban"),
        ("gb82west12345698765432", "iban"),
        (f"身份证{RIC}。", "national_id"),
        ("it is 536-90-4399", "national_id"),
        ("SSN: 536904399", "national_id"),
        ("CPF 390.533.447-05", "national_id"),
        ("DNI 54362315K", "national_id"),
        ("Steuer-ID 36 574 261 809", "national_id"),
        ("RCCMNL83S18D969H", "national_id"),
        (f"export TOKEN={TOKEN}", "credential"),
        ("my password is Invented#42", "credential"),
        ("我的密码是invented99", "credential"),
        ("postgresql://app:invented9@db.example/x", "credential"),
        ("-----BEGIN RSA PRIVATE" + " KEY-----", "credential"),
    ],
)
def test_forbidden_data_is_told_by_its_sort(text, sort):
    assert forbidden_data(text) == {sort}


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112",
        "order number 4111111111111111",
        '{"messageId": 4111111111111111}',
        "[0.4111111111111111, 4111111111111111.25]",
        "DE89 3704 0044 0532 0130 01",
        "110105194912310021",
        "536904399 and 54362315K and 666-12-3456",
        "+4111111111111111",
        "my password is incorrect. The password is 8-character",
        'password = os.environ["PASSWORD"], api_key: ${API_KEY}, secret=********',
        "password: $2b$12$inventedinventedinvent",
        "the task-1234567890123456789012 of sk-learn-is-a-library-for-learning",
    ],
)
def test_look_alikes_are_not_forbidden(text):
    assert forbidden_data(text) == set()


@given(st.text("0123456789", min_size=14, max_size=14), st.sampled_from(["", " ", "-"]), st.integers(1, 9))
def test_a_card_counts_with_its_check_digit_and_no_other(digits, separator, error):
    def written(last):
        number = f"4{digits}{last % 10}"
        return separator.join(number[start : start + 4] for start in range(0, 16, 4))

    right = int(luhn.calc_check_digit(f"4{digits}"))
    assert forbidden_data(f"here: {written(right)}!") == {"card"}
    assert forbidden_data(f"here: {written(right + error)}!") == set()


def test_the_usual_machine_values_raise_no_alarm():
    pick = random.Random(1)
    records = [
        {
            "key": str(uuid.UUID(int=pick.getrandbits(128))),
            "digest": pick.randbytes(32).hex(),
            "times": [pick.randrange(17 * 10**n, 18 * 10**n) for n in (8, 11, 14, 17)],
            "vector": [pick.random() for _ in range(4)],
            "phone": f"+4930{pick.randrange(10**8)}",
            "order_id": pick.randrange(4 * 10**15, 6 * 10**15),
        }
        for _ in range(3000)
    ]
    assert forbidden_data(json.dumps(records)) == set()


def test_it_is_found_in_every_store_and_is_not_repeated_in_the_report(tmp_path):
    client = chroma_client(tmp_path / "chroma")
    remember(client, "dirty", [f"card {CARD}, again {CARD}", "tea"], metadatas=[{"a": 1}, {TOKEN: IBAN}])
    remember(client, "clean", ["order 4111111111111111", "tea"])
    with frameworks.sqlite_checkpointer(tmp_path / "chats.db") as checkpointer:
        frameworks.Chat(checkpointer).say("t", f"我的身份证号是{RIC}")
    table = sqlite_store(
        tmp_path / "app.db",
        "create table users(id integer primary key, ssn, password, attachment)",
        (
            "insert into users values (?, ?, ?, ?)",
            [(1, 536904399, "Invented#42", gzip.compress(CARD.encode()))],
        ),
    )
    stores = {
        "vectors": {"kind": "chroma", "path": str(tmp_path / "chroma")},
        "chats": frameworks.sql_store(tmp_path / "chats.db"),
        "app": table,
        "logs": files_store(
            tmp_path, {"a/x.gz": gzip.compress(f"{TOKEN}\nok\nand {TOKEN}".encode()), "b/y": "OggS\0"}
        ),
    }
    rules = {name: {"store": name} for name in stores}
    rules |= {
        "clean": {"table": "clean"},
        "cards": {"table": "dirty", "sorts": "card"},
        "one column": {"store": "app", "columns": "ssn"},
        "other columns": {"store": "app", "skip_columns": ["ssn", "password", "attachment"]},
        "closed": {"store": "logs", "path": "b"},
    }
    out = tmp_path / "out"
    report = checked(stores, {name: {"kind": "forbidden", **rule} for name, rule in rules.items()}, out=out)
    assert breaches(report, "vectors") == {
        ("dirty › document", "card", 1),
        ("dirty › ‹credential›", "iban", 1),
    }
    assert {kind for _, kind, *_ in breaches(report, "chats")} == {"national_id"}
    assert breaches(report, "app") == {
        ("users › ssn", "national_id", 1, "1"),
        ("users › password", "credential", 1, "1"),
        ("users › attachment", "card", 1, "1"),
    }
    assert breaches(report, "logs") == {("a/*", "credential", 2)}
    assert [figures(report)[name] for name in list(rules)[4:]] == [
        ("pass", 0),
        ("fail", 1),
        ("fail", 1),
        ("pass", 0),
        ("incomplete", None),
    ]
    written = "".join(file.read_text() for file in out.iterdir())
    assert [
        secret for secret in (CARD, IBAN, RIC, TOKEN, "536904399", "Invented#") if secret in written
    ] == []
