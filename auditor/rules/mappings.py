"""The rules for stores whose layout is known, so that the config need not name their tables and fields."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from afterdelete.auditor.errors import InputError
from afterdelete.auditor.rules.loading import Draft
from afterdelete.auditor.rules.readings import lists_tables
from afterdelete.auditor.store_run import StoreRun
from afterdelete.connectors.frameworks import LAYOUTS

Mapped = dict[str, Any]

_LANGGRAPH = {layout.name: layout for layout in LAYOUTS}
_ITEM_KEY = ["prefix", "key"]


def _table_with(run: StoreRun, layout_name: str) -> list[str]:
    layout = _LANGGRAPH[layout_name]
    return [
        unit.location.place
        for unit in run.tables.values()
        if layout.columns.issubset(unit.columns) and unit.location.place.rpartition(".")[2] == layout.table
    ]


def _langgraph(run: StoreRun, runs: Sequence[StoreRun]) -> Iterator[Mapped]:
    for table in _table_with(run, "langgraph.store"):
        # An item without a time to live is meant to stay, unless the rule has a `ttl` of its own.
        times = {"timestamp": "updated_at", "expires": "expires_at", "optional": ["expires_at"]}
        yield {"kind": "retention", "table": table, **times}
        if f"{table}_vectors" in _table_with(run, "langgraph.store_vectors"):
            link = {"column": _ITEM_KEY, "parent_table": table, "parent_column": _ITEM_KEY}
            yield {"kind": "orphans", "table": f"{table}_vectors", **link}


_KNOWN = (_langgraph,)


def needs_listing(drafts: Sequence[Draft]) -> bool:
    return not drafts or any(d.is_unmapped and d.table["kind"] != "forbidden" for d in drafts)


def completed(drafts: Sequence[Draft], runs: Sequence[StoreRun], origin: str) -> list[Draft]:
    """Without any rule, every known store gets all of its own."""
    known = {
        run.store.name: [mapped for rules in _KNOWN for mapped in rules(run, runs)]
        for run in runs
        if lists_tables(run.store)
    }
    unlisted = {run.store.name for run in runs if run.scope is None}
    if not drafts:
        drafts = [Draft("rules", {"store": store, **own}) for store, each in known.items() for own in each]
        drafts += [
            _unread(Draft("rules", {"store": store, "kind": "retention"})) for store in sorted(unlisted)
        ]
        if not drafts:
            raise InputError(
                f"{origin}: there is no rule, and no store that needs none. Add a [[rules]] table."
            )
        return drafts
    complete = []
    for draft in drafts:
        store, kind = draft.table["store"], draft.table["kind"]
        if not draft.is_unmapped or kind == "forbidden":
            complete.append(draft)
        elif own := [mapped for mapped in known.get(store, ()) if mapped["kind"] == kind]:
            complete += (_merged(draft, mapped, number) for number, mapped in enumerate(own, 1))
        elif store in unlisted:
            complete.append(_unread(draft))
        else:
            raise InputError(
                f"{origin}: {draft.where}: give the rule's `table` or `path`. "
                "This store has no known layout for it."
            )
    return complete


def _merged(draft: Draft, mapped: Mapping[str, Any], number: int) -> Draft:
    table = {**mapped, **draft.table}
    if number > 1 and "name" in draft.table:
        table["name"] = f"{draft.table['name']}-{number}"
    return Draft(draft.where, table)


def _unread(draft: Draft) -> Draft:
    own = {key: value for key, value in draft.table.items() if key in ("kind", "name", "store")}
    return Draft(draft.where, own, is_unread=True)
