import csv
import io
import json
import math
from datetime import UTC, datetime, timedelta, timezone
from email.utils import format_datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor.rules import text_records, times, values
from afterdelete.connectors import Location
from afterdelete.connectors.formats.records.exports import layout_of

MOMENTS = st.datetimes(datetime(1999, 1, 1), datetime(2030, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001
ROWS = st.lists(
    st.fixed_dictionaries({"id": st.integers().map(str), "note": st.text('a"\n\r,;{}[]\\é 示', max_size=8)}),
    min_size=1,
)


@given(MOMENTS, st.integers(-11 * 60, 12 * 60))
def test_every_spelling_of_a_moment_is_that_moment(moment, offset):
    seconds, local = moment.timestamp(), moment.astimezone(timezone(timedelta(minutes=offset)))
    spellings = [
        *(moment.isoformat(), local.isoformat(), str(local), f"{local:%Y-%m-%d %H:%M:%S %z}"),
        *(f"{moment:%Y-%m-%dT%H:%M:%S.%f}123Z", f"{moment:%Y-%m-%d %H:%M:%S} UTC", f"{moment:%Y%m%d%H%M%S}"),
        *(seconds, int(seconds * 1e3), int(seconds * 1e6), int(seconds * 1e9), seconds * 1e9),
        *(
            f"{moment:%Y-%m-%d %H:%M:%S} +0000 UTC",
            f"{local.isoformat()}[Europe/Berlin]",
            format_datetime(local),
        ),
        seconds / 86_400 + 2_440_587.5,
    ]
    found, unreadable = times.moments([str(each).encode() for each in spellings], UTC)
    assert (found.tolist(), unreadable.any()) == ([pytest.approx(seconds, abs=1)] * len(spellings), False)


@given(st.binary(max_size=30) | st.text("0123456789-:. TZ+e", max_size=30).map(str.encode))
def test_any_cell_is_a_time_or_is_none(cell):
    (moment,), (is_unreadable,) = times.moments([cell], UTC)
    assert math.isnan(moment) if is_unreadable else moment != -math.inf


@pytest.mark.parametrize("period", ["30", 30, "1M", "3 months", "-1d", "1.d", ""])
def test_a_period_without_a_clear_unit_is_refused(period):
    with pytest.raises(ValueError, match="its unit"):
        times.seconds_in(period)


@pytest.mark.parametrize(
    ("cell", "items"),
    [(b'[1, "a"]', [b"1", b"a"]), (b'{1,"a b"}', [b"1", b"a b"]), (b"[]", []), (b"{}", []), (b"[x", [b"[x"])],
)
def test_lists_of_json_and_of_postgresql_are_split(cell, items):
    assert values.items_of(cell) == items


def read(data, size):
    form, chunks = layout_of(data[at : at + size] for at in range(0, len(data), size))
    items = list(text_records.tables_in(Location("f"), form, chunks))
    tables = [item for item in items if not item.is_loose]
    rows = [
        dict(zip(t.names, map(bytes.decode, row), strict=True))
        for t in tables
        for row in zip(*t.columns, strict=True)
    ]
    return rows, sum(bool(item.is_loose and item.keys) for item in items)


@given(ROWS, st.sampled_from(["lines", "list", "objects", ",", ";", "\t"]), st.integers(1, 50))
def test_records_are_the_same_in_any_form_and_any_chunks(rows, form, size):
    if len(form) == 1:
        writer = csv.DictWriter(file := io.StringIO(), ["id", "note"], delimiter=form)
        writer.writeheader()
        writer.writerows(rows)
        text = file.getvalue()
    else:
        each = (json.dumps(row, indent=None if form == "lines" else 1, ensure_ascii=False) for row in rows)
        text = json.dumps(rows, indent=1) if form == "list" else "\n".join(each)
    assert read(text.encode("utf-8-sig"), size) == (rows, 0)


def test_a_record_may_lie_across_chunks_and_a_damaged_one_costs_only_itself():
    lines = [json.dumps({"id": str(number), "note": "x" * 90}) for number in range(2000)]
    lines[900], lines[-1] = lines[900][:40], lines[-1][:9]
    rows, gaps = read("\n".join(lines).encode(), 777)
    assert (len(rows), gaps) == (1998, 2)
    assert read(b"id,note\n1,a\n2,b,c\n3,d", 5) == ([{"id": "1", "note": "a"}, {"id": "3", "note": "d"}], 1)
