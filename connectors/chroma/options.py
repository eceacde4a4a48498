"""The config keys of a `chroma` store."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from afterdelete.connectors.interface import ConfigPath, Options

_SERVER_CONNECTIONS = 2


class ChromaOptions(Options):
    path: ConfigPath | None = None
    url: str | None = Field(None, repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    tenants: tuple[str, ...] = ()
    databases: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _is_a_folder_or_a_server(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ValueError("give either `path`, for a folder, or `url`, for a server")
        if self.url is not None and not self.url.startswith(("http://", "https://")):
            raise ValueError("start `url` with https:// or http://")
        if self.path and (self.headers or self.tenants or self.databases):
            raise ValueError("`headers`, `tenants` and `databases` are for a server: a folder is read whole")
        return self

    def connections(self) -> int | None:
        return self.max_connections or (None if self.path else _SERVER_CONNECTIONS)

    def local_path(self) -> Path | None:
        return self.path
