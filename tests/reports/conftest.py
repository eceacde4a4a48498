from dataclasses import replace

import pytest

from afterdelete.auditor import Request, scan

from support.people import EMAIL, HOSTILE, NAME, SUBJECT, day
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
