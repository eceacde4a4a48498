"""What may be stored, and for how long."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from afterdelete.auditor import forbidden_data
from afterdelete.memory.errors import Refused
from afterdelete.memory.words import estimate_tokens

_TTLS: dict[str, timedelta | None] = {
    "normal": None,
    "preference": timedelta(days=30),
    "medical": timedelta(minutes=15),
    "financial": timedelta(minutes=15),
}
_SORTS = ("card", "iban", "national_id", "credential")
_ATTACHMENT_GAPS = ("image", "unsupported", "encrypted", "high_entropy", "opaque")


@dataclass(frozen=True, kw_only=True)
class Policy:
    #: By sensitivity class, on top of the default ones. None is for ever.
    ttls: Mapping[str, timedelta | None] = field(default_factory=dict)
    #: By class, how long an expired message stays in the archive. Any other is deleted.
    archive: Mapping[str, timedelta] = field(default_factory=dict)
    #: Sorts of `forbidden_data`, and sensitivity classes, that are never stored.
    forbidden: Collection[str] = _SORTS
    #: A memory below this confidence is a guess, and lasts only `short_term` unless it is confirmed.
    min_confidence: float = 0.6
    short_term: timedelta = timedelta(days=1)
    #: Of recency in the ranking, and of an unconfirmed memory's confidence.
    half_life: timedelta = timedelta(days=90)
    #: The cosine from which a memory is about a query. Each model has its own scale.
    min_similarity: float = 0.3
    summary_tokens: int = 256
    count_tokens: Callable[[str], int] = estimate_tokens
    #: Attachments that an audit cannot read, and that a receipt may pass in spite of.
    accepted_gaps: Collection[str] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "ttls", _TTLS | dict(self.ttls))
        for key in ("forbidden", "accepted_gaps"):
            object.__setattr__(
                self, key, (names,) if isinstance(names := getattr(self, key), str) else tuple(names)
            )
        if not {*self.accepted_gaps} <= {*_ATTACHMENT_GAPS}:
            raise ValueError(f"`accepted_gaps` takes {', '.join(_ATTACHMENT_GAPS)}.")
        if not 0 <= self.min_confidence <= 1:
            raise ValueError("`min_confidence` is from 0 to 1.")
        ttls = [ttl for ttl in self.ttls.values() if ttl is not None]
        periods = [*ttls, *self.archive.values(), self.short_term, self.half_life]
        if not all(isinstance(p, timedelta) and p > timedelta() for p in periods):
            raise ValueError("Each period of a policy is a timedelta above zero.")
        for name in sorted(self.archive.keys() - self.ttls.keys()):
            raise ValueError(f"`archive` names the class {name!r}, which `ttls` does not have.")
        for name in sorted({*self.forbidden} - {*_SORTS, *self.ttls}):
            raise ValueError(
                f"`forbidden` names {name!r}, which is no class and none of {', '.join(_SORTS)}."
            )

    def expiry(self, sensitivity: str, now: float) -> float | None:
        if sensitivity not in self.ttls:
            raise ValueError(f"There is no such sensitivity class. Use one of: {', '.join(self.ttls)}.")
        ttl = self.ttls[sensitivity]
        return None if ttl is None else now + ttl.total_seconds()

    def admit(self, sensitivity: str, *texts: str) -> None:
        if found := {sensitivity, *forbidden_data("\n".join(texts))} & {*self.forbidden}:
            raise Refused(f"The policy forbids storing this: {', '.join(sorted(found))}.")


def earliest(*times: float | None) -> float | None:
    return min((time for time in times if time is not None), default=None)
