"""The config keys of a store whose tables lie in a folder or a bucket."""

from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, model_validator

from afterdelete.connectors import registry
from afterdelete.connectors.interface import ConfigPath, Connector, Options
from afterdelete.connectors.object_store import ObjectStore


class LakeOptions(Options):
    """Any further keys are those of the folder's or the bucket's own kind of store."""

    model_config = ConfigDict(extra="allow")

    path: ConfigPath | None = None
    url: str | None = None

    @model_validator(mode="after")
    def _is_a_folder_or_a_bucket(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ValueError("give either `path`, for a folder, or `url`, for a bucket")
        self.storage()
        return self

    def storage(self) -> tuple[type[Connector[Any]], Options]:
        """The connector that lists and fetches the files, and its options."""
        kind = registry.kind_for(self.url.partition("://")[0] if self.url else "file")
        connector = registry.load(kind) if kind else None
        if not connector or (self.url and not issubclass(connector, ObjectStore)):
            raise ValueError("`url` must be that of a bucket, such as s3://bucket/tables/")
        place = {"url": self.url.rstrip("/") + "/"} if self.url else {"path": self.path}
        keys = self.model_dump(exclude={"path", "url", "include", "exclude"}, exclude_unset=True)
        return connector, connector.options_type.model_validate(keys | place)

    def local_path(self) -> Path | None:
        return self.path
