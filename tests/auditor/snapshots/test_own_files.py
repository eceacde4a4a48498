import base64
import random

import pytest

from afterdelete.auditor import Request

from support.containers import in_mail, tarred
from support.people import EMAIL
from support.pictures import picture, saved
from support.snapshots import Scene, execute
from support.stores import files_store, sqlite_store

pytestmark = pytest.mark.slow
BY_EMAIL = Request(request_id="R1", email=EMAIL)
USERS = f"""create table users(id integer primary key, email, avatar);
    insert into users values (1, 'other@example.com', 'avatars/lake.png'),
        (2, '{EMAIL}', 'avatars/beach.png');
    create table posts(id integer primary key, user_id references users, body)"""


def avatar(seed):
    """Too narrow for a letter, so no model is loaded."""
    page = picture().resize((4, 60))
    page.frombytes(random.Random(seed).randbytes(4 * 60 * 3))
    return saved(page)


OWN, OTHER = avatar(1), avatar(2)


def erased(folder, files, **options):
    """The user's row and their file are deleted."""
    media = files_store(folder, {"avatars/beach.png": OWN, "avatars/lake.png": OTHER, **files}, **options)
    scene = Scene(folder, {"db": sqlite_store(folder / "app.db", USERS), "media": media}, BY_EMAIL)
    execute(scene.config["stores"]["db"], "delete from users where id = 2")
    (folder / "files/avatars/beach.png").unlink()
    return scene


def test_a_file_is_found_by_its_path_and_by_its_bytes_wherever_they_are(tmp_path):
    files = {
        "cache/1f": OWN,
        "cache/2e": OTHER,
        "old/avatars/beach.png": OWN,
        "backup.tar": tarred({"a": OWN, "b": OTHER}),
        "sent.eml": in_mail(OWN),
        "page.html": b'<img src="data:image/png;base64,%s">' % base64.b64encode(OWN),
    }
    scene = erased(tmp_path, files)
    copies = {"cache/1f", "backup.tar › a", "sent.eml › export", "page.html › base64"}
    assert {place for place, *_ in scene.left()} == {*copies, "old/avatars/‹file› › name"}
    copy = next(finding for finding in scene.report.findings if finding.location == "cache/1f")
    assert (copy.kind, copy.matched, copy.chain[0].location) == ("file", ["by_fingerprint"], "users")
    assert scene.report.gaps == []
    scene.config["never_learn"] = ["users.avatar"]
    assert scene.left() == set()


def test_a_copy_among_other_peoples_files_or_in_their_row_only_asks_for_review(tmp_path):
    scene = erased(tmp_path, {"avatars/shore.png": OWN})
    assert (scene.left("review"), scene.left()) == ({("avatars/shore.png", "file", 1)}, set())
    (tmp_path / "files/avatars/shore.png").unlink()
    execute(scene.config["stores"]["db"], f"insert into posts values (1, 1, x'{OWN.hex()}')")
    assert scene.left("review") == {("posts › body", "file", 1)}


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({f"avatars/u{n}.png": OWN for n in range(10)}, {}),
        ({"stock/a": OWN, "b": OWN}, {"common": ["stock/*"]}),
    ],
)
def test_a_stock_picture_is_nobodys(tmp_path, files, options):
    assert erased(tmp_path, files, **options).scan().findings == []


def test_many_backups_of_one_copy_do_not_make_it_a_stock_picture(tmp_path):
    backups = {
        f"{day}.tar": tarred({"avatars/beach.png": OWN, "avatars/shore.png": OWN}) for day in range(10)
    }
    assert ("9.tar › avatars/shore.png", "file", 1) in erased(tmp_path, backups).left("review")


def test_a_file_is_also_theirs_by_an_id_path_or_an_identifier_in_its_name(tmp_path):
    files = {"u/7/me": OWN, f"cv/{EMAIL}": OTHER, "u/7/empty": "", "x": OWN, "y": OTHER, "z": ""}
    media = files_store(tmp_path, files, id_paths=["u/{id}/*"])
    scene = Scene(tmp_path, {"media": media}, Request(request_id="R1", email=EMAIL, id="7"))
    assert {place for place, kind, _ in scene.left() if kind == "file"} == {"x", "y"}
