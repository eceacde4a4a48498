"""The config keys of a `qdrant` store."""

from pydantic import Field

from afterdelete.connectors.vector_stores import FolderOrServer


class QdrantOptions(FolderOrServer):
    schemes = ("qdrant", "qdrant+http")

    api_key: str | None = Field(None, repr=False)
