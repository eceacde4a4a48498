"""Each rule's figures in earlier runs. They are kept under --state, or else in the last report."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.evidence.stored_reports import load_report
from afterdelete.auditor.state.interface import State
from afterdelete.reports.drafts import write_atomically
from afterdelete.reports.file_names import TREND
from afterdelete.reports.model import Point, Report, RuleResult

FILE = "checks.json"
MOST_POINTS = 365


class _StoredTrend(BaseModel):
    format_version: Literal[1] = 1
    #: By a rule's definition, the oldest first. A rule that measures something else starts anew.
    points: dict[str, list[Point]] = {}


def _parsed(content: bytes | None) -> _StoredTrend:
    try:
        return _StoredTrend.model_validate_json(content) if content is not None else _StoredTrend()
    except ValidationError as error:
        is_later = error.errors()[0]["loc"] == ("format_version",)
        cause = (
            "a later release wrote it. Upgrade afterdelete"
            if is_later
            else "it is damaged. Restore or remove it"
        )
        raise InputError(f"--state: {FILE} cannot be used: {cause}.") from None


def _with_this_run(earlier: list[Point], rule: RuleResult, report: Report) -> list[Point]:
    return [*earlier, Point(at=report.started_at, figure=rule.figure, verdict=rule.verdict)][-MOST_POINTS:]


@dataclass(frozen=True)
class Trend:
    earlier: Mapping[str, list[Point]]
    state: State | None = None

    @classmethod
    def load(cls, state: State | None, out: Path | None) -> Self:
        if state:
            return cls(_parsed(state.read(FILE)).points, state)
        with suppress(InputError):  # Whatever else lies there is about to be replaced.
            last = load_report(out / "report.json")[0] if out else None
            return cls({r.definition: _with_this_run(r.trend, r, last) for r in last.rules} if last else {})
        with suppress(InputError, OSError):
            return cls(_parsed((out / TREND).read_bytes()).points if out else {})
        return cls({})

    def leave_in(self, out: Path | None) -> None:
        """The last report is gone while a check runs, and a check that is killed writes none."""
        if out and self.earlier and not self.state:
            write_atomically(out / TREND, _StoredTrend(points=dict(self.earlier)).model_dump_json())

    def added_to(self, report: Report) -> Report:
        rules = [r.model_copy(update={"trend": self.earlier.get(r.definition, [])}) for r in report.rules]
        return report.model_copy(update={"rules": rules})

    def keep(self, report: Report) -> None:
        first: list[bytes] = []

        def change(content: bytes | None) -> bytes | None:
            if content in first:  # The write went through, and only its answer was lost.
                return None
            points = _parsed(content).points
            own = {
                r.definition: _with_this_run(points.get(r.definition, []), r, report) for r in report.rules
            }
            first.append(_StoredTrend(points=points | own).model_dump_json().encode())
            return first[-1]

        if self.state:
            self.state.update(FILE, change)
