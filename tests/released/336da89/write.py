"""Wrote the files beside it, with commit 336da89 installed: PYTHONPATH=tests python write.py

They stand for what users of that release have on disk, so never write them again with a later one.
Everybody in them is invented.
"""

import gzip
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import zipfile
from contextlib import chdir, closing
from datetime import timedelta
from pathlib import Path

import chromadb
from langchain_core.messages import AIMessage, HumanMessage

from afterdelete.memory import Memory, Policy

from support.released import KEY, by_hashed_words, finding_ids
from support.surface import listing

HERE = Path(__file__).resolve().parent
# A report's remedies name the stores by their whole paths.
SITE = Path("/tmp/example-shop")
TICKET = "0b1c2d3e-4f50-4a6b-8c7d-00000000a001"
STORY = "keeps nine tortoises in a disused signal box and reads them the shipping forecast every single night"
HABIT = "Orders marmalade by the crate"

REQUESTS = """\
request_id,email,name,phone,id,text,received
R1,ottoline@example.org,Ottoline Quarrington,+442079460555,cust_7730412,Bramblewick Hollow,2026-02-20
R2,barnaby@example.org,Barnaby Fenwhistle,,cust_7730413,,2026-02-21
"""
CONFIG = """\
[controller]
name = "Example Marmalade Ltd"

[stores.shop]
kind = "sql"
url = "sqlite:///shop.db"
owner = "Shop team"

[stores.memories]
kind = "chroma"
path = "chroma"

[stores.files]
kind = "files"
path = "files"

[[exemptions]]
store = "shop"
table = "invoices"
columns = ["billed_to"]
basis = "Tax law"
approver = "The officer"
until = 2999-12-31

[[systems]]
name = "Example Mailer"
role = "processor"

[[rules]]
name = "orders-expire"
kind = "retention"
store = "shop"
table = "orders"
timestamp = "created_at"
ttl = "2y"

[[rules]]
name = "orders-have-a-user"
kind = "orphans"
store = "shop"
table = "orders"
column = "user_id"
parent_table = "users"

[[rules]]
kind = "erasability"
store = "memories"
table = "memories"
owner = "user_id"

[[rules]]
name = "no-cards"
kind = "forbidden"
store = "files"
"""
SHOP = f"""
create table users(id integer primary key, code, email, name, phone);
create table orders(id integer primary key, user_id references users, item, created_at);
create table tickets(id text primary key, user_id references users, body);
create table invoices(id integer primary key, billed_to);
create table cache(id integer primary key, value);
insert into users values
    (1, 'cust_7730412', 'ottoline@example.org', 'Ottoline Quarrington', '020 7946 0555'),
    (2, 'cust_7730413', 'barnaby@example.org', 'Barnaby Fenwhistle', null),
    (3, 'cust_7730414', 'wilhelmina@example.org', 'Wilhelmina Thistledown', null);
insert into orders values
    (11, 1, 'A crate of marmalade', '2019-05-01T10:00:00Z'),
    (12, 1, 'Tortoise polish', '2026-02-01T10:00:00Z'),
    (13, 3, 'A ladder', '2026-02-02T10:00:00Z');
insert into tickets values ('{TICKET}', 1, '{STORY}');
insert into invoices values (21, 'Invoice for ottoline@example.org');
"""
# R2 goes without a trace. R1 goes carelessly.
ERASURE = f"""
delete from users where id = 2;
vacuum;
insert into cache values (31, 'Summary: {STORY}');
delete from tickets;
delete from users where id = 1;
"""
RESTORE = "insert into users values (2, 'cust_7730413', 'barnaby@example.org', 'Barnaby Fenwhistle', null)"

SCAN = "scan --config after/afterdelete.toml --requests requests.csv"
RUNS = {
    "scan": "scan --config before/afterdelete.toml --requests requests.csv",
    "scan with the snapshot": f"{SCAN} --snapshot before.snapshot",
    "scan without a config": "scan --store after/files --email ottoline@example.org",
    "check": "check --config after/afterdelete.toml",
    "pass": "scan --store after/files --email barnaby@example.org",
    "wrong input": f"{SCAN} --only nowhere",
    "incomplete": "scan --store sqlite:///nowhere.db --email barnaby@example.org",
}


def afterdelete(line, expected=None):
    command = [sys.executable, "-m", "afterdelete.auditor", *line.split()]
    code = subprocess.run(command, env=os.environ | {"AFTERDELETE_KEY": KEY}).returncode
    assert expected in (None, code), line
    return code


def execute(folder, script):
    with closing(sqlite3.connect(f"{folder}/shop.db")) as db:
        db.executescript(f"pragma secure_delete = off; {script}")


def write_files(folder):
    (folder / "logs").mkdir(parents=True)
    (folder / "logs/app.log").write_text(
        "started\nGET /?to=ottoline%40example.org\ncard 4111 1111 1111 1111\n"
    )
    (folder / "logs/old.log.gz").write_bytes(gzip.compress(b"Deliver to Bramblewick Hollow\n"))
    (folder / "cust_7730412.txt").write_text("An avatar was here.\n")
    (folder / f"{TICKET}.txt").write_text("An attachment was here.\n")
    inner = io.BytesIO()
    with zipfile.ZipFile(inner, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("crm/people.csv", "name,email\nOttoline Quarrington,ottoline@example.org\n")
        archive.writestr("crm/calls.json", '[{"from": "+44 20 7946 0555"}]')
    with tarfile.open(folder / "backup.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("exports/crm.zip")
        member.size = len(inner.getvalue())
        archive.addfile(member, io.BytesIO(inner.getvalue()))


def collection(folder):
    client = chromadb.PersistentClient(f"{folder}/chroma", chromadb.Settings(anonymized_telemetry=False))
    return client.get_or_create_collection("memories", embedding_function=None)


def write_stores():
    write_files(Path("before/files"))
    Path("before/afterdelete.toml").write_text(CONFIG)
    Path("requests.csv").write_text(REQUESTS)
    execute("before", SHOP)
    texts = [HABIT, "Asked about ladders"]
    owners = [{"user_id": "cust_7730412"}, {"user_id": "cust_7730414"}]
    collection("before").add(["m1", "m2"], by_hashed_words(texts), owners, texts)
    shutil.copytree("before", "after")
    execute("after", ERASURE)
    collection("after").add(["copy"], by_hashed_words([HABIT]))
    collection("after").delete(["m1"])
    shutil.copytree("after", "restored")
    execute("restored", RESTORE)


def write_evidence():
    afterdelete("snapshot --config before/afterdelete.toml --requests requests.csv --out before.snapshot", 0)
    afterdelete("keygen", 0)
    afterdelete(f"{SCAN} --snapshot before.snapshot --sign afterdelete.key --out report", 1)

    afterdelete("register add --config before/afterdelete.toml --requests requests.csv --state register", 0)
    for line in (
        "erased R1 --on 2026-03-02",
        "erased R2 --on 2026-03-03",
        "update R2 --regime ccpa --extension",
        "add --request-id R3 --email wilhelmina@example.org --received 2026-01-05 --erased 2026-01-10",
        "returned R3 --on 2026-02-01",
    ):
        afterdelete(f"register {line} --state register", 0)
    for folder in ("after", "after", "restored"):
        afterdelete(f"scan --config {folder}/afterdelete.toml --register --state register", 1)

    for folder in ("before", "after"):
        afterdelete(f"check --config {folder}/afterdelete.toml --state checks --out check-report", 1)


def write_memory():
    policy = Policy(ttls={"preference": timedelta(days=365_000), "medical": timedelta(seconds=1)})
    with Memory("memory", embedder=by_hashed_words, policy=policy) as memory:
        user = memory.user("ottoline", teams=["kitchen"])
        chat = user.history("chat-1")
        message = chat.add(HumanMessage("I work at Initrode"))
        chat.add(AIMessage("Noted."))
        user.remember("Works at Initrode", topic="employer", derived_from=[message])
        message = user.history("chat-2").add(HumanMessage("I moved to Globex"), pinned=True)
        user.remember("Works at Globex", topic="employer", derived_from=[message])
        user.remember("Prefers thick marmalade", preference=True)
        user.remember("The kettle is descaled on Fridays", scope="team:kitchen", depends_on={"rota": "7"})
        user.remember("Has a sprained ankle", sensitivity="medical")
        user.forget(user.plan(memory=user.remember("Owns a unicycle")), audit=False)
        memory.user("barnaby").remember("Collects barometers", confirmed=True)


def pack(name, *members):
    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(HERE / f"{name}.tar.xz", "w:xz") as archive:
        for member in members:
            archive.add(member, filter=anonymous)


def main():
    write_stores()
    write_evidence()
    write_memory()
    runs = {}
    for number, (name, line) in enumerate(RUNS.items()):
        code = afterdelete(f"{line} --out out{number}")
        runs[name] = {"command": line, "exit_code": code, "findings": finding_ids(f"out{number}")}
    (HERE / "runs.json").write_text(json.dumps(runs, indent=2, ensure_ascii=False) + "\n")
    pack("stores", "requests.csv", "before", "after", "restored")
    pack("evidence", "report", "afterdelete.pub", "before.snapshot", "register", "checks", "check-report")
    pack("memory", "memory")
    lines = [f"{json.dumps(n)}: {json.dumps(facts)}" for n, facts in sorted(listing(HERE.parents[2]).items())]
    (HERE / "surface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    SITE.mkdir()
    try:
        with chdir(SITE):
            main()
    finally:
        shutil.rmtree(SITE)
