"""Bytes count as read only if they are understood."""

import base64
import gzip
import hashlib
import json
import marshal
import pickle
import random
import struct
import sys
import uuid
import zlib
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from urllib.parse import quote

import brotli
import bson
import certifi
import cramjam
import lz4.block
import msgpack
import numpy as np
import pandas as pd
import pytest
import reportlab
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from google.protobuf import any_pb2, descriptor_pb2
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.connectors import Location, Stream, Table
from afterdelete.connectors.formats import headerless, limits

from support.containers import CONTAINERS, tarred, zipped
from support.inspecting import in_cell, in_file, tally_of
from support.people import EMAIL, audit, filler, gaps
from support.stores import chroma_client, notes_store, remember

TEXT = "\n".join(filler(400)).encode()
NOTHING, OPAQUE = (set(), set()), (set(), {"opaque"})
#: So like the subject's address that a compressor keeps that one only as references to them.
NEIGHBOURS = " ".join(EMAIL.replace("le@", f"{n}@") for n in range(60)).encode()
PLANTED = NEIGHBOURS + f" {EMAIL} and the rest".encode()
CODECS = {
    "raw deflate": lambda data: zlib.compress(data, wbits=-15),
    "Snappy": lambda data: bytes(cramjam.snappy.compress_raw(data)),
    "LZ4 block with its size": lz4.block.compress,
    "LZ4 block": lambda data: lz4.block.compress(data, store_size=False),
    "Brotli": brotli.compress,
}
#: With a header of its own, it is a compressor that nobody has met.
UNKNOWN = b"SEG1" + CODECS["LZ4 block"](PLANTED)
PROGRAM = Path(sys.executable).resolve()


def some(size, seed=0):
    return random.Random(seed).randbytes(size)


def test_every_headerless_codec_has_a_sample():
    assert CODECS.keys() == headerless.CODECS.keys()


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize(
    "look",
    [
        in_cell,
        in_file,
        lambda data: in_file(b"GET /slo?request=%s HTTP/1.1" % quote(base64.b64encode(data), "").encode()),
        lambda data: in_cell(b'{"state": "%s"}' % data.hex().encode()),
        lambda data: in_cell(msgpack.packb({"state": data})),
        lambda data: in_file(pickle.dumps({"state": data})),
    ],
    ids=["cell", "file", "base64", "hex", "MessagePack", "pickle"],
)
def test_headerless_compression_is_opened(codec, look):
    assert EMAIL.encode() not in CODECS[codec](PLANTED)
    for planted in (PLANTED, EMAIL.encode(), pickle.dumps([PLANTED.decode()])):
        found, reasons = look(CODECS[codec](planted))
        assert (bool(found), reasons) == (True, set())
    assert look(CODECS[codec](NEIGHBOURS + b" jo" + EMAIL.encode())) == NOTHING


@given(st.sampled_from(sorted(CODECS)), st.emails(), st.sampled_from(["%s", '{"to": "%s"}', "%s " * 9]))
def test_no_short_compressed_value_is_taken_for_a_key(codec, address, form):
    value = CODECS[codec](text := form.replace("%s", "joanna" + address).encode())
    head = np.frombuffer(value.ljust(headerless.HEAD, b"\0")[: headerless.HEAD], np.uint8)
    is_tried = headerless.may_be_compressed(head[None], np.array([value[-1]], "u1"), np.array([len(value)]))
    assert (is_tried[0], headerless.decompressed(value)) == (True, text)


@pytest.mark.parametrize("codec", CODECS)
def test_what_unpacks_past_the_limit_or_is_cut_short_stays_a_gap(codec, monkeypatch):
    value = CODECS[codec](TEXT)
    assert in_cell(value[:-9])[1] & {"opaque", "high_entropy"}
    monkeypatch.setattr(limits, "EMBEDDED_BYTES", len(TEXT) - 1)
    assert in_cell(value)[1] & {"opaque", "high_entropy"}


@pytest.mark.parametrize("name", CONTAINERS)
def test_an_unknown_compressor_is_a_gap_inside_every_container(name):
    assert in_file(CONTAINERS[name](UNKNOWN)) == OPAQUE


@pytest.mark.parametrize(
    "start",
    [
        b"",
        TEXT,
        b"CREATE TABLE t (a int);\n",
        b"Subject: a\nMIME-Version: 1.0\n\n",
        gzip.compress(TEXT),
        tarred({"a": TEXT}),
        pickle.dumps(["a"]),
        msgpack.packb({"a": "b"}),
        np.random.default_rng(0).normal(size=9000).astype("f4").tobytes(),
    ],
    ids=["nothing", "text", "SQL", "mail", "gzip", "tar", "pickle", "MessagePack", "floats"],
)
def test_it_is_a_gap_whatever_it_follows(start):
    assert in_file(start + UNKNOWN) == in_cell(start + UNKNOWN) == OPAQUE


def test_it_is_a_gap_before_a_zip_after_a_program_and_after_wide_text():
    assert in_file(zipped({"a": "b"})[:4] + UNKNOWN)[1]
    assert in_file(PROGRAM.read_bytes() + UNKNOWN) == OPAQUE
    assert in_file("log\n".encode("utf-16") * 999 + CODECS["Snappy"](TEXT))[1]


@given(
    st.sampled_from(["Snappy", "LZ4 block"]), st.integers(0, 9000), st.integers(50, 9000), st.integers(0, 99)
)
def test_compressed_data_that_is_mostly_text_is_a_gap_wherever_it_stands(codec, offset, size, seed):
    pick = random.Random(seed)
    words = " ".join("".join(pick.choices("abcdefghijklmnopqrstuvwxyz", k=7)) for _ in range(40))
    block = CODECS[codec](f"{EMAIL[:9]} {words} {EMAIL[9:]} {words[::-1]} {EMAIL} {words.upper()}".encode())
    found, reasons = in_file(b"#" + TEXT[:offset] + block + TEXT, size)
    assert found or reasons == {"opaque"}


@pytest.mark.parametrize("codec", ["Snappy", "LZ4 block"])
def test_one_reference_in_a_short_record_is_enough_to_hide_an_address_and_is_noticed(codec):
    for size in range(0, 200, 3):
        record = json.dumps({"from": "help@example.org", "body": json.__doc__[:size], "to": EMAIL})
        assert in_cell(CODECS[codec](record.encode()))[0]
        assert codec == "Snappy" or in_cell(b"v1" + CODECS[codec](record.encode())) != NOTHING


def test_an_opaque_value_is_still_searched_and_its_gap_can_be_accepted(tmp_path):
    assert in_file(UNKNOWN + f" {EMAIL} ".encode()) == ({"f"}, {"opaque"})
    store = notes_store(tmp_path, UNKNOWN, "plain", some(50))
    report = audit(store)
    assert (report.verdict, gaps(report), report.gaps[0].count) == (
        "incomplete",
        {("notes › body", "opaque")},
        2,
    )
    accepted = {
        "store": "s",
        "location": "notes › body",
        "gap": "opaque",
        "reason": "They are sensor readings.",
    }
    assert audit(store, config={"accepted_gaps": [accepted]}).verdict == "pass"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes, lambda data: data.hex().encode()])
def test_a_token_is_a_gap_if_it_shows_text_or_is_longer_than_a_signature(encode):
    wordy = b"SEG1" + CODECS["LZ4 block"](b" ".join([json.__doc__[:400].encode(), PLANTED[-90:]]))
    for data in (wordy, some(600)):
        assert in_file(b'{"a": "%s"}' % encode(data)) == OPAQUE
    for data in (some(96), some(256), some(512), TEXT[:900]):
        assert in_file(b'{"a": "%s"}' % encode(data)) == NOTHING
    assert in_file(b"n = %d;" % 7**2001) == NOTHING
    assert in_file(b"v1_" + base64.b64encode(TEXT[:900])) == NOTHING


def test_a_format_that_keeps_text_in_clear_is_read_unless_it_holds_opaque_bytes():
    for wrap in (
        lambda data: bson.encode({"_id": bson.ObjectId(some(12)), "n": 300, "a": [{"b": data}, 2.5, "é"]}),
        lambda data: any_pb2.Any(type_url="example.org/Note" * 9, value=data).SerializeToString(),
        lambda data: msgpack.packb([*range(60, 90), data]),
    ):
        assert in_cell(wrap(TEXT[:300])) == in_file(wrap(some(16))) == NOTHING
        assert in_cell(wrap(UNKNOWN)) == in_file(wrap(UNKNOWN)) == OPAQUE
    assert in_cell(descriptor_pb2.DESCRIPTOR.serialized_pb) == NOTHING


@pytest.mark.parametrize(
    "text",
    [
        TEXT[:900] + bytes(9000) + "é".encode("latin-1") + TEXT,
        TEXT.replace(b" ", b"\1").replace(b"@", b"\2") + "é\3".encode(),
        b"\x1b[31mcaf\xe9\x1b[0m and then a long while later\a" + TEXT + b"50%\b\b\b",
        "\0".join(["./résumé"] * 900).encode(),
        "示例，物流。".encode("gbk") * 900,
        TEXT[:400] + "é \2 \3 \x0e \x10 \x14".encode() + TEXT[:400],
    ],
    ids=["hole", "Hive", "terminal", "NUL-separated", "GBK", "from a PDF"],
)
def test_text_may_have_a_few_kinds_of_control_bytes(text):
    assert in_file(text, 777) == in_cell(text) == NOTHING


def test_programs_fonts_and_catalogues_are_no_gap():
    source = Path(json.__file__).read_text()
    for data in (
        PROGRAM.read_bytes(),
        Path(brotli._brotli.__file__).read_bytes(),
        Path(__import__("pip").__file__).with_name("_vendor").joinpath("distlib/t64.exe").read_bytes(),
        MAGIC_NUMBER + bytes(12) + marshal.dumps(compile(source, "a.py", "exec")),
        Path(reportlab.__file__).with_name("fonts").joinpath("Vera.ttf").read_bytes(),
        b"\0asm\1\0\0\0" + some(9000),
        b"\xca\xfe\xba\xbe\0\0\0\x3d" + some(900),
        b"\xcf\xfa\xed\xfe\x0c\0\0\1\0\0\0\0\6\0\0\0" + some(9000),
        b"\xde\x12\x04\x95\0\0\0\0" + struct.pack("<99H", *range(200, 299)) + TEXT,
    ):
        assert in_file(data) == NOTHING


def test_a_core_dump_and_an_archive_appended_to_a_program_are_gaps():
    program = PROGRAM.read_bytes()
    assert in_file(program[:16] + b"\4\0" + program[18:9000]) == OPAQUE
    for start in (program, b"\0asm\1\0\0\0"):
        assert in_file(start + b"\0" + gzip.compress(PLANTED))[1] == {"unsupported"}


def test_keys_and_digests_are_no_gap():
    digests = [
        hashlib.new(name, b"%d" % n).digest()
        for name in ("md5", "sha1", "sha256", "sha512")
        for n in range(2000)
    ]
    assert not tally_of(Table(Location("t"), ["c"], [digests])).gaps
    assert in_file(b"\n".join(b"id=" + base64.b64encode(digest) + b";" for digest in digests)) == NOTHING
    assert in_file(Path(certifi.where()).read_bytes()) == NOTHING
    for key in (rsa.generate_private_key(65537, 2048), ec.generate_private_key(ec.SECP256R1())):
        for encoding, form in (
            ("DER", "PKCS8"),
            ("PEM", "PKCS8"),
            ("PEM", "TraditionalOpenSSL"),
            ("PEM", "OpenSSH"),
        ):
            written = key.private_bytes(
                getattr(serialization.Encoding, encoding),
                getattr(serialization.PrivateFormat, form),
                serialization.NoEncryption(),
            )
            assert in_cell(written) == NOTHING


@pytest.mark.parametrize("kind", ["<f2", "<f4", ">f4", "<f8", "<i4", "<i8"])
@pytest.mark.parametrize("size", [48, 384, 3072])
def test_arrays_of_numbers_are_no_gap(kind, size):
    vectors = np.random.default_rng(0).normal(size=(20, size)) * (500 if "i" in kind else 0.05)
    vectors[::2, ::7] = 0
    vectors[:, 127::128] = 1e-33
    assert not tally_of(Table(Location("t"), ["c"], [[v.astype(kind).tobytes() for v in vectors]])).gaps
    assert in_file(vectors.astype(kind).tobytes(), 999) == NOTHING


@pytest.mark.parametrize("protocol", [0, 2, 3, 4, 5])
def test_a_pickled_frame_is_no_gap_whatever_its_numbers(protocol):
    frame = pd.DataFrame(
        {
            "id": np.frombuffer(some(800), "i8"),
            "day": pd.date_range("2020-01-01", periods=100),
            "sort": pd.Categorical(list("abcdefghij") * 10),
            "key": [uuid.UUID(bytes=some(16, n)) for n in range(100)],
        }
    )
    assert in_file(pickle.dumps(frame, protocol)) == NOTHING
    assert in_file(pickle.dumps([frame, UNKNOWN], protocol)) == OPAQUE


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (UNKNOWN + some(5000), "high_entropy"),
        (UNKNOWN + gzip.compress(b"a"), "unsupported"),
        (b"Rar!\x1a\x07" + UNKNOWN, "unsupported"),
        (b"\x89PNG\r\n\x1a\n" + UNKNOWN + b" " + base64.b64encode(some(600)), "image"),
        (gzip.compress(TEXT)[:99] + UNKNOWN, "damaged"),
        (zipped({"a": TEXT, "b": TEXT})[:-30], "damaged"),
    ],
    ids=["random", "archive", "closed", "picture", "gzip", "zip"],
)
def test_a_gap_of_another_reason_does_not_get_a_second(data, reason):
    assert in_file(data)[1] == {reason}


@pytest.mark.parametrize("start", [b"\x1f\x8b\x08\xff", b"\x80\2(", b"\x1f\x9d\x90", b"\x92\xa1a\xc4\x3b"])
def test_a_digest_that_starts_as_a_format_does_is_no_gap(start):
    digest = (start + some(64))[:64]
    assert in_cell(digest) == in_file(b"id=" + digest.hex().encode()) == NOTHING


def test_a_chroma_folder_that_is_read_as_files_is_no_gap(tmp_path):
    remember(chroma_client(tmp_path), "notes", filler(1100))
    assert [*tmp_path.glob("*/data_level0.bin")]
    assert "opaque" not in {reason for _, reason in gaps(audit({"kind": "files", "path": str(tmp_path)}))}


def test_an_engine_is_named_by_its_mark_or_its_path():
    for path, start, name in (("a", b"KUZU\x27\0\0\0", "Kuzu"), ("db/base/5/16384", b"", "PostgreSQL")):
        (gap,) = tally_of(Stream(Location(path, is_path=True), [start + UNKNOWN])).gaps.values()
        assert (name in min(gap.details), len(gap.fixes)) == (True, 1)


def test_source_that_quotes_a_formats_first_bytes_is_text():
    assert in_file(rb'fwrite("\x1f\x8b\x08\0\0\0\0\0\0\xff", 1, 10, out);') == NOTHING
    assert in_file(rb'data = "\x1f\x8b\x08\0\0\0\0\0\0\xff"' + b'\n  "\\x4b\\x4c"')[1] == {"damaged"}
