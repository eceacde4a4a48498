"""Usernames, IP addresses, IBANs, postal addresses and files."""

from ipaddress import ip_address

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from afterdelete.auditor import InputError, Request
from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.auditor.requests.request import cleaned

from support.matching import outcome, table
from support.people import audit, day
from support.stores import notes_store

IBAN = "DE89370400440532013000"
CASES = [
    *table(
        "username",
        "jsmith",
        match=[
            "ask @jsmith.",
            "/home/JSmith/a",
            "jsmith.png",
            "user_jsmith",
            "jsmith_avatar.png",
            "jsmith@db1:~$",
        ],
        review=["ratelimit-jsmith", "jsmith-jones", "com.app.jsmith", "jsmith_2026-01-02.csv"],
        none=[
            "jsmith@other.example",
            "jsmith+a@other.example",
            "jsmith_2",
            "jsmith2",
            "mary.jsmith",
            "ajsmith",
        ],
    ),
    *table(
        "ip",
        "203.0.113.7",
        review=["203.0.113.7:80", "::ffff:203.0.113.7", "host-203-0-113-7.isp.example", "203.0.113.7.443 >"],
        none=["203.0.113.77", "1203.0.113.7", "20.30.113.7", "1.203.0.113.7"],
    ),
    *table(
        "ip",
        "2001:db8::1",
        review=["[2001:DB8::1]:80", "2001:0db8:0000:0000:0000:0000:0000:0001", "2001:db8:0:0:0:0:0:1"],
        none=["2001:db8::1a", "2001:db8::1:5:7"],
    ),
    *table("iban", IBAN, match=["de89 3704 0044 0532 0130 00", f"IBAN:{IBAN}"], none=[IBAN[:-1] + "1"]),
    *table(
        "address",
        "Flat 2, 14 Larch Street, Exampleton EX1 2AB",
        review=["14 LARCH ST.", "14, Larch Street", "Larch Street 14", "14+Larch+Street"],
        none=["114 Larch Street", "14 Larch Streetcar", "Exampleton EX1 2AB", "15 Larch Street"],
    ),
    *table("address", "Müllerstraße 3a\n10115 Berlin", review=["Muellerstr. 3 a"], none=["Müllerstraße 3"]),
    *table("address", "示例市示例路88号", review=["地址：示例市示例路88号。"], none=["示例市示例路188号"]),
    *table(
        "file",
        "uploads/2026/scan.pdf",
        match=[
            "/srv/uploads/2026/scan.pdf",
            "2026/scan.pdf",
            "saved uploads/2026/scan.pdf",
            "https://cdn.example/2026/scan.pdf",
        ],
        review=["scan.pdf", "drafts/2026/scan.pdf"],
        none=["uploads/2025/scan.pdf", "uploads/2026/my_scan.pdf"],
    ),
    *table("file", "a/3f2b8c1d9e0a4b57.png", match=["thumbs/small_3f2b8c1d9e0a4b57.png"]),
]


@pytest.mark.parametrize(("kind", "value", "text", "expected"), CASES)
def test_a_value_is_told_from_its_neighbours(kind, value, text, expected):
    assert outcome(kind, value, text) == expected


@given(st.ip_addresses(v=4), st.integers(0, 31))
def test_an_ip_address_is_found_and_no_other(address, bit):
    other = ip_address(int(address) ^ 1 << bit)
    assume(len(str(address)) > 7)
    assert [outcome("ip", str(address), f"from {own} port 7") for own in (address, other)] == [
        "review",
        "none",
    ]


@pytest.mark.parametrize(("kind", "value"), [("ip", "198.51.100"), ("iban", IBAN[:-1] + "1")])
def test_a_typo_is_refused_without_being_repeated(tmp_path, kind, value):
    with pytest.raises(InputError, match=f"`{kind}`: this is no") as raised:
        audit(notes_store(tmp_path), Request(**{kind: value}))
    assert value not in str(raised.value)


def test_an_address_in_markup_is_refused():
    with pytest.raises(ValueError, match="more than an address"):
        cleaned(Kind.ADDRESS, "<b>14 Larch Row</b>")


def test_an_ip_address_is_taken_out_of_its_wrapping():
    assert {cleaned(Kind.IP, own) for own in ("203.0.113.7:80", "::ffff:203.0.113.7", "203.0.113.7/32")} == {
        "203.0.113.7"
    }


def test_a_username_keeps_the_finding_ids_masks_and_exemptions_of_an_id(tmp_path):
    store = notes_store(tmp_path, "ask jsmith")
    exemption = {
        "store": "s",
        "table": "notes",
        "columns": "body",
        "form": "id",
        "basis": "b",
        "approver": "a",
    }
    config = {"exemptions": [exemption | {"until": day(9)}]}
    as_id, as_username = (
        audit(store, Request(request_id="R", **{k: "jsmith"}), config) for k in ("id", "username")
    )
    assert as_id.findings == as_username.findings
    assert [(f.kind, f.status) for f in as_username.findings] == [("id", "retained")]


def test_a_requests_file_has_columns_for_them(tmp_path):
    (file := tmp_path / "r.csv").write_text(
        "email,Login,IP address,IBAN,Postal address\n"
        f'a@example.org,jsmith,203.0.113.7; 2001:db8::2,{IBAN},"14 Larch Row, Town"'
    )
    report = audit(notes_store(tmp_path, "jsmith", "jsmith_2", "203.0.113.7", IBAN, "14 Larch Row"), file)
    assert {(f.kind, f.status, *f.row_keys) for f in report.findings} == {
        ("id", "fail", "1"),
        ("ip", "review", "3"),
        ("iban", "fail", "4"),
        ("address", "review", "5"),
    }
