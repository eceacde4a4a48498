"""Valid files with values that Python cannot hold."""

import decimal

import fastavro
import pyarrow
import pytest

from support.containers import in_arrow, in_avro, in_orc, in_parquet, written
from support.inspecting import as_file, findings_of, in_file, tally_of
from support.people import EMAIL, PHONE

ODD = {
    "endless": pyarrow.array([2**63 - 1], pyarrow.timestamp("us")),
    "before year 1": pyarrow.array([-(2**30)], pyarrow.date32()),
    "unknown zone": pyarrow.array([1], pyarrow.timestamp("ms", "Invented/Place")),
    "24:00": pyarrow.array([86_400 * 10**6], pyarrow.time64("us")),
    "long": pyarrow.array([2**62], pyarrow.duration("s")),
    "Latin-1": pyarrow.array([b"caf\xe9"]).view(pyarrow.string()),
}


@pytest.mark.parametrize("write", [in_parquet, in_arrow])
@pytest.mark.parametrize("name", ODD)
def test_an_odd_value_costs_none_of_its_neighbours(write, name):
    record = pyarrow.StructArray.from_arrays([ODD[name], pyarrow.array([EMAIL])], ["odd", "who"])
    columns = {
        "record": record,
        "list": pyarrow.ListArray.from_arrays([0, 1], record),
        "map": pyarrow.MapArray.from_arrays([0, 1], [EMAIL], ODD[name]),
    }
    data = write(pyarrow.table(columns | {"odd": ODD[name]}))
    assert in_file(data) == ({f"f › {column}" for column in columns}, set())


NEVER = pyarrow.array([0] * 199 + [253_402_300_799], pyarrow.timestamp("s"))


@pytest.mark.parametrize(
    "odd", [NEVER, pyarrow.concat_arrays([ODD["before year 1"]] * 200)], ids=["time", "date"]
)
def test_an_odd_value_in_orc_costs_no_row_and_repeats_none(odd):
    who = pyarrow.array([EMAIL] * 200)
    record = pyarrow.StructArray.from_arrays([odd, who], ["odd", "who"])
    columns = {"odd": odd, "who": who, "list": pyarrow.ListArray.from_arrays(range(201), record)}
    tally = tally_of(as_file(in_orc(pyarrow.table(columns))))
    counts = {key.location: matches.failing for key, matches in findings_of(tally).items()}
    assert (counts, tally.gaps) == ({"f › who": 200, "f › list": 200}, {})


def test_an_orc_map_that_cannot_be_read_for_its_timestamps_is_a_gap():
    pairs = pyarrow.MapArray.from_arrays(range(201), ["plain"] * 200, NEVER)
    table = pyarrow.table({"pairs": pairs, "who": ["plain"] * 199 + [EMAIL]})
    assert in_file(in_orc(table)) == ({"f › who"}, {"unsupported"})


@pytest.mark.parametrize("names", [["a", "a"], ["a", "__filename"], ["a", "a.b"]])
def test_any_name_will_do_for_an_orc_column(names):
    assert in_file(in_orc(pyarrow.table([["plain"], [EMAIL]], names))) == ({f"f › {names[1]}"}, set())


@pytest.mark.parametrize("write", [in_parquet, in_arrow])
def test_metadata_need_not_be_text(write):
    table = pyarrow.table({"a": [1]}, metadata={b"\xff": b"\xe9 " + EMAIL.encode()})
    assert in_file(write(table)) == ({"f › metadata"}, set())


@pytest.mark.parametrize(
    ("kind", "logical", "value"),
    [
        ("long", "timestamp-micros", 2**63 - 1),
        ("long", "local-timestamp-millis", -(2**62)),
        ("int", "date", 2**31 - 1),
        ("int", "time-millis", 86_400_000),
        ("string", "uuid", "none"),
    ],
)
def test_an_odd_value_in_avro_costs_none_of_its_neighbours(kind, logical, value):
    fields = [
        {"name": "odd", "type": {"type": kind, "logicalType": logical}},
        {"name": "phone", "type": {"type": "bytes", "logicalType": "decimal", "precision": 20}},
    ]
    data = in_avro(
        {"type": "record", "name": "r", "fields": fields}, [{"odd": value, "phone": decimal.Decimal(PHONE)}]
    )
    assert in_file(data) == ({"f › value"}, set())


def test_avros_metadata_need_not_be_text():
    data = written(
        lambda file: fastavro.writer(file, "string", [EMAIL], "deflate", metadata={"by": f"?? {EMAIL}"})
    )
    assert in_file(data.replace(b"?? ", b"\xff\xfe ")) == ({"f › metadata", "f › value"}, set())
