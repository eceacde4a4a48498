"""Refuses a rule that names a table or a field which its store does not have."""

import re
from collections.abc import Iterator

from afterdelete.auditor.base.errors import InputError, nearest
from afterdelete.auditor.engine.store_run import StoreRun
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.rules.observations import Observed
from afterdelete.auditor.rules.readings import Reading, RuleScope, lists_tables
from afterdelete.auditor.rules.rows import close_name
from afterdelete.reports.model import GapReason


def was_read_in_full(observed: Observed) -> bool:
    return all(reason == GapReason.NO_VALUE for _, reason in observed.gaps)


def check_names(reading: Reading, observed: Observed, run: StoreRun, where: str, masker: Masker) -> None:
    """What a gap may hide is not missing."""
    if was_read_in_full(observed):
        for key, problem in (
            *_tables(reading, observed, run, masker),
            *_fields(reading, observed, run, masker),
        ):
            raise InputError(f"{where}.{key}: {problem}")


def _suggestion(close: str | None, masker: Masker) -> str:
    return f" Did you mean '{masker.name(close)}'?" if close else ""


def _near(observed: Observed, name: str) -> str | None:
    return min((close for wanted, close in observed.near if wanted == name), default=None)


def _tables(reading: Reading, observed: Observed, run: StoreRun, masker: Masker) -> Iterator[tuple[str, str]]:
    key = "parent_table" if reading.side.is_parent else "table"
    listed = run.scope.listed if isinstance(run.scope, RuleScope) else {}
    for pattern in reading.tables:
        admitted = [is_in for names, is_in in listed.items() if pattern in reading.patterns_for(names)]
        shown = f"'{masker.name(pattern)}'"
        if admitted and not any(admitted):
            yield key, f"the store's `include` or `exclude` leaves out {shown}."
        elif reading.side.is_parent and len(admitted) > 1 and not re.search(r"[*?\[]", pattern):
            first = next(names[0] for names in listed if pattern in reading.patterns_for(names))
            yield (
                key,
                f"several schemas have {shown}. Name one, such as '{masker.name(first)}', or all with `*.`.",
            )
        elif lists_tables(run.store) and listed and not admitted:
            close = nearest(pattern, sorted({name for names in listed for name in names}), cutoff=0.4)
            yield (
                key,
                f"the store has no table or collection {shown}.{_suggestion(close, masker)}"
                " Views are not read.",
            )
        elif not lists_tables(run.store) and pattern not in observed.tables and run.tally.total().files:
            yield (
                key,
                f"no file of the store holds a table {shown}.{_suggestion(_near(observed, pattern), masker)}",
            )


def _fields(reading: Reading, observed: Observed, run: StoreRun, masker: Masker) -> Iterator[tuple[str, str]]:
    units = [u for u in run.tables.values() if reading.takes_table([u.location.place, *u.aliases])]
    for key, name in reading.rule.fields(reading.side.is_parent):
        shown = f"'{masker.name(name)}'"
        # A table of several need not have an optional column. Where none has it, it is misspelt.
        lacking = [
            u for u in units if not any(f"{name.lower()}.".startswith(f"{c.lower()}.") for c in u.columns)
        ]
        may_lack = name in reading.rule.optional or key == "columns"
        if lacking and (len(lacking) == len(units) or not may_lack):
            columns = list(lacking[0].columns)
            close = close_name(name, columns) or nearest(name, columns, cutoff=0.3)
            table = masker.name(lacking[0].location.place)
            yield key, f"{table} has no column {shown}, or it is excluded.{_suggestion(close, masker)}"
        elif observed.stored and name not in observed.fields and name not in reading.rule.optional:
            hint = _suggestion(_near(observed, name), masker) or " If none needs it, add it to `optional`."
            yield key, f"no record has the field {shown}.{hint}"
