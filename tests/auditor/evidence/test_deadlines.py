from dataclasses import replace
from datetime import date

import pytest

from afterdelete.auditor.requests.subjects import deadline
from afterdelete.reports import deadlines

from support.people import SUBJECT, audit, day
from support.stores import files_store


@pytest.mark.parametrize(
    ("received", "regime", "extension", "due"),
    [
        ("2026-01-31", "gdpr", False, "2026-02-28"),
        ("2028-01-31", "gdpr", False, "2028-02-29"),
        ("2026-02-02", "gdpr", False, "2026-03-02"),
        ("2026-01-31", "gdpr", True, "2026-04-30"),
        ("2026-12-15", "gdpr", False, "2027-01-15"),
        ("2026-01-01", "ccpa", False, "2026-02-15"),
        ("2026-01-01", "ccpa", True, "2026-04-01"),
    ],
)
def test_gdpr_counts_calendar_months_and_ccpa_days(received, regime, extension, due):
    assert deadline(date.fromisoformat(received), regime, extension).isoformat() == due


def test_the_report_has_the_days_left_under_the_requests_regime_or_the_configs(tmp_path):
    requests = [
        replace(SUBJECT, request_id="A", received=day(-40)),
        replace(SUBJECT, request_id="B", received=day(-40), regime="gdpr"),
        replace(SUBJECT, request_id="C", received=day(-50), erased=day(-45)),
        replace(SUBJECT, request_id="D"),
    ]
    report = audit(files_store(tmp_path, {"a": "plain"}), requests, {"controller": {"regime": "CCPA"}})
    a, b, c, d = report.requests
    assert [deadlines.time_left(report, request) for request in (a, c, d)] == [
        "5 days left",
        "5 days ago",
        "",
    ]
    assert deadlines.overdue(report) == [b]
