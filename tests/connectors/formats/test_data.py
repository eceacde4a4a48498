"""Columnar files, CSV and serialised objects."""

import decimal
import gzip
import pickle
import sys
import zlib

import msgpack
import numpy as np
import pandas
import pyarrow
import pytest
import yaml

from afterdelete.auditor import Request

from support.containers import in_arrow, in_avro, in_orc, in_parquet
from support.inspecting import in_cell, in_file
from support.people import CHINESE_NAME, EMAIL, NAME, PHONE, audit, day, found
from support.stores import files_store, sqlite_store

WRITERS = {
    "parquet": in_parquet,
    "orc": in_orc,
    "arrow": in_arrow,
    "arrow stream": lambda table: in_arrow(table, pyarrow.ipc.new_stream),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_kind_of_column_is_read_and_named(name):
    columns = {
        "text": [None, EMAIL],
        "whole": [1, int(PHONE)],
        "real": [0.5, float(PHONE)],
        "exact": [None, decimal.Decimal(PHONE)],
        "nested": [None, {"people": [{"name": CHINESE_NAME}]}],
        "pairs": pyarrow.array([[], [(EMAIL, 1)]], pyarrow.map_(pyarrow.string(), pyarrow.int8())),
        "blob": [b"", gzip.compress(EMAIL.encode())],
    }
    others = {
        "vector": [[0.1] * 99] * 2,
        "flag": [True, None],
        "when": pyarrow.array([0, 1], pyarrow.timestamp("s")),
    }
    assert in_file(WRITERS[name](pyarrow.table(columns | others))) == (
        {f"f › {column}" for column in columns},
        set(),
    )


@pytest.mark.parametrize("name", ["parquet", "arrow"])
def test_metadata_and_a_category_that_no_row_uses_are_read(name):
    frame = pandas.DataFrame({"who": pandas.Categorical([EMAIL, "other"])})[1:]
    table = pyarrow.Table.from_pandas(frame).replace_schema_metadata({"exported for": NAME})
    assert in_file(WRITERS[name](table)) == ({"f › who", "f › metadata"}, set())


def test_a_damaged_row_group_costs_no_other():
    data = bytearray(
        in_parquet(
            pyarrow.table({"who": ["other", EMAIL]}),
            row_group_size=1,
            write_page_checksum=True,
            write_statistics=False,
            compression="gzip",
        )
    )
    data[30] ^= 1
    assert in_file(bytes(data)) == ({"f › who"}, {"damaged"})


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_avro_is_read_in_each_codec(codec):
    assert in_file(in_avro(["null", "string"], [None, EMAIL], codec)) == ({"f › value"}, set())


def test_a_missing_library_is_a_gap_that_names_the_extra(monkeypatch):
    data = in_avro("string", [EMAIL], "null")
    monkeypatch.setitem(sys.modules, "fastavro", None)
    assert in_file(data) == ({"f"}, {"missing_extra"})


def test_a_csv_file_names_its_columns_only_if_it_has_titles():
    assert in_file(f'id,note,email\n1,"a, b",{EMAIL}\n'.encode())[0] == {"f › email"}
    assert in_file(f"Bo Test,London\n{NAME},Paris\n".encode())[0] == {"f"}


def test_a_columns_exemption_holds_in_exports_that_are_named_after_its_table(tmp_path):
    table = in_parquet(pyarrow.table({"email": [EMAIL], "note": [EMAIL]}))
    files = {
        "invoices.csv.gz": gzip.compress(f"email,note\n{EMAIL},{EMAIL}\n".encode()),
        "shop.invoices/part-0": table,
        "leads": table,
    }
    exemption = {
        "store": "s",
        "table": "invoices",
        "columns": "email",
        "basis": "Tax",
        "approver": "CFO",
        "until": day(1),
    }
    report = audit(files_store(tmp_path, files), config={"exemptions": [exemption]})
    assert (found(report, "retained"), len(found(report))) == (
        {"invoices.csv.gz › email", "shop.invoices/part-0 › email"},
        4,
    )


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize(
    "value", [EMAIL, int(PHONE), gzip.compress(EMAIL.encode()), np.array(["other", CHINESE_NAME])], ids=type
)
def test_a_pickles_values_are_read(protocol, value):
    assert in_file(pickle.dumps({"rows": [value]}, protocol)) == ({"f"}, set())


def test_a_pickle_is_not_run(tmp_path):
    class Acts:
        def __reduce__(self):
            return open, (str(tmp_path / EMAIL), "w")

    assert (in_file(pickle.dumps(Acts())), list(tmp_path.iterdir())) == (({"f"}, set()), [])


def test_messagepack_shows_numbers_keeps_boundaries_and_loses_nothing_if_it_is_something_else():
    assert in_cell(msgpack.packb({"phone": int(PHONE)})) == ({"t › c"}, set())
    assert in_cell(msgpack.packb({"to": ["jo" + EMAIL, 0]})) == (set(), set())
    assert in_file(msgpack.packb({"a": "b"}) * 99 + msgpack.packb({"phone": int(PHONE)}), 7) == ({"f"}, set())
    assert in_cell(b"\xdc\0\x1b\xa1a" + EMAIL.encode()) == ({"t › c"}, set())


def test_a_checkpoint_stays_in_its_row(tmp_path):
    rows = ("insert into checkpoints values (?, ?)", [(7, msgpack.packb({"text": f"about {NAME}"}))])
    store = sqlite_store(
        tmp_path / "a.db", "create table checkpoints(user_id, state)", rows, id_fields=["*.user_id"]
    )
    assert found(audit(store, Request(name=NAME, id="42")), "review") == {"checkpoints › state"}


@pytest.mark.parametrize(
    "data",
    [
        pickle.dumps({"to": EMAIL}, 0),
        pickle.dumps([gzip.compress(EMAIL.encode())], 1),
        b"\1header" + np.array(["other", EMAIL]).tobytes(),
        b"\1header" + np.array(["other", CHINESE_NAME]).tobytes(),
        msgpack.packb([1, zlib.compress(EMAIL.encode())]),
        f"body={gzip.compress(EMAIL.encode(), mtime=0)!r}".encode(),
        f"ATTENDEE:mailto:{EMAIL[:9]}\r\n {EMAIL[9:]}".encode(),
        yaml.dump({"note": f"{'x' * 70} é {NAME} called"}).encode(),
        ("a\n> " + NAME.replace(" ", "\n> ")).encode(),
        ("<p>" + NAME.replace(" ", "<!-- --> <!-- -->") + "</p>").encode(),
    ],
    ids=range(10),
)
def test_what_everyday_programs_write_does_not_hide_the_subject(data):
    assert in_file(data)[0]
    assert in_cell(data)[0]


def test_compressed_data_after_a_prefix_in_a_cell_is_a_gap():
    assert in_cell(b"v1:compressed-payload-header:" + gzip.compress(b"a"))[1] == {"unsupported"}


def test_a_first_row_with_one_word_like_a_title_is_data():
    assert in_file(f"Bo Test,phone,Berlin\n{NAME},email,Paris\n".encode())[0] == {"f"}


def test_escaped_bytes_end_with_their_line():
    logged = f"body={gzip.compress(b'plain', mtime=0)!r}\nto {EMAIL}\n"
    assert in_file(logged.encode())[0] == {"f"}
