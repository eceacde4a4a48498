"""Statements and checks that the tests of PostgreSQL's remnants share."""

from support.people import EMAIL, SUBJECT, audit, day, leaked

LOG = "write-ahead log"
INSPECT = "create extension pageinspect"
USERS = """create table users(id serial primary key, email text, note text);
    insert into users(email) select 'buyer' || i || '@example.com' from generate_series(1, 20) i"""
PLANT = f"insert into users(email) values ('{EMAIL}')"
ERASE = "delete from users where id = 21"
#: Packs to about half, so it is both compressed and moved out of its row.
FILLING = "(select string_agg(md5(i::text) || repeat(' parcel', 6), ' ') from generate_series(1, 400) i)"
#: The email's halves come first, so compression leaves no literal copy of it.
HIDDEN = f"'{EMAIL[:11]}! {EMAIL[7:]} ! {EMAIL} '"
LONG = f"{FILLING} || ' ' || {HIDDEN} || {FILLING}"


def is_stray(finding):
    return finding.status == "review" and finding.location.startswith(f"{LOG} › any database")


def seen(report):
    """Without the tails of earlier tests' records, whose start is lost with a recycled file."""
    assert not report.gaps
    assert not leaked(report.model_dump_json())
    return {(f.location.removeprefix("public."), f.status.value) for f in report.findings if not is_stray(f)}


def failing(*locations):
    return {(location, "fail") for location in locations}


def pages_of(server, database, requests=SUBJECT, exclude=(), **options):
    return audit(server.store(database, exclude=[LOG, *exclude], **options), requests)


def retaining(table, *columns):
    ground = {"store": "s", "basis": "17(3)(b)", "approver": "Head of Finance", "until": day(10)}
    return {"exemptions": [ground | {"table": table, "columns": list(columns)}]}
