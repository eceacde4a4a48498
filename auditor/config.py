"""Reads and checks afterdelete.toml."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from pydantic import BaseModel, Field, ValidationError, field_validator

from afterdelete.auditor.config_table import ConfigTable, Text
from afterdelete.auditor.errors import InputError, MissingVariable, choices
from afterdelete.auditor.intake.layout import Layout
from afterdelete.auditor.policy.entries import (
    AcceptedGap,
    Controller,
    Days,
    Dismissal,
    Exemption,
    System,
    Texts,
)
from afterdelete.auditor.secrets import secrets_in, without_credentials
from afterdelete.auditor.user_files import read_text
from afterdelete.connectors import Connector, Depth, Options, registry

_VARIABLE = re.compile(r"\$(\$?)\{([^}]*)\}")
_POLICY_KEYS = {"owner", "retention", "grace", "beyond_use"}
ModelT = TypeVar("ModelT", bound=BaseModel)


class StoreKeys(ConfigTable):
    """The keys of a store's table that concern judging it. Its connector gets the others."""

    kind: str
    layer: Text | None = None
    depth: Depth | None = None
    id_fields: tuple[Text, ...] = ()
    id_paths: tuple[str, ...] = ()
    owner: Text | None = None
    retention: Days | None = None
    grace: Days | None = None
    beyond_use: bool = False

    @property
    def has_id_places(self) -> bool:
        return bool(self.id_fields or self.id_paths)

    @field_validator("id_paths")
    @classmethod
    def _have_a_place_for_the_id(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        if any(pattern.count("{id}") != 1 for pattern in patterns):
            raise ValueError('write {id} once in each pattern, as in "avatars/{id}.*"')
        return patterns


class DrillKeys(ConfigTable):
    #: Those that `plant` must reach. Empty is all.
    layers: Texts = ()


class _Rule(ConfigTable):
    kind: Literal["retention"]
    store: str
    table: str
    timestamp: str
    ttl: str


class _File(ConfigTable):
    stores: dict[str, dict[str, Any]] = Field(default_factory=dict)
    phone_region: str | None = None
    accepted_gaps: tuple[AcceptedGap, ...] = ()
    rules: tuple[_Rule, ...] = ()
    controller: Controller = Controller()
    requests: Layout = Layout()
    exemptions: tuple[Exemption, ...] = ()
    dismissals: tuple[Dismissal, ...] = ()
    systems: tuple[System, ...] = ()
    drill: DrillKeys = DrillKeys()

    @field_validator("phone_region")
    @classmethod
    def _is_a_country(cls, region: str) -> str:
        import phonenumbers

        if region.upper() not in phonenumbers.SUPPORTED_REGIONS:
            raise ValueError('write a country\'s two-letter code, such as "GB", "DE" or "US"')
        return region.upper()


@dataclass(frozen=True)
class Store:
    name: str
    #: Its path or URL as written, without credentials.
    source: str
    keys: StoreKeys
    connector: type[Connector[Any]]
    options: Options = field(repr=False)
    exemptions: Sequence[Exemption] = field(default=(), repr=False)
    #: In a drill, the engine's own depths whose findings do not fail, and those that must be in reach.
    tolerated: Sequence[Depth] = ()
    enforced: Sequence[Depth] = ()

    @property
    def layer(self) -> str:
        return self.keys.layer or self.connector.layer

    @property
    def is_backup(self) -> bool:
        return self.layer == "backup" or self.keys.retention is not None


@dataclass(frozen=True)
class Config:
    stores: Sequence[Store]
    left_out: Sequence[str]
    phone_region: str | None
    accepted_gaps: Sequence[AcceptedGap]
    has_rules: bool
    controller: Controller
    layout: Layout
    dismissals: Sequence[Dismissal] = field(repr=False)
    systems: Sequence[System]
    drill: DrillKeys
    text: str = field(repr=False)
    secrets: frozenset[str] = field(repr=False)
    path: Path | None = None


def load_config(path: Path, only: Sequence[str] = ()) -> Config:
    text = read_text(path)
    return replace(parse_config(_toml(text, path), str(path), path.absolute().parent, text, only), path=path)


def load_settings(path: Path | None) -> tuple[Layout, Controller]:
    """For commands that read no store, and so need none of the stores' variables."""
    document = _toml(read_text(path), path) if path else {}
    tables = {
        key: _expand(document[key], str(path), key) for key in ("requests", "controller") if key in document
    }
    file = _validate(_File, tables, str(path), "")
    return file.requests, file.controller


def _toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = " Write a Windows path in single quotes." if "\\" in text else ""
        raise InputError(f"{path}: this is not valid TOML: {error}.{hint}") from None


def parse_config(
    document: Mapping[str, Any], origin: str, base: Path, text: str, only: Sequence[str]
) -> Config:
    rest = {key: value if key == "stores" else _expand(value, origin, key) for key, value in document.items()}
    file = _validate(_File, rest, origin, "")
    if not file.stores:
        raise InputError(
            f"{origin}: there is no store. Add a [stores.NAME] table, or run `afterdelete init`."
        )
    for name in only:
        if name not in file.stores:
            raise InputError(
                f"--only names a store that {origin} does not have. {choices(name, file.stores)}"
            )
    for key in ("accepted_gaps", "exemptions"):
        for number, entry in enumerate(getattr(file, key), 1):
            if entry.store not in file.stores:
                fix = choices(entry.store, file.stores)
                raise InputError(f"{origin}: {key}[{number}].store: no such store. {fix}")
    # Only the chosen stores need their variables set.
    chosen = {name: table for name, table in file.stores.items() if not only or name in only}
    expanded = {name: _expand(table, origin, f"stores.{name}") for name, table in chosen.items()}
    stores = [_store(name, chosen[name], t, origin, base, file.exemptions) for name, t in expanded.items()]
    layers = {store.layer for store in stores}
    for layer in sorted({*file.drill.layers} - layers) if not only else ():
        raise InputError(f"{origin}: drill.layers: no store has this layer. {choices(layer, layers)}")
    return Config(
        stores,
        [name for name in file.stores if name not in chosen],
        file.phone_region,
        file.accepted_gaps,
        bool(file.rules),
        file.controller,
        file.requests,
        file.dismissals,
        file.systems,
        file.drill,
        text,
        frozenset(secrets_in([file.stores, expanded], [name for _, name in _VARIABLE.findall(text)])),
    )


def _store(
    name: str,
    written: Mapping[str, Any],
    table: Mapping[str, Any],
    origin: str,
    base: Path,
    exemptions: Sequence[Exemption],
) -> Store:
    where = f"stores.{name}"
    kind = table.get("kind")
    if not isinstance(kind, str) or kind not in registry.kinds():
        problem = "unknown kind" if kind else "this key is missing"
        raise InputError(f"{origin}: {where}.kind: {problem}. {choices(str(kind), registry.kinds())}")
    try:
        connector = registry.load(kind)
    except registry.UnusableConnector as error:
        raise InputError(f"{origin}: {where}.kind: {error}.") from None
    # A connector from outside may have had a key, such as `owner`, before every store had it.
    ours = StoreKeys.model_fields.keys() - (connector.options_type.model_fields.keys() & _POLICY_KEYS)
    own = {key: value for key, value in table.items() if key in ours}
    others = {key: value for key, value in table.items() if key not in own}
    options = _validate(
        connector.options_type, others, origin, where, base, also=list(StoreKeys.model_fields)
    )
    source = without_credentials(str(written.get("url") or written.get("path") or kind))
    keys = _validate(StoreKeys, own, origin, where)
    store = Store(name, source, keys, connector, options, [e for e in exemptions if e.store == name])
    if store.is_backup and keys.grace is not None:
        raise InputError(f"{origin}: {where}.grace: a backup has no grace period. Declare its `retention`.")
    return store


def _expand(value: Any, origin: str, key: str) -> Any:
    if isinstance(value, Mapping):
        return {name: _expand(inner, origin, f"{key}.{name}") for name, inner in value.items()}
    if isinstance(value, list):
        return [_expand(inner, origin, key) for inner in value]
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


def _validate(
    model: type[ModelT],
    data: Any,
    origin: str,
    where: str,
    base: Path | None = None,
    also: Sequence[str] = (),
) -> ModelT:
    try:
        return model.model_validate(data, context={"base": base})
    except ValidationError as error:
        # A misspelt key is also a missing one, and the spelling is the news.
        problem = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
    path = problem["loc"]
    key = where + "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in path)
    if problem["type"] == "extra_forbidden":
        known = _inner_keys(model, str(path[0])) if len(path) > 1 else [*model.model_fields, *also]
        message = f"unknown key. {choices(str(path[-1]), known)}"
    else:
        message = {
            "missing": "this key is missing. Add it.",
            "tuple_type": "write a list: [...] for values, or [[...]] for tables.",
            "dict_type": "write a table, such as [stores.NAME] with its keys below.",
            "string_too_short": "this must not be empty.",
            "model_type": "write a table, with its keys below.",
            "string_pattern_mismatch": "this must not be empty.",
        }.get(problem["type"], problem["msg"].removeprefix("Value error, ") + ".")
    raise InputError(f"{origin}: {key.lstrip('.')}: {message}")


def _inner_keys(model: type[BaseModel], key: str) -> list[str]:
    """Of the table, or the list of tables, under this key."""
    annotation = model.model_fields[key].annotation if key in model.model_fields else model
    return list(getattr((*get_args(annotation), annotation)[0], "model_fields", ()))
