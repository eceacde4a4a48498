"""A name in parts, in a frame that pandas has written by column."""

import pandas as pd
import pytest

from support.inspecting import as_file, findings_of, tally_of


def found(rows, given_at, family_at, **options):
    frame = pd.DataFrame({"last_name": "Quill", "city": "Larkham", "first_name": "Omar"}, index=range(rows))
    frame.loc[given_at, "first_name"], frame.loc[family_at, "last_name"] = "Renée", "D'Example"
    tally = tally_of(as_file(frame.to_json(**options).encode()))
    return {(key.kind.value, own.failing) for key, own in findings_of(tally).items()}


@pytest.mark.parametrize("options", [{}, {"indent": 2, "force_ascii": False}])
@pytest.mark.parametrize("rows", [5, 900, pytest.param(70_000, marks=pytest.mark.slow)])
def test_the_parts_of_one_row_are_the_name_however_far_apart(rows, options):
    assert found(rows, rows - 2, rows - 2, **options) == {("name", 1)}
    assert found(rows, rows - 2, rows - 1, **options) == set()


@pytest.mark.parametrize("other", [None, 7, 'The "Q":', "C:\\", '\\":"', "{", "", "Renée-Louise Longer Name"])
def test_the_cells_around_a_part_may_hold_anything(other):
    frame = pd.DataFrame({"last_name": [other] * 2000, "first_name": [other] * 2000}, dtype=object)
    frame.loc[1000] = "D'Example", "Renée"
    tally = tally_of(as_file(frame.to_json().encode()))
    assert [(key.kind.value, own.failing) for key, own in findings_of(tally).items()] == [("name", 1)]
