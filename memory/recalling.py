"""Finds, ranks and packs the memories for a query."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from afterdelete.memory.access import Access
from afterdelete.memory.core import Core
from afterdelete.memory.embedding import Floats
from afterdelete.memory.policy import Policy
from afterdelete.memory.records import Recalled, Record
from afterdelete.memory.schema import among, is_live, records
from afterdelete.memory.stores import Change
from afterdelete.memory.words import held_terms, terms_of

#: Below this, a memory is not recalled, and the collector removes it.
LEAST_CONFIDENCE = 0.2
CANDIDATES = 20
_MOST_TERMS = 12
_WEIGHTS = {"relevance": 0.7, "recency": 0.1, "reinforcement": 0.1, "confidence": 0.1}

_SPACES = "select value from json_each(:spaces)"
_FRESH = f"(expires_at is null or expires_at > :now) and confidence >= {LEAST_CONFIDENCE}"
_HITS = " + ".join(f"(:t{n} is not null and text like :t{n} escape '\\')" for n in range(_MOST_TERMS))
# One statement, since each costs a tenth of a search. Keywords need no index, and so leave no second copy.
_CANDIDATES = sa.text(f"""
    select * from {records.name} where id in (
        select id from {records.name} where key in (select value from json_each(:keys))
        union all select id from (
            select id, {_HITS} hits from {records.name}
            where space in ({_SPACES}) and kind = 'memory' and state = 'active' and hits and {_FRESH}
            order by hits desc, id desc limit :count)
    ) and +space in ({_SPACES}) and +state = 'active' and {_FRESH}""").columns(*records.c)


def recall(core: Core, access: Access, query: str, budget: int | None, limit: int) -> list[Recalled]:
    if limit < 1:
        raise ValueError("A limit is at least 1.")
    vector = core.stores.embed([query])[0]
    with core.change(access) as change:
        found = ranked(core, change, access, query, vector, limit)
        chosen = packed(core.policy, found, budget, limit)
        change.log("READ", access, "recalled", (each.record.id for each in chosen))
    return chosen


def packed(policy: Policy, found: Sequence[Recalled], budget: int | None, limit: int) -> list[Recalled]:
    chosen: list[Recalled] = []
    left = math.inf if budget is None else budget
    for each in found:
        if len(chosen) < limit and (cost := policy.count_tokens(each.record.text)) <= left:
            chosen.append(each)
            left -= cost
    return chosen


def ranked(
    core: Core, change: Change, access: Access, query: str, vector: Floats, limit: int
) -> list[Recalled]:
    """SQLite has the last word on scope and state, whatever Chroma returns."""
    spaces, count = list(access.spaces.values()), max(CANDIDATES, 2 * limit)
    similarities = core.stores.vectors.nearest(vector, spaces, count)
    close = [key for key, similarity in similarities.items() if similarity >= core.policy.min_similarity]
    terms = sorted(terms_of(query), key=lambda term: (-len(term), term))[:_MOST_TERMS]
    patterns = dict.fromkeys((f"t{n}" for n in range(_MOST_TERMS)), None) | {
        f"t{n}": _pattern(term) for n, term in enumerate(terms)
    }
    values = {"spaces": json.dumps(spaces), "keys": json.dumps(close), "now": change.now, "count": count}
    rows = change.db.execute(_CANDIDATES, values | patterns).all()
    held = {row.id: held_terms({*terms}, row.text) for row in rows}
    # A word that few of the candidates have says more.
    uses = Counter(term for own in held.values() for term in own)
    weights = {term: 1 / math.sqrt(uses[term] or 1) for term in terms}
    matches: dict[int, tuple[Any, float, list[str]]] = {}
    for row in rows:
        similarity = max(similarities.get(row.key, 0), 0)
        share = sum(map(weights.__getitem__, held[row.id])) / (sum(weights.values()) or 1)
        reasons = [f"similar ({similarity:.2f})"] * (similarity >= core.policy.min_similarity)
        reasons += [f"keywords: {', '.join(sorted(held[row.id]))}"] * bool(held[row.id])
        if reasons:
            matches[row.id] = row, 1 - (1 - similarity) * (1 - 0.8 * share), reasons
    if len(spaces) > 1:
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
