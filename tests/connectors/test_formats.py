import bz2
import gzip
import io
import lzma
import random
import struct
import tarfile
import zipfile
import zlib
from email.message import EmailMessage
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.connectors import Location, Table, Unreadable
from afterdelete.connectors.formats import deflate
from afterdelete.connectors.formats.opening import opened, split_off_blobs
from afterdelete.connectors.formats.signatures import SIGNATURES, recognise

from support.people import EMAIL, filler

TEXT = "\n".join(filler(400)).encode()


def read(data, size=1 << 20):
    output = b""
    try:
        for chunk in opened(data[start : start + size] for start in range(0, len(data), size)):
            output += chunk
    except Unreadable as error:
        return output, error.reason
    return output, None


def zipped():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a", "b")
    return buffer.getvalue()


def tarred():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a"))
    return buffer.getvalue()


def mail():
    message = EmailMessage()
    message["From"] = "jobs@example.com"
    message.add_attachment(b"a", "application", "octet-stream")
    return message.as_bytes()


# Real files where the standard library writes them, else the first bytes of one.
SAMPLES = {
    "zip or Office document": zipped(),
    "tar": tarred(),
    "bzip2": bz2.compress(b"a"),
    "xz or LZMA": lzma.compress(b"a"),
    "MIME mail": mail(),
    "7z": b"7z\xbc\xaf\x27\x1c\0\4",
    "RAR": b"Rar!\x1a\x07\x01\0",
    "zstd": b"\x28\xb5\x2f\xfd\x20\x01",
    "LZ4": b"\x04\x22\x4d\x18\x68\x40",
    "Snappy or LZO": b"\xff\x06\0\0sNaPpY",
    "Unix compress": b"\x1f\x9d\x90a",
    "Parquet": b"PAR1\x15\x04",
    "ORC": b"ORC\n\x0b\n\x03",
    "Avro": b"Obj\x01\x04\x14avro.codec",
    "Arrow": b"ARROW1\0\0\xff\xff",
    "pg_dump archive": b"PGDMP\x01\x0e\0",
    "SQLite database or log": b"SQLite format 3\0\x10\0",
    "DuckDB database": b"12345678DUCK\x40\0\0\0",
    "Redis dump": b"REDIS0011\xfa\tredis-ver",
    "PDF": b"%PDF-1.7\n",
    "RTF": b"{\\rtf1\\ansi",
    "old Office document": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "Outlook mailbox": b"!BDN1234SM",
    "audio or video": b"OggS\0\x02",
    "PNG": b"\x89PNG\r\n\x1a\n",
    "JPEG": b"\xff\xd8\xff\xe0\0\x10JFIF",
    "GIF": b"GIF89a\x01\0\x01\0",
    "TIFF": b"II*\0\x08\0",
    "BMP": b"BM\x3a\0\0\0\0\0\0\0\x36\0\0\0\x28\0",
    "WebP": b"RIFF\x24\0\0\0WEBPVP8 ",
    "HEIC, AVIF or MP4": b"\0\0\0\x18ftypheic",
    "age": b"age-encryption.org/v1\n",
    "OpenPGP": b"-----BEGIN PGP MESSAGE-----",
    "OpenSSL": b"Salted__12345678",
    "Fernet": b"gAAAAA" + b"B" * 94,
}


@pytest.mark.parametrize("signature", SIGNATURES, ids=lambda signature: signature.name)
def test_a_closed_format_is_a_gap_also_inside_gzip_and_is_in_the_docs(signature, root):
    sample = SAMPLES[signature.name]
    assert recognise(sample) == signature
    assert read(sample) == read(gzip.compress(sample), size=7) == (sample, signature.reason)
    assert signature.name in " ".join((root / "docs/connectors.md").read_text().split())


@pytest.mark.parametrize("name", SAMPLES)
def test_a_closed_format_is_noticed_in_a_cell_however_small(name):
    _, blobs = split_off_blobs(Table(Location("t"), ["a"], [[b"plain", SAMPLES[name], b""]], keys=[1, 2, 3]))
    assert [blob.key for blob in blobs] == [2]


@pytest.mark.parametrize(
    "text",
    ["ORCHESTRA", "PK,name", "BMW 320", "x^2 + 1", "Salted caramel", "REDIS01 is down", "Subject: hi\nTo: b"],
)
def test_text_that_starts_like_a_format_is_text(text):
    for data in (text.encode(), text.encode() + b" " + TEXT):
        assert read(data) == (data, None)


@given(st.lists(st.integers(0, len(TEXT)), max_size=4), st.integers(1, 5000), st.integers(0, 9))
def test_every_gzip_member_is_read_at_any_chunk_size(cuts, size, padding):
    edges = [0, *sorted(cuts), len(TEXT)]
    members = [gzip.compress(TEXT[a:b]) for a, b in pairwise(edges)]
    assert read(bytes(padding).join([*members, b""]), size) == (TEXT, None)


def test_output_larger_than_a_chunk_and_zlib_are_inflated():
    assert read(gzip.compress(TEXT * 300)) == (TEXT * 300, None)
    for packed in (
        zlib.compress(TEXT),
        zlib.compress(TEXT, wbits=12),
        struct.pack("<I", len(TEXT)) + zlib.compress(TEXT),
    ):
        assert read(packed, size=3) == (TEXT, None)


def test_the_name_in_a_gzip_header_is_content():
    buffer = io.BytesIO()
    with gzip.GzipFile(EMAIL, "wb", fileobj=buffer) as file:
        file.write(b"a")
    assert read(buffer.getvalue()) == (b"a\n" + EMAIL.encode(), None)


@pytest.mark.parametrize("size", [1, 7, 999])
def test_an_archive_in_the_middle_of_other_data_is_a_gap(size):
    for archive in (gzip.compress(b"a"), zipped()):
        assert read(b"#!/bin/sh\n" + archive, size)[1] == "unsupported"


@pytest.mark.parametrize("size", range(11, 17))
def test_a_zip_header_across_a_chunk_edge_is_not_missed(size):
    assert read(b"#" * 9001 + b"PK\x03\x04\x14\0" + b"a" * 100, size)[1] == "unsupported"


@given(st.integers(3, len(gzip.compress(TEXT)) - 1))
def test_a_truncated_gzip_is_read_as_far_as_it_goes_and_is_a_gap(length):
    output, reason = read(gzip.compress(TEXT)[:length])
    assert reason == "damaged"
    assert TEXT.startswith(output)
    assert length < 400 or len(output) > length


@given(st.integers(10, len(gzip.compress(TEXT)) - 1), st.integers(0, 7))
def test_a_flipped_bit_never_passes_unnoticed(at, bit):
    data = bytearray(gzip.compress(TEXT))
    data[at] ^= 1 << bit
    output, reason = read(bytes(data))
    assert reason or output == TEXT


def test_what_follows_the_last_member_is_searched_and_is_a_gap():
    assert read(gzip.compress(b"a\n") + TEXT, size=100) == (b"a\n" + TEXT, "damaged")


def test_nesting_and_expansion_have_limits(monkeypatch):
    data = TEXT
    for _ in range(8):
        data = gzip.compress(data)
    assert read(data) == (TEXT, None)
    assert read(gzip.compress(data))[1] == "limit"
    monkeypatch.setattr(deflate, "RATIO_COUNTS_FROM", 1 << 20)
    assert read(gzip.compress(bytes(20 << 20)))[1] is None
    assert read(gzip.compress(gzip.compress(bytes(20 << 20))))[1] == "limit"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_wide_text_is_turned_into_utf8(encoding):
    text = "name\n李示例,Renée\n" * 500
    output, reason = read(text.encode(encoding), size=333)
    assert (output.count("李示例,Renée".encode()), output.count(b"\n"), reason) == (500, 1000, None)


def test_utf8_appended_to_utf16_is_still_read():
    assert EMAIL.encode() in read("log\n".encode("utf-16") + f"to {EMAIL}\n".encode(), size=5)[0]


@given(st.integers(0, 3000), st.integers(500, 9000), st.integers(0, 99))
def test_four_random_kilobytes_are_a_gap_wherever_they_stand(offset, size, seed):
    assert read(TEXT[: offset + 9] + random.Random(seed).randbytes(4096) + TEXT, size)[1] == "high_entropy"


def test_floats_and_text_in_any_script_are_no_gap():
    vector = np.random.default_rng(0).normal(size=50_000)
    tagged = b"".join(b"\xcb" + struct.pack(">d", value) for value in vector)
    chinese = "".join(map(chr, np.random.default_rng(0).integers(0x4E00, 0x9FFF, 9000)))
    floats = [
        b"#" * skip + vector.astype(kind).tobytes()
        for kind in ("<f2", "<f4", ">f4", "<f8")
        for skip in (0, 3)
    ]
    for data in (*floats, tagged, chinese.encode(), random.Random(0).randbytes(4095)):
        assert read(data) == (data, None)
