from datetime import date

import pytest

from support.people import EMAIL


def table(*cells, title="received"):
    return f"email,{title}\n" + "".join(f'{EMAIL},"{cell}"\n' for cell in cells)


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-01",
        "2026/3/1",
        "20260301",
        "2026-03-01 14:30:00.123456+00:00",
        "2026-03-02T00:30:00+01:00",
        "2026-02-28 18:00 PST",
        "Mon Mar 02 2026 00:30:00 GMT+0100 (Central European Standard Time)",
        "1 March 2026",
        "March 1st, 2026",
        "01-Mar-26",
        "1. März 2026",
        "1er mars 2026",
        "1 de marzo de 2026",
        "2026年3月1日",
        "01.03.2026",
        "1.3.26 14:30",
        "46082",
        "46082.75",
        "1772366400",
    ],
)
def test_a_date_is_read_as_its_day_in_utc(intake, cell):
    assert intake.load(table(cell)).each[0].received == date(2026, 3, 1)


@pytest.mark.parametrize(
    "cell", ["March 2026", "1 March", "31/02/2026", "2026-13-01", "7", "2026-03-01 9:00 IST"]
)
def test_what_is_no_whole_date_is_refused(intake, cell):
    assert "row 2, `received`" in intake.refusal(table(cell))


@pytest.mark.parametrize("others", [[], ["2026-01-13"], ["13.01.2026"], ["13/01/2026", "01/13/2026"]])
def test_an_ambiguous_date_is_refused(intake, others):
    message = intake.refusal(table("01/02/2026", *others, title="Date received"))
    assert "row 2, column 2 (`received`): this date is ambiguous" in message
    assert "date_order" in message


@pytest.mark.parametrize(
    ("other", "order", "day"),
    [("13/01/2026", "dmy", date(2026, 2, 1)), ("1/13/2026", "mdy", date(2026, 1, 2))],
)
def test_another_date_or_the_config_settles_the_order(intake, other, order, day):
    inferred, told = (
        intake.load(table("01/02/2026", other)),
        intake.load(table("01/02/2026"), date_order=order),
    )
    assert (inferred.each[0].received, len(inferred.assumptions)) == (day, 1)
    assert (told.each[0].received, told.assumptions) == (day, [])


def test_a_date_that_contradicts_the_config_is_refused(intake):
    assert "does not fit `date_order`" in intake.refusal(table("13/01/2026"), date_order="mdy")


def test_a_request_has_the_earliest_dates_of_its_rows(intake):
    (subject,) = intake.load(
        "request_id,id,Date received,Erased on,Regulation,Extended\n"
        "R1,7,2026-03-02,2026-03-20,CPRA,yes\nR1,8,2026-03-01,2026-03-25,,no\nR1,9,,pending,,"
    ).each
    assert (subject.received, subject.erased) == (date(2026, 3, 1), date(2026, 3, 20))
    assert (subject.regime, subject.extension) == ("ccpa", True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,received,erased\n7,2026-03-02,2026-03-01", "row 2, `erased`: this date is before"),
        ("id,erased\n7,2999-01-01", "row 2, `erased`: this date is in the future"),
        ("id,regime\n7,lgpd", "row 2, `regime`: write gdpr or ccpa"),
        ("request_id,id,regime\nR,7,gdpr\nR,8,ccpa", "row 3, `regime`: this request has two regimes"),
        ("id,extension\n7,maybe", "row 2, `extension`: write yes or no"),
    ],
)
def test_wrong_particulars_are_refused(intake, content, message):
    assert message in intake.refusal(content)


def test_under_a_title_that_is_not_ours_an_odd_value_is_reported_instead(intake):
    subjects = intake.load("id,Jurisdiction\n7,Brazil")
    assert subjects.each[0].regime == ""
    assert "column 2 (`regime`)" in subjects.assumptions[0]
