"""The folder that `afterdelete remedy` writes: a script for each store, and two lists for a person."""

import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.file import Config
from afterdelete.auditor.config.output_paths import REMEDY_MARK, keep_out_of_stores, make_folder, remedies_in
from afterdelete.auditor.matching.masker import spelled
from afterdelete.auditor.remedies.file_changes import expiry_of
from afterdelete.auditor.remedies.residue import Match
from afterdelete.auditor.remedies.store_remedy import StoreRemedy
from afterdelete.connectors import Action, Script
from afterdelete.reports.drafts import write_atomically
from afterdelete.reports.tracker import as_csv

BY_HAND, TO_REVIEW = "by-hand.csv", "to-review.csv"
_WARNING = "This file may hold personal data. Keep it private, and delete it once it has served."
_COLUMNS = ("request", "finding", "store", "location", "record")
_DEEDS = {
    Action.DELETE: "{:,} to delete",
    Action.OVERWRITE: "{:,} to redact or empty",
    Action.REWRITE: "{:,} to rewrite",
}


@dataclass(frozen=True)
class ScriptsFolder:
    path: Path

    def prepare(self, config: Config, report_folder: Path) -> None:
        """`report_folder` is where a scan writes by default. An earlier run's files are out of date."""
        own = self.path.resolve()
        has_a_report = any((folder / "report.json").exists() for folder in (own, *own.parents))
        if has_a_report or own.is_relative_to(report_folder.resolve()):
            raise InputError(
                "The scripts hold identifiers, and a report's folder gets shared. Put --out elsewhere."
            )
        for name in (BY_HAND, "store.sql", "store.py"):
            keep_out_of_stores("--out", self.path / name, config)
        make_folder("--out", self.path)
        for file in remedies_in(self.path):
            file.unlink()

    def write(self, remedies: Sequence[StoreRemedy], at: datetime) -> Iterator[str]:
        """Yields a masked line about each file."""
        taken: set[str] = set()
        for remedy in remedies:
            if script := remedy.script:
                name = _file_name(remedy.store, script.suffix, taken)
                self._write(name, _heading(remedy, script, name, at) + script.text)
                yield f"{name}: {_counts(remedy)}"
        chores = _table(
            (remedy.store, match, f"{chore.advice} {expiry_of(chore.matches)}".strip(), " ".join(chore.steps))
            for remedy in remedies
            for chore in remedy.chores
            for match in chore.matches
        )
        if chores:
            self._write(BY_HAND, _csv([*_COLUMNS, "what to do", "steps"], chores))
            yield f"{BY_HAND}: {len(chores):,} that fail, and that no script can remove safely"
        doubts = _table((own.store, match, _doubts(match)) for own in remedies for match in own.doubtful)
        if doubts:
            self._write(TO_REVIEW, _csv([*_COLUMNS, "doubt"], doubts))
            yield f"{TO_REVIEW}: {len(doubts):,} that may be someone else's, and are in no script"

    def _write(self, name: str, text: str) -> None:
        if (path := self.path / name).exists():
            raise InputError(f"--out has a file {name} that `remedy` did not write. Choose another folder.")
        write_atomically(path, text.encode("utf-8", "backslashreplace"), mode=0o600)


def _file_name(store: str, suffix: str, taken: set[str]) -> str:
    """A Python script must not take the name of a module that it imports."""
    stem = re.sub(r"[^\w.-]+", "_", store).strip(".-") or "store"
    stem += "-remedy" * (suffix == ".py")
    name = next(
        n for i in range(len(taken) + 1) if (n := f"{stem}{f'-{i}' * bool(i)}{suffix}").lower() not in taken
    )
    taken.add(name.lower())
    return name


def _counts(remedy: StoreRemedy) -> str:
    counts = Counter(change.action for change in remedy.changes)
    return ", ".join(deed.format(counts[a]) for a, deed in _DEEDS.items() if counts[a]) or "only a purge"


def _heading(remedy: StoreRemedy, script: Script, name: str, at: datetime) -> str:
    paragraphs = [
        f"For the store {remedy.store}, as it was on {at:%Y-%m-%d at %H:%M} UTC: {_counts(remedy)}. Read it, "
        "then have the store's owner run it, and scan again.",
        "What it deletes or overwrites cannot be brought back. Whatever has changed since is left alone and "
        "reported, so running it twice is as safe as once.",
        *dict.fromkeys(script.cautions),
    ]
    wrapped = [line for text in paragraphs for line in ("", *textwrap.wrap(_printable(text), 106))]
    lines = [_WARNING, REMEDY_MARK, "", "    " + script.command.format(shlex.quote(name)), *wrapped]
    return "".join(f"{script.comment} {line}".rstrip() + "\n" for line in lines) + "\n"


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def _doubts(match: Match) -> str:
    return ", ".join(match.finding.doubts if match.finding else ()).replace("_", " ")


def _table(rows: Iterable[tuple[str, Match, *tuple[str, ...]]]) -> list[tuple[str, ...]]:
    return sorted(
        {
            (m.request, m.finding.id, store, spelled(m.mark.location), m.mark.record, *remarks)
            for store, m, *remarks in rows
            if m.finding
        }
    )


def _csv(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return as_csv([[f"{_WARNING} {REMEDY_MARK}"], titles, *rows])
