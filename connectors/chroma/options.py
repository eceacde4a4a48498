"""The config keys of a `chroma` store."""

from typing import Self

from pydantic import Field, model_validator

from afterdelete.connectors.vector_stores import FolderOrServer


class ChromaOptions(FolderOrServer):
    headers: dict[str, str] = Field({}, repr=False)
    tenants: tuple[str, ...] = ()
    databases: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _has_no_server_keys_on_a_folder(self) -> Self:
        if self.path and (self.headers or self.tenants or self.databases):
            raise ValueError("`headers`, `tenants` and `databases` are for a server: a folder is read whole")
        return self
