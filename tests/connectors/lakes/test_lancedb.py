"""What a Lance table keeps after a delete, where it is found, and what purges it."""

import gzip
import json
import random
import shutil
from datetime import timedelta

import lance
import lancedb
import numpy as np
import pyarrow as pa
import pytest

from afterdelete.auditor import Request
from afterdelete.connectors import Location, Stream

from support.inspecting import tally_of
from support.lakes import THEIR_ROW, as_files, clean_up, files_in, others, people, places, remedied
from support.people import EMAIL, NAME, audit, digests, gaps
from support.remedies import Remedy, run_python
from support.snapshots import KEY, Scene

BY_EMAIL = Request(request_id="R1", email=EMAIL)
BY_ID = {"id_fields": ["users.id"]}
THEIRS = f"id = {5000 + THEIR_ROW}"
WAYS = ["folder", "archive", "bucket"]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def store(folder):
    return {"kind": "lancedb", "path": str(folder)}


@pytest.fixture
def write(folder):
    return lambda rows, **options: lance.write_dataset(rows, folder / "users.lance", **options)


def with_vectors(rows):
    numbers = np.random.default_rng(0).normal(size=len(rows) * 32).astype("f")
    return rows.append_column("vector", pa.FixedSizeListArray.from_arrays(numbers, 32))


def with_every_index(table):
    for kind in ("BTREE", "BITMAP", "ZONEMAP", "BLOOMFILTER", "NGRAM", "INVERTED"):
        table.create_scalar_index("email", kind, name=kind)
    table.create_scalar_index("id", "BTREE")
    for kind, more in {
        "IVF_FLAT": {},
        "IVF_HNSW_SQ": {},
        "IVF_PQ": {"num_sub_vectors": 2, "num_bits": 4},
    }.items():
        table.create_index("vector", kind, name=kind, num_partitions=1, **more)
    return table


@pytest.mark.parametrize("version", ["legacy", "2.0", "2.1", "stable"])
@pytest.mark.slow
def test_a_deleted_row_and_the_deletes_condition_are_history_until_the_steps_have_run(version, write, store):
    table = write(people(), data_storage_version=version)
    assert places(audit(store, BY_EMAIL)) == {("users › email", "live")}
    table.delete(f"email = '{EMAIL}'")
    report = audit(store, BY_EMAIL)
    kept = {("users › old rows › email", "history"), ("users › transactions › text", "history")}
    assert (places(report), report.gaps) == (kept, [])
    exec("\n".join(report.findings[0].steps), {})
    assert (audit(store).verdict, lance.dataset(table.uri).count_rows()) == ("pass", 39)


def test_lancedbs_own_optimize_leaves_the_row_behind_its_deletion_file(folder, store):
    table = lancedb.connect(folder).create_table("users", people())
    table.delete(THEIRS)
    table.optimize(cleanup_older_than=timedelta(0), delete_unverified=True)
    assert places(audit(store, BY_EMAIL)) == {("users › old rows › email", "history")}


def test_the_rows_behind_a_bitmap_are_those_that_the_library_hides(write, folder, store):
    table = write(
        pa.table({"id": range(20_000), "body": [EMAIL if n % 1000 == 1 else "" for n in range(20_000)]})
    )
    table.delete("id < 12000")
    assert list(folder.rglob("_deletions/*.bin"))
    counts = {str(f.depth): f.count for f in audit(store, BY_EMAIL).findings}
    assert counts == {"live": table.count_rows("body != ''"), "history": 12}


def test_an_overwritten_table_is_history(write, store):
    write(people())
    write(others(), mode="overwrite")
    assert places(audit(store, BY_EMAIL)) == {("users › old rows › email", "history")}


@pytest.mark.slow
def test_columns_go_by_todays_names_and_a_dropped_one_is_history(write, store, run):
    table = write(people())
    table.add_columns({"copy": "email"})
    table.alter_columns({"path": "name", "name": "full name"})
    table.drop_columns(["email", "copy"])
    table.add_columns({"email": "'none'"})
    clean_up(table)
    assert places(audit(store)) == {("users › full name", "live"), ("users › dropped › old email", "history")}
    assert remedied(run, store | {"id_fields": ["users.id"]}, id="5007") == set()
    assert lance.dataset(table.uri).to_table().shape == (39, 3)


@pytest.mark.slow
def test_a_remedy_purges_a_dropped_column_though_no_row_is_deleted(write, store, run):
    (table := write(people().drop_columns("name"))).drop_columns(["email"])
    assert remedied(run, store) == set()
    assert sorted(lance.dataset(table.uri).to_table()["id"].to_pylist()) == list(range(5000, 5040))


@pytest.mark.parametrize("has_stable_ids", [False, True])
@pytest.mark.slow
def test_indexes_of_live_rows_add_no_finding_and_no_gap(has_stable_ids, write, store):
    with_every_index(write(with_vectors(people()), enable_stable_row_ids=has_stable_ids))
    report = audit(store | {"id_fields": ["users.id"]}, Request(request_id="R1", email=EMAIL, id="5007"))
    assert (places(report), report.gaps) == ({("users › email", "live"), ("users › id", "live")}, [])
    assert places(report, "review") == set()


@pytest.mark.parametrize("has_stable_ids", [False, True])
@pytest.mark.slow
def test_indexes_keep_a_fragment_that_was_deleted_whole_until_the_remedy(has_stable_ids, write, store, run):
    table = write(with_vectors(people()), max_rows_per_file=8, enable_stable_row_ids=has_stable_ids)
    with_every_index(table).delete("id < 5008")
    clean_up(table)
    report = audit(store, BY_EMAIL)
    assert (places(report), gaps(report)) == (
        {("users › index › email", "history")},
        {("users › index", "unsupported")},
    )
    assert remedied(run, store) == set()
    indexes = [
        {(i.name, i.index_type) for i in own.describe_indices()} for own in (table, lance.dataset(table.uri))
    ]
    assert indexes[0] == indexes[1]


def test_a_snapshot_finds_a_vector_that_only_an_index_has(write, store, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    table = write(with_vectors(people()), max_rows_per_file=8)
    table.create_index("vector", "IVF_FLAT", num_partitions=1)
    scene = Scene(tmp_path, {"s": store}, BY_EMAIL)
    table.delete("id < 5008")
    clean_up(table)
    assert {(f.kind, str(f.depth)) for f in scene.scan().findings} == {("vector", "history")}


@pytest.mark.parametrize("is_theirs", [True, False])
def test_json_and_blobs_are_opened(is_theirs, write, store):
    text = json.dumps({"to": EMAIL if is_theirs else f"jo{EMAIL}", "next": "word"})
    schema = pa.schema(
        [("json", pa.json_()), ("nested", pa.struct([("a", pa.json_())])), lance.blob_field("blob")]
    )
    nested = pa.StructArray.from_arrays([pa.array([text], pa.json_())], ["a"])
    write(
        pa.table(
            [pa.array([text], pa.json_()), nested, lance.blob_array([gzip.compress(text.encode())])], schema
        )
    )
    report = audit(store, BY_EMAIL)
    assert {place.split(" › ")[1] for place, _ in places(report)} == set(schema.names * is_theirs)
    assert report.gaps == []


@pytest.mark.slow
def test_a_remedy_tells_rows_apart_that_differ_only_in_a_nested_value(write, store, run):
    rows = [
        {"chat": "a", "turns": [{"said": text, "at": 1}]} for text in (f"Bo here, ask {EMAIL} now", "hello")
    ]
    table = write(pa.Table.from_pylist(rows))
    assert remedied(run, store) == set()
    said = {row["turns"][0]["said"] for row in lance.dataset(table.uri).to_table().to_pylist()}
    assert said == {"hello", "Bo here, ask (erased) now"}


@pytest.mark.slow
def test_a_remedy_keeps_a_tagged_version_and_says_so(write, store, run):
    write(people()).tags.create("release", 1)
    assert "tags or branches" in run_python(*Remedy(run, {"s": store}).write())
    assert places(audit(store, BY_EMAIL)) == {("users › old rows › email", "history")}


def test_a_clone_is_a_gap_and_its_source_is_not_followed(tmp_path, folder, store):
    lance.write_dataset(people(), tmp_path / "source.lance").shallow_clone(folder / "users.lance", 1)
    report = audit(store)
    assert (places(report), gaps(report)) == (set(), {("users", "unlisted")})
    shutil.move(tmp_path / "source.lance", folder)
    report = audit(store, BY_EMAIL)
    assert (places(report), report.gaps) == ({("source › email", "live")}, [])


def test_a_branch_is_a_table_of_its_own(write, store):
    write(others()).create_branch("trial").insert(people())
    report = audit(store, BY_EMAIL)
    assert (places(report), report.gaps) == ({("users.lance/tree/trial › email", "live")}, [])


@pytest.mark.parametrize("pattern", ["data/*", "_versions/*.manifest", "_deletions/*", "_indices/*/*"])
def test_a_damaged_file_is_a_gap(pattern, write, folder, store):
    table = write(others())
    table.create_scalar_index("email", "BTREE")
    table.delete("id = 5001")
    for file in folder.glob(f"users.lance/{pattern}"):
        file.write_bytes(file.read_bytes()[:-20])
    assert "damaged" in {reason for _, reason in gaps(audit(store))}


def test_changed_bytes_never_stop_the_reader(write, folder):
    write(others()).delete("id = 5001")
    pick = random.Random(0)
    for name, data in sorted(files_in(folder).items(), key=lambda pair: len(pair[1])) * 8:
        at = pick.randrange(len(data))
        tally = tally_of(Stream(Location(name, is_path=True), [data[:at] + b"\xff" + data[at + 1 :]]))
        assert tally.total().files == 1


@pytest.mark.parametrize("way", WAYS)
def test_a_table_among_other_files_shows_a_deleted_row(way, write, folder, request):
    write(people()).delete(THEIRS)
    before = digests(folder)
    report = audit(as_files(folder, way, request), Request(request_id="R1", name=NAME))
    assert ([f.location.rpartition(" › ")[2] for f in report.findings], report.gaps) == (["name"], [])
    assert digests(folder) == before


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.slow
def test_a_table_of_others_among_other_files_passes_unless_its_words_are_read_apart(
    way, write, folder, request
):
    with_every_index(write(with_vectors(others()))).delete("id = 5001")
    report = audit(as_files(folder, way, request) | BY_ID, Request(request_id="R1", email=EMAIL, id="1"))
    assert (report.findings, {gap.reason for gap in report.gaps}) == (
        [],
        {"unsupported"} if way == "bucket" else set(),
    )


@pytest.mark.slow
def test_a_redacted_row_keeps_its_blob_and_its_json(write, store, run):
    schema = pa.schema([("id", pa.int64()), ("extra", pa.json_()), lance.blob_field("file")])
    extras = pa.array([json.dumps({"said": f"ask {EMAIL} now", "n": n}) for n in range(2)], pa.json_())
    table = write(
        pa.table([pa.array([1, 2]), extras, lance.blob_array([b"small", b"large " * 50_000])], schema)
    )
    assert remedied(run, store) == set()
    rows = lance.dataset(table.uri).to_table(blob_handling="all_binary").sort_by("id").to_pylist()
    assert [len(row["file"]) for row in rows] == [5, 300_000]
    assert [json.loads(row["extra"]) for row in rows] == [
        {"said": "ask (erased) now", "n": n} for n in range(2)
    ]
