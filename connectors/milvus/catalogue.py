"""How a Milvus collection is named, the same way for a folder and a server."""

from dataclasses import dataclass

from afterdelete.connectors.batches import Location

DEFAULT_DATABASE = "default"
#: The field that holds, as JSON, all those that are not in the schema.
DYNAMIC = "$meta"


@dataclass(frozen=True)
class Collection:
    database: str
    name: str

    @property
    def names(self) -> tuple[str, str]:
        return f"{self.database}/{self.name}", self.name

    @property
    def location(self) -> Location:
        return Location(self.names[self.database == DEFAULT_DATABASE])
