"""Every container and encoding, in any order, whole and damaged."""

import gzip
import os
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterdelete.connectors.formats import limits, manual
from afterdelete.connectors.formats.signatures import SIGNATURES, recognise

from support.containers import CONTAINERS, ENCODINGS, ESCAPES, tarred, zipped
from support.inspecting import as_file, in_cell, in_file, tally_of
from support.people import CHINESE_NAME, EMAIL, NAME, PHONE, filler
from support.pictures import FORMATS

TEXT = "\n".join(filler(400)).encode()
PLANTED = TEXT[:3000] + f"\n{EMAIL}\n".encode() + TEXT
WRAPPERS = CONTAINERS | ENCODINGS
NOTHING = (set(), set())


def test_every_format_has_a_sample_and_the_manual_is_generated_from_them(root):
    tested_elsewhere = {"pg_dump archive", "base64 or hex", "Windows metafile", "RTF", *FORMATS}
    tested_elsewhere |= {
        each.name for each in SIGNATURES if each.reader.startswith(("git.", "compound.", "redis."))
    }
    tested_elsewhere |= {"DuckDB", "Delta Lake's deletion vectors", "Hadoop's `.crc` files"}
    assert {
        signature.name for signature in SIGNATURES if signature.reader
    } == CONTAINERS.keys() | tested_elsewhere
    assert [name for name, wrap in CONTAINERS.items() if recognise(wrap(TEXT)[:4096]).name != name] == []
    assert manual.tables() in (root / "docs/formats.md").read_text()


@pytest.mark.parametrize("name", WRAPPERS)
@pytest.mark.parametrize("look", [in_file, in_cell])
def test_each_one_shows_the_subject_and_passes_without(name, look):
    found, gaps = look(WRAPPERS[name](gzip.compress(PLANTED)))
    assert (len(found), gaps) == (1, set())
    assert look(WRAPPERS[name](TEXT + b" jo" + EMAIL.encode() + b" " * 300)) == NOTHING


@settings(max_examples=settings().max_examples * 2)
@given(
    st.lists(st.sampled_from(sorted(WRAPPERS)), max_size=4),
    st.sampled_from(sorted(ESCAPES)),
    st.sampled_from([EMAIL, NAME, PHONE, CHINESE_NAME]),
    st.integers(0, 3000),
    st.integers(50, 9000),
)
def test_an_identifier_is_found_under_any_stack_at_any_offset(stack, escape, value, offset, size):
    data = ESCAPES[escape](f"{TEXT[:offset].decode()} {value} {TEXT[:200].decode()}")
    for name in stack:
        data = WRAPPERS[name](data)
    assert in_file(data, size, window_bytes=5000)[0]


@given(st.sampled_from(sorted(CONTAINERS)), st.floats(0, 1, exclude_max=True), st.integers(0, 8))
def test_a_cut_or_flipped_file_never_raises(name, where, bit):
    data = bytearray(CONTAINERS[name](PLANTED))
    at = int(where * len(data))
    data[at:] = b"" if bit == 8 else bytes([data[at] ^ 1 << bit]) + data[at + 1 :]
    assert sum(amount.size for amount in tally_of(as_file(bytes(data))).read.values()) == len(data)


@pytest.mark.parametrize("name", sorted(CONTAINERS.keys() - {"MessagePack"}))
def test_a_file_that_is_cut_short_is_a_gap(name):
    data = CONTAINERS[name](PLANTED)
    assert "damaged" in in_file(data[: len(data.rstrip(b"\0")) * 7 // 10])[1]


@pytest.mark.parametrize(
    "name",
    [
        "gzip",
        "bzip2",
        "xz or LZMA",
        "zstd",
        "LZ4",
        "framed Snappy",
        "tar",
        "zip",
        "pickle",
        "mail or mbox",
        "SQLite",
    ],
)
def test_what_comes_before_the_cut_is_searched(name):
    data = CONTAINERS[name](PLANTED * 4)
    found, gaps = in_file(data[: len(data.rstrip(b"\0")) * 7 // 10])
    assert (bool(found), gaps) == (True, {"damaged"})


def test_the_location_is_the_way_in():
    data = gzip.compress(tarred({"db/a.zip": zipped({"app.db": CONTAINERS["SQLite"](EMAIL)})}))
    assert in_file(data) == ({"f › db/a.zip › app.db › notes › body"}, set())


def test_nesting_has_a_limit_and_the_next_member_is_still_read():
    data = PLANTED
    for _ in range(limits.NESTING):
        data = gzip.compress(data)
    assert (in_file(data), in_file(gzip.compress(data))) == (({"f"}, set()), (set(), {"limit"}))
    assert in_file(tarred({"deep": data, "next": PLANTED})) == ({"f › next"}, {"limit"})


@pytest.mark.parametrize("name", ["gzip", "bzip2", "zstd", "zip", "7z", "Parquet"])
def test_expansion_counts_only_past_its_threshold(name, monkeypatch):
    bomb = CONTAINERS[name](bytes(8 << 20))
    assert in_file(bomb) == NOTHING
    monkeypatch.setattr(limits, "RATIO_COUNTS_FROM", 1 << 20)
    assert (in_file(bomb)[1], in_cell(bomb)[1], in_file(CONTAINERS[name](TEXT * 2))[1]) == (
        {"limit"},
        {"limit"},
        set(),
    )


@pytest.mark.parametrize(
    ("limit", "value", "words"), [("MEMBERS", 1, "more members"), ("SPOOL_BYTES", 99, "temporary copy")]
)
def test_a_limit_is_named_and_leaves_no_temporary_file(monkeypatch, tmp_path, limit, value, words):
    monkeypatch.setattr(limits, limit, value)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    ((_, reason), unread), *others = tally_of(as_file(CONTAINERS["zip"](TEXT))).gaps.items()
    assert (reason, words in min(unread.details), others, os.listdir(tmp_path)) == ("limit", True, [], [])


@pytest.mark.parametrize("pack", [tarred, zipped])
def test_no_member_is_written_to_the_path_that_it_names(pack, tmp_path):
    names = [str(tmp_path / "escaped.db"), f"../../../../../..{tmp_path}/escaped.db"]
    found, gaps = in_file(pack(dict.fromkeys(names, CONTAINERS["SQLite"](EMAIL))))
    assert (len(found), gaps, os.listdir(tmp_path)) == (2, set(), [])
