import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.reports import places, sections
from afterdelete.reports.model import Status

from support.reports import alone

pytestmark = pytest.mark.slow


def placed(report, store, *changes):
    plain = next(f for f in report.findings if f.store == store and f.status == "fail" and f.depth == "live")
    blank = {"row_keys": [], "lines": [], "count": 1}
    return places.places_of([plain.model_copy(update=blank | change) for change in changes], report.stores)


def test_a_tables_columns_are_one_place_and_so_is_a_series_of_backups(estate):
    section = sections.whole(alone(estate[0], "LATE"))
    assert section.counts[0] == "31 findings"
    assert places.counts(section) == ["9 failing places", "1 to review", "1 retained", "1 gap"]


def test_an_objects_versions_are_one_place_that_says_when_only_old_ones_hold_the_person(estate):
    old = [{"location": f"a.csv (version {v}) › email", "depth": "history"} for v in ("x", "y")]
    (only,) = placed(estate[0], "logs", *old)
    (also,) = placed(estate[0], "logs", *old, {"location": "a.csv (version z) › email"})
    assert (only.names, only.description, also.description) == (
        ["a.csv"],
        ["Only in 2 old versions."],
        ["Also in 2 old versions."],
    )


def test_a_log_is_one_place_for_all_tables_and_apart_from_their_rows(estate):
    log = [{"location": f"{t} › log › email", "depth": "history", "what": "The log."} for t in ("a", "b")]
    found = placed(
        estate[0], "shop", *log, {"location": "a › email"}, {"location": "t1 › x"}, {"location": "t2 › x"}
    )
    assert [(p.names, p.description) for p in found] == [
        (["a"], []),
        (["t1"], []),
        (["t2"], []),
        (["a", "b"], ["The log."]),
    ]


@pytest.mark.parametrize(
    ("first", "second", "records"),
    [
        ({"row_keys": ["1"]}, {"row_keys": ["1"], "kind": "linked_row"}, "1"),
        ({"row_keys": ["1"]}, {"row_keys": ["2"]}, "2"),
        ({"count": 3}, {"count": 2}, "at least 3"),
        ({"row_keys": ["1", "2"], "more_to_review": 1}, {"row_keys": ["1"]}, "at least 1"),
        ({"row_keys": ["1"]}, {"row_keys": ["1"], "request": "other"}, "2"),
        ({"row_keys": ["1"]}, {"row_keys": ["2"], "status": Status.REVIEW}, "1"),
    ],
)
def test_a_record_with_two_findings_counts_once(estate, first, second, records):
    (place,) = placed(estate[0], "shop", {"location": "t › a"} | first, {"location": "t › b"} | second)
    assert place.records == records


@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "location": st.lists(st.sampled_from(["a", "1", " › ", " (version v)", "*"])).map("".join),
                "depth": st.sampled_from(["live", "history", "remnant"]),
                "status": st.sampled_from(Status),
            }
        )
    ),
    st.sampled_from(["shop", "logs"]),
)
def test_each_finding_is_in_one_place_and_no_place_looks_milder_than_it_is(estate, changes, store):
    found = placed(estate[0], store, *changes)
    assert sum(len(place.findings) for place in found) == len(changes)
    for place in found:
        statuses = sorted(set(place.distinct("status")), key=list(Status).index)
        assert [place.first.status, *place.besides] == statuses


def test_a_command_that_all_remedies_share_is_shown_once(estate):
    command = ["afterdelete remedy --out scripts/"]
    shop = [f.model_copy(update={"steps": command}) for f in estate[0].findings if f.store == "shop"]
    remedies = places.remedies_of(shop)
    assert (remedies.commands, len(remedies.each) > 1) == (tuple(command), True)
    assert [remedy.commands for remedy in remedies.each if remedy.commands] == []
