"""Puts the stores' tallies together into a report."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from importlib.metadata import version

from afterdelete.auditor.base.clock import now
from afterdelete.auditor.config.file import Config
from afterdelete.auditor.config.positions import path_in_repository, store_lines
from afterdelete.auditor.engine.store_run import StoreRun
from afterdelete.auditor.evidence.coverage import store_result
from afterdelete.auditor.evidence.verdicts import verdict
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.search.results import Matches
from afterdelete.reports import model
from afterdelete.reports.model import Finding, Gap, Report, Status, Verdict


@dataclass(frozen=True)
class Readout:
    """All that one reading of the stores has given."""

    config: Config
    masker: Masker
    runs: Sequence[StoreRun]
    started_at: datetime
    strict: bool

    @cached_property
    def named_runs(self) -> list[tuple[StoreRun, str]]:
        """Each with its store's name in the report. Masking may have made two alike."""
        names = Counter(run.name for run in self.runs)
        return [(run, run.name + f" {n}" * (names[run.name] > 1)) for n, run in enumerate(self.runs, 1)]

    @property
    def today(self) -> date:
        return self.started_at.date()


@dataclass
class Evidence(ABC):
    """What every report has. A feature brings its findings, gaps and limits, and extends `report`."""

    readout: Readout

    @abstractmethod
    def _findings(self) -> Iterable[tuple[Finding, Matches]]: ...

    @abstractmethod
    def _gaps(self) -> Iterable[Gap]: ...

    @abstractmethod
    def _limits(self) -> Iterable[str]: ...

    def _limits_in(self, run: StoreRun) -> Iterable[str]:
        return ()

    def _losses(self) -> Iterable[model.Loss]:
        return ()

    @cached_property
    def matches(self) -> list[tuple[Finding, Matches]]:
        return sorted(self._findings(), key=lambda pair: list(Status).index(pair[0].status))

    def report(self) -> Report:
        config, masker, runs = self.readout.config, self.readout.masker, self.readout.runs
        findings, gaps = [finding for finding, _ in self.matches], list(self._gaps())
        stores, lines = [], store_lines(config.text)
        for run, name in self.readout.named_runs:
            own = self._verdict(findings, gaps, [name])
            result = store_result(run, name, own, runs, self._limits_in(run), masker)
            stores.append(result.model_copy(update={"config_line": lines.get(run.store.name)}))
        controller, layer_of = config.controller, {store.name: store.layer for store in stores}
        settings = "\n".join(masker.label(line, secrets=True) for line in config.text.splitlines())
        return Report(
            tool_version=version("afterdelete"),
            started_at=self.readout.started_at,
            finished_at=now(),
            verdict=self._verdict(findings, gaps, layer_of),
            strict=self.readout.strict,
            config_digest="sha256:" + hashlib.sha256(settings.encode()).hexdigest(),
            layers=self._by_layer(findings, gaps, layer_of),
            requests=[],
            stores=stores,
            stores_left_out=[masker.label(name) for name in config.left_out],
            findings=findings,
            gaps=gaps,
            limits=list(self._limits()),
            ignored_columns=[],
            controller=controller.name and masker.contact(controller.name),
            contact=controller.contact and masker.contact(controller.contact),
            config_file=masker.label(path_in_repository(config.path)) if config.path else None,
        )

    def _verdict(self, findings: Iterable[Finding], gaps: Iterable[Gap], stores: Container[str]) -> Verdict:
        """Of these stores."""
        return verdict(
            (finding for finding in findings if finding.store in stores),
            (gap for gap in gaps if gap.store in stores),
            self.readout.strict,
            (loss for loss in self._losses() if loss.store in stores),
        )

    def _by_layer(
        self, findings: Sequence[Finding], gaps: Sequence[Gap], layer_of: Mapping[str, str]
    ) -> dict[str, Verdict]:
        return {
            layer: self._verdict(findings, gaps, {name for name, own in layer_of.items() if own == layer})
            for layer in dict.fromkeys(layer_of.values())
        }
