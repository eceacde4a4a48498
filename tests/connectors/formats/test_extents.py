"""The quick extents of records never cut off what the record reader would take in."""

import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.connectors.formats.records.extents import Extents
from afterdelete.connectors.formats.records.reader import TextReader

from support.writers import TEXT_WRITERS

CELLS = st.lists(st.sampled_from(["X", "a", " ", ",", ";", '"', "\n", "\r\n"]), max_size=5).map("".join)
STRAYS = ['5" X,a,b\n', "\n", "X: a\n", "key,value\nfirst,X\n", '{"a": "X"}\n', '"X'] * 2


def written(row, quoting=csv.QUOTE_MINIMAL):
    csv.writer(out := io.StringIO(), quoting=quoting).writerow(row)
    return out.getvalue()


def measured(data, start=0):
    """Each X from `start` on, with its extent and the reader's bounds."""
    reader = TextReader(data, lambda title: title == "first")
    extents, offsets = (
        Extents(reader.heading, reader.is_document),
        [at for at in range(start, len(data)) if data[at] == ord("X")],
    )
    extents.move_to(data[: start + 8], 0)
    extents.move_to(data[start:], start)
    found = extents.of(np.array(offsets, np.int64) - start) + start
    return zip(map(tuple, found.tolist()), (reader.bounds(data, at) for at in offsets), strict=True)


@given(
    st.lists(
        st.builds(
            written, st.tuples(CELLS, CELLS, CELLS), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        )
        | st.sampled_from(STRAYS),
        max_size=8,
    ),
    st.sampled_from(["first,note,last\n", "first,note,last\n", "key,value,id\n", '{"a": 1}\n']),
    st.integers(0, 60),
)
def test_an_extent_holds_the_readers_bounds_wherever_a_part_starts(rows, titles, start):
    data = (titles + "".join(rows)).encode()
    start = min(start, len(data) - 1)
    for (low, high), (first, last) in measured(data, start):
        assert (low <= max(first, start) and high >= last) or data[low:high] == b'{"a": "X"}'


def test_the_extent_of_a_row_or_of_a_line_of_json_is_no_more_than_that():
    table = b'first,note,last\na,"b\n\nc",X\nX,"d, e",f\ng,h,i\n'
    lines = b'{"a": 1}\n{"a": "X"}\n{"a": 2}\n'
    found = [[data[slice(*extent)] for extent, _ in measured(data)] for data in (table, lines)]
    assert found == [[b'a,"b\n\nc",X', b'X,"d, e",f'], [b'{"a": "X"}']]


def extents_in(data, start, marks):
    reader = TextReader(data, lambda _: False)
    extents = Extents(reader.heading, reader.is_document)
    extents.move_to(data[start:], start)
    return [data[start:][low:high] for low, high in extents.of(np.array(marks) - start).tolist()]


@pytest.mark.parametrize("writer", ["JSON", "JSON, indented", "XML, indented", "YAML"])
@pytest.mark.slow
def test_the_extent_in_a_long_list_is_one_element(writer):
    rows = [{"a": f"first{n}_", "note": 'x"}, {"\\', "z": f"last{n}_"} for n in range(1500)]
    data = TEXT_WRITERS[writer](rows).encode()
    for start in range(0, 70, 7):
        (extent,) = extents_in(data, start, [data.index(b"last900_")])
        assert b"first900_" in extent
        assert extent.count(b"last") == 1


LINES = [
    *("a=1 b=X", "t=1:2 X (main)", "a=X", " a=1 b=X", "a=1 b={X", "}", "a=1 b=2\rc=X", "a=1 b=X,"),
    *("INSERT INTO t (a, b) VALUES (1, 'X", "1:2:3 X'), (2, 'a"),
]


@given(st.lists(st.sampled_from(LINES), max_size=8))
def test_an_extent_in_a_log_holds_the_readers_bounds(lines):
    data = "\n".join(["a=1 b=2 c=3"] * 20 + lines + ["a=1 b=X c=3", ""]).encode()
    found = list(measured(data))
    assert all(low <= first and high >= last for (low, high), (first, last) in found)
    assert data[slice(*found[-1][0])] == b"a=1 b=X c=3"


@pytest.mark.parametrize(
    ("element", "is_a_record"),
    [
        ("<user><a>X</a><b>y</b><c>z</c></user>", True),
        ("<entry><key>a</key><type>b</type><value>X</value></entry>", False),
        ("<tr><td><b>a</b></td><td><i>X</i></td></tr>", False),
        ("<user><a>X</a><b/><c><![CDATA[</user><user>]]></c><d>y</d><e>z</e></user>", False),
    ],
)
def test_elements_in_one_line_are_told_apart_if_each_is_a_record(element, is_a_record):
    data = f"<all>{element * 900}</all>".encode()
    (extent,) = extents_in(data, 0, [data.index(b"X", len(data) // 2)])
    assert extent == (element.encode() if is_a_record else data)


def test_a_value_in_a_long_column_stands_alone_unless_another_column_is_near():
    data = json.dumps({name: {n: f"{name}{n}_" for n in range(4000)} for name in "ab"}).encode()
    assert extents_in(data, 0, [data.index(b"a2000_"), data.index(b"a3999_")]) == [b'"a2000_', data]


VALUES = st.recursive(
    st.text('a"\\{}[],: ', max_size=6) | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("pq"), inner),
    max_leaves=4,
)


@given(st.lists(VALUES, min_size=1, max_size=4), st.integers(0, 99))
def test_no_value_makes_an_object_seem_to_end_early(values, start):
    rows = [{"a": f"first{n}_", "b": values[n % len(values)], "z": f"last{n}_"} for n in range(40)]
    data = json.dumps({"users": rows}).encode()
    (extent,) = extents_in(data, start, [data.index(b"last20_")])
    assert json.dumps(rows[20]).encode() in extent


@pytest.mark.parametrize("members", [{"S": "X"}, {"key": "a", "value": "X"}])
def test_objects_that_may_be_fields_of_one_record_are_not_told_apart(members):
    data = json.dumps([members] * 40).encode()
    assert extents_in(data, 0, [data.index(b"X", len(data) // 2)]) == [data]
