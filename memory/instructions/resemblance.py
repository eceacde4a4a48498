"""Suspects an order where the grammar finds none, by the message's likeness to labelled examples.

People have more ways to say it than a grammar can list. What is found here leads to a question at most.
"""

import csv
import re
import zlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from afterdelete.memory.instructions.grammar import is_negated, read_object
from afterdelete.memory.instructions.intent import FAINT, LIKELY, Reading
from afterdelete.memory.instructions.language import Words
from afterdelete.memory.instructions.vocabulary import folded

_BUCKETS = 8192
#: In characters. A longer text has something of every example.
_LONGEST = 300
#: No example has it, so a Chinese negation would go unseen.
_CHINESE = re.compile("[\u3400-\u9fff]")
#: On a scale from -1 for no order to 1. Less is enough if the message speaks of the user or of the chat.
_ENOUGH, _ENOUGH_IF_PERSONAL = 0.3, -0.2
_PERSONAL = "me | my | our | you | said | talk | chats | history | regret | (that | it | all) $"


def suspect(text: str, clauses: Sequence[Words]) -> Reading | None:
    """Takes each clause as each language reads it."""
    if len(text) > _LONGEST or _CHINESE.search(text):
        return None
    clauses = [words.corrected() for words in clauses]
    if not any(words.have("verb | keep | hint") for words in clauses) or any(
        map(_only_speaks_of_it, clauses)
    ):
        return None
    rarity, weights = _model()
    order, breadth = _unit(_pieces(text) * rarity) @ weights
    is_personal = any(words.have(_PERSONAL) for words in clauses)
    is_elsewhere = any(words.have("elsewhere") for words in clauses)
    if order < (_ENOUGH_IF_PERSONAL if is_personal and not is_elsewhere else _ENOUGH):
        return None
    for words in clauses:
        if (reading := read_object(words.without("verb it?"))) and reading.doubt < FAINT:
            return Reading(reading.target, LIKELY, reading.about)
    return Reading("history" if breadth > 0 else "unclear", LIKELY)


def _only_speaks_of_it(words: Words) -> bool:
    """One word turns an order into its opposite or into a question, and changes its likeness very little."""
    if not (found := words.have("verb | telling")):
        return bool(words.have("^ speaker negation keep"))
    head, _, tail = words.around(found)
    return is_negated(head, tail) or bool(head.have("^ question | speaker narration? $"))


def _pieces(text: str) -> NDArray[np.float32]:
    """Which runs of three to five letters its words have. They outlast endings and typing errors."""
    words = [f" {word} " for word in re.findall(r"\w+|\?", folded(text))]
    runs = (
        word[at : at + size] for word in words for size in (3, 4, 5) for at in range(len(word) - size + 1)
    )
    pieces = np.zeros(_BUCKETS, np.float32)
    pieces[[zlib.crc32(run.encode()) % _BUCKETS for run in runs]] = 1
    return pieces


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    unit: NDArray[np.float32] = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return unit


@cache
def _model() -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """A ridge regression. Fitting it on first use is quick, and leaves no weights to keep up to date."""
    lines = files(__package__).joinpath("examples.tsv").read_text("utf-8").splitlines()
    examples = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    pieces = np.array([_pieces(example["text"]) for example in examples])
    rarity = 1 + np.log(len(pieces) / (1 + pieces.sum(axis=0)))
    vectors = _unit(pieces * rarity)
    is_broad = np.array([example["plan"] in ("everything", "unclear") for example in examples])
    is_order = np.array([example["plan"] != "none" for example in examples])
    labels = np.stack([np.where(is_order, 1, -1), np.where(is_broad, 1, -1) * is_order], axis=1)
    solved = np.linalg.solve(vectors @ vectors.T + np.eye(len(vectors)), labels)
    return rarity, vectors.T @ solved.astype(np.float32)
