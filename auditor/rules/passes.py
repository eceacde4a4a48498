"""A check's readings: a listing if the rules need one, the records, and what broke a rule once more."""

from collections.abc import Sequence
from dataclasses import replace

from afterdelete.auditor.audit import Audit
from afterdelete.auditor.base.clock import seconds
from afterdelete.auditor.engine.tally import grouped
from afterdelete.auditor.evidence.report import Readout
from afterdelete.auditor.matching.masker import spelled
from afterdelete.auditor.rules import joins, mappings
from afterdelete.auditor.rules.drafts import Rulebook, names_of, rules_of
from afterdelete.auditor.rules.evidence import RuleEvidence
from afterdelete.auditor.rules.observations import Observations, Observed
from afterdelete.auditor.rules.outcomes import RuleOutcome
from afterdelete.auditor.rules.readings import Reading, Side, lists_tables, readings_of
from afterdelete.auditor.rules.scanner import RuleBrief
from afterdelete.auditor.rules.trend import Trend
from afterdelete.auditor.rules.unknown_names import check_names, was_read_in_full
from afterdelete.auditor.state import open_state
from afterdelete.connectors import Location
from afterdelete.reports.model import GapReason, Report


def check_rules(audit: Audit, book: Rulebook, state: str | None = None) -> Report:
    if kept := None if state is None else open_state(state):
        kept.keep_out_of(audit.config)
    trend = Trend.load(kept, audit.outputs.folder)
    with audit.running():
        trend.leave_in(audit.outputs.folder)
        report = audit.publish(_evidence(audit, book), lambda report, _: trend.added_to(report))
        trend.keep(report)
    return report


def _evidence(audit: Audit, book: Rulebook) -> RuleEvidence:
    config, drafts, origin = book.config, book.drafts, book.origin
    if mappings.needs_listing(drafts):
        with_tables = [store.name for store in config.stores if lists_tables(store)]
        listed = audit.read(RuleBrief(controls=config.controls), with_tables)
        drafts = mappings.completed(drafts, listed.runs, origin)
    rules = rules_of(drafts, config, origin)
    readings = list(readings_of(rules, {store.name: store for store in config.stores}))
    brief = RuleBrief(readings, seconds(), controls=config.controls)
    readout = audit.read(brief, [reading.store for reading in readings])
    masker, seen = readout.masker, _observed(readings, readout)
    by_store = {run.store.name: run for run in readout.runs}
    for reading in readings:
        where = f"{origin}: {drafts[reading.side.rule].where}"
        check_names(reading, seen[reading.side], by_store[reading.store], where, masker)
    outcomes = [
        RuleOutcome(
            rule,
            ", ".join(map(masker.name, (*rule.path, *rule.table))) or spelled(Location()),
            seen[Side(number)],
            seen.get(Side(number, True), Observed()),
        )
        for number, rule in enumerate(rules)
    ]
    _confirm(audit, brief, outcomes)
    for outcome in outcomes:
        outcome.conclude()
    unread = [store.name for store in config.stores if store.name not in by_store]
    readout = replace(readout, config=replace(config, left_out=[*config.left_out, *unread]))
    return RuleEvidence(readout, outcomes, names_of(rules, masker), book.left_out)


def _confirm(audit: Audit, first: RuleBrief, outcomes: Sequence[RuleOutcome]) -> None:
    """Stores are read one after another, and so a record written meanwhile may seem to lack its source.

    What broke a rule is therefore read again. If that fails, the first reading stands.
    """
    suspects = {n: own for n, outcome in enumerate(outcomes) if len(own := outcome.joined().suspects())}
    if not (readings := [reading for reading in first.readings if reading.side.rule in suspects]):
        return
    second = replace(first, readings=readings, suspects=suspects)
    seen = _observed(readings, audit.read(second, [reading.store for reading in readings]))
    for number, own in suspects.items():
        sides = [(outcomes[number].own, Side(number)), (outcomes[number].parents, Side(number, True))]
        sides = [(observed, side) for observed, side in sides if side in seen]
        if all(was_read_in_full(seen[side]) or not was_read_in_full(before) for before, side in sides):
            for observed, side in sides:
                observed.facts = joins.confirmed(observed.facts, seen[side].facts, own)


def _observed(readings: Sequence[Reading], readout: Readout) -> dict[Side, Observed]:
    """With a gap for each listing and unit that did not run to its end."""
    by_store, seen, masker = {run.store.name: run for run in readout.runs}, {}, readout.masker
    for reading in readings:
        run = by_store[reading.store]
        seen[reading.side] = observed = run.tally.of(Observations).by_side.get(reading.side, Observed())
        for location, reason, detail, fix in run.failures:
            # A unit of files is named after just one of them.
            if location.is_path or reading.may_lie_in(location):
                observed.gap(
                    masker.location(grouped(location)), reason, masker.prose(detail), masker.prose(fix)
                )
        # Unlike a table, a path that holds nothing may just be empty, and so is no error.
        for pattern in sorted({*reading.paths} - observed.paths) if was_read_in_full(observed) else ():
            observed.gap(
                masker.name(pattern), GapReason.EMPTY, "The rule saw no file there.", "Check the path."
            )
        if reading.side.is_parent and reading.paths and not (observed.stored or observed.gaps):
            observed.gap(masker.name(reading.paths[0]), GapReason.EMPTY, "The rule saw no record there.")
    return seen
