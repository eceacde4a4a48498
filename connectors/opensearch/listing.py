"""Lists a search cluster's indexes as units, and reads what is written into their definitions."""

import json
import re
import time
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from afterdelete.connectors.batches import Advice, Depth, Gap, Limit, Location, Name, Reason, Unreadable
from afterdelete.connectors.interface import Context, Planned, Reach, Unit
from afterdelete.connectors.opensearch.access import restrictions
from afterdelete.connectors.opensearch.client import GRANT, Cluster, Refusal, SearchOptions, connected
from afterdelete.connectors.opensearch.mappings import fields_in, without_source
from afterdelete.connectors.opensearch.scrolling import Scroll, counted

#: The cluster's own logins, and a download. No role may search them.
_SEALED = (".opendistro_security", ".opensearch_security", ".security-*", ".geoip_databases")
#: The parts of the cluster's state that can hold a list of people.
_DEFINITIONS = ("ingest", "search_pipeline", "stored_scripts")
#: In a mapping, these numbers are nobody's id.
_SIZE = re.compile(r'("(?:ignore_above|dims?|dimension|scaling_factor)": )\d+')
_PAGE_BYTES, _MOST_HITS = 2 << 20, 2000
_LONGEST_WAIT, _MOST_NAMED = 60, 10
_SECONDS = {"ms": 0.001, "s": 1, "m": 60}

_BEYOND = "The nodes' files and translogs, snapshots and remote clusters are out of reach."
_DEFINITION = Advice(
    "The name, an alias, a setting or the mapping of an index. A field's name outlasts its documents.",
    "Change the alias or the setting. For a name or a mapping, reindex into a new index and delete this one.",
)
_OF_THE_CLUSTER = Advice("A pipeline or a stored script.", "Put it again without the person, or delete it.")


def plan(options: SearchOptions, context: Context) -> Iterator[Planned]:
    yield Reach([Depth.LIVE], [_BEYOND])
    with connected(options) as cluster:
        # A wildcard leaves out in silence what a user may not see. The cluster's state does not.
        parts = ["cluster_uuid", "indices.*.state", "indices.*.aliases", "data_stream", *_DEFINITIONS]
        try:
            state = cluster.ask(
                "_cluster", "state", "metadata", filter_path=",".join(f"metadata.{p}" for p in parts)
            )
            metadata = state["metadata"]
        except Refusal as refusal:
            if refusal.retry or refusal.status == 401:
                raise
            visible = cluster.ask("*", "_alias", expand_wildcards="all")
            metadata = {"indices": visible}
            yield Gap(Location(), Reason.UNLISTED, "The audit's user may not list every index.", GRANT)
        yield from restrictions(cluster, options.unrestricted)
        if texts := {part: _text(metadata[part]) for part in _DEFINITIONS if part in metadata}:
            yield Name(Location("(cluster)", advice=_OF_THE_CLUSTER), texts)
        streams, deleted = _streams_in(metadata), Counter[str]()
        for name, listed in sorted(metadata.get("indices", {}).items()):
            aliases = [*listed.get("aliases", ()), *streams.get(name, ())]
            if any(fnmatchcase(name, pattern) for pattern in _SEALED):
                yield Limit("The cluster's own index was not read.", Location(name))
            elif context.scope.admits(name, *aliases):
                try:
                    deleted[name] = yield from _index(cluster, name, aliases, listed, context)
                except Unreadable as error:
                    if error.retry:
                        raise
                    yield error.at(Location(name))
        yield from _about_deleted(+deleted)


def _about_deleted(deleted: Counter[str]) -> Iterator[Limit]:
    if deleted:
        yield Limit(
            f"Deleted or replaced documents that the indexes' files still hold: {deleted.total():,}. "
            "No search shows them. docs/opensearch.md says how to purge them."
        )
    for name, count in deleted.most_common(_MOST_NAMED):
        yield Limit(f"Deleted or replaced documents in this index: {count:,}.", Location(name))


def _streams_in(metadata: Mapping[str, Any]) -> dict[str, list[str]]:
    streams = metadata.get("data_stream", {}).get("data_stream", {})
    return {index["index_name"]: [name] for name, stream in streams.items() for index in stream["indices"]}


def _text(definition: Any) -> str:
    return json.dumps(definition, ensure_ascii=False)


def _index(
    cluster: Cluster, name: str, aliases: Sequence[str], listed: Mapping[str, Any], context: Context
) -> Generator[Planned, None, int]:
    """Returns the number of its deleted documents. It is always read itself, since an alias may filter."""
    location, defined = Location(name), cluster.ask(name)[name]
    mapping, settings = defined["mappings"], defined["settings"]["index"]
    texts = {
        "mapping": _SIZE.sub(r"\1null", _text(mapping)),
        "aliases": _text(defined["aliases"]),
        "analysis": _text(settings.get("analysis", {})),
    }
    yield Name(Location(name, advice=_DEFINITION), texts)
    if listed.get("state") == "close":
        raise Unreadable(Reason.ARCHIVED, "The index is closed.", "Open it for the audit, or delete it.")
    if missing := without_source(mapping):
        detail = f"These fields are indexed, and missing from `_source`: {', '.join(missing[:10])}."
        yield Gap(location, Reason.UNSUPPORTED, detail, "Build the index again from a source that is clean.")
    try:
        figures = cluster.ask(name, "_stats", "docs,store,segments")["_all"]["primaries"]
        wait = _wait_for_refresh(cluster, name, settings, figures)
    except Refusal as refusal:
        if refusal.status != 403:
            raise
        yield Gap(location, Reason.DENIED, "Without its statistics, nothing shows that all was read.", GRANT)
        figures, wait = {}, 0
    if wait > _LONGEST_WAIT:
        detail = "It has writes that no search shows before a refresh."
        yield Gap(location, Reason.CHANGED, detail, "Refresh the index, and scan again.")
    count, size = counted(figures), figures.get("store", {}).get("size_in_bytes", 0)
    fitting = 1 + _PAGE_BYTES * count // size if count and size else 100
    scroll = Scroll(
        size=min(fitting, _MOST_HITS, int(settings.get("max_result_window", _MOST_HITS))),
        not_before=time.time() + wait * (wait <= _LONGEST_WAIT),
        nested=[path for path, kind in fields_in(mapping) if kind == "nested"],
        is_counted=bool(figures),
        has_pipeline="default_pipeline" in settings.get("search", {}),
        lacks_source=bool(missing),
    )
    # A document may have fields that the mapping does not know.
    columns = ["_id", *mapping.get("properties", ())] if context.probing else ()
    is_of_the_cluster = name.startswith(".") and not name.startswith(".ds-")
    yield Unit(location, scroll, size, aliases, columns, is_auxiliary=is_of_the_cluster, is_portable=True)
    return int(figures.get("docs", {}).get("deleted", 0))


def _wait_for_refresh(
    cluster: Cluster, name: str, settings: Mapping[str, Any], figures: Mapping[str, Any]
) -> float:
    """The seconds until a search shows all that was written so far. An audit refreshes nothing itself."""
    if "refresh_interval" not in settings:  # Then it is one second, and a search refreshes an idle index.
        return float(bool(figures.get("segments", {}).get("index_writer_memory_in_bytes")))
    if not figures.get("segments", {}).get("index_writer_memory_in_bytes"):
        shards = cluster.ask(name, "_segments")["indices"].get(name, {}).get("shards", {})
        segments = (own for copies in shards.values() for copy in copies for own in copy["segments"].values())
        if all(own["search"] or not own["num_docs"] for own in segments):
            return 0
    interval = re.fullmatch(r"(\d+)(ms|s|m)", settings["refresh_interval"])
    return int(interval[1]) * _SECONDS[interval[2]] + 1 if interval else float("inf")
