"""Folders of format 1, as the release wrote them."""

import json
import shutil
import subprocess
import sys
import tarfile

import pytest
from filelock import FileLock

from afterdelete.auditor import Erasure, Request, check, scan
from afterdelete.memory import EmbedderChanged, StoreError

from support.memory import by_words, config_of, forget, in_files, opened, said, sql, states

STATES = {"Java 17": "superseded", "Java 21": "active"}


@pytest.fixture(autouse=True)
def old(root, folder):
    with tarfile.open(root / "tests/memory/stored/memory-1.tar.xz") as archive:
        archive.extractall(folder.parent, filter="data")


def assert_whole(folder):
    with opened(folder) as memory:
        ann = memory.user("ann")
        assert (states(ann), said(ann, "b")) == (STATES, ["Java 21", "Noted."])
        assert "similar (1.00)" in ann.recall("Java 21")[0].reason
    assert {file.name for file in folder.iterdir()} <= {"lock", "memory.db"}


def test_it_opens_whole_with_the_vectors_that_it_had_and_its_earlier_values_can_return(folder):
    embedded = []
    opened(folder, embedder=lambda texts: embedded.extend(texts) or by_words(texts)).close()
    assert [text for text in embedded if "Java" in text] == ["Java 17"]
    assert_whole(folder)
    with opened(folder) as memory:
        forget(ann := memory.user("ann"), conversation="b")
        assert "similar (1.00)" in ann.recall("Java 17")[0].reason


@pytest.mark.parametrize("damage", ["lost", "broken", "in a swap", "no client"])
def test_it_needs_nothing_of_chroma(folder, damage, monkeypatch):
    if damage == "lost":
        shutil.rmtree(folder / "chroma")
    elif damage == "broken":
        (folder / "chroma/chroma.sqlite3").write_bytes(b"no database" * 100)
    elif damage == "in a swap":
        shutil.copytree((folder / "chroma").rename(folder / "chroma.old"), folder / "chroma.new")
    else:
        monkeypatch.setitem(sys.modules, "chromadb", None)
    assert_whole(folder)


def test_what_a_crash_of_the_release_left_hidden_is_erased(folder):
    sql(folder, "update memory_records set state = 'forgotten' where text = 'Java 17'")
    with opened(folder) as memory:
        assert (states(memory.user("ann")), in_files(folder, "Java 17")) == ({"Java 21": "active"}, [])


def test_it_stays_as_it_is_while_the_release_has_it_open_or_the_model_is_another(folder):
    with FileLock(folder / "lock"), pytest.raises(StoreError, match="earlier release"):
        opened(folder)
    with pytest.raises(EmbedderChanged):
        opened(folder, embedder=lambda texts: by_words(texts)[:, :32])
    assert sql(folder, "select value + 0 from afterdelete_memory where name = 'format_version'") == [(1,)]
    with opened(folder, embedder=lambda texts: by_words(texts)[:, :32], reembed=True) as memory:
        assert "similar (1.00)" in memory.user("ann").recall("Java 21")[0].reason


KILLED = """
import os, shutil, sys
from afterdelete.memory import database, format_1, opening
from support.memory import opened
{} = lambda *_: os._exit(9)
opened(sys.argv[1])
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "step", ["format_1.upgrade", "opening.as_cell", "shutil.rmtree", "database.Database.flush"]
)
def test_a_migration_that_is_killed_is_finished_by_the_next_start(folder, root, step):
    assert (
        subprocess.run([sys.executable, "-c", KILLED.format(step), folder], cwd=root / "tests").returncode
        == 9
    )
    assert_whole(folder)


def test_scan_and_check_take_the_folder_before_and_after(folder, run, tmp_path):
    def outcome():
        codes = [run("scan", "--store", folder, "--text", text)[0] for text in ("Java 21", "purple walrus")]
        codes.append(run("check", "--store", folder)[0])
        return codes, len(json.loads((tmp_path / "afterdelete-report/report.json").read_text())["rules"])

    assert outcome() == ([1, 0, 0], 10)
    opened(folder).close()
    assert outcome() == ([1, 0, 0], 8)


def test_a_config_and_a_snapshot_with_the_chroma_store_go_on_working(folder):
    config = config_of(folder)
    config["stores"]["vectors"] = {"kind": "chroma", "path": f"{folder}/chroma", "depth": "remnant"}
    ((key,),) = sql(folder, "select key from memory_records where kind = 'memory' and state = 'active'")
    erasure = Erasure(config, Request(id=key))
    with opened(folder) as memory:
        assert erasure.scan().layers == {"database": "fail", "vector": "fail"}
        assert (len((report := check(config)).rules), report.verdict) == (10, "pass")
        (ann := memory.user("ann")).forget(ann.plan(conversation="b"), compact=True, audit=False)
    report = erasure.scan()
    assert (report.layers, report.gaps) == ({"database": "pass", "vector": "pass"}, [])
    assert "now lie in memory.db" in report.model_dump_json()


def test_a_chroma_folder_that_is_only_lost_is_a_gap(folder):
    shutil.rmtree(folder / "chroma")
    report = scan({"stores": {"v": {"kind": "chroma", "path": f"{folder}/chroma"}}}, Request(text="Java 21"))
    assert [gap.reason for gap in report.gaps] == ["missing"]
