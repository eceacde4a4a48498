"""Reads one index with a scroll. Unlike `search_after`, that sends no stored value back to the server."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from afterdelete.connectors.batches import Gap, Reason, Table, Unreadable
from afterdelete.connectors.documents import Document, as_tables
from afterdelete.connectors.interface import Context, Unit
from afterdelete.connectors.opensearch.client import Cluster, SearchOptions, connected

_KEEP_ALIVE = "10m"
_PARTIAL = "A shard failed, timed out or is not allocated, so the answer lacks its documents."


@dataclass(frozen=True)
class Scroll:
    size: int
    #: When the index's own refresh has made the writes from before the audit visible.
    not_before: float
    nested: Sequence[str]
    is_counted: bool
    #: A default search pipeline can filter hits and rewrite them.
    has_pipeline: bool
    lacks_source: bool


def counted(figures: Mapping[str, Any]) -> int:
    """No role or filter changes this number. Each nested object counts as a document."""
    return int(figures.get("docs", {}).get("count", 0))


def read(options: SearchOptions, context: Context, unit: Unit) -> Iterator[Table | Gap]:
    name, scroll = unit.location.place, unit.detail
    while time.time() < scroll.not_before and not context.probing:
        context.pulse(0)
        time.sleep(0.1)
    with connected(options) as cluster:

        def held() -> int:
            return (
                counted(cluster.ask(name, "_stats", "docs")["_all"]["primaries"]) if scroll.is_counted else 0
            )

        before, page = held(), _first_page(cluster, name, scroll)
        try:
            total, read, is_partial = page["hits"]["total"]["value"], 0, _is_partial(page)
            shown = total + sum(own["doc_count"] for own in page.get("aggregations", {}).values())
            # Writes meanwhile move the count, so only a number below both the earlier and the later is short.
            fewest = min(before, held()) if shown < before else 0
            while hits := page["hits"]["hits"]:
                read += len(hits)
                yield from as_tables(
                    unit.location, list(map(_document, hits)), key_name="_id", aliases=unit.aliases
                )
                page = cluster.ask(
                    "_search", "scroll", body={"scroll": _KEEP_ALIVE, "scroll_id": page["_scroll_id"]}
                )
                is_partial |= _is_partial(page)
        finally:
            with suppress(Unreadable, KeyError):
                cluster.ask("_search", "scroll", body={"scroll_id": [page["_scroll_id"]]}, method="DELETE")
    if is_partial:
        raise Unreadable(Reason.UNREACHABLE, _PARTIAL, "Mend the index's health, and scan again.", retry=True)
    if read < total:
        raise Unreadable(
            Reason.CHANGED, f"The server counts {total:,} documents, and gave {read:,}.", retry=True
        )
    if shown < fewest:
        detail = f"The index holds {fewest:,} documents, and a search shows {shown:,}."
        fix = "Check the audit's roles for document-level security, and refresh the index."
        raise Unreadable(Reason.CHANGED, detail, fix, retry=True)


def _first_page(cluster: Cluster, name: str, scroll: Scroll) -> Any:
    body: dict[str, Any] = {"size": scroll.size, "sort": ["_doc"], "track_total_hits": True}
    if scroll.nested:
        body["aggs"] = {f"n{number}": {"nested": {"path": path}} for number, path in enumerate(scroll.nested)}
    if scroll.lacks_source:
        body["stored_fields"] = ["*", "_source"]
    # What a failed shard leaves is still worth a search.
    parameters = {"scroll": _KEEP_ALIVE, "allow_partial_search_results": "true"}
    parameters |= {"search_pipeline": "_none"} if scroll.has_pipeline else {}
    return cluster.ask(name, "_search", body=body, **parameters)


def _is_partial(page: Mapping[str, Any]) -> bool:
    shards = page["_shards"]
    is_short = shards["failed"] or shards["successful"] < shards["total"] or not shards["total"]
    return bool(is_short or page["timed_out"])


def _document(hit: Mapping[str, Any]) -> Document:
    fields = hit.get("_source", {})
    if "_routing" in hit:
        fields["_routing"] = hit["_routing"]
    return Document(hit["_id"], hit["fields"] | fields if "fields" in hit else fields)
