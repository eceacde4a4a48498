import pytest

from afterdelete.auditor import Request
from afterdelete.reports import html, reply, sections, vocabulary

from support.people import audit, day
from support.stores import files_store


def letters(report):
    return [" ".join(reply.draft(report, *pair)) for pair in sections.by_request(report)]


def checks(report):
    return [" ".join(reply.checks(report, *pair)) for pair in sections.by_request(report)]


def test_the_reply_confirms_the_erasure_only_after_a_whole_pass(batch):
    fails, kept, weak = letters(batch[0])
    assert ["We erased your data" in text for text in (fails, kept, weak)] == [False, True, False]
    assert ["supervisory authority" in text for text in (kept, weak)] == [False, True]
    assert "cannot yet confirm" in letters(batch[0].model_copy(update={"stores_left_out": ["other"]}))[1]


def test_the_reply_names_the_request_and_what_is_kept_and_leaves_doubts_to_its_sender(batch):
    kept = letters(batch[0])[1]
    for expected in (
        "(reference KEPT)",
        "which hold your email address: Your invoices.",
        "31 December 2099",
        f"such as your email address. The last of them is due to be deleted by {vocabulary.day(day(30))}",
        "Newsletter service",
    ):
        assert expected in kept
    assert all(
        doubt in checks(batch[0])[1] and doubt not in kept for doubt in ("1 accepted gap", "parts of logs")
    )


@pytest.mark.parametrize(
    ("days_left", "erased", "expected"),
    [(5, 0, ""), (-5, 0, "We should have dealt with it by"), (-5, -9, "[If this is your first reply")],
)
def test_the_reply_owns_up_to_a_delay(batch, days_left, erased, expected):
    dates = {"deadline": day(days_left), "days_left": days_left, "erased": day(erased)}
    (letter,) = letters(
        batch[0].model_copy(update={"requests": [batch[0].requests[1].model_copy(update=dates)]})
    )
    assert (expected in letter, "sorry" in letter) == (True, bool(expected))


@pytest.mark.slow
def test_a_rows_number_is_no_reference_also_on_pages_that_are_rendered_once(batch):
    requests = [batch[0].requests[1].model_copy(update={"id": id}) for id in ("A", "row-2", "B", "row-4")]
    pages = html.Pages(batch[0].model_copy(update={"requests": requests, "findings": [], "gaps": []}))
    for request, page in zip(requests, (data.decode() for _, data in pages.each_request()), strict=True):
        assert f"<h1>Erasure audit of request {request.id}</h1>" in page
        assert ("(reference " in page, f"(reference {request.id})" in page) == (len(request.id) == 1,) * 2


@pytest.mark.slow
def test_the_reply_does_not_deny_retained_data_that_matched_only_weakly(tmp_path):
    exemption = {"store": "s", "path": "a", "basis": "Tax", "approver": "CFO", "until": day(1)}
    request = Request(email="bo@example.org", id="4207")
    report = audit(files_store(tmp_path, {"a": "4207"}), request, {"exemptions": [exemption]})
    assert "apart from what we explain below" in letters(report)[0]
    assert "only a short or shared identifier" in checks(report)[0]
