"""The rules for stores whose layout is known, so that the config need not name their tables and fields."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.engine.store_run import StoreRun
from afterdelete.auditor.rules.drafts import RuleDraft
from afterdelete.auditor.rules.readings import RuleScope, lists_tables
from afterdelete.connectors.frameworks import LAYOUTS

Mapped = dict[str, Any]

_LANGGRAPH = {layout.name: layout for layout in LAYOUTS}
_COLLECTION = "afterdelete-memory"
#: Marks a rule that has no limit of its own, and so runs only if the config gives it one.
_ON_REQUEST = "on request"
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


def _memory(run: StoreRun, runs: Sequence[StoreRun]) -> Iterator[Mapped]:
    if not _is_a_memory(run):
        return
    own, both = {"table": "memory_records"}, {"table": ["memory_records", "memory_archive"]}
    live = {**own, "ended": "invalidated_at", "expires": "expires_at"}
    link = {"column": "sources", "parent_table": "memory_records"}
    yield {"kind": "retention", **both, "expires": "expires_at", "ttl": "forever", "timestamp": "created_at"}
    yield {
        "kind": "orphans",
        **live,
        **link,
        "parent_ended": "invalidated_at",
        "parent_expires": "expires_at",
    }
    yield {"kind": "erasability", **both, "owner": "owner", "source": "source"}
    yield {"kind": "provenance", **live, "source": "source"}
    # What is derived from a project's or a team's memory may well have another owner.
    yield {
        "kind": "leaks",
        **own,
        **link,
        "owner": "owner",
        "parent_owner": "owner",
        "parent_where": {"scope": "user"},
    }
    entry = {"action": "action", "actor": "actor", "timestamp": "at", "actions": ["DELETE", "EXPIRE"]}
    yield {
        "kind": "deletion_log",
        "table": "memory_log",
        **entry,
        **link,
        "column": "ids",
        "optional": "action",
    }
    columns = {name for unit in run.tables.values() for name in unit.columns}
    yield {"kind": "forbidden", **both, "skip_columns": ["key", "digest", *({"vector"} & columns)]}
    topics = {"owner": "space", "topic": "topic", "value": "digest", "optional": "topic"}
    yield {"kind": "contradictions", **live, **topics, "where": {"state": "active"}}
    of_memories = {**own, "where": {"kind": "memory"}, _ON_REQUEST: True}
    yield {
        "kind": "staleness",
        **of_memories,
        "timestamp": "updated_at",
        "ended": ["invalidated_at", "successor"],
    }
    times = {"timestamp": "created_at", "invalidated": "invalidated_at", "parent_changed": "invalidated_at"}
    yield {"kind": "time_to_invalidate", **of_memories, **link, **times}


def _memory_vectors(run: StoreRun, runs: Sequence[StoreRun]) -> Iterator[Mapped]:
    """Of format 1. Its records are in the database beside it."""
    folder = run.store.options.local_path()
    if not (isinstance(run.scope, RuleScope) and any(_COLLECTION in names for names in run.scope.listed)):
        return
    for other in filter(_is_a_memory, runs):
        if (
            folder
            and (file := other.store.options.local_path())
            and file.resolve().parent == folder.resolve().parent
        ):
            # One record belongs to no memory, and only keeps the index in being.
            link = {"table": _COLLECTION, "column": "record", "optional": "record"}
            link |= {"parent_store": other.store.name, "parent_table": "memory_records"}
            yield {"kind": "orphans", **link, "parent_where": {"state": "active"}}
            yield {"kind": "leaks", **link, "owner": "space", "parent_owner": "space"}


def _is_a_memory(run: StoreRun) -> bool:
    return any(location.place == "afterdelete_memory" for location in run.tables)


_KNOWN = (_langgraph, _memory, _memory_vectors)


def needs_listing(drafts: Sequence[RuleDraft]) -> bool:
    return not drafts or any(d.is_unmapped and d.table["kind"] != "forbidden" for d in drafts)


def completed(drafts: Sequence[RuleDraft], runs: Sequence[StoreRun], origin: str) -> list[RuleDraft]:
    """Without any rule, every known store gets all of its own."""
    known = {
        run.store.name: [mapped for rules in _KNOWN for mapped in rules(run, runs)]
        for run in runs
        if lists_tables(run.store)
    }
    unlisted = {run.store.name for run in runs if run.scope is None}
    if not drafts:
        drafts = [
            RuleDraft("rules", {"store": store, **own})
            for store, each in known.items()
            for own in each
            if _ON_REQUEST not in own
        ]
        drafts += [
            _unread(RuleDraft("rules", {"store": store, "kind": "retention"})) for store in sorted(unlisted)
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


def _merged(draft: RuleDraft, mapped: Mapping[str, Any], number: int) -> RuleDraft:
    table = {key: value for key, value in {**mapped, **draft.table}.items() if key != _ON_REQUEST}
    if number > 1 and "name" in draft.table:
        table["name"] = f"{draft.table['name']}-{number}"
    return RuleDraft(draft.where, table)


def _unread(draft: RuleDraft) -> RuleDraft:
    own = {key: value for key, value in draft.table.items() if key in ("kind", "name", "store")}
    return RuleDraft(draft.where, own, is_unread=True)
