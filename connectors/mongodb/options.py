"""The config keys of a `mongodb` store."""

from pydantic import Field, field_validator

from afterdelete.connectors.interface import Options

_CONNECTIONS = 2


class MongoOptions(Options):
    url: str = Field(repr=False)
    databases: tuple[str, ...] = ()

    @field_validator("url")
    @classmethod
    def _is_a_connection_string(cls, url: str) -> str:
        if not url.startswith(("mongodb://", "mongodb+srv://")):
            raise ValueError("start it with mongodb:// or mongodb+srv://")
        return url

    def connections(self) -> int:
        return self.max_connections or _CONNECTIONS
