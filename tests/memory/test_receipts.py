"""A receipt says no more than is true."""

import base64
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage

from afterdelete.auditor import drill
from afterdelete.auditor.requests.request import identifiers_of
from afterdelete.memory import Policy, change
from afterdelete.memory.reach import Target
from afterdelete.memory.sought import request_for

from support.memory import config_of, in_files, opened, recalled, said, scanned, sql, tell
from support.pictures import picture, saved

JOB = "我换工作了，新公司是数据动力"
LONG = "On the ninth of May my neighbour and I carried a green piano up to the attic of the old mill"


def found(receipt):
    return {(f.status, f.kind, f.location, f.depth) for f in receipt.report.findings}


@pytest.mark.slow
def test_a_receipt_tells_of_remnants_until_they_are_compacted_and_spares_the_same_words_elsewhere(
    memory, ann, folder, tmp_path
):
    bob = memory.user("bob")
    for user, conversation in ((ann, "gone"), (ann, "kept"), (bob, "gone")):
        tell(user, conversation, LONG, scope="user", topic=conversation)
    _, job = tell(ann, "gone", JOB)
    ((vector,),) = sql(folder, "select vector from memory_records where id = ?", job.id)
    with closing(sqlite3.connect(folder / "memory.db", isolation_level=None)) as db:
        db.execute("pragma secure_delete = off")
        db.executescript(
            f"create table t as select vector from memory_records where id = {job.id}; drop table t"
        )
    receipt = ann.forget(ann.plan(conversation="gone"))
    assert (recalled(ann, JOB), receipt.passed, receipt.has_remnants) == ([], False, True)
    assert "remnants until compact()" in str(receipt)
    assert {kind for status, kind, *_ in found(receipt) if status == "fail"} == {"vector"}
    memory.compact()
    receipt = receipt.recheck(tmp_path / "evidence")
    assert (receipt.passed, receipt.needs_review, receipt.report.gaps) == (True, True, [])
    assert (recalled(ann, "piano"), recalled(bob, "piano"), said(bob, "gone")[0]) == ([LONG], [LONG], LONG)
    assert (
        in_files(folder, "数据动力") + in_files(folder, vector) + in_files(tmp_path / "evidence", "数据动力")
        == []
    )
    assert "数据" not in f"{receipt} {receipt!r}"


def test_a_receipt_fails_if_a_record_was_not_erased(ann, monkeypatch):
    tell(ann, "c", JOB)
    monkeypatch.setattr(change.Change, "delete", lambda *_: None)
    receipt = ann.forget(ann.plan(conversation="c"))
    assert (receipt.passed, "still finds live data" in str(receipt)) == (False, True)


@pytest.mark.parametrize(
    ("copying", "place"),
    [
        ("create table cache as select vector from memory_records", "cache › vector"),
        ("vacuum into '{}/memory.db.bak'", "memory.db.bak › memory_records › text"),
    ],
)
def test_a_receipt_fails_on_a_copy_of_the_vector_or_of_the_database(ann, folder, copying, place):
    tell(ann, "c", "I keep bees on the roof")
    sql(folder, copying.format(folder))
    receipt = ann.forget(ann.plan(conversation="c"), compact=True)
    assert (receipt.passed, place in {location for _, _, location, _ in found(receipt)}) == (False, True)


def test_text_in_place_of_a_vector_is_searched(ann, folder):
    tell(ann, "c", "I keep bees")
    sql(folder, "update memory_records set vector = ? where kind = 'memory'", b"purple walrus".ljust(256))
    assert scanned(folder, ["purple walrus"]).verdict == "fail"


@pytest.mark.parametrize(
    ("owner", "told", "mention"),
    [
        ("ann@example.org", "Hello there", "Send the minutes to ann@example.org"),
        ("ann", "Write to ann.example@example.org", "Her address is ann.example@example.org, I think"),
        ("ann", "Post it to 12 Quillton Road, please", "She has moved out of 12 Quillton Road"),
        ("ann", "Ring me on +44 20 7946 0123", "Try +442079460123"),
        ("user-48151623", "Hello there", "Ask user-48151623 about it"),
    ],
)
def test_what_another_user_has_of_the_person_stays_and_asks_for_review(memory, owner, told, mention):
    ann, bob = memory.user(owner), memory.user("bob")
    tell(ann, "c", told)
    bob.history("c").add_user_message(mention)
    receipt = ann.forget(ann.plan(everything=True), compact=True)
    assert (receipt.passed, receipt.needs_review, said(bob, "c")) == (True, True, [mention])
    assert {(status, location) for status, _, location, _ in found(receipt)} == {
        ("review", "memory_records › text")
    }
    assert "no trace" not in str(receipt)


@given(
    st.lists(st.sampled_from([*"Aé数1 .@+-(/:,\n_'", "Ann", "0207946", "e5", "x.org"]), max_size=30).map(
        "".join
    )
)
def test_whatever_a_user_has_said_makes_a_request_that_the_audit_takes(text):
    row = SimpleNamespace(
        key="k-1", kind="message", owner="ann", source="human", text=text, payload={}, namespace=None
    )
    assert identifiers_of(request_for([row], Target("ann", is_all=True)), 0, "")


def test_a_short_id_takes_nobody_else_out_of_the_log(memory):
    for name in ("1", "user-1", "11"):
        tell(memory.user(name), "c", f"Bought {name} for 1 euro")
    receipt = (ann := memory.user("1")).forget(ann.plan(everything=True), compact=True)
    assert receipt.passed
    assert {entry.actor for entry in memory.log()} == {"user-1", "11", "forgotten"}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "is_declared"), [("id", True), ("email", False)])
def test_the_memory_passes_the_drill(memory, folder, name, is_declared):
    def plant(person):
        user = memory.user(person[name], teams="all", task="ticket-7")
        tell(user, "first", f"I am {person['name']}, write to {person['email']} or ring {person['phone']}")
        tell(user, "second", f"My customer number is {person['id']}", scope="team:all")
        user.recall("customer number")
        user.history("first").context(500)
        user.forget(user.plan(memory=user.remember("Owns a unicycle")), audit=False)

    def erase(person):
        user = memory.user(person[name])
        assert user.forget(user.plan(everything=True), compact=True).passed

    ids = ["memory_records.owner", "memory_log.actor"] * is_declared
    report = drill(config_of(folder, id_fields=ids), plant=plant, erase=erase, depth="remnant")
    assert (report.verdict, report.findings, report.gaps) == ("pass", [], [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("is_whole", "accepted", "passed"), [(True, (), True), (False, (), False), (False, ["image"], True)]
)
def test_a_picture_is_read_and_a_broken_one_is_a_gap_unless_accepted(folder, is_whole, accepted, passed):
    data = saved(picture("Opening hours", "Monday to Friday"))
    block = {"type": "image", "base64": base64.b64encode(data if is_whole else data[:900]).decode()}
    with opened(folder, policy=Policy(accepted_gaps=accepted)) as memory:
        for name in ("bob", "ann"):
            user = memory.user(name)
            user.history("c").add(HumanMessage([block | {"mime_type": "image/png"}]))
        receipt = user.forget(user.plan(conversation="c"), compact=True)
    assert (receipt.passed, "gap: image in records" in str(receipt)) == (passed, not is_whole)
