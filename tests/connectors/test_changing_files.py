"""Files that are written to between their listing and the end of their reading."""

import os
import shutil

import pytest

from afterdelete.connectors import Context, Stream, Unit, Unreadable, folders, listed_file, pieces

LOG = b"".join(b"%d, a plain line\n" % number for number in range(400))


def append(path):
    with path.open("ab") as file:
        file.write(b"one, more\n")


def rotate(path):
    path.rename(path.with_suffix(".1"))
    path.write_bytes(LOG + LOG)


def copy_and_start_again(path):
    shutil.copy(path, path.with_suffix(".1"))
    path.write_bytes(LOG.upper() * 2)


def reasons(tmp_path, monkeypatch, change, after_chunks, in_pieces=False):
    """The change comes after so many chunks were read."""
    monkeypatch.setattr(listed_file, "CHUNK_BYTES", 1000)
    for name, size in (("PIECE_BYTES", 1500), ("CHUNK_BYTES", 100), ("_OVERLAP", 100)):
        monkeypatch.setattr(pieces, name, size)
    (path := tmp_path / "app.log").write_bytes(LOG)
    planned = list(folders.plan_folder(tmp_path, Context(tmp_path / "none/none", may_split=in_pieces)))
    assert [isinstance(unit, Unit) for unit in planned[:2]] == [True] * (1 + in_pieces)
    found, count = set(), 0
    if not after_chunks:
        change(path)
    for stream in (s for unit in planned for s in folders.read_files(unit.detail) if isinstance(s, Stream)):
        try:
            for _ in stream.chunks:
                if (count := count + 1) == after_chunks:
                    change(path)
        except Unreadable as error:
            found.add(error.reason)
    return found


@pytest.mark.parametrize("in_pieces", [False, True])
@pytest.mark.parametrize("after_chunks", [0, 1, 5])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (append, set()),
        (os.utime, set()),
        (lambda path: os.truncate(path, 0), {"changed"}),
        (lambda path: os.truncate(path, len(LOG) - 1), {"changed"}),
        (rotate, {"changed"}),
        (copy_and_start_again, {"changed"}),
        (os.remove, {"changed"}),
    ],
)
def test_only_growth_is_no_gap(tmp_path, monkeypatch, change, expected, after_chunks, in_pieces):
    assert reasons(tmp_path, monkeypatch, change, after_chunks, in_pieces) == expected


@pytest.mark.parametrize(("after_chunks", "expected"), [(0, set()), (5, {"changed"})])
def test_a_write_in_the_middle_is_a_gap_if_that_part_was_read(tmp_path, monkeypatch, after_chunks, expected):
    def overwrite(path):
        with path.open("r+b") as file:
            file.seek(3000)
            file.write(b"moved here")

    assert reasons(tmp_path, monkeypatch, overwrite, after_chunks) == expected
