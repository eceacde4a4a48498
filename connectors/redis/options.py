"""The config keys of a `redis` store."""

import re

from pydantic import Field, field_validator

from afterdelete.connectors.interface import Options

_CONNECTIONS = 2


class RedisOptions(Options):
    url: str = Field(repr=False)
    prefixes: tuple[str, ...] = ()

    @field_validator("url")
    @classmethod
    def _is_a_url(cls, url: str) -> str:
        url = re.sub(r"\A(?:redis|valkey)\+unix", "unix", re.sub(r"\Avalkey(?=s?:)", "redis", url))
        if not re.fullmatch(r"rediss?://(?:.*@)?[^/@?]+(?:/\d*)?(?:\?.*)?|unix://.+", url):
            raise ValueError("write it as redis://host:6379 or rediss://host:6379, and /3 for one database")
        return url

    def connections(self) -> int | None:
        return self.max_connections or _CONNECTIONS
