from concurrent.futures import ThreadPoolExecutor

import pytest

from afterdelete.memory import Forgotten, Policy, Refused, packing, recalling

from support.memory import forget, in_files, opened, recalled, states, tell


def test_forbidden_data_and_classes_are_refused_without_being_quoted(folder):
    with opened(folder, policy=Policy(forbidden=["iban", "medical"])) as memory:
        ann = memory.user("ann")
        for text, options in (
            ("IBAN DE89 3704 0044 0532 0130 00", {}),
            ("Has gout", {"sensitivity": "medical"}),
        ):
            with pytest.raises(Refused, match=r"^The policy forbids storing this: (iban|medical)\.$"):
                ann.remember(text, **options)
        assert (ann.memories(), in_files(folder, "DE89")) == ([], [])


def test_a_preference_is_held_until_it_is_confirmed(ann):
    ann.remember("Prefers light mode", topic="theme")
    held = ann.remember("Prefers dark mode", topic="theme", preference=True)
    assert (held.state, recalled(ann, "mode")) == ("held", ["Prefers light mode"])
    assert ann.update(held.id, confirmed=True).sensitivity == "preference"
    assert recalled(ann, "mode") == ["Prefers dark mode"]


def test_a_guess_is_short_lived_and_displaces_nothing_that_is_known(ann, wait):
    ann.remember("Lives in Lyon", topic="home")
    assert ann.remember("Lives in Oslo", topic="home", confidence=0.4).state == "held"
    ann.remember("Maybe owns a cat", confidence=0.4)
    ann.update(ann.remember("Maybe owns a dog", confidence=0.4).id, confirmed=True)
    assert len(recalled(ann, "maybe owns")) == 2
    wait(days=2)
    assert (recalled(ann, "maybe owns"), recalled(ann, "lives")) == (["Maybe owns a dog"], ["Lives in Lyon"])


def test_duplicates_merge_into_the_one_that_lasts_and_look_alikes_do_not(ann):
    guess = ann.remember("Uses the C++ language", confidence=0.4)
    known = ann.remember("uses C++ language.")
    assert (ann.remember("Uses C++ language!").id, known.expires_at) == (known.id, None)
    assert (ann.memory(guess.id).state, ann.memory(guess.id).successor) == ("merged", known.id)
    ann.remember("Uses C# language")
    assert recalled(ann, "C++ language") == ["uses C++ language.", "Uses C# language"]
    assert "reinforced 2×" in ann.recall("C++")[0].reason


def test_a_new_value_supersedes_the_old_one_and_what_was_derived_from_that(ann):
    old = ann.remember("The project uses Java 17", topic="JDK")
    ann.remember("Virtual threads are not available", derived_from=[old])
    new = ann.remember("The project uses Java 21", topic="jdk", derived_from=[old])
    assert (ann.memory(old.id).state, ann.memory(old.id).successor, new.state) == (
        "superseded",
        new.id,
        "active",
    )
    assert recalled(ann, "Java 17 virtual threads") == ["The project uses Java 21"]
    corrected = ann.update(new.id, text="The project uses Java 25")
    assert (ann.memory(new.id).successor, recalled(ann, "Java")) == (
        corrected.id,
        ["The project uses Java 25"],
    )
    with pytest.raises(Forgotten):
        ann.remember("Records are available", derived_from=[old])


def test_one_user_never_gets_anothers_memory_however_many_closer_ones_there_are(memory):
    ann, bob = memory.user("ann", projects="atlas", task="7"), memory.user("bob", teams=["core"], task="7")
    for number in range(30):
        secret = bob.remember(f"deploy key rotation {number}")
    bob.remember("deploy key rotation of the task", scope="task:7")
    bob.remember("deploy key rotation of the team", scope="team:core")
    ann.remember("deploy on Fridays never", scope="project:atlas")
    assert recalled(ann, "deploy key rotation") == ["deploy on Fridays never"]
    assert recalled(memory.user("cy", projects=["atlas"], teams="core"), "deploy key") == [
        "deploy key rotation of the team",
        "deploy on Fridays never",
    ]
    assert recalled(memory.user("ann"), "deploy") == []
    with pytest.raises(PermissionError):
        ann.remember("planted", scope="team:core")
    with pytest.raises(Forgotten):
        ann.remember("copied", derived_from=[secret])
    for call in (ann.memory, ann.update, lambda id: ann.plan(memory=id)):
        with pytest.raises(KeyError):
            call(secret.id)
    with pytest.raises(PermissionError):
        ann.forget(bob.plan(everything=True))


def test_of_conflicting_scopes_the_narrowest_wins_and_says_so(memory):
    ann = memory.user("ann", teams="core")
    memory.user("bob", teams="core").remember("Indentation is by tabs", topic="indent", scope="team:core")
    ann.remember("Four spaces", topic="indent", source="editor settings")
    (found,) = ann.recall("indentation")
    assert (found.record.text, found.record.source) == ("Four spaces", "editor settings")
    assert "overrides team:core" in found.reason


def test_an_exact_word_is_found_where_the_vectors_know_nothing(folder):
    with opened(
        folder, embedder=lambda texts: [[1, 0] if len(text) < 12 else [0, 1] for text in texts]
    ) as memory:
        ann = memory.user("ann")
        for text in (
            "The build failed with ERR_4471",
            "The build failed with ERR_44710",
            "Élodie 在数据动力工作了三年",
            "100% of the builds pass",
        ):
            ann.remember(text)
        assert recalled(ann, "err_4471") == ["The build failed with ERR_4471"]
        assert recalled(ann, "数据动力") == recalled(ann, "élodie") == ["Élodie 在数据动力工作了三年"]
        assert (recalled(ann, "%"), recalled(ann, "")) == ([], [])


def test_recent_and_reinforced_memories_rank_higher_and_the_budget_holds(ann, wait):
    ann.remember("Visited Rome")
    wait(days=200)
    ann.remember("Visited Riga")
    ann.remember("Visited Bern")
    for _ in range(3):
        ann.remember("Visited Riga")
    assert recalled(ann, "visited") == ["Visited Riga", "Visited Bern", "Visited Rome"]
    assert (len(ann.recall("visited", budget=7)), len(ann.recall("visited", limit=1))) == (2, 1)


def test_the_collector_decays_invalidates_and_merges(memory, ann, wait):
    pinned = ann.remember("Builds with Maven", depends_on={"pom.xml": "v1"}, confirmed=True)
    ann.remember("Run mvn verify", derived_from=[pinned], confirmed=True)
    ann.remember("Deploys by hand", depends_on=["runbook"], confirmed=True)
    for text in (
        "likes green tea with honey lemon ginger mint",
        "really likes green tea with honey lemon ginger mint",
    ):
        ann.remember(text, confirmed=True)
    ann.remember("never likes green tea with honey lemon ginger mint", confirmed=True)
    fading = ann.remember("Seems to cycle", confidence=0.8)
    assert memory.collect({"pom.xml": "v1"}) == {"expired": 0, "invalidated": 0, "decayed": 1, "merged": 1}
    for _ in range(2):
        wait(days=45)
        memory.collect()
    assert ann.memory(fading.id).confidence == pytest.approx(0.4)
    wait(days=100)
    assert memory.collect({"pom.xml": "v2"}) == {"expired": 1, "invalidated": 2, "decayed": 1, "merged": 0}
    assert memory.collect(["runbook"])["invalidated"] == 1
    assert [text[:6] for text, state in states(ann).items() if state == "active"] == ["really", "never "]
    assert recalled(ann, "Maven mvn deploys cycle") == []


def test_the_log_has_every_action_and_no_content(memory, wait):
    ann = memory.user("ann", task="ticket-7", actor="support-bot")
    _, fact = tell(ann, "c", "Keeps quokkas", topic="marsupials")
    ann.remember("Keeps quokkas")
    ann.remember("Quokkas are ill", sensitivity="medical")
    ann.recall("quokkas")
    ann.history("c").context(500)
    ann.update(fact.id, pinned=True)
    wait(hours=1)
    memory.purge_expired()
    forget(ann, memory=fact.id)
    log = memory.log()
    assert {entry.action for entry in log} == {
        "WRITE",
        "READ",
        "INJECT",
        "UPDATE",
        "MERGE",
        "EXPIRE",
        "DELETE",
    }
    assert (log[-1].actor, log[-1].task, log[-1].reason, fact.id in log[-1].ids) == (
        "support-bot",
        "ticket-7",
        "forget record",
        True,
    )
    assert not any(word in str(list(map(vars, log))).lower() for word in ("quokka", "marsupial"))
    with pytest.raises(ValueError, match="no description"):
        memory.user("ann", task="find a vet for her quokka")


@pytest.mark.parametrize(
    "read", [lambda user: user.recall("lives"), lambda user: user.history("c").context(500, "lives")]
)
def test_a_value_that_is_superseded_during_a_search_gives_way_to_the_new_one(ann, monkeypatch, read):
    class Overtaken(recalling.Search):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            ann.remember("Lives in Bergen", topic="home")

    ann.remember("Lives in Oslo", topic="home")
    for module in (recalling, packing):
        monkeypatch.setattr(module, "Search", Overtaken)
    (found,) = read(ann)
    assert "Bergen" in (found.content if hasattr(found, "content") else found.record.text)


def test_threads_share_one_memory(memory):
    def work(number):
        user = memory.user(f"user-{number % 4}")
        tell(user, "c", f"fact number {number}", topic="only")
        return recalled(user, "fact")

    with ThreadPoolExecutor(4) as pool:
        assert {len(found) for found in pool.map(work, range(40))} == {1}


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda user: user.remember("x", derived_from="12"), "Name a record"),
        (lambda user: user.remember("x", pinned="yes"), "True or False"),
        (lambda user: user.remember("x", confidence="high"), "A confidence"),
        (lambda user: user.plan(message=True), "Name a record"),
        (lambda user: user.plan(conversation=5), "is a string"),
        (lambda user: user.recall(None), "takes a string"),
        (lambda _: Policy(half_life=None), "timedelta"),
        (lambda _: Policy(accepted_gaps=["damaged"]), "takes image"),
    ],
)
def test_a_wrong_argument_is_told(ann, act, cause):
    with pytest.raises(ValueError, match=cause):
        act(ann)
