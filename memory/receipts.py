"""The proof of a forgetting: an audit of the folder at every depth, against a snapshot of what went."""

import os
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from afterdelete.auditor import Erasure, Report, Verdict
from afterdelete.memory.checkpoints import ThreadAudit, ThreadFindings
from afterdelete.memory.core import Core
from afterdelete.memory.database import DATABASE, EXTRACT
from afterdelete.memory.embedding import Floats
from afterdelete.memory.payloads import whole_text
from afterdelete.memory.reach import Target
from afterdelete.memory.schema import BOTH, log, records, threads
from afterdelete.memory.sought import request_for
from afterdelete.memory.vectors import as_cell

_OWN_FILES = ("lock", DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm")


def _database(file: Path, id_fields: Sequence[str]) -> dict[str, Any]:
    """With each record's key as its id, the same words in a record that stays only ask for review."""
    url = f"sqlite:///file:{quote(str(file))}"
    return {"kind": "sql", "url": url, "id_fields": list(id_fields), "depth": "remnant"}


@dataclass(frozen=True)
class Audit:
    core: Core
    erasure: Erasure
    is_of_a_person: bool
    in_threads: ThreadAudit

    @classmethod
    def of(
        cls,
        core: Core,
        rows: Sequence[Any],
        vectors: Mapping[int, Floats],
        target: Target,
        in_threads: ThreadAudit,
    ) -> "Audit":
        """The snapshot reads only the forgotten rows, so its cost does not grow with the memory."""
        file = core.database.folder / EXTRACT
        cells = [(r.key, whole_text(r), as_cell(vectors[r.id]) if r.id in vectors else None) for r in rows]
        with core.database.maintenance():
            try:
                with closing(sqlite3.connect(file)) as db, db:
                    db.execute("pragma journal_mode = off")
                    db.execute(f"create table {records.name} (key text primary key, text, vector)")
                    db.executemany(f"insert into {records.name} values (?, ?, ?)", cells)
                config = {"stores": {"records": _database(file, [f"{records.name}.key"])}}
                return cls(core, Erasure(config, request_for(rows, target)), target.is_all, in_threads)
            finally:
                file.unlink(missing_ok=True)

    def report(self, out: str | os.PathLike[str] | None) -> Report:
        folder = self.core.database.folder
        ids = [f"{table.name}.key" for table in BOTH]
        if self.is_of_a_person:
            ids += [*(f"{table.name}.owner" for table in (*BOTH, threads)), f"{log.name}.actor"]
        accepted = [
            {"store": "records", "location": "*", "gap": gap, "reason": "The memory's policy accepts it."}
            for gap in self.core.policy.accepted_gaps
        ]
        with self.core.database.maintenance():
            stores = {"records": _database(folder / DATABASE, ids)}
            if any(path.is_file() and path.name not in _OWN_FILES for path in folder.rglob("*")):
                path = str(folder).replace("${", "$${")
                stores["other-files"] = {"kind": "files", "path": path, "exclude": _OWN_FILES}
            return self.erasure.scan(out=out, config={"stores": stores, "accepted_gaps": accepted})


@dataclass(frozen=True)
class Receipt:
    #: Of the records that were forgotten.
    ids: tuple[int, ...]
    #: None if nothing was audited.
    report: Report | None = field(repr=False)
    _audit: Audit | None = field(repr=False)
    _threads: ThreadFindings = field(default_factory=ThreadFindings, repr=False)

    def _findings(self, status: str) -> list[Any]:
        return [each for each in self.report.findings if each.status == status] if self.report else []

    @property
    def has_remnants(self) -> bool:
        """Whether the files still hold some of it."""
        return any(finding.depth != "live" for finding in self._findings("fail"))

    @property
    def needs_review(self) -> bool:
        """Whether something that stays has the same words, or mentions the person."""
        return bool(self._findings("review") or self._threads.doubtful or self._threads.may_be_more)

    @property
    def threads(self) -> tuple[str, ...]:
        """The LangGraph threads that still hold some of it, and after them those that may."""
        return self._threads.holding + self._threads.doubtful

    @property
    def passed(self) -> bool:
        return self.report is not None and self.report.verdict is Verdict.PASS and not self._threads.holding

    def recheck(self, out: str | os.PathLike[str] | None = None) -> "Receipt":
        """Audits again, as after `compact()`. With `out`, the reports are written to that folder."""
        if not self._audit:
            return self
        found = self._audit.in_threads.findings(self._audit.is_of_a_person)
        return replace(self, report=self._audit.report(out), _threads=found)

    def __str__(self) -> str:
        done = f"{len(self.ids):,} record{' was' if len(self.ids) == 1 else 's were'} forgotten"
        if self.report is None:
            return f"Receipt: not audited. {done}."
        findings = self.report.findings
        if any(finding.depth == "live" for finding in self._findings("fail")):
            head = f"fail. {done}, but the audit still finds live data."
        elif self._threads.holding:
            head = f"fail. {done}, but the checkpointer still holds some of it."
        elif self.has_remnants:
            head = f"fail. {done}, but the files hold remnants until compact() removes them."
        elif not self.passed:
            head = f"incomplete. {done}, but the audit could not read everything."
        elif self.needs_review:
            head = f"pass, with items to review. {done}, but look at what stays."
        else:
            head = f"pass. {done}, and the audit finds no trace, down to the files' remnants."
        return "\n".join(
            [
                f"Receipt: {head}",
                *(f"  threads: {line}" for line in self._threads.lines()),
                *(f"  {f.status}: {f.kind} in {f.store}: {f.location} ({f.depth})" for f in findings[:10]),
                *(
                    f"  {'accepted ' * bool(gap.accepted)}gap: {gap.reason} in {gap.store}: {gap.detail}"
                    for gap in self.report.gaps[:10]
                ),
            ]
        )
