"""The errors whose message is meant for the user."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The config, the requests or an argument is wrong. The message never quotes an identifier."""


class MissingVariable(InputError):
    """In CI, that is what a secret looks like which the run was not given."""


class StateError(Exception):
    """The register or the history could not be read or written."""


def nearest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    return next(iter(difflib.get_close_matches(word, list(known), 1, cutoff)), None)


def choices(word: str, known: Iterable[str]) -> str:
    """What to write in place of an unknown word."""
    known = sorted(known)
    close = nearest(word, known)
    return f"Did you mean '{close}'?" if close else f"Use one of: {', '.join(known)}."
