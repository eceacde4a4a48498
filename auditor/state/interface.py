"""A place for state. A file there is replaced whole, by one run at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from afterdelete.auditor.config.file import Config

#: From a file's content, or None if there is none yet, to its next content, or None to leave it.
Change = Callable[[bytes | None], bytes | None]


class State(ABC):
    @abstractmethod
    def read(self, name: str) -> bytes | None: ...

    @abstractmethod
    def update(self, name: str, change: Change) -> None:
        """`change` may be called again with newer content, and even with its own result."""

    @abstractmethod
    def keep_out_of(self, config: Config) -> None: ...

    def drop_old_versions(self, name: str) -> bool:
        """Whether no earlier content of the file is left."""
        return True
