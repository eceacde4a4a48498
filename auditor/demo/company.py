"""The demo's company: forty invented customers in three real stores, and how it deletes one of them."""

import csv
import gzip
import hashlib
import io
import logging
import shutil
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import boto3
import chromadb
import sqlalchemy
from moto.server import ThreadedMotoServer

from afterdelete.auditor.base.clock import today
from afterdelete.auditor.remedies.scrub import write_scrubbed

BUCKET = "example-shop-backups"
NIGHTLY, WEEKLY = "nightly/customers.csv.gz", "weekly/customers.csv.gz"
_WISHES = ["a window seat", "oat milk", "paper invoices", "delivery after six", "no phone calls"]


@dataclass(frozen=True)
class Customer:
    id: int
    name: str
    email: str
    phone: str


# The phone numbers are from a range that the UK reserves for fiction.
SUBJECT = Customer(17, "Zoë Exampleton", "zoe.exampleton@example.org", "+442079460017")
_EXPORT = f"exports/{SUBJECT.email}.txt"
GONE_BEFORE = Customer(93, "李示例", "li.shili@example.net", "+442079460093")
CUSTOMERS = [
    SUBJECT
    if n == SUBJECT.id
    else Customer(n, f"Test Customer{n}", f"customer{n}@example.com", f"+4420794601{n:02}")
    for n in range(1, 41)
]


@dataclass(frozen=True)
class Shop:
    folder: Path
    s3: Any

    @contextmanager
    def database(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.folder / "shop.db", isolation_level=None)) as db:
            yield db

    @contextmanager
    def memories(self) -> Iterator[Any]:
        settings = chromadb.Settings(anonymized_telemetry=False)
        with closing(chromadb.PersistentClient(str(self.folder / "chroma"), settings)) as client:
            yield client.get_or_create_collection("memories", embedding_function=None)

    @contextmanager
    def chat(self, customer: Customer) -> Iterator[Any]:
        engine = sqlalchemy.create_engine(
            sqlalchemy.URL.create("sqlite", database=str(self.folder / "shop.db"))
        )
        with warnings.catch_warnings(record=True):  # LangChain switches its deprecation notices back on.
            from langchain_community.chat_message_histories import SQLChatMessageHistory

            history = SQLChatMessageHistory(
                f"chat-{chr(97 + customer.id % 26)}{customer.id}", connection=engine
            )
        yield history
        engine.dispose()

    def back_up(self, key: str = NIGHTLY) -> None:
        text = io.StringIO()
        with self.database() as db:
            rows = db.execute("select id, name, email, phone from customers where deleted_at is null")
            csv.writer(text).writerows([("id", "name", "email", "phone"), *rows])
        self.s3.put_object(Bucket=BUCKET, Key=key, Body=gzip.compress(text.getvalue().encode()))


@contextmanager
def open_for_business(folder: Path) -> Iterator[Shop]:
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        shop = Shop(folder, boto3.client("s3", endpoint_url=endpoint))
        _fill_database(shop)
        _fill_memories(shop)
        _fill_bucket(shop)
        _write_inputs(folder, endpoint)
        yield shop
    finally:
        server.stop()


def _fill_database(shop: Shop) -> None:
    with shop.database() as db:
        db.executescript("""
            create table customers(id integer primary key, name, email, phone, deleted_at);
            create table orders(id integer primary key, customer_id references customers, total, note);
            create table invoices(id integer primary key, billed_to, total);
        """)
        db.executemany("insert into customers values (?, ?, ?, ?, null)", map(astuple, CUSTOMERS))
        db.execute("insert into invoices select 5000 + id, name, 50 + id from customers")
        db.executemany(
            "insert into orders values (?, ?, ?, ?)",
            [
                (1000 + c.id, c.id, 50 + c.id, f"Ring 020 {c.phone[5:9]} {c.phone[9:]} at the door")
                for c in CUSTOMERS
            ],
        )
    for customer in CUSTOMERS[14:20]:
        with shop.chat(customer) as history:
            history.add_user_message(f"Where is my parcel?\nThanks,\n{customer.name}")
            history.add_ai_message("It left our warehouse this morning.")


def _fill_memories(shop: Shop) -> None:
    documents = [f"{customer.name} prefers {_WISHES[customer.id % len(_WISHES)]}" for customer in CUSTOMERS]
    with shop.memories() as memories:
        memories.add(
            ids=[f"memory-{n:03}" for n in range(100, 100 + len(CUSTOMERS))],
            documents=documents,
            metadatas=[{"customer_id": customer.id} for customer in CUSTOMERS],
            # Stand-ins for embeddings: a model would have to be downloaded.
            embeddings=[
                [byte / 255 for byte in hashlib.sha256(text.encode()).digest()] for text in documents
            ],
        )


def _fill_bucket(shop: Shop) -> None:
    shop.s3.create_bucket(Bucket=BUCKET)
    shop.s3.put_bucket_versioning(Bucket=BUCKET, VersioningConfiguration={"Status": "Enabled"})
    rule = {"ID": "five-weeks", "Status": "Enabled", "Filter": {"Prefix": "weekly/"}}
    ends = {"Expiration": {"Days": 35}, "NoncurrentVersionExpiration": {"NoncurrentDays": 1}}
    shop.s3.put_bucket_lifecycle_configuration(Bucket=BUCKET, LifecycleConfiguration={"Rules": [rule | ends]})
    shop.back_up(NIGHTLY)
    shop.back_up(WEEKLY)
    for customer in (CUSTOMERS[0], SUBJECT):
        shop.s3.put_object(Bucket=BUCKET, Key=f"exports/{customer.email}.txt", Body=b"1 order\n")


def _write_inputs(folder: Path, endpoint: str) -> None:
    (folder / "afterdelete.toml").write_text(f"""\
[controller]
name = "Example Shop Ltd"
contact = "privacy@shop.example"

[stores.agent_memory]
kind = "chroma"
owner = "AI team"
path = "chroma"
id_fields = ["*.customer_id"]

[stores.shop]
kind = "sql"
owner = "Shop team"
url = "sqlite:///shop.db"
id_fields = ["customers.id", "orders.customer_id"]

# This server lives only as long as the demo runs.
[stores.backups]
kind = "s3"
owner = "Infrastructure team"
url = "s3://{BUCKET}"
endpoint_url = "{endpoint}"
id_fields = ["customers.id"]

[[exemptions]]
store = "shop"
table = "invoices"
columns = ["billed_to"]
description = "Invoices, for the tax office"
basis = "17(3)(b)"
approver = "Head of Finance"
until = {today().year + 6}-12-31

[[systems]]
name = "Newsletter service"
role = "processor"
owner = "Marketing team"
""")
    with (folder / "requests.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [
                ("request_id", "id", "name", "email", "phone", "received", "erased"),
                ("REQ-1", *astuple(SUBJECT), today() - timedelta(9), today()),
                ("REQ-2", *astuple(GONE_BEFORE), today() - timedelta(20), today() - timedelta(12)),
            ]
        )


def the_usual_way(shop: Shop) -> Iterator[str]:
    with shop.memories() as memories:
        memories.delete(where={"customer_id": SUBJECT.id})
        left = len(memories.get(where={"customer_id": SUBJECT.id})["ids"])
    yield f"deletes the memories from Chroma, whose API now says they are gone: it returns {left} of them"

    with shop.database() as db:
        db.execute("update customers set deleted_at = datetime() where id = ?", [SUBJECT.id])
    yield "sets deleted_at on the customer's row, and forgets the orders and the chat history"

    shop.s3.delete_object(Bucket=BUCKET, Key=_EXPORT)
    shop.back_up()
    yield "deletes the customer's export from S3, and overwrites the nightly backup"


def properly(shop: Shop) -> Iterator[str]:
    write_scrubbed(shop.folder / "chroma", shop.folder / "chroma-new")
    shutil.rmtree(shop.folder / "chroma")
    (shop.folder / "chroma-new").rename(shop.folder / "chroma")
    yield "runs `afterdelete scrub` on Chroma's folder, and swaps the copy in"

    with shop.chat(SUBJECT) as history:
        history.clear()
    with shop.database() as db:
        db.execute("delete from orders where customer_id = ?", [SUBJECT.id])
        db.execute("delete from customers where id = ?", [SUBJECT.id])
        db.execute("vacuum")
    yield "deletes the row, the orders and the chat history, keeps the invoice, and vacuums the database"

    listing = shop.s3.list_object_versions(Bucket=BUCKET)
    for entry in listing["Versions"] + listing["DeleteMarkers"]:
        if entry["Key"] == _EXPORT or (entry["Key"] == NIGHTLY and not entry["IsLatest"]):
            shop.s3.delete_object(Bucket=BUCKET, Key=entry["Key"], VersionId=entry["VersionId"])
    yield "deletes the old S3 versions and the delete marker, and lets the weekly backup run out"


def restore(shop: Shop) -> Iterator[str]:
    backup = gzip.decompress(shop.s3.get_object(Bucket=BUCKET, Key=WEEKLY)["Body"].read()).decode()
    with shop.database() as db:
        db.executemany(
            "insert or ignore into customers values (?, ?, ?, ?, null)",
            list(csv.reader(backup.splitlines()))[1:],
        )
    yield "restores the customers from the weekly backup, and nobody repeats the erasure"
