"""OpenSearch and Elasticsearch. What an audit asks of them is the same, so one client serves both."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from afterdelete.connectors.batches import Batch, Depth, Gap, Limit
from afterdelete.connectors.changes import Change, Script
from afterdelete.connectors.interface import Connector, Planned, Scanned, Traits, Unit, as_http
from afterdelete.connectors.opensearch import listing, scrolling
from afterdelete.connectors.opensearch.client import SearchOptions
from afterdelete.connectors.opensearch.script import script


class OpenSearch(Connector[SearchOptions]):
    interface_version = 1
    layer = "search"
    options_type = SearchOptions
    remedies: ClassVar = {
        Depth.LIVE: "Delete the document, or index it again without the person. Then refresh the index."
    }
    traits = Traits(
        title="OpenSearch",
        below="Deleted documents are counted",
        schemes=("opensearch",),
        has_tables=True,
        has_fields=True,
        extra="opensearch",
        hints=('ca_certs = "root-ca.pem"', 'headers = { Authorization = "Bearer ${SEARCH_TOKEN}" }'),
    )

    @classmethod
    def keys_for(cls, url: str) -> Mapping[str, str]:
        return {"url": as_http(url)}

    def plan(self) -> Iterator[Planned]:
        return listing.plan(self.options, self.context)

    def read(self, unit: Unit) -> Iterator[Batch | Gap | Limit]:
        return scrolling.read(self.options, self.context, unit)

    def script(self, changes: Sequence[Change], scan: Scanned) -> Script:
        return script(self.options, changes)


class Elasticsearch(OpenSearch):
    traits = replace(
        OpenSearch.traits,
        title="Elasticsearch",
        page="opensearch.md",
        schemes=("elasticsearch",),
        hints=('ca_certs = "http_ca.crt"', 'headers = { Authorization = "ApiKey ${SEARCH_API_KEY}" }'),
    )
