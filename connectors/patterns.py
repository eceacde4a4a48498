"""Regular expressions that are compiled when they are first used. A scan loads hundreds, and needs few."""

import re
from typing import Any, AnyStr, cast


class _Deferred:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        """It is asked once for each method."""
        if name.startswith("_"):  # As by `pickle`, which has not set the attributes yet.
            raise AttributeError(name)
        setattr(self, name, found := getattr(re.compile(self.pattern, self._flags), name))
        return found


def regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """It has a pattern's methods, but the functions of `re` do not take it."""
    return cast(re.Pattern[AnyStr], _Deferred(pattern, flags))
