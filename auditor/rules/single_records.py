"""In a worker: what each kind of rule notes of a batch. `joining.py` compares what lies in several."""

import math
from functools import singledispatch

import numpy as np

from afterdelete.auditor.matching.characters import encode
from afterdelete.auditor.matching.edits import Array
from afterdelete.auditor.rules import kinds, log_entries, values
from afterdelete.auditor.rules.rows import RuleRows


def observe(rows: RuleRows) -> None:
    rule, observed = rows.reading.rule, rows.observed
    observed.stored += len(rows)
    for name in rows.reading.fields:  # Notes that it exists, even if no record of this batch needs it.
        rows.cells(name)
    if isinstance(rule, kinds.Linked) and rows.reading.side.is_parent:
        _parents(rule, rows)
        return
    chosen = rows.chosen(rule.where)
    if isinstance(rule, kinds.Live):
        chosen = rows.live(chosen, rule.ended, rule.expires)
    observed.judged += int(_judge(rule, rows, chosen).sum())


def _parents(rule: kinds.Linked, rows: RuleRows) -> None:
    chosen, facts = rows.chosen(rule.parent_where), {}
    rows.observed.judged += int(chosen.sum())
    if isinstance(rule, kinds.Orphans):
        facts["mark"] = rows.live(chosen, rule.parent_ended, rule.parent_expires)
        chosen = np.ones(len(rows), bool)
    elif isinstance(rule, kinds.Leaks):
        facts["mark"] = rows.digests(rows.keys(rule.parent_owner))
        chosen &= rows.has(rule.parent_owner)
    elif isinstance(rule, kinds.DeletionLog) and rule.parent_timestamp:
        facts["since"] = np.nan_to_num(rows.times(rule.parent_timestamp, chosen, is_needed=False))
    elif isinstance(rule, kinds.TimeToInvalidate) and rule.parent_changed:
        facts["since"] = np.nan_to_num(rows.times(rule.parent_changed, chosen, is_needed=False), nan=-np.inf)
    keys = rows.keys(rule.parent_column)
    rows.facts([(row, keys[row]) for row in np.flatnonzero(chosen).tolist() if keys[row]], **facts)


@singledispatch
def _judge(rule: kinds.Rule, rows: RuleRows, chosen: Array) -> Array:
    """Returns the records that count towards the rule's figure."""
    return np.zeros(len(rows), bool)


@_judge.register
def _retention(rule: kinds.Retention, rows: RuleRows, chosen: Array) -> Array:
    limits = [("", rule.ttl, chosen)]
    if rule.sensitivity:
        limits, rest = [], chosen
        for label, ttl in sorted(rule.ttls.items(), key=lambda item: item[1]):  # The shortest of several.
            own = rest & rows.flags(rule.sensitivity, lambda cell, label=label: _is_of(cell, label))  # type: ignore[misc]
            limits, rest = [*limits, (label, ttl, own)], rest & ~own
        limits.append(("", rule.ttl, rest))
        if rule.ttl is None and not rule.expires:
            rows.lack(rest, rule.sensitivity, "is none of the classes in `ttls`, and there is no `ttl`")
    judged, late = _aged(rows, chosen, rule.timestamp, limits, rule.expires, rule.grace)
    rows.breach(late, "expired")
    return judged


def _is_of(cell: bytes, label: str) -> bool:
    return values.plain(encode(label)) in map(values.plain, values.items_of(cell))


@_judge.register
def _staleness(rule: kinds.Staleness, rows: RuleRows, chosen: Array) -> Array:
    chosen = rows.live(chosen, rule.ended)
    judged, late = _aged(rows, chosen, rule.timestamp, [("", rule.max_age, chosen)], rule.expires)
    rows.breach(late, "stale")
    return judged


@_judge.register
def _soft_delete(rule: kinds.SoftDelete, rows: RuleRows, chosen: Array) -> Array:
    deleted = chosen & rows.flags(rule.flag or rule.timestamp, values.is_set)
    rows.observed.notes["marked as deleted"] += int(deleted.sum())
    rows.breach(_aged(rows, deleted, rule.timestamp, [("", rule.grace, deleted)])[1], "soft_deleted")
    return chosen


def _aged(
    rows: RuleRows,
    chosen: Array,
    timestamp: str | None,
    limits: list[tuple[str, float | None, Array]],
    expires: str | None = None,
    grace: float = 0,
) -> tuple[Array, Array]:
    """The records whose end is known, and those that are past it. Of two ends, the earlier counts."""
    now, ttls = rows.checklist.now, np.full(len(rows), np.nan)
    for _, ttl, own in limits:
        ttls[own] = np.nan if ttl is None else ttl
    limited = np.isfinite(ttls)
    made = rows.times(timestamp, limited) if timestamp else np.full(len(rows), np.nan)
    ends, own_ends = np.where(ttls == math.inf, math.inf, made + ttls), np.full(len(rows), np.nan)
    if expires:
        for among, is_needed in ((chosen & np.isnan(ttls), True), (chosen & ~np.isnan(ttls), False)):
            own_ends = np.fmin(own_ends, rows.times(expires, among, is_needed, is_past=False))
    by_date = ~np.isnan(own_ends) & ~(ends <= own_ends)
    for label, ttl, own in limits:
        if ttl is not None and ttl != math.inf:
            rows.observed.count_ages(label, ttl + grace, now - made[own & ~by_date & ~np.isnan(made)])
    rows.observed.count_ages("", None, now - grace - own_ends[by_date])
    ends = np.fmin(ends, own_ends)
    rows.observed.notes["kept for ever, as the rule allows"] += int((ends == math.inf).sum())
    return ~np.isnan(ends), ends + grace < now


@_judge.register
def _erasability(rule: kinds.Erasability, rows: RuleRows, chosen: Array) -> Array:
    has_owner = rows.has(rule.owner)
    rows.breach(chosen & ~has_owner, "no_owner")
    if rule.source:
        rows.breach(chosen & has_owner & ~rows.has(rule.source), "no_source")
    return chosen


@_judge.register
def _provenance(rule: kinds.Provenance, rows: RuleRows, chosen: Array) -> Array:
    rows.breach(chosen & ~rows.has(rule.source), "no_source")
    return chosen


@_judge.register
def _orphans(rule: kinds.Orphans, rows: RuleRows, chosen: Array) -> Array:
    assert rule.column
    rows.facts(list(rows.references(rule.column, chosen)))
    return chosen


@_judge.register
def _leaks(rule: kinds.Leaks, rows: RuleRows, chosen: Array) -> Array:
    assert rule.column
    has_owner = rows.has(rule.owner)
    rows.lack_key(chosen & ~has_owner, rule.owner)
    rows.facts(
        list(rows.references(rule.column, chosen & has_owner)), mark=rows.digests(rows.keys(rule.owner))
    )
    return chosen & has_owner


@_judge.register
def _contradictions(rule: kinds.Contradictions, rows: RuleRows, chosen: Array) -> Array:
    owners, topics, has_owner = rows.keys(rule.owner), rows.keys(rule.topic), rows.has(rule.owner)
    keyed = chosen & rows.has(rule.topic)
    rows.observed.notes["without a topic"] += int((chosen & ~keyed).sum())
    rows.lack_key(keyed & ~has_owner, rule.owner)
    said = (
        [encode(values.plain(cell)) for cell in rows.cells(rule.value)] if rule.value else [b""] * len(rows)
    )
    pairs = [
        (row, owners[row] + b"\x1e" + encode(values.plain(topics[row])))
        for row in np.flatnonzero(keyed & has_owner).tolist()
    ]
    rows.facts(pairs, mark=rows.digests(said))
    return chosen if rule.topic.field[-1] in rule.optional else keyed & has_owner


@_judge.register
def _time_to_invalidate(rule: kinds.TimeToInvalidate, rows: RuleRows, chosen: Array) -> Array:
    until = rows.times(rule.invalidated, chosen, is_needed=False)
    is_known = chosen & (~np.isnan(until) | ~rows.flags(rule.invalidated, values.is_set))
    until = np.where(np.isnan(until), rows.checklist.now, until)
    if rule.changed:
        delays = np.maximum(until - rows.times(rule.changed, is_known, is_needed=False), 0)
        rows.observed.delays.append(delays[~np.isnan(delays)])
        rows.breach(delays > rule.max_time, "slow_invalidation")
    elif rule.column and rule.timestamp:
        since = rows.times(rule.timestamp, is_known)
        rows.facts(list(rows.references(rule.column, ~np.isnan(since))), since=since, until=until)
    return chosen


_judge.register(kinds.DeletionLog, log_entries.judge)


@_judge.register
def _forbidden(rule: kinds.Forbidden, rows: RuleRows, chosen: Array) -> Array:
    """`searching.py` looks at the cells, once they are opened."""
    return chosen
