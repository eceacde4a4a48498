"""The keys that afterdelete.toml may have."""

import re
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from afterdelete.auditor.config.policy import (
    AcceptedGapKeys,
    ControllerKeys,
    Days,
    DismissalKeys,
    ExemptionKeys,
    SystemKeys,
    Texts,
)
from afterdelete.auditor.config.request_layout import RequestLayout
from afterdelete.auditor.config.tables import ConfigTable, Text
from afterdelete.auditor.matching.identifiers import Identifier, as_control
from afterdelete.connectors import Depth
from afterdelete.connectors.patterns import regex

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
#: What benchmarks/paraphrases.py chooses for the default model.
DEFAULT_THRESHOLD = 0.68

_HUB_NAME = regex(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


class Paraphrases(ConfigTable):
    #: A name on the hub, or the absolute path of a folder.
    model: Text = DEFAULT_MODEL
    #: Statements are close if the cosine of their embeddings is at least this.
    threshold: float = Field(DEFAULT_THRESHOLD, gt=0, le=1, strict=True)
    keep_facts: bool = False

    @field_validator("model")
    @classmethod
    def _place_a_folder_beside_the_config(cls, model: str, info: ValidationInfo) -> str:
        base: Path = (info.context or {}).get("base") or Path.cwd()
        try:
            folder = base / Path(model).expanduser()
            is_hub_name = _HUB_NAME.fullmatch(model) and not folder.is_dir()
        except (OSError, RuntimeError):
            raise ValueError("write a name on the hub, as owner/name, or the path of a folder") from None
        return model if is_hub_name else str(folder.absolute())

    @model_validator(mode="after")
    def _has_its_own_threshold(self) -> Self:
        if self.model != DEFAULT_MODEL and "threshold" not in self.model_fields_set:
            raise ValueError(
                "each model scores on its own scale, so add a threshold for this one. "
                "In the checkout, benchmarks/paraphrases.py --model MODEL chooses it"
            )
        return self


class StoreKeys(ConfigTable):
    """The keys of a store's table that concern judging it. Its connector gets the others."""

    kind: str
    layer: Text | None = None
    depth: Depth | None = None
    id_fields: tuple[Text, ...] = ()
    #: Fields that are named like `user_id`, and hold other ids than the people's.
    not_id_fields: Texts = ()
    id_paths: tuple[str, ...] = ()
    owner: Text | None = None
    retention: Days | None = None
    grace: Days | None = None
    #: The store whose dumps or copies this one keeps.
    backup_of: Text | None = None
    beyond_use: bool = False
    skip_older_backups: bool = False
    read_pictures: bool = True
    decrypt: Text | None = Field(None, repr=False)
    decrypt_paths: Texts = ("*",)
    #: Tables and paths whose content is nobody's, such as manuals that an agent quotes.
    common: Texts = ()
    #: Values that the store is known to hold. Not finding one is a gap.
    control: Texts = Field((), repr=False)

    @property
    def controls(self) -> list[Identifier]:
        return list(map(as_control, self.control))

    @property
    def has_id_places(self) -> bool:
        return bool(self.id_fields or self.id_paths)

    @field_validator("control")
    @classmethod
    def _cannot_be_a_coincidence(cls, values: tuple[str, ...]) -> tuple[str, ...]:
        if any(as_control(value).weak or sum(map(str.isalnum, value)) < 3 for value in values):
            raise ValueError("this could turn up by chance. Use an email address, a full name or a long id")
        return values

    @field_validator("id_paths")
    @classmethod
    def _have_a_place_for_the_id(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        if any(pattern.count("{id}") != 1 for pattern in patterns):
            raise ValueError('write {id} once in each pattern, as in "avatars/{id}.*"')
        return patterns


class DrillKeys(ConfigTable):
    #: Those that `plant` must reach. Empty is all.
    layers: Texts = ()
    #: Tables and paths that empty themselves, such as queues, so that the bystander may leave them.
    transient: Texts = ()


class LinkKeys(ConfigTable):
    """What a foreign key would say. It may lead from one store to another."""

    store: Text
    table: Text
    column: Text
    parent_store: Text | None = None
    parent_table: Text
    parent_column: Text = "id"


class FileKeys(ConfigTable):
    stores: dict[str, dict[str, Any]] = Field(default_factory=dict)
    phone_region: str | None = None
    accepted_gaps: tuple[AcceptedGapKeys, ...] = ()
    #: Only `check` reads them, so that a wrong rule does not stop a scan.
    rules: tuple[dict[str, Any], ...] = ()
    controller: ControllerKeys = ControllerKeys()
    requests: RequestLayout = RequestLayout()
    exemptions: tuple[ExemptionKeys, ...] = ()
    dismissals: tuple[DismissalKeys, ...] = ()
    systems: tuple[SystemKeys, ...] = ()
    drill: DrillKeys = DrillKeys()
    links: tuple[LinkKeys, ...] = ()
    #: Columns from which a snapshot takes no identifier and no key, written as in `id_fields`.
    never_learn: Texts = ()
    paraphrases: Paraphrases | None = None

    @field_validator("phone_region")
    @classmethod
    def _is_a_country(cls, region: str) -> str:
        import phonenumbers

        if region.upper() not in phonenumbers.SUPPORTED_REGIONS:
            raise ValueError('write a country\'s two-letter code, such as "GB", "DE" or "US"')
        return region.upper()
