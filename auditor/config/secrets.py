"""The config's ${NAME} variables, and the credentials in it that evidence must not show."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

from afterdelete.auditor.base.errors import InputError, MissingVariable
from afterdelete.connectors.patterns import regex

_VARIABLE = regex(r"\$(\$?)\{([^}]*)\}")
_SECRET_NAME = regex("pass|pwd|secret|token|key|credential|auth|headers", re.IGNORECASE)
_ALWAYS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AZURE_CLIENT_SECRET",
    "AZURE_STORAGE_CONNECTION_STRING",
    "AZURE_STORAGE_KEY",
    "AZURE_STORAGE_SAS_TOKEN",
    "AFTERDELETE_KEY",
    "AFTERDELETE_WEBHOOK",
    "PGPASSWORD",
)
# Up to the last @, since people do not escape the ones in their passwords.
URL_PASSWORD = regex(r"(?<=://)[^:/]*:(.*)@")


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


def secrets_in(document: Any, variables: Iterable[str] = ()) -> set[str]:
    names = [*_ALWAYS, *filter(_SECRET_NAME.search, variables)]
    found = {*_walk(document, False), *(os.environ.get(name, "") for name in names)}
    return {
        form for text in found if text and "${" not in text for form in (text, unquote(text), quote(text))
    }


def written_secrets(table: Mapping[str, Any]) -> list[str]:
    """Those that stand in a store's table as they are, and not as variables."""
    marked = re.sub(r"(?:Bearer |Basic )?\$\{\w+\}", "$", json.dumps(table, default=str))
    return [text for text in _walk(json.loads(marked), False) if text.strip("$")]


def _walk(value: Any, is_secret: bool) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            is_store = isinstance(inner, Mapping) and "kind" in inner
            yield from _walk(inner, not is_store and (is_secret or bool(_SECRET_NAME.search(name))))
    elif isinstance(value, list):
        for inner in value:
            yield from _walk(inner, is_secret)
    elif isinstance(value, str):
        if is_secret:
            yield from (value, value.rpartition(" ")[2])  # "Bearer TOKEN"
        if password := URL_PASSWORD.search(value):
            yield password[1]
            yield from (part for part in re.split("[@/:?]", password[1]) if len(part) > 2)
        for name, setting in re.findall(r"[?&;]([\w.]+)=([^&;]*)", value):
            if _SECRET_NAME.search(name) or name in ("odbc_connect", "sig"):
                yield setting


def without_credentials(url: str) -> str:
    if "://" not in url or url.startswith(("s3://", "sqlite")):
        return url
    return re.sub(r"(?<=://).*@", "", url).partition("?")[0]


def without_passwords(text: str) -> str:
    """For another program's output, whose credentials the config does not know."""
    text = re.sub(r"(://[^\s:/]*:)\S*@", r"\1‹secret›@", text)
    return re.sub(
        r"""(?i)((?:password|passwd|pwd|secret|token|api_?key|account_?key|\bsig\b)\w*["']?\s*[=:]\s*)\S+""",
        r"\1‹secret›",
        text,
    )
