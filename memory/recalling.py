"""Finds, ranks and packs the memories for a query."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from afterdelete.memory import readings
from afterdelete.memory.access import Access
from afterdelete.memory.change import Change
from afterdelete.memory.core import Core
from afterdelete.memory.embedding import Floats
from afterdelete.memory.policy import Policy
from afterdelete.memory.records import Recalled, Record
from afterdelete.memory.schema import among, is_live, records
from afterdelete.memory.vectors import cosines
from afterdelete.memory.words import held_terms, terms_of

#: Below this, a memory is not recalled, and the collector removes it.
LEAST_CONFIDENCE = 0.2
CANDIDATES = 20
_MOST_TERMS = 12
_WEIGHTS = {"relevance": 0.7, "recency": 0.1, "reinforcement": 0.1, "confidence": 0.1}
_SEARCHED_AT_ONCE = 256


class Search:
    """It holds up no writer, so what it has found may be forgotten or superseded before it is used."""

    def __init__(self, core: Core, access: Access, query: str, limit: int) -> None:
        self._core, self._access, self._query = core, access, query
        self._vector, self._count = core.model.embed([query])[0], max(CANDIDATES, 2 * limit)
        with core.view(access) as change:
            self._run(change)

    def _run(self, change: Change) -> None:
        self._core.model.check(change)
        self.found = _ranked(self._core, change, self._access, self._query, self._vector, self._count)

    def live_rows(self, change: Change) -> list[Any]:
        """Those of `found`, in order. If one has gone it searches again, since a new value may be there."""
        if len(rows := self._rows(change)) < len(self.found):
            self._run(change)
            return self._rows(change)
        return rows

    def _rows(self, change: Change) -> list[Any]:
        places = {each.record.id: place for place, each in enumerate(self.found)}
        rows = change.rows(among(records.c.id, places), is_live(change.now, "memory"))
        return sorted(rows, key=lambda row: places[row.id])


def recall(core: Core, access: Access, query: str, budget: int | None, limit: int) -> list[Recalled]:
    if limit < 1:
        raise ValueError("A limit is at least 1.")
    search = Search(core, access, query, limit)
    with core.change(access) as change:
        live = {row.id: row for row in search.live_rows(change)}
        chosen = packed(core.policy, [each for each in search.found if each.record.id in live], budget, limit)
        change.log("READ", access, "recalled", (each.record.id for each in chosen))
        readings.note(core, change, access.owner, [live[each.record.id] for each in chosen])
    return chosen


def packed(policy: Policy, found: Sequence[Recalled], budget: int | None, limit: int) -> list[Recalled]:
    chosen: list[Recalled] = []
    left = math.inf if budget is None else budget
    for each in found:
        if len(chosen) < limit and (cost := policy.count_tokens(each.record.text)) <= left:
            chosen.append(each)
            left -= cost
    return chosen


def _candidates(
    change: Change, access: Access, terms: Sequence[str], vector: Floats, count: int
) -> dict[int, float]:
    """The cosines of the closest memories, and of those with the most keywords.

    It reads all that is in the caller's scopes and nothing else. An index would be a second copy to erase.
    """
    hits = " + ".join(["0", *["(text like ? escape '\\')"] * len(terms)])
    statement = f"""
        select id, {hits}, coalesce(nullif(vector, x''), zeroblob(?)) from {records.name}
        where space in (select value from json_each(?)) and kind = 'memory' and state = 'active'
            and (expires_at is null or expires_at > ?) and confidence >= {LEAST_CONFIDENCE}"""
    values = (*map(_pattern, terms), vector.nbytes, json.dumps(list(access.spaces.values())), change.now)
    parts = []
    for rows in change.db.exec_driver_sql(statement, values).partitions(_SEARCHED_AT_ONCE):
        *numbers, cells = zip(*rows, strict=True)
        parts.append((*numbers, cosines(cells, vector)))
    if not parts:
        return {}
    ids, counts, similarities = map(np.concatenate, zip(*parts, strict=True))
    by_words = np.lexsort((-ids, -counts))[:count]
    best = [*np.argsort(-similarities)[:count], *by_words[counts[by_words] > 0]]
    return {int(ids[place]): float(similarities[place]) for place in best}


def _ranked(
    core: Core, change: Change, access: Access, query: str, vector: Floats, count: int
) -> list[Recalled]:
    terms = sorted(terms_of(query), key=lambda term: (-len(term), term))[:_MOST_TERMS]
    similarities = _candidates(change, access, terms, vector, count)
    rows = change.rows(among(records.c.id, similarities))
    held = {row.id: held_terms({*terms}, row.text) for row in rows}
    # A word that few of the candidates have says more.
    uses = Counter(term for own in held.values() for term in own)
    weights = {term: 1 / math.sqrt(uses[term] or 1) for term in terms}
    matches: dict[int, tuple[Any, float, list[str]]] = {}
    for row in rows:
        similarity = max(similarities[row.id], 0)
        share = sum(map(weights.__getitem__, held[row.id])) / (sum(weights.values()) or 1)
        reasons = [f"similar ({similarity:.2f})"] * (similarity >= core.policy.min_similarity)
        reasons += [f"keywords: {', '.join(sorted(held[row.id]))}"] * bool(held[row.id])
        if reasons:
            matches[row.id] = row, 1 - (1 - similarity) * (1 - 0.8 * share), reasons
    if len(access.spaces) > 1:
        _resolve_conflicts(core.policy, change, access, matches)
    scored = [
        (_score(core.policy, change.now, row, relevance), row, why)
        for row, relevance, why in matches.values()
    ]
    scored.sort(key=lambda each: (-each[0], -each[1].id))
    return [
        Recalled(Record.of(row, access.owner), score, _reason(change.now, row, why))
        for score, row, why in scored[:count]
    ]


def _pattern(term: str) -> str:
    """LIKE ignores the case of ASCII only, so any other letter with a case matches any character."""
    own = ("\\" + c if c in "%_\\" else "_" if not c.isascii() and c != c.upper() else c for c in term)
    pattern = "".join(own)
    return f"%{pattern if pattern.strip('_') else term[1:] or term}%"


def _standing(policy: Policy, row: Any) -> tuple[bool, int, float]:
    """Of two values for a topic, one that is no guess wins, then the narrower scope, then the newer."""
    narrowness = ["team", "project", "user", "task"].index(row.scope.partition(":")[0])
    return row.confidence >= policy.min_confidence, narrowness, row.updated_at


def _resolve_conflicts(
    policy: Policy, change: Change, access: Access, matches: dict[int, tuple[Any, float, list[str]]]
) -> None:
    """Within a scope there is one value for a topic, but each scope may have its own."""
    if not (topics := {row.topic for row, _, _ in matches.values()} - {None}):
        return
    rivals = change.rows(
        among(records.c.space, access.spaces.values()),
        is_live(change.now, "memory"),
        among(records.c.topic, topics),
        records.c.confidence >= LEAST_CONFIDENCE,
    )
    winners = {row.topic: row for row in sorted(rivals, key=lambda row: _standing(policy, row))}
    for row, relevance, why in list(matches.values()):
        if (winner := winners.get(row.topic, row)).id != row.id:
            del matches[row.id]
            _, own, reasons = matches.get(winner.id, (None, 0.0, why * (row.digest == winner.digest)))
            matches[winner.id] = (
                winner,
                max(own, relevance),
                reasons + [f"overrides {row.scope}"] * (row.digest != winner.digest),
            )


def _score(policy: Policy, now: float, row: Any, relevance: float) -> float:
    recency = 0.5 ** (max(now - row.updated_at, 0) / policy.half_life.total_seconds())
    return float(
        _WEIGHTS["relevance"] * relevance
        + _WEIGHTS["recency"] * recency
        + _WEIGHTS["reinforcement"] * row.uses / (row.uses + 3)
        + _WEIGHTS["confidence"] * row.confidence
    )


def _reason(now: float, row: Any, matched: list[str]) -> str:
    trust = "confirmed" if row.confirmed else f"confidence {row.confidence:.2f}"
    age = f"{(now - row.updated_at) / 86_400:.0f} days old"
    return "; ".join([*matched, trust, age, *[f"reinforced {row.uses}×"] * bool(row.uses)])
