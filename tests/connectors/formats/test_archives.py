import gzip
import io
import sqlite3
import struct
import subprocess
import tarfile
import zipfile
import zlib
from contextlib import closing
from itertools import pairwise

import pytest
import pyzipper
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor import Request
from afterdelete.connectors.formats import compression
from afterdelete.connectors.formats.source import Source

from support.containers import CONTAINERS, seven_zipped, tarred, written, zipped
from support.inspecting import in_file
from support.people import EMAIL, audit, filler, found, gaps, leaked
from support.stores import chroma_client, files_store, remember

TEXT = "\n".join(filler(400)).encode()
PLANTED = TEXT[:3000] + f"\n{EMAIL}\n".encode() + TEXT


@given(st.lists(st.integers(0, len(TEXT)), max_size=4), st.integers(1, 5000), st.integers(0, 9))
def test_every_gzip_member_is_read_at_any_chunk_size(cuts, size, padding):
    members = [gzip.compress(TEXT[a:b]) for a, b in pairwise([0, *sorted(cuts), len(TEXT)])]
    data = bytes(padding).join([*members, b""])
    source = Source(data[start : start + size] for start in range(0, len(data), size))
    assert (b"".join(compression.frames(source, compression.gzip, (b"\x1f\x8b",))), source.peek(1)) == (
        TEXT,
        b"",
    )


@pytest.mark.parametrize("name", ["gzip", "zlib", "bzip2", "xz or LZMA", "zstd", "LZ4", "framed Snappy"])
def test_output_of_many_chunks_and_what_follows_the_last_frame_are_read(name):
    assert in_file(CONTAINERS[name](TEXT * 100 + PLANTED), 4000) == ({"f"}, set())
    assert in_file(CONTAINERS[name](TEXT) + PLANTED)[0] == {"f"}


def test_mysqls_compress_and_the_name_in_a_gzip_header_are_read():
    def write(buffer):
        with gzip.GzipFile(EMAIL, "wb", fileobj=buffer) as file:
            file.write(b"a")

    assert in_file(struct.pack("<I", len(PLANTED)) + zlib.compress(PLANTED), 3) == ({"f"}, set())
    assert in_file(written(write)) == ({"f › original name"}, set())


@given(st.integers(10, len(gzip.compress(PLANTED)) - 1), st.integers(0, 7))
def test_a_flipped_bit_never_passes_unnoticed_and_hides_nothing_before_it(at, bit):
    data = bytearray(gzip.compress(PLANTED))
    data[at] ^= 1 << bit
    seen, reasons = in_file(bytes(data))
    assert seen or (reasons and at < len(data) / 2)


@pytest.mark.parametrize("pack", [tarred, zipped, seven_zipped])
def test_a_members_name_is_content_and_is_masked(pack, tmp_path):
    store = files_store(
        tmp_path, {"a": pack({f"x/{EMAIL}.txt": b"", "avatars/42.txt": b"a"})}, id_paths=["avatars/{id}.*"]
    )
    report = audit(store, Request(email=EMAIL, id="42"))
    assert found(report) == {"a › x/‹email›.txt › name", "a › avatars/‹id›.txt › name"}
    assert (leaked(report.model_dump_json()), report.stores[0].read.files) == ([], 1)


def test_a_tars_links_long_names_sparse_files_and_a_second_tar_after_it_are_read(tmp_path):
    (tmp_path / "link").symlink_to(f"/home/{EMAIL}")
    with open(tmp_path / ("long" * 50), "wb") as file:
        file.seek(1 << 22)
        file.write(f" {EMAIL} ".encode())
    for form in ("gnu", "pax"):
        data = subprocess.check_output(["tar", "-cS", f"--format={form}", "link", "long" * 50], cwd=tmp_path)
        assert in_file(data + tarred({"b": PLANTED})) == (
            {"f › link › link target", "f › " + "long" * 50, "f › b"},
            set(),
        )


def test_a_damaged_tar_header_is_not_taken_for_the_end():
    data = bytearray(tarred({"a": b"plain", "b": PLANTED}))
    data[2 * tarfile.BLOCKSIZE + 150] ^= 1
    assert in_file(bytes(data)) == ({"f"}, {"damaged"})


@pytest.mark.parametrize(
    "method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
def test_each_zip_method_is_read(method):
    assert in_file(zipped({"empty": b"", "a": PLANTED}, method)) == ({"f › a"}, set())


def test_a_zips_comment_and_a_member_that_it_no_longer_lists_are_read():
    buffer = io.BytesIO(zipped({"a": b"plain", "removed": PLANTED, "c": b"plain"}))
    with zipfile.ZipFile(buffer, "a") as archive:
        del archive.filelist[1]
        archive.comment = EMAIL.encode()
    assert in_file(buffer.getvalue()) == ({"f › removed", "f › comment"}, set())


def test_a_password_is_a_gap():
    def write(buffer):
        with pyzipper.AESZipFile(buffer, "w", encryption=pyzipper.WZ_AES) as archive:
            archive.setpassword(b"invented")
            archive.writestr("a", PLANTED)

    locked = [seven_zipped({"a": PLANTED}, password="invented", header_encryption=on) for on in (False, True)]
    assert [in_file(data) for data in (written(write), *locked)] == [(set(), {"encrypted"})] * 3


@pytest.mark.parametrize("order", [1, -1])
def test_a_sqlite_file_in_an_archive_is_read_with_its_log(tmp_path, order):
    with closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as db:
        db.executescript(f"pragma journal_mode = wal; create table t(c); insert into t values ('{EMAIL}')")
        members = {name: (tmp_path / name).read_bytes() for name in ["a.db", "a.db-shm", "a.db-wal"][::order]}
    assert in_file(tarred(members)) == ({"f › a.db › t › c"}, set())
    assert in_file(tarred({"a.db-wal": members["a.db-wal"]})) == ({"f › a.db-wal"}, {"unsupported"})


def test_a_sqlite_table_that_is_computed_for_ever_is_a_gap(monkeypatch):
    monkeypatch.setattr("afterdelete.connectors.formats.sqlite.embedded._STEPS", 3)
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript("""create virtual table t using fts5(c, content = v);
            create view v as with recursive n(i) as (select 1 union all select i + 1 from n)
            select i rowid, 'a' c from n where i < 0""")
        assert "error" in in_file(db.serialize())[1]


def test_a_chroma_folder_in_an_archive_is_read_as_a_store(tmp_path):
    memories = remember(
        chroma_client(tmp_path / "chroma"), "memories", [EMAIL, "plain", EMAIL], ids=["a", "b", "c"]
    )
    memories.delete(["a"])
    archive = subprocess.check_output(["tar", "-cz", "chroma"], cwd=tmp_path)
    report = audit(files_store(tmp_path, {"a.tgz": archive}))
    start = "a.tgz › chroma/chroma.sqlite3 › memories"
    assert {(f.location, f.depth) for f in report.findings} >= {
        (f"{start} › document", "live"),
        (f"{start} › write log › document", "history"),
    }
    assert gaps(report) == set()


def test_a_decrypt_command_opens_the_objects_that_it_is_for(bucket, tmp_path):
    (tmp_path / "key").write_text("invented")
    cipher = f"openssl enc -aes-256-cbc -pbkdf2 -pass file:{tmp_path}/key"
    bucket.put(
        "a.enc", subprocess.check_output(cipher, shell=True, input=gzip.compress(TEXT * 99 + PLANTED, 0))
    )
    bucket.put("manifest", "plain")
    assert gaps(audit(bucket.store())) == {("*", "encrypted")}
    report = audit(bucket.store(decrypt=f"{cipher} -d", decrypt_paths=["*.enc"]))
    assert (len(found(report)), gaps(report)) == (1, set())


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("cat > /dev/null; echo made-up-key >&2; exit 3", "encrypted"),
        ("cat > /dev/null", "encrypted"),
        ("echo", "encrypted"),
        ("sleep 600", "timeout"),
    ],
)
def test_a_decrypt_command_that_fails_hangs_or_ignores_its_input_is_a_gap(tmp_path, command, reason):
    report = audit(files_store(tmp_path, {"a": TEXT * 99}, decrypt=command, timeout=2))
    assert (gaps(report), "made-up-key" in report.model_dump_json()) == ({("*", reason)}, False)
