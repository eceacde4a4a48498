"""One check, from the config to written evidence."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from afterdelete.auditor import runner
from afterdelete.auditor.audit import Audit, PathLike
from afterdelete.auditor.baseline import Baseline
from afterdelete.auditor.clock import now, seconds
from afterdelete.auditor.config import Config, Source
from afterdelete.auditor.errors import InputError
from afterdelete.auditor.interruption import Interruption
from afterdelete.auditor.masking import spelled
from afterdelete.auditor.outputs import Outputs
from afterdelete.auditor.recording import grouped
from afterdelete.auditor.reveal import write_reveal
from afterdelete.auditor.rules import joining, loading, mappings
from afterdelete.auditor.rules.evidence import RuleEvidence
from afterdelete.auditor.rules.names import check_names, was_read_in_full
from afterdelete.auditor.rules.observed import Observed
from afterdelete.auditor.rules.readings import Checking, Reading, Side, lists_tables, readings_of
from afterdelete.auditor.rules.results import Outcome
from afterdelete.auditor.rules.trend import Trend
from afterdelete.auditor.schedule.state import open_state
from afterdelete.auditor.signing_keys import private_key
from afterdelete.auditor.store_run import StoreRun
from afterdelete.auditor.subjects import Subjects
from afterdelete.connectors import Location
from afterdelete.reports.model import GapReason, Report


def check(
    config: PathLike | Mapping[str, Any],
    *,
    out: PathLike | None = None,
    only: Sequence[str] = (),
    max_time: float | None = None,
    strict: bool = False,
    reveal: PathLike | None = None,
    workers: int | None = None,
    sign: PathLike | None = None,
    baseline: PathLike | None = None,
    state: PathLike | None = None,
) -> Report:
    """Run the config's rules, as `afterdelete check` does. The arguments are those of `scan`.

    `state` is a folder or s3://bucket/prefix that keeps the trend.
    """
    if sign is not None and out is None:
        raise InputError("`sign` needs `out`: it is the files that are signed.")
    folder, exact, key, known = (None if p is None else Path(p) for p in (out, reveal, sign, baseline))
    run = Check(Source.of(config), [only] if isinstance(only, str) else only, max_time, strict, workers)
    outputs = Outputs(folder, exact, private_key(key) if key else None)
    report = run.run(outputs, known, None if state is None else str(state))
    run.interruption.pass_on()
    return report


@dataclass
class Check:
    source: Source
    only: Sequence[str] = ()
    max_time: float | None = None
    strict: bool = False
    workers: int | None = None
    watch: runner.Watcher = lambda runs: None
    interruption: Interruption = field(default_factory=Interruption)

    def run(self, outputs: Outputs, baseline: Path | None = None, state: str | None = None) -> Report:
        config, drafts = loading.drafts_in(self.source, self.only)
        known = Baseline.load(baseline, outputs.folder, "check") if baseline else None
        self._audit = Audit(config, Subjects(), self.max_time, self.strict, self.workers)
        self._deadline = self.max_time and time.monotonic() + self.max_time
        outputs.prepare(config)
        if kept := None if state is None else open_state(state):
            kept.keep_out_of(config)
        trend = Trend.load(kept, outputs.folder)
        with self.interruption.deferred():
            evidence = self._evidence(config, drafts, reveal=outputs.reveal is not None)
            report = trend.added_to(evidence.report())
            report = known.applied_to(report) if known else report
            outputs.write(report)
            if outputs.reveal:
                write_reveal(outputs.reveal, evidence.matches)
            trend.keep(report)
        return report

    def _evidence(self, config: Config, drafts: Sequence[loading.Draft], reveal: bool) -> RuleEvidence:
        origin, started_at, written = self.source.origin, now(), len(drafts)
        if mappings.needs_listing(drafts):
            listed = self._read(config, Checking(), [s.name for s in config.stores if lists_tables(s)])
            drafts = mappings.completed(drafts, listed, origin)
        rules = loading.rules_of(drafts, config, origin)
        readings = list(readings_of(rules, {store.name: store for store in config.stores}))
        checking = Checking(readings, seconds())
        runs = self._read(config, checking, [reading.store for reading in readings], reveal)
        masker, seen = self._audit.masker, self._observed(readings, runs)
        by_store = {run.store.name: run for run in runs}
        for reading in readings:
            where = f"{origin}: {drafts[reading.side.rule].where}"
            check_names(reading, seen[reading.side], by_store[reading.store], where, masker)
        outcomes = [
            Outcome(
                rule,
                ", ".join(map(masker.name, (*rule.path, *rule.table))) or spelled(Location()),
                seen[Side(number)],
                seen.get(Side(number, True), Observed()),
            )
            for number, rule in enumerate(rules)
        ]
        self._confirm(config, checking, outcomes, reveal)
        for outcome in outcomes:
            outcome.conclude()
        unread = [store.name for store in config.stores if store.name not in by_store]
        return RuleEvidence(
            replace(config, left_out=[*config.left_out, *unread]),
            Subjects(),
            masker,
            runs,
            started_at,
            self.strict,
            outcomes=outcomes,
            names=loading.names_of(rules, masker),
            rules_left_out=len(self.source.document.get("rules", ())) - written,
        )

    def _confirm(self, config: Config, first: Checking, outcomes: Sequence[Outcome], reveal: bool) -> None:
        """Stores are read one after another, and so a record written meanwhile may seem to lack its source.

        What broke a rule is therefore read again. If that fails, the first reading stands.
        """
        suspects = {n: own for n, outcome in enumerate(outcomes) if len(own := outcome.joined().suspects())}
        if not (readings := [reading for reading in first.readings if reading.side.rule in suspects]):
            return
        second = replace(first, readings=readings, suspects=suspects)
        seen = self._observed(readings, self._read(config, second, [r.store for r in readings], reveal))
        for number, own in suspects.items():
            sides = [(outcomes[number].own, Side(number)), (outcomes[number].parents, Side(number, True))]
            sides = [(observed, side) for observed, side in sides if side in seen]
            if all(was_read_in_full(seen[side]) or not was_read_in_full(before) for before, side in sides):
                for observed, side in sides:
                    observed.facts = joining.confirmed(observed.facts, seen[side].facts, own)

    def _read(
        self, config: Config, checking: Checking, stores: Sequence[str], reveal: bool = False
    ) -> list[StoreRun]:
        audit = self._audit
        audit.config = replace(config, stores=[store for store in config.stores if store.name in stores])
        audit.max_time = self._deadline and max(self._deadline - time.monotonic(), 1e-9)
        audit.checking, audit.interruption = checking, self.interruption
        return list(audit.read(self.watch, reveal).runs)

    def _observed(self, readings: Sequence[Reading], runs: Sequence[StoreRun]) -> dict[Side, Observed]:
        """With a gap for each listing and unit that did not run to its end."""
        by_store, seen, masker = {run.store.name: run for run in runs}, {}, self._audit.masker
        for reading in readings:
            run = by_store[reading.store]
            seen[reading.side] = observed = run.tally.observed.get(reading.side, Observed())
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
