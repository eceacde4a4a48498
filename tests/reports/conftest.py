from dataclasses import replace
from random import Random

import pytest

from afterdelete.auditor import Request, scan

from support.people import EMAIL, HOSTILE, ID, NAME, PHONE, SUBJECT, day
from support.stores import files_store, sqlite_store


@pytest.fixture(scope="session")
def batch(tmp_path_factory):
    """A request that fails, one with only retained and expiring data, and one that is too weak."""
    folder = tmp_path_factory.mktemp("batch")
    (folder / "backups").mkdir()
    script = f"""create table '{HOSTILE}'(备注); insert into '{HOSTILE}' values ('{EMAIL}');
        create table invoices as select 'bo@example.org' billed_to"""
    logs = {f"{HOSTILE}/{'long' * 50}.txt": NAME, "a": "Renny", "b.tmp": "", "scans/c.ogg": "OggS\0"}
    config = {
        "controller": {"name": "示例商店 Ltd", "contact": "privacy@shop.example"},
        "stores": {
            "crm": sqlite_store(folder / "a.db", script, owner="=Sales team"),
            "logs": files_store(folder, logs, exclude=["*.tmp"], owner=HOSTILE),
            "dumps": files_store(
                folder / "backups", {"a.sql": "bo@example.org"}, layer="backup", retention="30d"
            ),
        },
        "exemptions": [
            {"store": "crm", "table": "invoices", "columns": "billed_to", "description": "Your invoices"}
            | {"basis": "17(3)(b)", "approver": "Head of Finance", "until": "2099-12-31"}
        ],
        "accepted_gaps": [
            {"store": "logs", "location": "scans/*", "gap": "unsupported", "reason": "Blank forms"}
        ],
        "systems": [{"name": "Newsletter service", "role": "recipient"}],
    }
    requests = [
        replace(SUBJECT, request_id="FAILS", received=day(-2), regime="ccpa"),
        Request(request_id="KEPT", email="bo@example.org", received=day(-40), erased=day(0), regime="ccpa"),
        Request(request_id="../弱 <b>", name="Renny"),
    ]
    return scan(config, requests, out=folder / "out"), folder / "out"


@pytest.fixture(scope="session")
def estate(tmp_path_factory):
    """Three stores that each need several things done for LATE, beside requests with other dates."""
    folder = tmp_path_factory.mktemp("estate")
    script = f"""pragma secure_delete = off;
        create table customers(id integer primary key, email, name, phone);
        insert into customers values (7, '{EMAIL}', "{NAME}", '{PHONE}'), (8, 'bo@example.org', '', '');
        create table newsletter_subscriptions(email); insert into newsletter_subscriptions values ('{EMAIL}');
        create table support_conversations as select "From {NAME}" body;
        create table invoices as select '{EMAIL}' billed_to union select 'cy@example.org';
        create table carts(item, buyer); insert into carts values ('Teapot', '{ID}'), ('Kettle', '');
        delete from carts where rowid = 1"""
    logs = {f"services/{name}/requests.log": EMAIL for name in ("checkout", "search", "mail", "login")}
    logs |= {"notes.txt": "Renny", "noise.bin": Random(1).randbytes(9000), "logo.tmp": ""}
    dump = f"email,name,phone\n{EMAIL},{NAME},{PHONE}\n"
    (folder / "backups").mkdir()
    dumps = files_store(folder / "backups", {f"shop-{day(-n)}.csv": dump for n in range(1, 8)})
    config = {
        "controller": {"name": "Example Shop Ltd", "contact": "privacy@shop.example"},
        "stores": {
            "shop": sqlite_store(folder / "shop.db", script, owner="Shop team"),
            "logs": files_store(folder, logs, exclude=["*.tmp"], owner="Platform engineering"),
            "dumps": dumps | {"layer": "backup", "owner": "Infrastructure team"},
        },
        "exemptions": [
            {"store": "shop", "table": "invoices", "columns": "billed_to", "description": "Invoices"}
            | {"basis": "17(3)(b)", "approver": "Head of Finance", "until": "2099-12-31"}
        ],
        "systems": [{"name": "Newsletter service", "role": "processor"}],
    }
    requests = [
        Request(request_id="DONE", email="cy@example.org", received=day(-9), erased=day(-1)),
        Request(request_id="SOON", email="bo@example.org", received=day(-2)),
        replace(
            SUBJECT, request_id="LATE", name=[NAME, "Renny"], received=day(-55), erased=day(0), regime="ccpa"
        ),
    ]
    return scan(config, requests, out=folder / "out"), folder / "out"
