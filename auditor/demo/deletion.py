"""Two ways to delete the demo's customer, and one to undo it. Each yields what it has just done."""

import csv
import gzip
import shutil
from collections.abc import Iterator

from afterdelete.auditor.demo.company import BUCKET, NIGHTLY, SUBJECT, WEEKLY, Shop
from afterdelete.auditor.remedies.scrub import write_scrubbed

_EXPORT = f"exports/{SUBJECT.email}.txt"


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
