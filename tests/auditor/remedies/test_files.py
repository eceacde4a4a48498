"""The scripts for folders and buckets."""

import gzip
import io
import json
import os
import zipfile
from pathlib import Path

import pytest

from support.people import EMAIL, NAME, day
from support.remedies import WITH_NAME, Remedy, run_python
from support.stores import Bucket, files_store

pytestmark = pytest.mark.slow

OTHER = "omar@example.com"


def folder(run, files, request=WITH_NAME, **options):
    return Remedy(run, {"files": files_store(Path.cwd(), files, **options)}, request)


def contents():
    return {
        str(f.relative_to("files")): f.read_bytes().decode() for f in Path("files").rglob("*") if f.is_file()
    }


def test_what_is_all_theirs_is_removed_and_shared_files_lose_only_the_person(run):
    hostile = f"exports/{EMAIL}/$(touch x)'\"\n.txt"
    shared = {
        "app.log": (f"sent to {EMAIL}\r\nsent to {OTHER}\n", f"sent to (erased)\r\nsent to {OTHER}\n"),
        "users.csv": (f"email,born\n{EMAIL},1970\n{OTHER},1971\n", f"email,born\n{OTHER},1971\n"),
        "gifts.csv": (f"email,note\n{OTHER},for {EMAIL}\n", f"email,note\n{OTHER},for (erased)\n"),
        "rows.jsonl": (f'{{"email": "{EMAIL}"}}\n{{"email": "{OTHER}"}}\n', f'{{"email": "{OTHER}"}}\n'),
        "site.json": (
            f'{{\n "title": "Shop",\n "owner": "{EMAIL}"\n}}',
            '{\n "title": "Shop",\n "owner": "(erased)"\n}',
        ),
        "long.csv": (f'email,note\n{EMAIL},"a\nb"\n{OTHER},c\n', f'email,note\n(erased),"a\nb"\n{OTHER},c\n'),
    }
    own = {
        hostile: "anything",
        f"letters/{NAME}.txt": "Dear customer",
        "avatars/7.txt": "a face",
        "exports/a1.json": json.dumps({"name": NAME, "email": EMAIL, "born": 1970}, indent=1),
        "exports/a2.csv": f"email,order\n{EMAIL},1001\n{EMAIL},1002\n",
    }
    files = own | {name: before for name, (before, _) in shared.items()} | {"avatars/8.txt": "a face"}
    remedy = folder(run, files, WITH_NAME | {"id": "7"}, id_paths=["avatars/{id}.*"])
    (script,) = remedy.write()

    assert run_python(script) == ""

    expected = {name: after for name, (_, after) in shared.items()} | {"avatars/8.txt": "a face"}
    assert (contents(), remedy.left()) == (expected, set())
    run_python(script)
    assert contents() == expected


def test_a_rewritten_log_keeps_its_new_lines_its_mode_and_its_time(run):
    remedy = folder(run, {"app.log.1.gz": gzip.compress(f"a {EMAIL}\n".encode()), "app.log": f"b {EMAIL}\n"})
    (script,) = remedy.write()
    with open("files/app.log", "a") as log:
        log.write("later\n")
    os.chmod(old := Path("files/app.log.1.gz"), 0o640)
    os.utime(old, (1e9, 1e9))

    run_python(script)

    assert Path("files/app.log").read_text() == "b (erased)\nlater\n"
    assert (gzip.decompress(old.read_bytes()), old.stat().st_mode & 0o777, old.stat().st_mtime) == (
        b"a (erased)\n",
        0o640,
        1e9,
    )


def test_a_file_or_a_line_that_has_changed_is_left_alone_and_reported(run):
    (script,) = folder(run, {f"{EMAIL}.txt": "old", "app.log": f"a {EMAIL}\n"}).write()
    changed = {f"{EMAIL}.txt": "new", "app.log": f"b {OTHER} and more\n"}
    files_store(Path.cwd(), changed)

    assert (run_python(script).count("Left alone"), contents()) == (2, changed)


def test_a_shared_dump_or_archive_is_never_deleted_and_gets_its_expiry(run):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("users.csv", f"email\n{EMAIL}\n")
    files = {
        "all.zip": packed.getvalue(),
        f"before erasing {EMAIL}.sql": "select 1;",
        f"About {NAME} and us.txt": "",
    }
    remedy = folder(run, files, retention="30d")

    assert remedy.write() == []

    advice = [row["what to do"] for row in remedy.listed("by-hand.csv")]
    assert [f"due to go on {day(30).day} " in text for text in advice] == [True] * 3


def test_versions_that_are_all_theirs_go_with_their_markers(run, bucket):
    own, reused, profile = f"exports/{EMAIL}.zip", f"exports/{EMAIL}.txt", "profiles/p1.json"
    for key, body in [
        (own, "a"),
        (own, "b"),
        (reused, "c"),
        (profile, "{}"),
        ("app.log", f"{EMAIL}\n{OTHER}\n"),
    ]:
        bucket.put(key, body)
    bucket.put(profile, json.dumps({"name": NAME, "email": EMAIL}))
    bucket.client.delete_object(Bucket=bucket.name, Key=own)
    remedy = Remedy(run, {"bucket": bucket.store()}, WITH_NAME)
    (script,) = remedy.write()
    bucket.put(reused, "written since")

    run_python(script)
    run_python(script)

    listed = bucket.client.list_object_versions(Bucket=bucket.name)
    assert sorted((v["Key"], v["Size"], v["IsLatest"]) for v in listed["Versions"]) == [
        ("app.log", 44, True),
        (reused, 13, True),
        (profile, 2, False),
    ]
    assert [marker["Key"] for marker in listed["DeleteMarkers"]] == [profile]
    assert [(row["location"][:7], row["record"]) for row in remedy.listed("by-hand.csv")] == [
        ("app.log", "line 1")
    ]


@pytest.mark.parametrize("versions", [True, False])
def test_an_object_without_versions_is_left_alone_once_overwritten(run, s3, versions):
    bucket = Bucket(s3, versioned=False)
    for name in "ab":
        bucket.put(f"{EMAIL}/{name}", "theirs")
    (script,) = Remedy(run, {"bucket": bucket.store(versions=versions)}).write()
    bucket.put(f"{EMAIL}/b", "overwritten")

    assert run_python(script).count("Left alone") == 1
    assert [own["Key"] for own in s3.list_objects_v2(Bucket=bucket.name)["Contents"]] == [f"{EMAIL}/b"]


def test_an_overdue_backup_that_was_not_read_is_listed(run):
    request = {"email": EMAIL, "erased": str(day(-1))}
    remedy = folder(run, {"old.sql": "select 1;"}, request, retention="1d", skip_older_backups=True)
    os.utime("files/old.sql", (1e9, 1e9))

    assert (remedy.write(), len(remedy.listed("by-hand.csv"))) == ([], 1)


def test_a_name_alone_removes_nothing_once_a_namesake_is_known(run):
    files = {
        "users.csv": f"id,name,email\n8,{NAME},{OTHER}\n",
        "guests.csv": f"name,seat\n{NAME},A1\n",
        f"{NAME}.txt": "",
    }
    remedy = folder(run, files, WITH_NAME | {"id": "7"}, id_fields=["users.id"])

    assert (remedy.write(), len(remedy.listed("by-hand.csv"))) == ([], 2)
