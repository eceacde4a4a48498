"""The correct deletion routine."""

import json
import sys

import app


def delete_rows(user: int) -> None:
    app.db.execute("delete from tickets where user_id = ?", [user])
    app.db.execute("delete from users where id = ?", [user])


def delete_chats(user: int) -> None:
    app.checkpoints.delete_thread(app.thread_of(user))


def delete_memories(user: int) -> None:
    app.memories.delete(where={"user_id": user})


def delete_export(user: int) -> None:
    _delete_versions(app.export_of(user), keep_current=False)


def replace_backup(_user: int) -> None:
    app.back_up()
    _delete_versions(app.BACKUP, keep_current=True)


def _delete_versions(key: str, keep_current: bool) -> None:
    for page in app.s3.get_paginator("list_object_versions").paginate(Bucket=app.BUCKET, Prefix=key):
        for version in page.get("Versions", []) + page.get("DeleteMarkers", []):
            if version["Key"] == key and not (keep_current and version["IsLatest"]):
                app.s3.delete_object(Bucket=app.BUCKET, Key=key, VersionId=version["VersionId"])


STEPS = [delete_rows, delete_chats, delete_memories, delete_export, replace_backup]

if __name__ == "__main__":
    person = json.load(sys.stdin)
    for step in STEPS:
        step(person["id"])
