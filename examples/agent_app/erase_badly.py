"""The routine with one of four bugs, each of which the drill catches: python erase_badly.py BUG"""

import json
import sys

import app
import erase


def nothing(_user: int) -> None:
    pass


def mark_as_deleted(user: int) -> None:
    app.db.execute("delete from tickets where user_id = ?", [user])
    app.db.execute("update users set deleted_at = datetime() where id = ?", [user])


def hide_export(user: int) -> None:
    app.s3.delete_object(Bucket=app.BUCKET, Key=app.export_of(user))


def delete_all_memories(_user: int) -> None:
    app.memories.delete(ids=app.memories.get()["ids"])


BUGS = {
    "forgotten-layer": {erase.delete_memories: nothing},
    "soft-delete": {erase.delete_rows: mark_as_deleted},
    "delete-marker": {erase.delete_export: hide_export},
    "everyone": {erase.delete_memories: delete_all_memories},
}

if len(sys.argv) != 2 or sys.argv[1] not in BUGS:
    sys.exit(f"Name a bug: {', '.join(BUGS)}")
person = json.load(sys.stdin)
for step in erase.STEPS:
    BUGS[sys.argv[1]].get(step, step)(person["id"])
