"""What all tables of the config have in common, and how a mistake in one is reported."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from afterdelete.auditor.base.errors import InputError, choices

ModelT = TypeVar("ModelT", bound=BaseModel)
Text = Annotated[str, Field(min_length=1, pattern=r"\S")]


class ConfigTable(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)


def validate(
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
