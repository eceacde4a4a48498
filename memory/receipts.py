"""The proof of a forgetting: an audit of both stores at every depth, against a snapshot from just before."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from afterdelete.auditor import Erasure, Report, Request, Verdict
from afterdelete.memory.core import Core
from afterdelete.memory.reach import Target
from afterdelete.memory.schema import BOTH, log
from afterdelete.memory.stores import CHROMA, DATABASE
from afterdelete.memory.words import estimate_tokens, terms_of

#: "Yes, thanks" is everywhere.
_FEWEST_TERMS = 2
_LONGEST_TEXT = 40


def config_of(folder: Path, owners_are_ids: bool = False) -> dict[str, Any]:
    """With each record's key as its id, the same words in a record that stays only ask for review."""
    names = ("key", "owner") if owners_are_ids else ("key",)
    ids = [f"{table.name}.{name}" for table in BOTH for name in names] + [
        f"{log.name}.actor"
    ] * owners_are_ids
    return {
        "stores": {
            "records": {
                "kind": "sql",
                "url": f"sqlite:///file:{quote(str(folder / DATABASE))}",
                "id_fields": ids,
                "depth": "remnant",
            },
            "vectors": {
                "kind": "chroma",
                "path": str(folder / CHROMA).replace("${", "$${"),
                "id_fields": ["id"],
                "depth": "remnant",
            },
        }
    }


def _phrases(rows: Sequence[Any]) -> Iterator[str]:
    """Short texts whole, and the first clause of others. The snapshot knows all longer passages."""
    for row in (row for row in rows if row.kind != "summary" and not row.text.startswith("[Withheld.")):
        clauses = [row.text, *re.split(r"[.,;!?]\s|[。，；！？\n]", row.text)]
        fitting = (c.strip() for c in clauses if estimate_tokens(c) <= _LONGEST_TEXT and "\ufffd" not in c)
        yield from [c for c in fitting if len(terms_of(c)) >= _FEWEST_TERMS][:1]


def snapshot(core: Core, rows: Sequence[Any], target: Target) -> Erasure | None:
    """None if there is nothing to look for."""
    # As shared, the user's id fails where ids live, and not where someone else only mentions it.
    person = [target.owner] if target.is_all and re.search(r"[^\W_]", target.owner) else []
    if not rows:
        return None
    ids = [*(row.key for row in rows), *person]
    request = Request(request_id="forgotten", id=ids, text=sorted(set(_phrases(rows))), shared=person)
    accepted = [
        {"store": "records", "location": "*", "gap": gap, "reason": "The memory's policy accepts it."}
        for gap in core.policy.accepted_gaps
    ]
    return Erasure(config_of(core.stores.folder, bool(person)) | {"accepted_gaps": accepted}, request)


@dataclass(frozen=True)
class Receipt:
    #: Of the records that were forgotten.
    ids: tuple[int, ...]
    #: None if nothing was audited.
    report: Report | None = field(repr=False)
    _core: Core = field(repr=False)
    _erasure: Erasure | None = field(repr=False)
    #: The number of compactions when the records were erased, and when they were audited.
    _erased_at: int = field(repr=False)
    _audited_at: int = field(default=0, repr=False)

    @property
    def has_remnants(self) -> bool:
        """Whether the files still hold some of it. Before a compaction, any deleted vector may be it."""
        return self.report is not None and (
            any(finding.depth != "live" and finding.status == "fail" for finding in self.report.findings)
            or (
                self._audited_at == self._erased_at
                and any(store.deleted_vectors for store in self.report.stores)
            )
        )

    @property
    def passed(self) -> bool:
        return self.report is not None and self.report.verdict is Verdict.PASS and not self.has_remnants

    def recheck(self, out: str | os.PathLike[str] | None = None) -> "Receipt":
        """Audits again, as after `compact()`. With `out`, the reports are written to that folder."""
        with self._core.maintenance:
            report = self._erasure.scan(out=out) if self._erasure else None
            return replace(self, report=report, _audited_at=self._core.stores.compactions)

    def __str__(self) -> str:
        done = f"{len(self.ids):,} record{' was' if len(self.ids) == 1 else 's were'} forgotten"
        if self.report is None:
            return f"Receipt: not audited. {done}."
        findings = self.report.findings
        if any(finding.depth == "live" and finding.status == "fail" for finding in findings):
            head = f"fail. {done}, but the audit still finds live data."
        elif self.has_remnants:
            head = f"fail. {done}, but the files hold remnants until compact() removes them."
        elif not self.passed:
            head = f"incomplete. {done}, but the audit could not read everything."
        else:
            head = f"pass. {done}, and the audit finds no trace, down to the files' remnants."
        layers = ", ".join(f"{layer} {verdict}" for layer, verdict in self.report.layers.items())
        return "\n".join(
            [
                f"Receipt: {head}",
                f"  layers: {layers}",
                *(f"  {f.status}: {f.kind} in {f.store}: {f.location} ({f.depth})" for f in findings[:10]),
                *(
                    f"  {'accepted ' * bool(gap.accepted)}gap: {gap.reason} in {gap.store}: {gap.detail}"
                    for gap in self.report.gaps[:10]
                ),
            ]
        )
