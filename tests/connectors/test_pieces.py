import base64
import gzip
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterdelete.auditor.engine.tally import Tally
from afterdelete.connectors import Context, Unreadable, folders, pieces

from support.inspecting import as_file, findings_of, tally_of
from support.people import EMAIL, NAME

LINES = ["1,plain words here"] * 6 + [
    f"2,{EMAIL}",
    "3," + NAME.replace(" ", "\n"),
    base64.encodebytes(gzip.compress(bytes(range(250)) + f" {EMAIL} ".encode())).decode(),
]


def units_of(path, monkeypatch):
    for name, size in (("PIECE_BYTES", 300), ("CHUNK_BYTES", 100), ("_OVERLAP", 900)):
        monkeypatch.setattr(pieces, name, size)
    return list(folders.plan_folder(path.parent, Context(path.parent / "none/none", may_split=True)))


@pytest.mark.slow
@settings(max_examples=25)
@given(st.lists(st.sampled_from(LINES), min_size=80, max_size=120))
def test_pieces_give_the_findings_lines_and_size_of_the_whole(tmp_path_factory, lines):
    (path := tmp_path_factory.mktemp("pieces") / "f").write_text("\n".join(["number,note", *lines]))
    total, whole = Tally(), tally_of(as_file(path.read_bytes()))
    with pytest.MonkeyPatch.context() as patch:
        units = units_of(path, patch)
        for batch in (batch for unit in units for batch in folders.read_files(unit.detail)):
            total.add(tally_of(batch))

    def seen(tally):
        return {(key.location, key.kind): (own.failing, own.lines) for key, own in findings_of(tally).items()}

    assert len(units) > 2
    assert (seen(total), total.total(), total.gaps) == (seen(whole), whole.total(), whole.gaps)


def test_a_container_is_not_split_and_a_replaced_file_is_a_gap(tmp_path, monkeypatch):
    (path := tmp_path / "f").write_bytes(gzip.compress(b"a, b\n" * 999, 0))
    assert len(units_of(path, monkeypatch)) == 1
    path.write_bytes(b"a, b\n" * 999)
    second = units_of(path, monkeypatch)[1]
    os.truncate(path, 0)
    with pytest.raises(Unreadable):
        [list(stream.chunks) for stream in folders.read_files(second.detail)]


def test_binary_data_in_any_piece_is_a_gap(tmp_path, monkeypatch):
    lines = b"1,plain words here\n" * 300
    (path := tmp_path / "f").write_bytes(lines + bytes(range(0, 250, 3)) + lines)
    units = units_of(path, monkeypatch)
    tally = tally_of(*(batch for unit in units for batch in folders.read_files(unit.detail)))
    assert (len(units) > 2, [*tally.gaps]) == (True, [("*", "opaque")])
