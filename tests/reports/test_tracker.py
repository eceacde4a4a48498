import csv
import io
import re

from hypothesis import given
from hypothesis import strategies as st

from afterdelete.reports import tracker

from support.people import day


def test_each_request_has_a_row_that_excel_reads_as_utf_8(batch):
    data = (batch[1] / "tracker.csv").read_bytes()
    fails, kept, weak = csv.DictReader(io.StringIO(data.decode("utf-8-sig")))
    assert (data[:3], weak["request_id"], weak["deadline"]) == (b"\xef\xbb\xbf", "../弱 <b>", "")
    assert (fails["verdict"], fails["layer_backup"], fails["failing_stores"]) == ("fail", "pass", "crm, logs")
    assert fails["owners"].startswith("'=Sales team")
    assert (kept["days_left"], kept["findings_retained"], kept["last_expiry"]) == ("5", "1", str(day(30)))
    assert all((batch[1] / row["page"]).is_file() for row in (fails, kept, weak))


@given(st.text("=+-@＝;,|\t\r\n\0\u200b \"'a1"), st.integers(-500, 500))
def test_no_cell_is_a_formula_even_if_the_row_is_split_at_another_separator(batch, text, days):
    request = batch[0].requests[0].model_copy(update={"id": text, "days_left": days})
    written = tracker.render(batch[0].model_copy(update={"requests": [request]}), {text: "page"})
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(written), delimiter=separator):
            assert not [cell for cell in row if re.match(r"\s*[=+\-@＝]", cell)]
