"""What a memory hands out. No `repr` shows content, since those end up in logs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, Self

Action = Literal["WRITE", "READ", "INJECT", "UPDATE", "MERGE", "EXPIRE", "DELETE"]


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


@dataclass(frozen=True)
class Record:
    id: int
    kind: Literal["message", "summary", "memory"]
    state: Literal["active", "held", "merged", "superseded", "invalid", "archived"]
    text: str = field(repr=False)
    owner: str = field(repr=False)
    scope: str = field(repr=False)
    conversation: str | None = field(repr=False)
    topic: str | None = field(repr=False)
    source: str = field(repr=False)
    depends_on: Mapping[str, str] = field(repr=False)
    derived_from: tuple[int, ...]
    #: What superseded it, or what it was merged into.
    successor: int | None
    sensitivity: str
    confidence: float
    confirmed: bool
    pinned: bool
    created_at: datetime
    expires_at: datetime | None

    @classmethod
    def of(cls, row: Any, reader: str | None = None) -> Self:
        """A colleague who reads it is not told its conversation."""
        return cls(
            row.id,
            row.kind,
            row.state,
            row.text,
            row.owner,
            row.scope,
            row.conversation if reader in (None, row.owner) else None,
            row.topic,
            row.source,
            row.depends_on or {},
            (*row.sources, *row.echoes),
            row.successor,
            row.sensitivity,
            row.confidence,
            row.confirmed,
            row.pinned,
            moment(row.created_at),
            row.expires_at and moment(row.expires_at),
        )


@dataclass(frozen=True)
class Recalled:
    record: Record
    score: float
    #: Why it was chosen. It may quote words of the query.
    reason: str = field(repr=False)


@dataclass(frozen=True)
class LogEntry:
    at: datetime
    action: Action
    actor: str = field(repr=False)
    task: str | None = field(repr=False)
    reason: str
    ids: tuple[int, ...]
