import os

import pytest

from afterdelete.connectors import Context, Gap, Unit
from afterdelete.connectors.folders import plan_folder
from afterdelete.connectors.scope import Scope

from support.people import EMAIL, ID, audit, found, gaps
from support.stores import files_store


def test_hidden_files_and_all_names_are_read(tmp_path):
    store = files_store(
        tmp_path, {".git/.secret": f"a\nb {EMAIL}", f"{EMAIL}.csv": "", os.fsdecode(b"\xff"): ID}
    )
    (tmp_path / "files" / ID).mkdir()
    report = audit(store)
    assert found(report) == {".git/.secret", "‹email›.csv › name", "‹id›/ › name", "\ufffd"}
    assert [f.lines for f in report.findings if f.location == ".git/.secret"] == [[2]]


def test_a_single_file_is_a_store(tmp_path):
    (tmp_path / "app.log").write_text(EMAIL)
    assert found(audit({"kind": "files", "path": str(tmp_path / "app.log")})) == {"app.log"}


def test_an_empty_folder_is_a_gap(tmp_path):
    assert gaps(audit(files_store(tmp_path, {}))) == {("(whole store)", "empty")}


def test_a_link_out_of_the_folder_is_a_gap_unless_followed(tmp_path):
    store = files_store(tmp_path, {"a": "plain"})
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/b").write_text(EMAIL)
    (tmp_path / "outside/loop").symlink_to(tmp_path / "outside")
    (tmp_path / "files/out").symlink_to(tmp_path / "outside")
    (tmp_path / "files/inside").symlink_to(tmp_path / "files/a")
    report = audit(store)
    assert [(gap.reason, gap.examples) for gap in report.gaps] == [("unlisted", ["out"])]
    report = audit(store | {"follow_symlinks": True})
    assert (found(report), report.gaps) == ({"out/b"}, [])


def test_a_pipe_is_a_gap_and_is_not_opened(tmp_path):
    store = files_store(tmp_path, {"a": "plain"})
    os.mkfifo(tmp_path / "files/pipe")
    assert gaps(audit(store)) == {("*", "unsupported")}


def test_a_folder_that_cannot_be_listed_is_a_gap(tmp_path, monkeypatch):
    files_store(tmp_path, {"a": "", "closed/b": ""})
    scandir = os.scandir

    def refusing(path):  # Permissions do not stop root, whom the tests may run as.
        if path.endswith("closed"):
            raise PermissionError
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    planned = list(plan_folder(tmp_path / "files", Context(tmp_path / "scratch/s")))
    assert [(g.location.place, g.reason) for g in planned if isinstance(g, Gap)] == [("closed/", "denied")]
    assert sum(isinstance(item, Unit) for item in planned) == 1


@pytest.mark.parametrize(
    ("pattern", "name", "matches"),
    [
        ("*.log", "a/b/c.log", True),
        ("**/*.log", "c.log", True),
        ("cache", "cache/a/b", True),
        ("./cache/", "cache/a", True),
        ("cache", "cached.txt", False),
        ("cache", "a/cache/b", False),
        ("*.LOG", "c.log", False),
    ],
)
def test_patterns(pattern, name, matches):
    assert Scope(include=[pattern]).admits(name) == matches
    assert Scope(exclude=[pattern]).admits(name) != matches
