"""The config keys of a `sql` store."""

import re
from pathlib import Path
from urllib.parse import unquote

from pydantic import Field, ValidationInfo, field_validator

from afterdelete.connectors.interface import Options, Seconds, beside_config

_SQLITE = "sqlite:///"
_REMOTE_CONNECTIONS = 2


class SqlOptions(Options):
    url: str = Field(repr=False)
    lock_timeout: Seconds = 5
    statement_timeout: Seconds | None = None
    tables: tuple[str, ...] = ()

    @field_validator("url")
    @classmethod
    def _is_a_url(cls, url: str, info: ValidationInfo) -> str:
        scheme = re.match(r"(\w+)(?:\+\w+)?://", url)
        if not scheme:
            raise ValueError("write a SQLAlchemy URL, such as postgresql://user@host/db or sqlite:///app.db")
        if scheme[1] != "sqlite":
            return re.sub(r"^postgres\b", "postgresql", url)
        file = url[scheme.end() :].removeprefix("/").partition("?")[0]
        if file in ("", ":memory:") or url[scheme.end()] != "/":
            raise ValueError(
                "name a file: sqlite:///relative.db, or sqlite:////absolute.db with four slashes"
            )
        file = unquote(file.removeprefix("file:")) if file.startswith("file:") else file
        return f"{_SQLITE}{beside_config(Path(file), info)}"

    @property
    def backend(self) -> str:
        return re.split("[+:]", self.url)[0]

    @property
    def statement_seconds(self) -> float:
        return self.statement_timeout or self.timeout

    def connections(self) -> int | None:
        return self.max_connections or (None if self.local_path() else _REMOTE_CONNECTIONS)

    def patience(self) -> float:
        return max(self.timeout, self.statement_seconds)

    def local_path(self) -> Path | None:
        return Path(self.url.removeprefix(_SQLITE)) if self.backend == "sqlite" else None
