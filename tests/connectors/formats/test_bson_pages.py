"""The extension lays BSON out exactly as Python does, or leaves it to Python."""

import uuid
from datetime import datetime

import bson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.connectors import Location, fast_path
from afterdelete.connectors.formats.mongo.pages import Page, pages_in, tables_of
from afterdelete.connectors.formats.mongo.values import NATIVE
from afterdelete.connectors.formats.source import Source

pytestmark = pytest.mark.skipif(not fast_path.kernels, reason="The extension is not built")

TEXTS = st.text(
    st.characters(min_codepoint=1, exclude_categories=["Cs"]) | st.sampled_from('"\\\n\b\x1f\x7f')
)
USUAL = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False, allow_infinity=False),
    TEXTS,
    st.uuids(),
    st.datetimes(),
    st.binary(min_size=12, max_size=12).map(bson.ObjectId),
)
NAMES = st.sampled_from(["_id", "a", "b", "", 'é"'])
VALUES = st.recursive(USUAL, lambda inner: st.lists(inner) | st.dictionaries(NAMES, inner), max_leaves=4)
DOCUMENTS = st.lists(st.dictionaries(NAMES, VALUES, min_size=1, max_size=3), min_size=1, max_size=3)
HERE = Location("t")


def encoded(documents):
    return b"".join(bson.encode(own, codec_options=NATIVE) for own in documents)


def is_quick_and_alike(page):
    if quick := page.quick_table(HERE, ()):
        (slow,) = tables_of(HERE, page.documents(), ())
        assert (quick.names, quick.columns) == (list(slow.names), list(slow.columns))
    return bool(quick)


@given(DOCUMENTS)
def test_usual_documents_give_the_same_cells(documents):
    (page,) = pages_in(Source([encoded(documents)]))
    assert is_quick_and_alike(page)


@pytest.mark.parametrize(
    "value",
    [
        *(b"bytes", "a\0b", float("nan"), [0.5] * 32, bson.DatetimeMS(2**62), bson.DatetimeMS(-(2**63))),
        *(bson.DBRef("users", 1), bson.Timestamp(1, 1), dict.fromkeys(map(str, range(129)))),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_unusual_value_is_left_to_python(value):
    (page,) = pages_in(Source([encoded([{"a": 1}, {"a": value}])]))
    assert page.quick_table(HERE, ()) is None


def test_no_change_of_one_byte_makes_them_differ():
    inner = {"a": [1, "é", None], "b": uuid.UUID(int=7), "c": 2.5}
    data = encoded([{"a": True, "b": inner, "c": datetime.fromisoformat("1969-12-31 23:59:59.5"), "d": "x"}])
    changed = (
        data[:at] + bytes([byte]) + data[at + 1 :]
        for at in range(len(data))
        for byte in b"\0\1\2\3\4\n\x12ab\xff"
    )
    outcomes = [is_quick_and_alike(Page(own, [0, len(own)])) for own in changed]
    assert {*outcomes} == {True, False}
