"""What the page, the terminal and Markdown all have to say."""

import html as markup
import re
from datetime import timedelta

import pytest
from rich.console import Console

from afterdelete.reports import deadlines, html, markdown, reply, sections, terminal, vocabulary, wording
from afterdelete.reports.model import Event, History, Status, Verdict
from afterdelete.reports.problems import problems_of

from support.people import day
from support.reports import alone, messages


def renderings(report):
    console = Console(width=120)
    with console.capture() as printed:
        terminal.print_report(console, report)
    page = markup.unescape(re.sub("<[^>]*>", "", html.Pages(report).front()))
    return [
        " ".join(text.split()) for text in (page, printed.get(), markdown.render(report, problems_of(report)))
    ]


def history(report, request, *verdicts):
    """A run a day, of which the last is this one."""
    events = [
        Event(
            run=run,
            at=report.started_at - timedelta(len(verdicts) - run),
            verdict=verdict,
            came_back=verdict == "fail" and run > 1,
        )
        for run, verdict in enumerate(verdicts, 1)
    ]
    rest = {"digest": "", "came_back": [], "new": [], "fixed": [], "timelines": {request: events}}
    return History(run=len(verdicts), previous_run_at=report.started_at - timedelta(1), **rest)


@pytest.mark.slow
def test_each_shows_the_commands_with_their_ids_and_no_bare_star(estate):
    report = alone(estate[0], "LATE")
    (doubtful,), (gap,) = sections.whole(report).having("review"), report.gaps
    assert gap.location == "*"
    for text in renderings(report):
        assert f'afterdelete dismiss {doubtful.id} --reason "..."' in text
        assert f'afterdelete accept {gap.id} --reason "..."' in text
        assert ("(top folder)" in text, ": *:" in text, "[[" in text, "overdue" in text) == (
            True,
            False,
            False,
            True,
        )


@pytest.mark.slow
def test_no_command_is_offered_for_a_gap_that_cannot_be_accepted_or_already_is(batch):
    assert {(gap.reason, bool(gap.accepted)) for gap in batch[0].gaps} == {
        ("weak_identifiers", False),
        ("unsupported", True),
    }
    assert ["afterdelete accept" in text for text in renderings(batch[0])] == [False] * 3


@pytest.mark.slow
def test_pictures_are_counted_beside_the_verdict(batch):
    read = batch[0].stores[0].read.model_copy(update={"pictures": 400})
    report = batch[0].model_copy(
        update={"stores": [s.model_copy(update={"read": read}) for s in batch[0].stores]}
    )
    note = "1,200 pictures were read for text only. Faces are not recognised."
    page, printed, summary = renderings(report)
    assert note in page.partition("What has to happen")[0]
    assert note in printed.partition("Verdict: ")[2]
    assert note in summary.partition("| Layer")[0]
    assert ["picture" in text for text in renderings(batch[0])] == [False] * 3


@pytest.mark.slow
def test_a_namesake_that_the_audit_ruled_out_is_explained_and_holds_nothing_up(batch):
    report, why = alone(batch[0], "KEPT"), "The record has another person's email address and id."
    changes = {"status": Status.DISMISSED, "remedy": why, "request": "KEPT", "dismiss_with": None}
    report = report.model_copy(
        update={"findings": [batch[0].findings[0].model_copy(update=changes)], "gaps": []}
    )
    page = renderings(report)[0]
    assert (why in page, "Steps for the engineer" in page, "afterdelete dismiss" in page) == (
        True,
        False,
        False,
    )
    assert (messages(report), reply.is_final(report, *next(sections.by_request(report)))) == ([], True)


@pytest.mark.parametrize(
    ("verdict", "erased", "runs", "is_overdue"),
    [
        ("fail", -9, [], True),
        ("fail", -9, ["pass", "fail"], True),
        ("pass", -9, [], False),
        ("pass", None, [], True),
        ("pass", 0, ["fail", "pass"], True),
        ("pass", -2, ["pass", "incomplete", "pass"], False),
        ("incomplete", -9, [], True),
        ("incomplete", -9, ["pass", "incomplete"], False),
        ("incomplete", -9, ["pass", "fail", "incomplete"], True),
    ],
)
def test_a_request_past_its_deadline_is_overdue_until_its_erasure_is_confirmed(
    batch, verdict, erased, runs, is_overdue
):
    dates = {"deadline": day(-5), "days_left": -5, "erased": None if erased is None else day(erased)}
    request = batch[0].requests[0].model_copy(update=dates | {"verdict": Verdict(verdict)})
    report = batch[0].model_copy(update={"history": history(batch[0], request.id, *runs) if runs else None})
    assert deadlines.is_overdue(report, request) is is_overdue
    assert deadlines.time_left(report, request) == f"5 days {'overdue' if is_overdue else 'ago'}"


def test_data_came_back_between_two_audits_and_not_on_a_day(batch):
    when = wording.came_back_when(history(batch[0], "R", "pass", "fail"), "R")
    assert when == f"between the audits of {vocabulary.day(day(-1))} and {vocabulary.day(day(0))}"
