"""Reads and checks afterdelete.toml."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from afterdelete.auditor.base.errors import InputError, choices
from afterdelete.auditor.base.user_files import read_text
from afterdelete.auditor.config.keys import DrillKeys, FileKeys, LinkKeys, Paraphrases, StoreKeys
from afterdelete.auditor.config.policy import (
    AcceptedGapKeys,
    ControllerKeys,
    DismissalKeys,
    ExemptionKeys,
    SystemKeys,
)
from afterdelete.auditor.config.request_layout import RequestLayout
from afterdelete.auditor.config.secrets import expand, secrets_in, variables_in, without_credentials
from afterdelete.auditor.config.tables import validate
from afterdelete.auditor.matching.identifiers import Identifier
from afterdelete.connectors import Connector, Depth, Options, registry

_POLICY_KEYS = {
    "owner",
    "retention",
    "grace",
    "beyond_use",
    "decrypt",
    "decrypt_paths",
    "common",
    "control",
    "backup_of",
    "not_id_fields",
    "skip_older_backups",
}


@dataclass(frozen=True)
class Store:
    name: str
    #: Its path or URL as written, without credentials.
    source: str
    keys: StoreKeys
    connector: type[Connector[Any]]
    options: Options = field(repr=False)
    exemptions: Sequence[ExemptionKeys] = field(default=(), repr=False)
    #: In a drill, the engine's own depths whose findings do not fail, and those that must be in reach.
    tolerated: Sequence[Depth] = ()
    enforced: Sequence[Depth] = ()
    #: Its table, with its variables not expanded.
    written: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def layer(self) -> str:
        return self.keys.layer or self.connector.layer

    @property
    def is_backup(self) -> bool:
        return self.layer == "backup" or self.keys.retention is not None or bool(self.keys.backup_of)


@dataclass(frozen=True)
class Config:
    stores: Sequence[Store]
    left_out: Sequence[str]
    phone_region: str | None
    accepted_gaps: Sequence[AcceptedGapKeys]
    has_rules: bool
    controller: ControllerKeys
    layout: RequestLayout
    dismissals: Sequence[DismissalKeys] = field(repr=False)
    systems: Sequence[SystemKeys]
    drill: DrillKeys
    links: Sequence[LinkKeys]
    never_learn: Sequence[str]
    paraphrases: Paraphrases | None
    text: str = field(repr=False)
    secrets: frozenset[str] = field(repr=False)
    path: Path | None = None

    @property
    def controls(self) -> list[Identifier]:
        return list(dict.fromkeys(control for store in self.stores for control in store.keys.controls))


@dataclass(frozen=True)
class WrittenConfig:
    """A config as it was written, before any of its stores is chosen."""

    document: Mapping[str, Any] = field(repr=False)
    origin: str
    text: str = field(repr=False)
    path: Path | None = None

    @classmethod
    def of(cls, config: str | PathLike[str] | Mapping[str, Any]) -> Self:
        if isinstance(config, Mapping):
            return cls(config, "config", repr(config))
        text = read_text(path := Path(config))
        return cls(_toml(text, path), str(path), text, path)

    def config(self, only: Sequence[str] = ()) -> Config:
        base = self.path.absolute().parent if self.path else Path.cwd()
        return replace(parse_config(self.document, self.origin, base, self.text, only), path=self.path)


def read_config(config: str | PathLike[str] | Mapping[str, Any], only: Sequence[str] = ()) -> Config:
    return WrittenConfig.of(config).config([only] if isinstance(only, str) else only)


def load_settings(path: Path | None) -> tuple[RequestLayout, ControllerKeys]:
    """For commands that read no store, and so need none of the stores' variables."""
    document = _toml(read_text(path), path) if path else {}
    tables = {
        key: expand(document[key], str(path), key) for key in ("requests", "controller") if key in document
    }
    file = validate(FileKeys, tables, str(path), "")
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
    rest = {
        key: value if key in ("stores", "rules") else expand(value, origin, key)
        for key, value in document.items()
    }
    file = validate(FileKeys, rest, origin, "", base)
    if not file.stores:
        raise InputError(
            f"{origin}: there is no store. Add a [stores.NAME] table, or run `afterdelete init`."
        )
    for name in only:
        if name not in file.stores:
            raise InputError(
                f"--only names a store that {origin} does not have. {choices(name, file.stores)}"
            )
    for key in ("accepted_gaps", "exemptions", "links"):
        for number, entry in enumerate(getattr(file, key), 1):
            for part in ("store", "parent_store"):
                if (named := getattr(entry, part, None)) is not None and named not in file.stores:
                    fix = choices(named, file.stores)
                    raise InputError(f"{origin}: {key}[{number}].{part}: no such store. {fix}")
    # Only the chosen stores need their variables set.
    chosen = {
        name: _with_inherited(table, file.stores)
        for name, table in file.stores.items()
        if not only or name in only
    }
    expanded = {name: expand(table, origin, f"stores.{name}") for name, table in chosen.items()}
    stores = [_store(name, chosen[name], t, origin, base, file.exemptions) for name, t in expanded.items()]
    for store in stores:
        others = [name for name in file.stores if name != store.name]
        if (original := store.keys.backup_of) and original not in others:
            fix = choices(original, others)
            raise InputError(f"{origin}: stores.{store.name}.backup_of: no such other store. {fix}")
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
        file.links,
        file.never_learn,
        file.paraphrases,
        text,
        frozenset(secrets_in([file.stores, expanded], variables_in(text))),
    )


def _with_inherited(table: Mapping[str, Any], stores: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """A backup has its ids in the same columns as its original."""
    original = stores.get(str(table.get("backup_of")), {})
    return {**{key: original[key] for key in ("id_fields", "not_id_fields") if key in original}, **table}


def _store(
    name: str,
    written: Mapping[str, Any],
    table: Mapping[str, Any],
    origin: str,
    base: Path,
    exemptions: Sequence[ExemptionKeys],
) -> Store:
    where = f"stores.{name}"
    kind = table.get("kind")
    if not isinstance(kind, str) or not registry.is_known(kind):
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
    options = validate(connector.options_type, others, origin, where, base, also=list(StoreKeys.model_fields))
    source = without_credentials(str(written.get("url") or written.get("path") or kind))
    keys = validate(StoreKeys, own, origin, where)
    store = Store(name, source, keys, connector, options, written=written)
    if keys.skip_older_backups and not store.is_backup:
        raise InputError(f"{origin}: {where}.skip_older_backups: this is no backup. Declare its `retention`.")
    if store.is_backup and keys.grace is not None:
        raise InputError(f"{origin}: {where}.grace: a backup has no grace period. Declare its `retention`.")
    # A backup holds copies of the other stores' tables. But `*` would take in those of any database.
    holding = [e for e in exemptions if e.store == name or (store.is_backup and (e.table or "*").strip("*"))]
    return replace(store, exemptions=holding)
