"""The words and shapes for a check's figures."""

import math
from typing import NamedTuple

from afterdelete.reports.model import Ages, Point, Report, RuleResult, Verdict
from afterdelete.reports.vocabulary import counted, day


class Terms(NamedTuple):
    title: str
    #: What the figure counts.
    figure: str
    demand: str


RULES = {
    "retention": Terms("Retention", "expired", "A record is deleted when its time to live ends."),
    "soft_delete": Terms(
        "Soft deletes",
        "past their grace period",
        "A record that is marked as deleted is really deleted after a grace period.",
    ),
    "orphans": Terms("Orphans", "orphaned", "A record does not outlive its source or its owner."),
    "erasability": Terms(
        "Erasability",
        "can be erased on request",
        "A record says whose it is and where it came from, so that a request can reach it.",
    ),
    "leaks": Terms(
        "Leaks between users", "under the wrong owner", "A record has the same owner as its source."
    ),
    "deletion_log": Terms(
        "Deletion log",
        "at fault",
        "The log says who deleted what and when, holds no content, and each deletion happened.",
    ),
    "forbidden": Terms(
        "Forbidden data", "with forbidden data", "No record holds the kinds of data that the rule forbids."
    ),
    "staleness": Terms("Staleness", "stale", "A record that is in use is recent enough."),
    "contradictions": Terms(
        "Contradictions", "with several values", "An owner has one current value for each topic."
    ),
    "provenance": Terms("Provenance", "have a source", "A record that is in use says where it came from."),
    "time_to_invalidate": Terms(
        "Time to invalidate", "", "A record is invalidated soon after its source changes."
    ),
}
_UNITS = (("year", 365 * 86_400), ("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))
_SHORT = {"year": "y", "day": "d", "hour": "h", "minute": "min", "second": "s"}
SHOWN_POINTS = 30


def period(seconds: float, short: bool = False) -> str:
    unit, size = next((pair for pair in _UNITS if seconds >= pair[1]), _UNITS[-1])
    number = f"{seconds / size:,.1f}".removesuffix(".0")
    return f"{number}\u00a0{_SHORT[unit]}" if short else f"{number} {unit}{'s' * (number != '1')}"


def _share(share: float) -> str:
    """Never rounded to none or to all."""
    shown = min(max(share, 0.0001), 0.9999) if 0 < share < 1 else share
    return f"{shown * 100:.2f}".rstrip("0").rstrip(".") + "%"


def amount(rule: RuleResult, value: float | None) -> str:
    if value is None:
        return "not measured"
    return {"records": f"{value:,.0f}", "share": _share(value), "seconds": period(value)}[rule.unit]


def figure(rule: RuleResult) -> str:
    if rule.figure is None:
        return "Not measured"
    if rule.unit == "seconds":
        whose = "at the longest" if rule.percentile in (None, 100) else f"for {rule.percentile:g}% of records"
        return f"{amount(rule, rule.figure)} {whose}"
    topics = " of topics" if rule.unit == "share" else " topic" + "s" * (rule.figure != 1)
    return f"{amount(rule, rule.figure)}{topics * (rule.kind == 'contradictions')} {RULES[rule.kind].figure}"


def threshold(rule: RuleResult) -> str:
    if rule.unit != "seconds" and rule.threshold == rule.is_minimum:
        return "all records" if rule.is_minimum else "none allowed"
    return f"{'at least' if rule.is_minimum else 'at most'} {amount(rule, rule.threshold)}"


def change(rule: RuleResult) -> str:
    if not rule.trend:
        return "First run"
    last = rule.trend[-1]
    return f"{'Also' if last.figure == rule.figure else 'Was'} {amount(rule, last.figure)} on {day(last.at)}"


def headline(report: Report) -> str:
    rules = counted(len(report.rules), "rule")
    failed, unsure = (sum(r.verdict is v for r in report.rules) for v in (Verdict.FAIL, Verdict.INCOMPLETE))
    if len(report.rules) == 1:
        return f"The rule {'is broken' if failed else 'could not be checked in full' if unsure else 'holds'}."
    if failed:
        more = f", and {unsure:,} more could not be checked in full" * bool(unsure)
        return f"{failed:,} of {rules} {'is' if failed == 1 else 'are'} broken{more}."
    return f"{unsure:,} of {rules} could not be checked in full." if unsure else f"All {rules} hold."


class Bar(NamedTuple):
    label: str
    records: int
    #: In per cent of the highest.
    height: float
    is_late: bool


def bars(ages: Ages) -> list[Bar]:
    half, edges = len(ages.counts) // 2, [period(abs(edge), short=True) for edge in ages.edges]
    if ages.limit is None:
        labels = [
            f"over {edges[0]}",
            *(f"up to {e}" for e in edges[: half - 1] + edges[half:]),
            f"over {edges[-1]}",
        ]
    else:
        labels = [*(f"up to {edge}" for edge in edges), f"over {edges[-1]}"]
    return [
        Bar(label, count, 100 * count / max(*ages.counts, 1), position >= half)
        for position, (label, count) in enumerate(zip(labels, ages.counts, strict=False))
    ]


class Gauge(NamedTuple):
    """In per cent of its length."""

    filled: float
    mark: float


def gauge(rule: RuleResult) -> Gauge:
    value = rule.figure or 0
    end = 1 if rule.is_minimum else 1.25 * max(value, rule.threshold) or 1
    return Gauge(100 * value / end, 100 * rule.threshold / end)


class Curve(NamedTuple):
    """In per cent of its width, and of its height from the top."""

    dots: list[tuple[float, float, Point]]
    threshold: float


def curve(rule: RuleResult, report: Report) -> Curve:
    """A run that measured nothing is a dot on the threshold."""
    now = Point(at=report.started_at, figure=rule.figure, verdict=rule.verdict)
    points = [*rule.trend, now][-SHOWN_POINTS:]
    values = [rule.threshold if p.figure is None or not math.isfinite(p.figure) else p.figure for p in points]
    low = min(*values, rule.threshold) if rule.is_minimum else 0
    span = max(*values, rule.threshold) - low or 1

    def height(value: float) -> float:
        return round(90 - 80 * (value - low) / span, 1)

    step = 96 / max(len(points) - 1, 1)
    dots = [
        (round(2 + n * step, 1), height(v), p) for n, (v, p) in enumerate(zip(values, points, strict=True))
    ]
    return Curve(dots, height(rule.threshold))
