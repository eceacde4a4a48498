import pytest

from afterdelete.auditor import InputError, Request

from support.people import ID, NAME, audit
from support.snapshots import OTHER, PERSON, Scene, execute
from support.stores import files_store, sqlite_store

pytest.importorskip("sentence_transformers")
SMALL = {"model": "sentence-transformers/all-MiniLM-L6-v2", "threshold": 0.6}


def memories(folder):
    rows = [
        (ID, f"{NAME} is allergic to peanuts."),
        (None, "The user has a peanut allergy."),
        (OTHER, "The user has a peanut allergy."),
        (None, "The user rides a bicycle to work."),
    ]
    script = "create table memories(user_id, body)"
    return sqlite_store(folder / "app.db", script, ("insert into memories values (?, ?)", rows))


def test_a_paraphrase_without_an_owner_asks_for_review_and_another_model_is_refused(tmp_path):
    store = memories(tmp_path)
    assert (
        Scene(tmp_path, {"db": store}, paraphrases=SMALL).file.stat().st_size < 1500
    )  # It has no embedding.
    scene = Scene(tmp_path, {"db": store}, paraphrases=SMALL | {"keep_facts": True})
    execute(store, f"delete from memories where user_id = '{ID}'")
    (finding,) = scene.scan().findings
    assert (finding.kind, finding.status, finding.count, scene.report.verdict) == (
        "paraphrase",
        "review",
        1,
        "pass",
    )
    scene.config["paraphrases"] = {}
    with pytest.raises(InputError, match="another model"):
        scene.scan()


def test_a_text_to_forget_is_compared_without_a_snapshot(tmp_path):
    store = files_store(
        tmp_path, {"notes.txt": "The user rides a bicycle.\nThe user has a peanut allergy.\n"}
    )
    report = audit(
        store, Request(id=PERSON.id, text="Is allergic to peanuts"), {"paraphrases": SMALL}, workers=1
    )
    assert [(f.kind, f.status, f.lines) for f in report.findings] == [("paraphrase", "review", [2])]
    assert report.requests[0].snapshot is None
