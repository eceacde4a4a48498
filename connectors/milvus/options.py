"""The config keys of a `milvus` store."""

from urllib.parse import unquote, urlsplit

from pydantic import Field

from afterdelete.connectors.vector_stores import FolderOrServer


class MilvusOptions(FolderOrServer):
    schemes = ("milvus", "milvus+http")

    token: str | None = Field(None, repr=False)

    @property
    def login(self) -> str:
        """A user and a password with a colon between them, an API key, or nothing."""
        return self.token or unquote(urlsplit(self.url or "").netloc.rpartition("@")[0])

    @property
    def database(self) -> str:
        """The one that the URL names, if it does."""
        return urlsplit(self.url or "").path.strip("/")
