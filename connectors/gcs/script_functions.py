"""Deletes generations of objects, and no other than those that were read."""

from google.api_core.exceptions import Forbidden
from google.auth.credentials import AnonymousCredentials
from google.cloud.storage import Client


class Bucket:
    """It takes Google's application default credentials."""

    def __init__(self, name: str, endpoint: str | None, user_project: str | None, anonymous: bool) -> None:
        credentials = AnonymousCredentials() if anonymous else None
        client = Client(None, credentials, client_options={"api_endpoint": endpoint})
        self.bucket = client.bucket(name, user_project)

    def remove(self, key: str, checksums: dict[str, str]) -> None:
        """`checksums` is by generation. No older one takes the place of a live one that is deleted."""
        for blob in [own for own in self.bucket.list_blobs(prefix=key, versions=True) if own.name == key]:
            if checksums.get(str(blob.generation)) == (blob.crc32c or str(blob.generation)):
                try:
                    self.bucket.delete_blob(key, generation=blob.generation)
                except Forbidden:
                    print(f"Left alone, since it is held or the role may not delete it: {key!r}")
            elif not blob.time_deleted and blob.generation > max(map(int, checksums)):
                print(f"Left alone, since it was overwritten: {key!r}")
