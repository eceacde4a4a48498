"""Deletes blobs, their versions and their snapshots, each only if it is still the one that was read."""

import os
import re
from typing import Any

from azure.core import MatchConditions
from azure.core.exceptions import HttpResponseError
from azure.storage.blob import BlobServiceClient

VARIABLES = ("AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_KEY")


class OtherAccount(Exception):
    pass


def service_at(endpoint: str, account: str, credential: str = "", **settings: Any) -> Any:
    """Without a credential it takes one of those variables, or else Azure's default credential."""
    credential = credential or next(filter(None, map(os.environ.get, VARIABLES)), "")
    if ";" in credential or credential.startswith("UseDevelopmentStorage"):
        service = BlobServiceClient.from_connection_string(credential, **settings)
        if account not in re.split("[/.?]", service.url):
            raise OtherAccount("The connection string is that of another storage account.")
        return service
    if "sig=" in credential:
        return BlobServiceClient(endpoint, credential, **settings)
    if credential:
        return BlobServiceClient(endpoint, {"account_name": account, "account_key": credential}, **settings)
    from azure.identity import DefaultAzureCredential

    return BlobServiceClient(endpoint, DefaultAzureCredential(), **settings)


def id_of(blob: Any) -> str | None:
    return f"snapshot {blob.snapshot}" if blob.snapshot else blob.version_id or None


def is_current(blob: Any) -> bool:
    return not (blob.snapshot or blob.deleted) and bool(blob.is_current_version or not blob.version_id)


class Bucket:
    def __init__(self, endpoint: str, account: str, container: str, include: list[str]) -> None:
        self.container, self.include = service_at(endpoint, account).get_container_client(container), include

    def versions(self, key: str) -> list[Any]:
        return [blob for blob in self.container.list_blobs(key, list(self.include)) if blob.name == key]

    def remove(self, key: str, etags: dict[str | None, str]) -> None:
        """`etags` is by version or snapshot. A blob cannot go before its snapshots."""
        stored = self.versions(key)
        for blob in sorted((own for own in stored if id_of(own) in etags), key=is_current):
            try:
                if blob.etag != etags[id_of(blob)]:
                    print(f"Left alone, since it was overwritten: {key!r}")
                elif is_current(blob):
                    self.remove_current(blob, [id_of(own) for own in stored if own is not blob])
                else:
                    self.remove_old(blob)
            except HttpResponseError as error:
                if error.status_code not in (409, 412):  # Held, leased, just changed, or with snapshots.
                    raise
                print(f"Left alone, since Azure refused ({error.reason}): {key!r}")

    def remove_current(self, blob: Any, others: list[str | None]) -> None:
        """With versioning, a delete only makes it an old version."""
        self.container.delete_blob(blob.name, etag=blob.etag, match_condition=MatchConditions.IfNotModified)
        for own in self.versions(blob.name):
            is_it = own.version_id == blob.version_id if blob.version_id else own.etag == blob.etag
            if is_it and id_of(own) not in others and not is_current(own):
                self.remove_old(own)

    def remove_old(self, blob: Any) -> None:
        client = self.container.get_blob_client(blob.name, blob.snapshot)
        client.delete_blob(version_id=None if blob.snapshot else blob.version_id)
