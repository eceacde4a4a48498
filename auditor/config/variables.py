"""Replaces ${NAME} in the config's strings from the environment."""

import os
import re
from collections.abc import Mapping
from typing import Any

from afterdelete.auditor.base.errors import InputError, MissingVariable

_VARIABLE = re.compile(r"\$(\$?)\{([^}]*)\}")


def variables_in(text: str) -> list[str]:
    return [name for _, name in _VARIABLE.findall(text)]


def expand(value: Any, origin: str, key: str) -> Any:
    if isinstance(value, Mapping):
        return {name: expand(inner, origin, f"{key}.{name}") for name, inner in value.items()}
    if isinstance(value, list):
        return [expand(inner, origin, key) for inner in value]
    if not isinstance(value, str):
        return value

    def substitute(found: re.Match[str]) -> str:
        if found[1]:
            return found[0][1:]
        if not re.fullmatch(r"\w+", found[2]):
            raise InputError(f"{origin}: {key}: write a variable as ${{NAME}}, with no default.")
        if not (setting := os.environ.get(found[2], "").strip("\r\n")):
            raise MissingVariable(
                f"{origin}: {key}: the variable {found[2]} is not set, or is empty. Export it."
            )
        is_password = re.search(r"://[^/@]*:\Z", value[: found.start()]) and value[found.end() :].startswith(
            "@"
        )
        return re.sub("[@/:?#]", lambda c: f"%{ord(c[0]):02X}", setting) if is_password else setting

    return _VARIABLE.sub(substitute, value)
