"""Each row is an identifier, a stored text, and what that text should count as."""

import json
import pickle
import uuid
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.matcher import Matcher

from support.matching import outcome, table
from support.people import EMAIL, NAME

KEY = uuid.UUID(int=0x7B0E6C1E52F44A0C9D573F1B8A6E0001)
NEIGHBOURS = ["pavel7@example.org", "Pavel Example", "Leeds", "1985", "2079460999", "user_7", "GB"]

CASES = [
    *table(
        "email",
        "ann@a.org",
        match=[
            b"\xe9ann@a.org",
            b"\xd9\xc4ann@a.org",
            b"ann@a.org\xe9",
            b"to \xf1ann@a.org",
            b"\0Jann@a.org",
        ],
        review=[
            *("b@b.organn@a.orgc@c.org", "b@b.organn@a.org", "ann@a.orgc@c.org", "b@b.com.ann@a.org"),
            *("Novakann@a.orgLeeds", "ann@a.org1985", "ann@a.orgs", "почтаann@a.org", "x" * 70 + "ann@a.org"),
            *(b"ren\xe9ann@a.org", b"\0\x0bjoann@a.org\0", b"\x81\xa2to\xabjoann@a.org\x01"),
        ],
        none=["@joann@a.org", "7ann@a.org", "b@b.org,joann@a.org", "joann@a.org.uk"],
    ),
    *table("email", "ann@a.co", none=["ann@a.com", "ann@a.com.csv", "ann@a.company.example"]),
    *table(
        "name",
        "Lise Example",
        match=[b"\xe9Lise Example", b"\xe9Lise Example\xe9"],
        review=["Al NovakLise ExampleJo Doe", "Lise ExampleLeeds", "42Lise Example", b"Lise Example\xe9"],
        none=["Élise Example", b"\xc9lise Example", "Lise Exampleson", b"Lise Example\xf1o", "ELISE EXAMPLE"],
    ),
    *table("name", "Li Na", review=[b"\0\x01Li NaLeeds"], none=[b"\0\x01Ali Nasser", "Li Nan"]),
    *table(
        "phone",
        "+442079460123",
        match=[b"\xe9+442079460123", b"+442079460123\xe9"],
        review=["+442079460123Leeds", "442079460122442079460123442079460124"],
        none=["+4420794601234", "a2079460123f"],
    ),
    *table(
        "id",
        "user_42",
        match=[b"\xe9user_42"],
        review=["user_41user_42user_43", "user_42user_43"],
        none=["user_421", "superuser_42", "user_41,user_420"],
    ),
    *table("id", str(KEY), review=[f"{KEY}{KEY}", f"id{KEY}"]),
    *table(
        "email",
        "ann@a.org",
        match=[
            *("ANN@A.ORG", "<ann@a.org>,", "ann@a.org.", "ann@a.org.csv", "ann@a.org.tar.gz", "b'ann@a.org'"),
            *(r"to:\nann@a.org", r"to:\\nann@a.org", "请联系ann@a.org谢谢", "ann%40a.org", "ann%2540a.org"),
            *("ann&#64;a.org", "&#97;&#110;n@a.org", r"ann\u0040a.org", "_ann@a.org_", "...ann@a.org...so"),
            *(
                "ann@a.org-2026.pdf",
                "ann@a.org.20260301",
                "ａｎｎ＠ａ．ｏｒｇ",
                "an\u200bn@a.org",
                r"ann\@a\.org",
            ),
            *(
                "\x1b[35mann@a.org\x1b[0m",
                r"\u001b[1;32mann@a.org",
                "ann@\x1b[01ma\x1b[m\x1b[K.org",
                "ann@a.org.pub",
            ),
            b"\x92\xa2to\xd9\x41ann@a.orgLeeds",
            b"\x01\x02" + "to ann@a.org".encode("utf-16-le"),
        ],
        review=["export_ann@a.org", "jo-ann@a.org", "ann@a.org.Thanks", "ann@a.org.See you"],
        none=[
            *("joann@a.org", "jo.ann@a.org", "ann@a.org.uk", "ann@a.org.uk.csv", "o'ann@a.org"),
            *(
                "ann@a.org.example.com",
                "ann@a.org-mail.com",
                "a.nn@a.org",
                "ann a org",
                "änn@a.org",
                "éann@a.org",
            ),
            "café joann@a.org".encode("cp1252"),
        ],
    ),
    *table(
        "email", "tom@a.org", match=[r"C:\Users\tom@a.org", r"C:\\Users\\tom@a.org"], review=[r"\ntom@a.orgx"]
    ),
    *table("email", "dana@a.org", match=["like '%dana@a.org%'"]),
    *table(
        "name",
        NAME,
        match=[
            *(
                NAME.upper(),
                "Rene\u0301e D'Example",
                "Renee D’Example",
                "Renée\t\r\n  D'Example",
                "Renée DExample",
            ),
            *(
                "D'Example, Renée",
                "D'EXAMPLE,RENEE",
                "'Renée D''Example'",
                r"'Renée D\'Example'",
                f"{NAME}'s",
            ),
            *(
                json.dumps(NAME),
                json.dumps(json.dumps(NAME)),
                quote(NAME),
                quote_plus(NAME),
                repr(NAME.encode()),
            ),
            *(
                "Ren&eacute;e&nbsp;D&#x27;Example",
                r"Ren\303\251e D'Example",
                NAME.encode("cp1252"),
                f"我是{NAME}。",
            ),
            *(
                "7,Renée,D'Example,x",
                "to D'Example, Renée today",
                "| Renée | D'Example |",
                '"D\'Example";"Renée"',
                "(7,'Renée','D''Example')",
            ),
        ],
        review=[
            "Renee_DExample.pdf",
            "Mary D'Example, Renée Jones",
            "D'Example Renée",
            f"{NAME}-Smith",
            f"Marie-{NAME}",
        ],
        none=[
            *(
                f"{NAME}son",
                f"Se{NAME[0].lower()}{NAME[1:]}",
                "Renée Smith",
                "Renèe D'Example",
                "met Renée. D'Example said",
            ),
            *("renee.dexample@example.com", "ask Renée,D'Example and Bo"),
        ],
    ),
    *table("name", "Jorg Strasse", match=["JÖRG STRAẞE", "Jörg Straße".encode("cp1252")]),
    *table("name", "Søren Müller", match=["Soren Muller", "SØREN MUELLER"]),
    *table("name", "Işık İnce", match=["IŞIK İNCE", "ISIK INCE", "Işık İnce".lower()]),
    *table("name", "Οδυσσεύς Δείγμας", match=["ΟΔΥΣΣΕΥΣ ΔΕΙΓΜΑΣ"]),
    *table("name", "Иван Примеров", match=["ИВАН ПРИМЕРОВ"], none=["Иван Примерова"]),
    *table("name", "Anne-Marie T. Test", match=["Anne Marie T Test", "Test, Anne-Marie T."]),
    *table("name", "Test, Anne", match=["Anne Test", "TEST,ANNE"]),
    *table("name", "Prof. Dr. Anne Test", match=["Anne Test", "Dr Anne Test"]),
    *table("name", "Anne ✅", review=["Anne"]),
    *table("name", "Ann Jos", none=[r"Ann Jos\u00e9e", "Ann Jose"]),
    *table(
        "name",
        "李示例",
        match=["我叫李示例。", "a李示例b", "李 示例", json.dumps("李示例"), "7,李,示例"],
        none=["李示。例"],
    ),
    *table("name", "𠮷田示例", match=[json.dumps("𠮷田示例様"), json.dumps(json.dumps("𠮷田示例"))]),
    *table("name", "김예시", match=["김예시님", "\u1100\u1175\u11b7예시"], none=["김예심"]),
    *table("name", "ガトウ例", match=["ｶﾞﾄｳ例"], none=["カトウ例"]),
    *table("name", "สมชาย ใจดี", match=["คุณสมชาย ใจดีครับ"], none=["สมชาย ใจดำ"]),
    *table("name", "李例", review=["是李例吗"]),
    *table("name", "Ann", review=["Dear ANN,", "叫Ann的"], none=["cannot", "Anne"]),
    *table(
        "id",
        "user_42",
        match=[
            "USER_42",
            "user_42:summary",
            "chat_user_42_v2",
            "/user_42/",
            r"user\_42",
            b"\x00\x07user_42x",
        ],
        review=[b"\x00\x07user_421"],
        none=["user_421", "superuser_42", "user-42", "user 42", "user_4 2"],
    ),
    *table("id", "u123456", match=[r"D:\home\u123456\a"]),
    *table("id", r"CORP\tom", match=[r"CORP\tom", r'"CORP\\tom"']),
    *table(
        "id",
        "42",
        review=["42", "id=42&", "42.0", "第42号"],
        none=["421", "3.42", "42.5", "%42", "x42", b"\0\x0142\0"],
    ),
    *table(
        "id",
        "12345678",
        match=["12345678", "u/12345678/2026", "12345678.csv"],
        none=["0.12345678", "12345678.9", "123456789", "12345678-52f4-4a0c-9d57-3f1b8a6e0001", "1234 5678"],
    ),
    *table("id", str(KEY), match=[str(KEY).upper(), KEY.hex, KEY.bytes, KEY.bytes_le]),
    *table(
        "phone",
        "+44 20 7946 0123",
        match=[
            *(
                "+442079460123",
                "442079460123",
                "00442079460123",
                "02079460123",
                "2079460123",
                "442079460123.0",
            ),
            *(
                "(020) 7946-0123",
                "+44 (0)20 7946 0123",
                "020.79.46.01.23",
                "020/7946\u00a00123",
                "+44.2079460123",
            ),
            *(
                "%2B44%2020%207946%200123",
                "电话020-7946-0123。",
                "０２０７９４６０１２３",
                "7,02079460123,8",
                "room 12 020 7946 0123",
            ),
            *("like '%2079460123%'", "2 0 7 9 4 6 0 1 2 3", "011 44 20 7946 0123", "+44 20 7946 0123 ext 4"),
        ],
        review=["77-2079460123"],
        none=[
            *(
                "94420794601233",
                "20794601239",
                "12079460123",
                "+33 2079460123",
                "0.2079460123",
                "2079.460123",
            ),
            *("2079,460123", "2079\n460123", "20:79:46:01:23", "a2079460123f"),
        ],
    ),
    *table(
        "phone",
        "+1 202 555 0143",
        match=["(202) 555-0143", "1-202-555-0143", "2025550143x12", "202-555-\n0143", "12025550143"],
    ),
    *table(
        "phone",
        "+44 20 7946 0123",
        match=["voicemail-20794601-23", "ann-020-7946-0123.wav", "ann_0207946_0123", "to-44-20794601-23"],
        review=["runner-west-20794601-23", "build_2079460_123", "20794-60123-worker"],
    ),
    *table("phone", "+39 06 5555 0143", match=["06 5555 0143", "+390655550143", "655550143"]),
    *table("phone", "+54 9 11 5555 0143", match=["011 15-5555-0143"]),
    *table(
        "phone",
        "020 7946 0123",
        match=["020-7946-0123", "+44 20 7946 0123", "442079460123"],
        none=["9992079460123"],
    ),
    *table("phone", "442079460123", match=["+442079460123", "020 7946 0123"]),
    *table("phone", "555 0143", review=["555-0143"]),
    *table("text", "示例物流", match=["新公司是示例物流。"]),
    *table("text", "Exámple & Sons Ltd.", match=["EXÁMPLE  &amp; SONS LTD"], review=["Example & Sons Ltd"]),
    *table("text", "C++ Guild", match=["the c++ guild"], none=["the C# guild"]),
]


@pytest.mark.parametrize(("kind", "value", "text", "expected"), CASES, ids=ascii)
def test_rule(kind, value, text, expected):
    assert outcome(kind, value, text) == expected


def test_a_phone_that_lost_its_plus_matches_in_any_region():
    assert outcome("phone", "442079460123", "020 7946 0123", "DE") == "match"
    assert outcome("phone", "4532123456", "32 12 34 56") == "match"
    assert outcome("phone", "(453) 212-3456", "32 12 34 56") == "none"


def test_a_phone_without_a_country_code_takes_the_region():
    assert outcome("phone", "020 7946 0123", "442079460123", "GB") == "match"
    assert outcome("phone", "020 7946 0123", "+33 20 7946 0123", "GB") == "none"


@pytest.mark.parametrize(
    ("kind", "weak", "strong"),
    [
        ("id", "1234567", "12345678"),
        ("id", "ab123", "ab1234"),
        ("name", "Example", "Al Example"),
        ("name", "李例", "李示例"),
    ],
)
def test_where_weak_ends(kind, weak, strong):
    assert Identifier(0, Kind(kind), weak).weak
    assert not Identifier(0, Kind(kind), strong).weak
    assert Identifier(0, Kind(kind), strong, shared=True).weak


def test_two_requests_may_share_an_identifier_and_a_matcher_survives_pickling():
    matcher = pickle.loads(pickle.dumps(Matcher([Identifier(n, Kind.EMAIL, EMAIL) for n in range(2)])))
    hits = matcher.search(f"é {EMAIL}".encode())
    assert {(hit.identifier.request, hit.start, hit.end) for hit in hits} == {
        (n, 3, 3 + len(EMAIL)) for n in (0, 1)
    }


@given(st.lists(st.sampled_from(NEIGHBOURS), min_size=2, max_size=6), st.data())
def test_a_value_between_packed_ones_is_never_dropped(others, data):
    kind, value = data.draw(st.sampled_from([("email", EMAIL), ("name", NAME), ("id", str(KEY))]))
    at = data.draw(st.integers(1, len(others) - 1))
    assert outcome(kind, value, "".join([*others[:at], value, *others[at:]])) != "none"
