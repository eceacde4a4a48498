"""Deletes and redacts an index's documents, each only if it is still as it was read."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

import opensearchpy

from afterdelete.connectors.document_cells import is_unchanged, redacted


class Store:
    def __init__(self, url: str, ca_certs: str | None, aws_region: str | None) -> None:
        login = {}
        if aws_region:
            import boto3

            login["http_auth"] = opensearchpy.Urllib3AWSV4SignerAuth(
                boto3.Session().get_credentials(), aws_region
            )
        headers = json.loads(os.environ.get("SEARCH_HEADERS", "{}"))
        url = os.environ.get("SEARCH_URL", url)
        self.client: Any = opensearchpy.OpenSearch(
            url, headers=headers, ca_certs=ca_certs, timeout=60, **login
        )
        self.written: set[str] = set()
        self.refused = 0

    def change(self, index: str, key: str, expected: dict[str, bytes], write: Callable[..., object]) -> None:
        # A search, since only that finds a document whose routing is not known.
        query = {"query": {"ids": {"values": [key]}}, "stored_fields": ["*", "_source"], "size": 1000}
        if not self.client.indices.exists(index=index):
            return
        options = {"seq_no_primary_term": True, "allow_partial_search_results": False}
        found = self.client.search(index=index, body=query, **options)["hits"]["hits"]
        same = [hit for hit in found if is_unchanged(fields_of(hit), expected)]
        try:
            for hit in same[:1]:
                version = {"if_seq_no": hit["_seq_no"], "if_primary_term": hit["_primary_term"]}
                write(hit, index=index, id=key, routing=hit.get("_routing"), **version)
                self.written.add(index)
        except opensearchpy.ConflictError:
            same = []
        except (opensearchpy.RequestError, opensearchpy.AuthorizationException, LookupError) as error:
            self.refused += 1
            print(f"Left alone, since it cannot be written ({type(error).__name__}): one in {index!r}")
        if found and not same:
            print(f"Left alone, since it has changed or was redacted already: one in {index!r}")

    def delete(self, index: str, key: str, expected: dict[str, bytes]) -> None:
        self.change(index, key, expected, lambda hit, **where: self.client.delete(**where))

    def redact(self, index: str, key: str, expected: dict[str, bytes], new: dict[str, bytes | None]) -> None:
        def write(hit: Any, **where: Any) -> None:
            kept = self.client.indices.get_mapping(index=index)[index]["mappings"].get("_source", {})
            if "_source" not in hit or kept.get("includes") or kept.get("excludes"):
                raise LookupError("Indexing it again would lose the fields that its source lacks.")
            # The index's default pipeline has worked on it once already.
            self.client.index(body=hit["_source"] | redacted(hit["_source"], new), pipeline="_none", **where)

        self.change(index, key, expected, write)

    def finish(self) -> None:
        for index in sorted(self.written):
            self.client.indices.refresh(index=index)
        if self.refused:
            sys.exit(f"Refused changes: {self.refused}. An index is read-only, or lacks some of its source.")


def fields_of(hit: dict[str, Any]) -> dict[str, Any]:
    return {**hit.get("fields", {}), **hit.get("_source", {}), "_routing": hit.get("_routing")}
