"""What a Delta table keeps after a delete, where it is found, and what purges it."""

import json
import random
import struct
import zlib
from datetime import UTC, date, datetime
from decimal import Decimal

import deltalake
import pyarrow as pa
import pytest
from pyarrow import parquet

from afterdelete.auditor import Request

from support.lakes import (
    THEIR_ROW,
    actions,
    as_files,
    commit,
    delete_by_vector,
    delta_rows,
    others,
    people,
    places,
    remedied,
)
from support.people import EMAIL, NAME, audit, gaps
from support.remedies import Remedy, run_python

BY_EMAIL = Request(request_id="R1", email=EMAIL)
OLD_ROW = ("users › old rows › email", "history")
STATISTICS = ("users › statistics › email", "history")
VECTORS = {"delta.enableDeletionVectors": "true"}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "users"


@pytest.fixture
def store(folder):
    return {"kind": "delta", "path": str(folder)}


@pytest.fixture
def write(folder):
    def write(rows, **options):
        deltalake.write_deltalake(folder, rows, **options)
        return deltalake.DeltaTable(folder)

    return write


def rows_in(folder):
    return sorted(delta_rows(deltalake.DeltaTable(folder)).to_pylist(), key=lambda row: row["id"])


def test_vacuum_leaves_the_log_and_the_steps_clear_it(write, store, folder):
    table = write(people(), configuration={"delta.enableChangeDataFeed": "true"})
    assert places(audit(store, BY_EMAIL)) == {("users › email", "live")}
    table.delete(f"email = '{EMAIL}'")
    in_log = {("users › log › text", "history"), STATISTICS}
    report = audit(store, BY_EMAIL)
    assert (places(report), report.gaps) == ({OLD_ROW, *in_log}, [])
    assert [f.count for f in report.findings if f.location == OLD_ROW[0]] == [2]  # One is the change feed's.
    table.vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
    assert places(audit(store, BY_EMAIL)) == in_log
    exec("\n".join(report.findings[0].steps), {})
    assert (audit(store).verdict, len(rows_in(folder))) == ("pass", 39)


@pytest.mark.parametrize("is_inline", [False, True])
@pytest.mark.parametrize("has_checkpoint", [False, True])
@pytest.mark.slow
def test_a_row_behind_a_deletion_vector_is_history(is_inline, has_checkpoint, write, store, folder, run):
    write(people(), configuration=VECTORS)
    delete_by_vector(folder, [1, THEIR_ROW], is_inline)
    left = rows_in(folder)
    assert [row["id"] - 5000 for row in left] == [n for n in range(40) if n not in (1, THEIR_ROW)]
    if has_checkpoint:
        deltalake.DeltaTable(folder).create_checkpoint()
    report = audit(store, BY_EMAIL)
    assert (places(report), report.gaps) == ({OLD_ROW, STATISTICS}, [])
    assert (remedied(run, store), rows_in(folder)) == (set(), left)


def test_a_dropped_column_is_history_under_its_old_name(write, store, folder, run):
    nested = people().append_column("extra", pa.array([{"user_id": 5000 + n} for n in range(40)]))
    write(nested, configuration={"delta.columnMapping.mode": "name"})
    (metadata,) = actions(folder, "metaData")
    schema = json.loads(metadata["schemaString"])
    schema["fields"] = [field for field in schema["fields"] if field["name"] != "email"]
    commit(folder, {"metaData": metadata | {"schemaString": json.dumps(schema)}})
    assert places(audit(store)) == {
        ("users › name", "live"),
        ("users › dropped › email", "history"),
        STATISTICS,
    }
    by_id = audit(store | {"id_fields": ["*.user_id"]}, Request(request_id="R1", id="5007"))
    assert ("users › extra", "live") in places(by_id)
    assert (remedied(run, store | {"id_fields": ["users.id"]}, id="5007"), len(rows_in(folder))) == (
        set(),
        39,
    )


def test_a_partition_is_a_column_and_its_folder_goes_with_the_remedy(write, store, folder, run):
    table = write(people(10), partition_by=["email"])
    assert places(audit(store, BY_EMAIL)) == {("users › email", "live")}
    table.delete(f"id = {5000 + THEIR_ROW}")
    assert places(audit(store, BY_EMAIL)) == {OLD_ROW, STATISTICS}
    table.vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert places(audit(store, BY_EMAIL)) == {STATISTICS, ("users › file names › text", "history")}
    assert (remedied(run, store), len(rows_in(folder))) == (set(), 9)


@pytest.mark.slow
def test_a_remedy_leaves_every_other_value_as_it_was(write, store, folder, run):
    more = {
        "at": datetime(2020, 1, 2, 3, tzinfo=UTC),
        "on": date(2020, 1, 2),
        "sum": Decimal("1.50"),
        "is": True,
    }
    more |= {"tags": ["a"], "share": 0.1, "bytes": b"\1", "Odd name": "it's"}
    rows = [
        {"id": n, "email": own, "body": body, **more}
        for n, (own, body) in enumerate([(EMAIL, ""), ("bo@example.com", f"ask {NAME}"), (None, None)])
    ]
    table = write(
        pa.Table.from_pylist(rows),
        partition_by=["is"],
        configuration={"delta.logRetentionDuration": "interval 9 days"},
    )
    assert remedied(run, store) == set()
    assert rows_in(folder) == [rows[1] | {"body": "ask (erased)"}, rows[2]]
    table.update_incremental()
    assert table.metadata().configuration["delta.logRetentionDuration"] == "interval 9 days"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_the_live_rows_are_those_that_the_library_reads(seed, write, store, folder):
    pick, table = random.Random(seed), write(people())
    for number in range(12):
        deeds = [
            lambda n=number: write(pa.table({"id": [n], "email": [EMAIL], "name": ["a"]}), mode="append"),
            lambda n=number: table.delete(f"id = {pick.randrange(n + 1)}"),
            table.optimize.compact,
            table.create_checkpoint,
            lambda: table.version() > 1 and table.restore(table.version() - 1),
        ]
        pick.choices(deeds, [4, 2, 1, 1, 1])[0]()
        table.update_incremental()
    report = audit(store, BY_EMAIL)
    live = sum(f.count for f in report.findings if f.depth == "live")
    assert (live, report.gaps) == (sum(row["email"] == EMAIL for row in rows_in(folder)), [])


def test_a_checkpoint_with_sidecars_stands_for_the_commits_before_it(write, store, folder):
    write(people()).create_checkpoint()
    log = folder / "_delta_log"
    (log / "_sidecars").mkdir()
    (checkpoint,), (metadata,) = log.glob("*.parquet"), actions(folder, "metaData")
    parquet.write_table(parquet.read_table(checkpoint, columns=["add"]), log / "_sidecars/a.parquet")
    for file in (checkpoint, *log.glob("*.json")):
        file.unlink()
    lines = map(json.dumps, [{"metaData": metadata}, {"sidecar": {"path": "a.parquet"}}])
    (log / f"{0:020}.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json").write_text("\n".join(lines))
    report = audit(store, BY_EMAIL)
    assert (places(report), report.gaps) == ({("users › email", "live")}, [])


@pytest.mark.parametrize(
    "spelling", ["file://{}/outside.parquet", "{}/outside.parquet", "../outside.parquet"]
)
def test_a_file_outside_the_store_is_a_gap_and_is_not_followed(spelling, write, store, folder, tmp_path):
    write(others())
    parquet.write_table(people(), tmp_path / "outside.parquet")
    commit(folder, {"add": actions(folder, "add")[0] | {"path": spelling.format(tmp_path)}})
    report = audit(store)
    assert (places(report), gaps(report)) == (set(), {("users", "unlisted")})


def test_a_log_that_lacks_a_commit_is_a_gap_and_its_files_are_still_read(write, store, folder):
    write(people())
    write(others(), mode="append")
    (folder / f"_delta_log/{0:020}.json").unlink()
    report = audit(store, BY_EMAIL)
    assert (report.verdict, gaps(report)) == ("fail", {("users", "damaged")})


def test_sizes_and_counts_in_the_log_are_nobodys_id(write, store):
    write(others()).delete("name = 'Bo Other'")
    requests = [Request(request_id=f"R{n}", id=str(n)) for n in (1, 39, 40)]
    assert audit(store | {"id_fields": ["users.id"]}, requests).findings == []


@pytest.mark.parametrize("way", ["folder", "archive", "bucket", "own store"])
def test_a_table_of_others_passes_with_its_vectors_and_checksums(way, write, store, folder, request):
    write(others(), configuration=VECTORS).create_checkpoint()
    delete_by_vector(folder, random.Random(0).sample(range(60_000), 3000))
    sums = b"".join(struct.pack(">I", zlib.crc32(b"%d" % n)) for n in range(5000))
    (folder / ".part-00000.snappy.parquet.crc").write_bytes(b"crc\0\0\0\2\0" + sums)
    report = audit(store if way == "own store" else as_files(folder, way, request))
    assert (report.verdict, report.gaps) == ("pass", [])


@pytest.mark.slow
def test_a_remedy_keeps_a_stray_file_in_the_tables_folder(write, store, folder, run):
    write(people())
    (folder / "README.txt").write_text("Ask the data team.")
    assert "other files lie among them" in run_python(*Remedy(run, {"s": store}).write())
    assert ((folder / "README.txt").exists(), audit(store, BY_EMAIL).verdict) == (True, "pass")


@pytest.mark.slow
def test_a_file_that_the_log_names_is_no_stray_whatever_its_writer_called_it(write, store, folder, run):
    write(people())
    (file,), (log,) = folder.glob("*.parquet"), folder.glob("_delta_log/*.json")
    file.rename(folder / "00000000.parquet")
    log.write_text(log.read_text().replace(file.name, "00000000.parquet"))
    assert "Left alone" not in run_python(*Remedy(run, {"s": store}).write())
    assert audit(store, BY_EMAIL).verdict == "pass"


@pytest.mark.slow
def test_a_remedy_for_mere_files_changes_none_of_a_table(write, folder, run):
    write(people(10), partition_by=["email"])
    remedy = Remedy(run, {"s": {"kind": "files", "path": str(folder)}})
    assert remedy.write() == []
    assert all("`delta` store" in row["what to do"] for row in remedy.listed("by-hand.csv"))
    assert remedy.listed("by-hand.csv")
