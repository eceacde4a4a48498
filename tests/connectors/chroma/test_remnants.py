import io
import shutil
import sqlite3
import tarfile
from contextlib import closing

import numpy as np
import pytest

from afterdelete.auditor import Request

from support.inspecting import in_file
from support.people import EMAIL, ID, NAME, audit, day, digests, filler, found, gaps
from support.remnants import follow_shell
from support.stores import chroma_client

pytestmark = pytest.mark.slow

FLUSH = 1000


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "chroma"


@pytest.fixture
def store(folder):
    return {"kind": "chroma", "path": str(folder)}


@pytest.fixture
def notes(folder):
    return chroma_client(folder).create_collection("notes", embedding_function=None)


def vectors(count, size=8):
    return np.random.default_rng(count).normal(size=(count, size))


def fill(notes, count, prefix="m", size=8):
    notes.add(
        ids=[f"{prefix}{n}" for n in range(count)], documents=filler(count), embeddings=vectors(count, size)
    )


def settle(folder):
    """Vacuums, and blanks what the vector index took from this process's memory, which knows the subject."""
    with closing(sqlite3.connect(folder / "chroma.sqlite3")) as db:
        db.execute("vacuum")
    for index in folder.glob("*/header.bin"):
        if not int.from_bytes(index.read_bytes()[20:28], "little"):
            for file in (index.with_name("data_level0.bin"), index.with_name("length.bin")):
                file.write_bytes(bytes(file.stat().st_size))


def in_full_text(notes, folder):
    notes.add(ids=["x"], documents=[f"{NAME} has asthma"], embeddings=vectors(1))
    fill(notes, FLUSH + 1)
    notes.delete(ids=["x"])
    settle(folder)
    return "chroma.sqlite3 › full-text index", "remnant"


def in_log(notes, folder):
    fill(notes, 20)
    notes.add(ids=["x"], metadatas=[{"owner": EMAIL}], embeddings=vectors(1))
    notes.delete(ids=["x"])
    settle(folder)
    return "notes › write log › owner", "history"


def in_dead_space(notes, folder):
    fill(notes, FLUSH - 300)
    notes.add(ids=["x"], metadatas=[{"owner": EMAIL}], embeddings=vectors(1))
    notes.delete(ids=["x"])
    fill(notes, 300, "n")
    return "notes › dead space › owner", "remnant"


def in_id_map(notes, folder):
    notes.add(ids=[ID], embeddings=vectors(1))
    fill(notes, FLUSH)
    notes.delete(ids=[ID])
    settle(folder)
    return "notes › vector index › id", "remnant"


def in_dropped_folder(notes, folder):
    fill(notes, 20)
    gone = chroma_client(folder).create_collection("gone", embedding_function=None)
    gone.add(ids=[ID], embeddings=vectors(1))
    fill(gone, FLUSH)
    chroma_client(folder).delete_collection("gone")
    settle(folder)
    return "dropped collections › vector index › id", "remnant"


def in_lists(notes, folder):
    fill(notes, 20)
    gone = chroma_client(folder).create_collection("gone", embedding_function=None)
    gone.add(ids=["x"], metadatas=[{"tags": [EMAIL]}], embeddings=vectors(1))
    chroma_client(folder).delete_collection("gone")
    settle(folder)
    return "dropped collections › value", "remnant"


def in_unused_space(notes, folder):
    fill(notes, 20)
    settle(folder)
    with next(folder.glob("*/data_level0.bin")).open("r+b") as file:
        file.seek(5000)
        file.write(f"to{EMAIL}from".encode())
    return "notes › vector index › unused space", "remnant"


@pytest.mark.parametrize(
    "leave", [in_full_text, in_log, in_dead_space, in_id_map, in_dropped_folder, in_lists, in_unused_space]
)
def test_what_a_delete_leaves_is_found_and_the_steps_remove_it(notes, folder, store, tmp_path, leave):
    place = leave(notes, folder)
    kept, before = notes.get(include=["documents", "embeddings"]), digests(folder)
    report = audit(store)
    assert digests(folder) == before
    finding = next(f for f in report.findings if (f.location, f.depth) == place and f.status == "fail")
    follow_shell(finding)
    report = audit(store | {"depth": "remnant"})
    assert (report.verdict, report.findings, report.stores[0].deleted_vectors) == ("pass", [], 0)
    swapped = chroma_client(shutil.copytree(folder, tmp_path / "reopened")).get_collection("notes")
    now = swapped.get(ids=kept["ids"], include=["documents", "embeddings"])
    assert (now["ids"], now["documents"]) == (kept["ids"], kept["documents"])
    assert np.array_equal(now["embeddings"], kept["embeddings"])


@pytest.mark.parametrize("size", [8, 1536])
def test_a_retained_record_does_not_fail_through_the_flushed_log_or_the_indexes(notes, store, size):
    for round in range(3):
        fill(notes, 400, f"r{round}-", size)
        own = {"documents": [f"invoice {round} for {EMAIL}"], "metadatas": [{"paid": True, "tags": ["a"]}]}
        notes.add(ids=[f"x{round}"], embeddings=vectors(1, size), **own)
    notes.delete(ids=["r0-1"])
    exemption = {"store": "s", "table": "notes", "columns": ["document"], "basis": "tax law"}
    exemption |= {"approver": "Finance", "until": day(9)}
    report = audit(store, Request(email=EMAIL), {"exemptions": [exemption]})
    assert [(f.location, f.status) for f in report.findings] == [("notes › document", "retained")]


def test_deleted_vectors_are_counted_wherever_they_still_are(notes, folder, store, tmp_path):
    fill(notes, FLUSH)
    notes.delete(ids=["m1", "m2"])
    fill(notes, FLUSH, "marks the two as deleted")
    fill(notes, 5, "only logged ")
    notes.delete(ids=["m3", "only logged 0"])
    nobody = Request(email="nobody.at.all@example.org")
    report = audit(store, nobody, out=tmp_path / "out")
    assert (report.verdict, report.stores[0].deleted_vectors) == ("pass", 4)
    assert "4 deleted vectors can still be recovered" in (tmp_path / "out/report.html").read_text()
    gone = chroma_client(folder).create_collection("gone", embedding_function=None)
    fill(gone, FLUSH)
    chroma_client(folder).delete_collection("gone")
    # The log may still have the last of them too.
    assert audit(store, nobody).stores[0].deleted_vectors in (4 + FLUSH, 4 + FLUSH + 1)


def test_a_vector_index_of_another_version_is_read_as_bytes_and_is_a_gap(notes, folder, store):
    in_unused_space(notes, folder)
    next(folder.glob("*/header.bin")).write_bytes(b"\x02" + bytes(120))
    report = audit(store)
    assert [place.partition("/")[2] for place in found(report)] == ["data_level0.bin"]
    assert gaps(report) == {("notes › vector index", "unsupported")}


def test_a_folder_from_before_sqlite_is_read_as_files_and_is_a_gap(folder, store):
    import pandas as pd

    folder.mkdir()
    pd.DataFrame({"document": [EMAIL]}).to_parquet(folder / "chroma-embeddings.parquet")
    report = audit(store)
    assert found(report) == {"chroma-embeddings.parquet › document"}
    assert gaps(report) == {("(whole store)", "unsupported")}


def test_the_full_text_index_of_a_folder_in_a_backup_is_read(notes, folder):
    in_full_text(notes, folder)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.add(folder, "chroma")
    places, reasons = in_file(packed.getvalue())
    assert (places, reasons) == ({"f › chroma/chroma.sqlite3 › full-text index"}, set())
