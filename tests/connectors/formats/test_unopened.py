"""What stays closed, and what is plain."""

import base64
import gzip
import hashlib
import random
import struct

import numpy as np
import pytest
from cryptography.fernet import Fernet
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.connectors.formats.signatures import SIGNATURES

from support.containers import zipped
from support.inspecting import as_file, findings_of, in_cell, in_file, tally_of
from support.people import CHINESE_NAME, EMAIL, filler

TEXT = "\n".join(filler(400)).encode()
NOTHING = (set(), set())
# The first bytes of a real file, or for the last two, its last bytes.
SAMPLES = {
    "SQLite log without its database": b"\x37\x7f\x06\x82\0\x2d\xe2\x18",
    "RAR": b"Rar!\x1a\x07\x01\0",
    "lzip, LZO or Unix compress": b"\x1f\x9d\x90a",
    "legacy LZ4 or Snappy": b"\x02\x21\x4c\x18",
    "Feather 1": b"FEA1\0\0\0\0",
    "DuckDB log without its database": b"d\0be\0\2\xff\xff",
    "Outlook mailbox": b"!BDN1234SM",
    "audio or video": b"OggS\0\x02",
    "PNG": b"\x89PNG\r\n\x1a\n",
    "MP4 or QuickTime video": b"\0\0\0\x18ftypisom",
    "age": b"age-encryption.org/v1\n",
    "OpenPGP": b"\x85\x01\x0c\x0312345678\x01\x07\xff",
    "OpenSSL": b"Salted__12345678",
    "Fernet": b"gAAAAA" + b"B" * 94,
    "encrypted Parquet": b"PARE\x10\0\0\0",
    "Lance under another name": b"\0" * 9 + b"\0\0\x03\0LANC",
    "LevelDB or RocksDB table": b"\0" * 9 + b"\x57\xfb\x80\x8b\x24\x75\x47\xdb",
}


@pytest.mark.parametrize(
    "signature", [s for s in SIGNATURES if not s.reader], ids=lambda signature: signature.name
)
def test_a_closed_format_is_a_gap_with_its_reason_also_in_gzip_and_in_a_cell(signature):
    sample = SAMPLES[signature.name]
    for data in (sample, gzip.compress(sample)):
        ((_, reason), unread), *others = tally_of(as_file(data, 7)).gaps.items()
        assert (reason, signature.name in min(unread.details), others) == (signature.reason, True, [])
    assert in_cell(sample)[1] == {signature.reason}


def test_plain_text_in_a_closed_format_is_still_found():
    assert in_file(SAMPLES["Outlook mailbox"] + f" {EMAIL} ".encode()) == ({"f"}, {"unsupported"})


@pytest.mark.parametrize(
    "text",
    [
        "ORCHESTRA",
        "PK,name",
        "BMW 320",
        "x^2 + 1",
        "Salted caramel",
        "REDIS01 is down",
        "Subject: hi\nTo: b",
        "SET x = 1",
        "ܐ ǇǇ",
    ],
)
def test_text_that_starts_like_a_format_is_text(text):
    assert in_file(text.encode()) == in_cell(text.encode()) == NOTHING
    assert in_file(f"{text} {EMAIL} ".encode() + TEXT) == ({"f"}, set())


@pytest.mark.parametrize("size", [1, 7, 11, 13, 999])
def test_an_archive_in_the_middle_of_other_data_is_a_gap_wherever_a_chunk_ends(size):
    for archive in (gzip.compress(b"a"), zipped({"a": "b"}), b"PK\x03\x04\x14\0" + b"a" * 99):
        assert in_file(b"#" * 9001 + archive, size)[1] == {"unsupported"}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_wide_text_is_read_with_its_lines(encoding):
    tally = tally_of(as_file((f"name\n{CHINESE_NAME}\n" * 500).encode(encoding), 333))
    ((_, matches),) = findings_of(tally).items()
    assert (matches.failing, min(matches.lines), dict(tally.gaps)) == (500, 2, {})


def test_utf8_appended_to_utf16_is_still_read():
    assert in_file("log\n".encode("utf-16") + f"to {EMAIL}\n".encode(), 5)[0] == {"f"}


@given(st.integers(0, 3000), st.integers(500, 9000), st.integers(0, 99))
def test_four_random_kilobytes_are_a_gap_wherever_they_stand(offset, size, seed):
    assert in_file(TEXT[: offset + 9] + random.Random(seed).randbytes(4096) + TEXT, size)[1] == {
        "high_entropy"
    }


@pytest.mark.parametrize(
    "encode",
    [
        base64.b64encode,
        base64.encodebytes,
        lambda data: data.hex().encode(),
        lambda data: data.hex("\n", -30).encode(),
    ],
)
def test_ciphertext_and_images_are_gaps_in_base64_and_hex_too(encode):
    assert in_file(b'{"a": "%s"}' % encode(random.Random(0).randbytes(9000)))[1] == {"high_entropy"}
    assert in_cell(b"data:," + encode(SAMPLES["PNG"] + bytes(40)))[1] == {"image"}


def test_a_small_fernet_token_inside_json_is_a_gap():
    assert in_cell(b'{"a": "%s"}' % Fernet(Fernet.generate_key()).encrypt(b"a"))[1] == {"encrypted"}


def test_floats_hashes_paths_and_text_in_any_script_are_no_gap():
    vector, pick = np.random.default_rng(0).normal(size=50_000), random.Random(0)
    tagged = b"".join(b"\xcb" + struct.pack(">d", value) for value in vector)
    chinese = "".join(map(chr, np.random.default_rng(0).integers(0x4E00, 0x9FFF, 9000)))
    floats = [
        b"#" * skip + vector.astype(kind).tobytes()
        for kind in ("<f2", "<f4", ">f4", "<f8")
        for skip in (0, 3)
    ]
    hashes = "\n".join(hashlib.sha256(bytes([n % 256, n // 256])).hexdigest() for n in range(900)).encode()
    paths = b"\n".join(
        b"Data/" + base64.urlsafe_b64encode(pick.randbytes(3 * pick.randint(10, 30))) for _ in range(900)
    )
    for data in (
        *floats,
        base64.b64encode(floats[2]),
        tagged,
        chinese.encode(),
        hashes,
        hashes.upper(),
        paths,
    ):
        assert in_file(data) == NOTHING
