"""Reads the config's rules, and only the stores that they are about."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from afterdelete.auditor.base.errors import InputError, choices
from afterdelete.auditor.config.file import Config, WrittenConfig
from afterdelete.auditor.config.secrets import expand
from afterdelete.auditor.config.tables import validate
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.rules.kinds import KINDS, Linked, Rule
from afterdelete.auditor.rules.readings import lists_tables


@dataclass(frozen=True)
class RuleDraft:
    """A rule as it was written, and the words by which an error points there."""

    where: str
    table: Mapping[str, Any]
    #: Its store could not be listed, so it has no mapping, and can only end as a gap.
    is_unread: bool = False

    @property
    def is_unmapped(self) -> bool:
        return not self.table.keys() & {"table", "path"}


@dataclass(frozen=True)
class Rulebook:
    #: With only the stores that the rules need.
    config: Config
    drafts: Sequence[RuleDraft]
    origin: str
    left_out: int

    @classmethod
    def of(cls, source: WrittenConfig, only: Sequence[str]) -> Self:
        config, drafts = _drafts_in(source, only)
        return cls(config, drafts, source.origin, len(source.document.get("rules", ())) - len(drafts))


def _drafts_in(source: WrittenConfig, only: Sequence[str]) -> tuple[Config, list[RuleDraft]]:
    """With `only`, the rules about those stores. The stores that they refer to are read too."""
    tables, stores = source.document.get("rules", []), source.document.get("stores")
    are_tables = isinstance(tables, list | tuple) and all(isinstance(table, Mapping) for table in tables)
    if not (tables and are_tables and isinstance(stores, Mapping) and {*only} <= stores.keys()):
        return source.config(only), []
    drafts = []
    for number, written in enumerate(tables, 1):
        where, table = f"rules[{number}]", expand(dict(written), source.origin, f"rules[{number}]")
        for key, known in (("kind", KINDS), ("store", stores), ("parent_store", stores)):
            value = table.get(key, table.get("store") if key == "parent_store" else None)
            if not isinstance(value, str) or value not in known:
                problem = "this key is missing" if value is None else f"no such {key.rpartition('_')[2]}"
                raise InputError(f"{source.origin}: {where}.{key}: {problem}. {choices(str(value), known)}")
        if not only or table["store"] in only:
            drafts.append(RuleDraft(where, table))
    if not drafts:
        raise InputError(f"--only leaves none of the rules in {source.origin}.")
    needed = {draft.table[key] for draft in drafts for key in ("store", "parent_store") if key in draft.table}
    # Without a mapping, a rule may turn out to lead to another store.
    needed |= (
        set(stores)
        if any(d.is_unmapped and d.table["kind"] in ("orphans", "leaks") for d in drafts)
        else set()
    )
    return source.config(sorted(needed)), drafts


def rules_of(drafts: Sequence[RuleDraft], config: Config, origin: str) -> list[Rule]:
    rules = [
        validate(Rule if d.is_unread else KINDS[d.table["kind"]], d.table, origin, d.where) for d in drafts
    ]
    stores = {store.name: store for store in config.stores}
    for rule, draft in zip(rules, drafts, strict=True):
        places = [("path", rule.store, rule.path)]
        if isinstance(rule, Linked):
            places.append(("parent_path", rule.parent_store or rule.store, rule.parent_path))
        for key, store, paths in places:
            if paths and lists_tables(stores[store]):
                raise InputError(f"{origin}: {draft.where}.{key}: this store has tables, and no paths.")
    given = Counter(rule.name for rule in rules)
    for rule, draft in zip(rules, drafts, strict=True):
        if rule.name and given[rule.name] > 1:
            raise InputError(f"{origin}: {draft.where}.name: another rule has this name.")
    return rules


def names_of(rules: Sequence[Rule], masker: Masker) -> list[str]:
    """Masked and distinct. One without a name gets the same in every run, whatever unlike rules are added."""
    names: list[str] = []
    given = {rule.name for rule in rules}
    for rule in rules:
        words = re.findall(
            r"\w+", " ".join(map(masker.name, [rule.kind, rule.store, *rule.table, *rule.path]))
        )
        name = stem = masker.label(rule.name or "-".join(words), secrets=True)
        number = 1
        while name in names or (name in given and not rule.name):
            name = f"{stem}-{(number := number + 1)}"
        names.append(name)
    return names
