"""Opens a report.json that an earlier run wrote."""

import codecs
import json
from pathlib import Path

from pydantic import ValidationError

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.evidence.verdicts import verdict
from afterdelete.reports import sections
from afterdelete.reports.model import Report


def json_file(path: Path) -> Path:
    return path / "report.json" if path.is_dir() else path


def load_report(path: Path) -> tuple[Report, bytes]:
    """The report, and its file's bytes. `path` may be its folder."""
    path = json_file(path)
    try:
        stored = path.read_bytes()
        document = json.loads(stored.removeprefix(codecs.BOM_UTF8))
    except OSError as error:
        raise InputError(f"{path}: the file cannot be read ({error.strerror}). Check the path.") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path}: this is not JSON, or it is cut short. Give a report.json.") from None
    version = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > 1:
        raise InputError(f"{path}: a later release wrote this report. Upgrade afterdelete.")
    try:
        report = Report.model_validate(document)
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"][:1])) or "the top level"
        raise InputError(
            f"{path}: this is no report that this release knows: `{key}` is missing or wrong."
        ) from None
    if not (_hangs_together(report) and _verdicts_follow(report)):
        raise InputError(f"{path}: the report was edited: its parts do not fit each other.")
    return report, stored


def _hangs_together(report: Report) -> bool:
    """A finding of an unknown request or store would be on no page."""
    requests, stores = {r.id for r in report.requests}, {store.name for store in report.stores}
    history, drill = report.history, report.drill
    rules = {rule.name for rule in report.rules}
    return (
        (len(requests), len(rules)) == (len(report.requests), len(report.rules))
        and bool(requests) != bool(rules)
        and all(rule.store in stores for rule in report.rules)
        and all(f.request in (requests or rules) and f.store in stores for f in report.findings)
        and all(gap.store in stores for gap in report.gaps)
        and not (drill and drill.stores and [s.name for s in drill.stores] != [s.name for s in report.stores])
        and not (drill and {loss.store for loss in drill.losses} - stores)
        and all(request.layers.keys() == report.layers.keys() for request in report.requests)
        and not (history and {*history.came_back} - (requests & history.timelines.keys()))
        and not (history and {trace.request for trace in history.fixed} - requests)
    )


def _verdicts_follow(report: Report) -> bool:
    whole = sections.whole(report)
    stated = [
        (report.verdict, whole),
        *((request.verdict, own) for request, own in sections.by_request(report)),
        *((rule.verdict, own) for rule, own in sections.by_rule(report)),
    ]
    return all(said is verdict(own.findings, own.gaps, report.strict, whole.losses) for said, own in stated)
