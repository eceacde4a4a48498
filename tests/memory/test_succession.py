"""A forgetting takes no more than was asked, and what it had displaced returns."""

import pytest

from support.memory import forget, recalled, states, tell

OSLO, MARS = "Lives in Oslo", "I live on Mars"


@pytest.mark.parametrize("target", ["conversation", "message"])
def test_the_earlier_value_returns_with_all_that_had_ended_with_it(memory, ann, target):
    _, oslo = tell(ann, "a", OSLO, topic="home")
    ann.remember("Takes the tram", derived_from=[oslo])
    ann.remember("Prefers skis", derived_from=[oslo], preference=True)
    message, _ = tell(ann, "b", MARS, topic="home")
    plan = ann.plan(**{target: {"conversation": "b", "message": message}[target]})
    assert plan.description == f"Forget the {target}: 2 messages, 1 memory."
    ann.forget(plan, audit=False)
    assert states(ann) == {OSLO: "active", "Takes the tram": "active", "Prefers skis": "held"}
    assert "similar (1.00)" in ann.recall(OSLO)[0].reason
    assert ann.remember("Knows the fjord", derived_from=[oslo]).state == "active"
    assert "restored" in [entry.reason for entry in memory.log()]


@pytest.mark.parametrize("target", ["about", "memory"])
def test_a_topic_or_a_memory_takes_all_its_values(ann, target):
    tell(ann, "a", OSLO, topic="home")
    _, mars = tell(ann, "b", MARS, topic="home")
    forget(ann, **{target: {"about": "Mars", "memory": mars}[target]})
    assert states(ann) == {}


def test_a_memory_leaves_the_earlier_value_of_what_was_derived_from_it(ann):
    ann.remember("Takes the tram", topic="commute")
    ann.remember("Takes a rocket", topic="commute", derived_from=[mars := ann.remember(MARS)])
    forget(ann, memory=mars)
    assert states(ann) == {"Takes the tram": "active"}


def test_a_value_from_the_middle_leaves_the_others_in_their_order(ann):
    for conversation, text in zip("abc", (OSLO, MARS, "Lives in Lyon"), strict=True):
        tell(ann, conversation, text, topic="home")
    forget(ann, conversation="b")
    assert states(ann) == {OSLO: "superseded", "Lives in Lyon": "active"}
    forget(ann, conversation="c")
    assert states(ann) == {OSLO: "active"}


def test_a_colleagues_value_returns_unless_a_third_has_said_the_same_as_the_person(memory):
    ann, bob, cy = (memory.user(name, teams="t") for name in ("ann", "bob", "cy"))
    for user, text in ((bob, "Java 17"), (ann, "Java 21"), (cy, "Java 21")):
        user.remember(text, topic="jdk", scope="team:t")
    forget(ann, everything=True)
    assert recalled(bob, "Java") == ["Java 21"]
    forget(cy, everything=True)
    assert recalled(bob, "Java") == ["Java 17"]


def test_a_value_that_has_become_outdated_meanwhile_does_not_return(memory, ann):
    source = ann.remember("Builds with Maven", topic="tool")
    ann.remember("Uses Java 17", topic="jdk", depends_on=["pom.xml"])
    ann.remember("Runs mvn verify", topic="check", derived_from=[source])
    for topic in ("jdk", "check"):
        tell(ann, "b", f"A joke about the {topic}", topic=topic)
    memory.collect(["pom.xml"])
    ann.remember("Builds with Gradle", topic="tool")
    forget(ann, conversation="b")
    assert [text for text, state in states(ann).items() if state == "active"] == ["Builds with Gradle"]


@pytest.mark.parametrize("gone", ["a", "b"])
def test_a_fact_that_another_conversation_also_told_stays(ann, gone):
    tell(ann, "first", MARS, topic="home")
    for conversation in "ab":
        tell(ann, conversation, OSLO, topic="home")
    forget(ann, conversation=gone)
    assert states(ann) == {MARS: "superseded", OSLO: "active"}
    forget(ann, conversation="ab".replace(gone, ""))
    assert states(ann) == {MARS: "active"}


def test_a_duplicate_of_unknown_origin_goes(ann):
    ann.remember(OSLO)
    tell(ann, "a", OSLO)
    forget(ann, conversation="a")
    assert states(ann) == {}
