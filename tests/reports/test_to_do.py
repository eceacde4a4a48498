import pytest

from afterdelete.reports import vocabulary
from afterdelete.reports.model import Drill, Loss, Refusal, Status

from support.people import day
from support.reports import alone, messages

pytestmark = pytest.mark.slow
OLD = {"location": "t (version v) › email", "depth": "history"}
BACKUP = {"store": "dumps", "made": day(-3)}


def with_only(estate, changes, **others):
    report = alone(estate[0], "SOON")
    finding = report.findings[0].model_copy(update={"location": "t › email"} | changes)
    return report.model_copy(update={"findings": [finding], "gaps": [], **others})


def test_a_message_says_which_request_which_store_what_to_do_and_by_when(estate):
    shop, logs, dumps = messages(alone(estate[0], "LATE"))
    assert shop == (
        "Erasure request LATE, store shop: Erase the person's data (email address, name and phone number) "
        "from customers, newsletter_subscriptions and support_conversations. Purge what is left of deleted "
        "records in carts: the store's files still hold the person's data (id). "
        "`afterdelete remedy` writes a script for what fails. "
        f"The deadline passed on {vocabulary.day(day(-10))}."
    )
    assert "Check whether the matches in notes.txt are the person's" in logs
    assert "Close 1 gap: the audit could not check all of (top folder) (unreadable data)." in logs
    assert ("Declare how long backups are kept" in dumps, "remedy" in dumps) == (True, False)


def test_a_batchs_message_names_only_the_requests_that_the_store_holds_up(estate):
    openings = [message.partition(":")[0] for message in messages(estate[0])]
    assert (openings[0], openings[2]) == (
        "Erasure requests SOON and LATE, store shop",
        "Erasure request LATE, store dumps",
    )


@pytest.mark.parametrize(
    ("changes", "start"),
    [
        ({"depth": "remnant"}, "Purge what is left of deleted records in t: the store's files"),
        (
            {"depth": "history", "what": "A log."},
            "Purge what is left of deleted records in t: the store's logs",
        ),
        (
            {"what": "A materialized view, which keeps."},
            "Erase the person's data (email address) from t (a materialized view).",
        ),
        ({"kind": "vector"}, "Erase the person's data (embeddings)"),
        (
            {"store": "logs"},
            "Remove the person's data (email address) from t, and keep what is other people's.",
        ),
        ({"status": Status.REVIEW, "depth": "remnant"}, "Check whether"),
        (
            {"refusals": [Refusal.EXEMPTION_ENDED]},
            "Erase the person's data (email address) from t, where the exemption",
        ),
        (OLD, "Delete the old versions of t for good"),
        (
            OLD | {"refusals": [Refusal.EXPIRY_UNKNOWN]},
            "Delete the old versions of t, or give them an expiry",
        ),
        (BACKUP, "Replace t with a backup without"),
        (BACKUP | {"refusals": [Refusal.OVERDUE]}, "Delete t, which should have expired"),
        (BACKUP | {"refusals": [Refusal.MADE_AFTER_ERASURE]}, "Replace t, backed up after the erasure"),
        (BACKUP | {"kind": "not_read"}, "Search or delete t"),
        (BACKUP | {"legal_hold": True}, "Wait for the lock on t"),
    ],
)
def test_what_is_asked_for_follows_from_the_finding(estate, changes, start):
    (message,) = messages(with_only(estate, changes))
    assert message.partition(": ")[2].startswith(start)


@pytest.mark.parametrize("status", [Status.RETAINED, Status.EXPIRING, Status.DISMISSED])
def test_what_is_excused_needs_nothing_done_unless_the_audit_is_strict(estate, status):
    assert messages(with_only(estate, {"status": status})) == []
    strict = messages(with_only(estate, {"status": status}, strict=True))
    assert ["a strict audit" in message for message in strict] == [True] * (status is not Status.DISMISSED)


def test_a_drill_asks_for_changes_to_the_routine(estate):
    drill = Drill(
        enforced_depth="live", losses=[Loss(store="shop", location="u › a", kind="email", before=1, after=0)]
    )
    (message,) = messages(with_only(estate, {}, drill=drill))
    assert message.endswith(
        "store shop: Stop the deletion routine from deleting other people's data, as it did in u. "
        "Extend the deletion routine: it left the person's data (email address) in t."
    )
