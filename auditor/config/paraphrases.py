"""The config's [paraphrases] table."""

import re
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from afterdelete.auditor.config.tables import ConfigTable, Text

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
#: What benchmarks/paraphrases.py chooses for the default model.
DEFAULT_THRESHOLD = 0.68

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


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
