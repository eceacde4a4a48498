import hashlib
import sqlite3
from contextlib import closing

import pytest

from afterdelete.auditor import Request, scan, snapshot
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.matching.matcher import Matcher

from support.matching import outcome, table

KEY = "7b0e6c1e-52f4-4a0c-9d57-3f1b8a6e0001"
TAGGED = [
    "ann+shop@a.org",
    "ANN+a.b-c_1@A.org",
    "ann%2Bshop%40a.org",
    r"ann\u002Bx@a.org",
    "ann+@a.org",
    "ann+a+b@a.org",
]
RENAMED = [
    *(
        f"ann@a.org{end}"
        for end in [".deleted", ".DELETED.1772366400", "-deleted-42", "_deleted", ".invalid"]
    ),
    *(
        f"ann@a.org{end}"
        for end in ["deleted", ".del", ".old", ".1772366400.deleted", "1772366400", f".{KEY}"]
    ),
    *(
        f"ann@a.org{end}"
        for end in [".disabled", ".deleted.invalid", ".deleted.example", "#deleted", ".deleted_at_1"]
    ),
    *(f"{front}ann@a.org" for front in ["deleted.1772366400.", "deleted_", "DELETED-42-", f"deleted_{KEY}_"]),
    *(
        f"{front}ann@a.org"
        for front in ["1772366400_", f"{KEY}-", "del_42_", "deleted+", "deleted1772366400"]
    ),
    *(
        f"{front}ann@a.org"
        for front in ["archived-2026-03-01T12:00:00Z-", "__deleted__", "42_deleted_", "deleted."]
    ),
    *("ann.deleted@a.org", "ann_deleted_1772366400@a.org", "ann@deleted.a.org", "ann_a.org@deleted.invalid"),
    "deleted_ann+shop@a.org",
]
FOLDED = [
    *("list-bounces+ann=a.org@b.org", "bounces+1207-4f2a-ann=a.org@b.org", "list-return-12-ann=a.org@b.org"),
    *("bounce+a1b2.c3d4-ann=a.org@b.org", "bounce-ann=a.org@b.org", "bounces+ann+shop=a.org@b.org"),
    *("bo+caf_=ann=a.org@b.org", "bounces%2Bann%3Da.org%40b.org", "prvs=1234abcd=ann@a.org"),
    *(
        "SRS0=Hh4x=TT=a.org=ann@b.org",
        "srs0+Hh4x=TT=a.org=ann+shop@b.org",
        "SRS1=Ab=b.org==Hh=TT=a.org=ann@c.org",
    ),
    *("ann_a.org#EXT#@t.onmicrosoft.com", "ann_a.org%23EXT%23%40t.example", "ann+shop_a.org#EXT#@t.example"),
]


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


CASES = [
    *table(
        "email",
        "ann@a.org",
        match=[*TAGGED, *RENAMED, *FOLDED],
        review=[
            "jo-ann=a.org@b.org",
            "jo_ann_a.org#EXT#@t.example",
            "ann.a.org@b.org",
            "deleted_jo_ann@a.org",
        ],
        none=[
            *(
                "joann+x@a.org",
                "jo.ann+x@a.org",
                "ann+x@a.org.uk",
                "ann+x@b.org",
                "anna+x@a.org",
                "ann-x@a.org",
            ),
            *(
                "deleted.1772366400.joann@a.org",
                "deleted.jo.ann@a.org",
                "del.ann@a.org",
                "ann@a.org.uk.deleted",
            ),
            *(
                "bounces+joann=a.org@b.org",
                "bounces+jo.ann=a.org@b.org",
                "bounces+ann=a.org.uk@b.org",
                "ann=a.org",
            ),
            *("SRS0=Hh=TT=a.org=joann@b.org", "SRS0=Hh=TT=mega.org=ann@b.org", "joann_a.org#EXT#@t.example"),
            *("ann@a.org.deleted.uk", "joann.deleted@a.org", sha256("ann+x@a.org")),
        ],
    ),
    *table(
        "email",
        "Jo.Ann+shop@a.org",
        match=[
            "jo.ann+shop@a.org",
            "jo.ann+shop+2@a.org",
            "x+jo.ann+shop=a.org@b.org",
            sha256("joann+shop@a.org"),
        ],
        review=[
            "jo.ann@a.org",
            "jo.ann+kid@a.org",
            "jo.ann+shops@a.org",
            "jo.ann@a.org.deleted",
            sha256("joann@a.org"),
        ],
        none=["joann@a.org", "bjo.ann@a.org"],
    ),
    *table(
        "email", "Jo.Ann@a.org", match=[sha256("joann@a.org"), sha256("JO.ANN@A.ORG")], none=["joann@a.org"]
    ),
    *table(
        "email",
        "in.vented.0@googlemail.com",
        match=["invented0@gmail.com", "i.nvented0+x@gmail.com", sha256("invented0@gmail.com")],
        none=["in_vented0@gmail.com", "invented0@g.mail.com"],
    ),
]


@pytest.mark.parametrize(("kind", "value", "text", "expected"), CASES, ids=ascii)
def test_a_mailbox_is_recognised_in_its_other_forms(kind, value, text, expected):
    assert outcome(kind, value, f"to <{text}> now") == expected


@pytest.mark.parametrize("address", ["ann@a.org", "ann+shop@a.org", "someone@else.example"])
def test_every_form_is_masked_whoever_it_belongs_to(address):
    masker = Masker(Matcher([Identifier(0, Kind.EMAIL, address)]))
    assert [
        text for text in [*TAGGED, *RENAMED, *FOLDED] if "ann" in masker.name(f"to/{text}/1").lower()
    ] == []


def test_a_renamed_address_makes_an_owner_and_one_without_its_tag_does_not(tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", "5e" * 32)
    config = {"stores": {"s": {"kind": "sql", "url": f"sqlite:///{tmp_path}/a.db"}}}
    request = Request(request_id="R1", email="ann+shop@a.org")
    with closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as db:
        db.executescript(
            """
            create table users(id integer primary key, email);
            create table orders(id integer primary key, user_id references users(id));
            insert into users values (1, 'ann+shop@a.org'), (2, 'ann@a.org'), (3, 'ann+kid@a.org');
            insert into users values (4, 'deleted_ann+shop@a.org');
            insert into orders values (11, 1), (12, 2), (13, 3), (14, 4);
            """
        )
        snapshot(config, request, out=tmp_path / "before")
        db.executescript("delete from users where id in (1, 4); vacuum")
    report = scan(config, request, snapshot=tmp_path / "before")
    assert {(f.status, *f.row_keys) for f in report.findings} == {("fail", "11", "14"), ("review", "2", "3")}
