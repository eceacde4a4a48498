"""The plans for orders about a day, or about the whole history."""

import time
from datetime import UTC, timedelta, timezone

import pytest

from afterdelete.memory import Intent

from support.memory import opened, said, states, tell


@pytest.fixture
def memory(folder):
    """An order is the name of its target."""
    with opened(folder, classifier=Intent) as memory:
        yield memory


@pytest.fixture
def noon(wait):
    """Of the next day, in UTC."""
    wait(seconds=36 * 3600 - time.time() % (24 * 3600))


@pytest.mark.usefixtures("noon")
@pytest.mark.parametrize(
    ("day", "zone", "left"),
    [
        ("today", UTC, ["I keep goats", "I keep bees"]),
        ("yesterday", UTC, ["I keep goats", "I keep hens"]),
        ("today", timezone(timedelta(hours=2)), ["I keep goats"]),
    ],
)
def test_a_day_goes_from_every_conversation_and_ends_at_the_users_midnight(ann, wait, day, zone, left):
    tell(ann, "a", "I keep goats")
    wait(hours=35)
    tell(ann, "a", "I keep bees")
    wait(hours=10)
    tell(ann, "b", "I keep hens")
    ann.forget(ann.understand(day, "b", timezone=zone), audit=False)
    assert list(states(ann)) == left
    assert [text for text in said(ann, "a") + said(ann, "b") if text != "Noted."] == left


@pytest.mark.usefixtures("noon")
def test_a_day_is_asked_about_if_the_time_zone_is_unknown(ann):
    tell(ann, "a", "I keep bees")
    plan = ann.understand("today", "a")
    assert plan.question
    assert [(len(each.records), "today (UTC)" in each.description) for each in plan.options] == [(3, True)]
    with pytest.raises(ValueError, match="tzinfo"):
        ann.understand("today", "a", timezone="Europe/Berlin")


@pytest.mark.usefixtures("noon")
def test_a_memory_of_that_day_which_none_of_its_messages_told_is_offered(ann):
    tell(ann, "a", "I keep bees")
    ann.remember("Keeps goats")
    narrow, wide = ann.understand("today", "a", timezone=UTC).options
    assert [record.text for record in wide.records if record not in narrow.records] == ["Keeps goats"]


@pytest.mark.parametrize(
    ("choice", "left"), [(0, ["I keep bees", "Keeps goats"]), (1, ["Keeps goats"]), (2, [])]
)
def test_the_history_is_this_conversation_or_all_of_them_or_everything(memory, ann, choice, left):
    tell(ann, "a", "I keep bees")
    tell(ann, "b", "I keep hens")
    ann.remember("Keeps goats")
    ann.forget(ann.understand("history", "b").options[choice], audit=False)
    assert list(states(memory.user("ann"))) == left
