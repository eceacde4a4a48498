"""Reads the letters in one box, and says which of them are unsure and whether ink was left over."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from afterdelete.connectors.formats.pictures.detection import Box
from afterdelete.connectors.formats.pictures.models import Floats, Pixels, alphabet, letter_likelihoods

_HEIGHT, _STEP = 48, 8
#: Past this many times its height, a box is not read.
_LONGEST = 400
_SURE = 0.9
#: A letter, its twin, and the twin's likelihood that makes a doubt. The model leans to real words.
_TWINS = {"l": ("1", 0.003), "o": ("0", 0.02), "1": ("l", 0.02)}
_STRETCH = 1.4
#: A letter with this likelihood, where none was read, may have been lost.
_FAINT, _FAINT_SPACE = 0.15, 0.05
#: In steps: how far a letter's ink lies from where the network names it.
_REACH, _REACH_OF_WIDE = 2, 3
#: In steps: about two letters.
_UNREAD_STRETCH = 5
#: Of a line's strongest.
_FAINTEST_INK = 0.35
#: In columns of a strip: more than a typewriter's dot, and else a space.
_BLANKS = (40, 12)
#: In heights of a line.
_MOST_GROWTH = 5


class Letter(NamedTuple):
    #: Empty where one may have been lost.
    text: str
    is_sure: bool


@dataclass(frozen=True)
class Line:
    box: Box
    letters: list[Letter]
    #: The mean likelihood of its letters and digits.
    confidence: float
    #: The steps with ink, and those of them in a stretch that no letter explains.
    inked: int
    unread: int

    @property
    def size(self) -> int:
        return sum(letter.text.isalnum() for letter in self.letters)

    @property
    def quality(self) -> float:
        """From 0 to 1."""
        return self.confidence * (1 - self.unread / max(self.inked, 1))


def line_in(pixels: Pixels, box: Box) -> Line:
    if box.length > _LONGEST * box.height:
        return Line(box, [], 0, _LONGEST, _LONGEST)
    strip = _strip(pixels, box)
    likelihoods = _likelihoods(strip)
    named = _named(likelihoods)
    ink = _ink(strip)
    unread = _unexplained(ink, named)
    lost = {*_faint_steps(likelihoods, named), *np.flatnonzero(unread).tolist()} - named.keys()
    letters = {step: Letter(text, share >= _SURE) for step, (text, share) in named.items()}
    if any(text == "@" for text, _ in named.values()):
        letters |= {step: Letter(named[step][0], False) for step in _doubts_in_an_address(strip, likelihoods)}
    letters |= dict.fromkeys(lost, Letter("", False))
    letters |= dict.fromkeys(_lost_spaces(likelihoods, named, ink), Letter(" ", False))
    shares = [share for text, share in named.values() if text.isalnum()]
    confidence = sum(shares) / max(len(shares), 1)
    ordered = [letters[step] for step in sorted(letters)]
    return Line(box, ordered, confidence, int(ink.sum()), _in_long_stretches(unread))


def _likelihoods(strip: Pixels) -> Floats:
    return letter_likelihoods(np.pad(strip, [(0, 0), (0, 2 * _STEP), (0, 0)], constant_values=127))


def _doubts_in_an_address(strip: Pixels, likelihoods: Floats) -> Iterator[int]:
    """One letter makes it someone else's. So it is read again stretched, which tells `rn` from `m`."""
    stretched = np.asarray(cv2.resize(strip, None, fx=_STRETCH, fy=1), np.uint8)
    first, second = _unrivalled(likelihoods), _unrivalled(_likelihoods(stretched))
    steps, comparison = list(first), SequenceMatcher(None, [*first.values()], [*second.values()], False)
    yield from (step for step in steps if not first[step])
    for change, start, end, _, _ in comparison.get_opcodes():
        if change != "equal":
            yield from steps[start:end] or steps[max(start - 1, 0) : start + 1]


def _unrivalled(likelihoods: Floats) -> dict[int, str]:
    """By step, each letter. It is empty if its twin had a chance."""
    letters = {step: text.lower() for step, (text, _) in _named(likelihoods).items() if text != " "}
    for step, text in letters.items():
        twin, least = _TWINS.get(text, ("", 1))
        if twin and likelihoods[max(step - 1, 0) : step + 2, alphabet().index(twin)].max() > least:
            letters[step] = ""
    return letters


def to_ends_of_words(pixels: Pixels, box: Box, others: Sequence[Box] = ()) -> Box:
    """The detector may leave out a line's first or last letters, and `joann` would then be `ann`."""
    if not box.is_line or box.length > _LONGEST * box.height:
        return box
    strokes = _strokes(_strip(pixels, box.longer(_MOST_GROWTH, _MOST_GROWTH)))
    outside = _MOST_GROWTH * _HEIGHT
    is_ink = strokes > _FAINTEST_INK * np.percentile(strokes[outside:-outside], 90)
    before, after = (_growth(side[-outside - _STEP :]) for side in (is_ink[::-1], is_ink))
    length = box.length / box.height

    def is_taken(added: Box) -> bool:
        return any(other.is_line and other.holds(added) for other in others if other is not box)

    before = 0 if before and is_taken(box.longer(before, -length)) else before
    after = 0 if after and is_taken(box.longer(-length, after)) else after
    return box.longer(before, after)


def _growth(is_ink: np.ndarray) -> float:
    """Up to the first blank, from one step inside the box. Ink without any is a background."""
    for width in _BLANKS:
        if len(blanks := np.flatnonzero(np.convolve(is_ink, np.ones(width), "valid") == 0)):
            return float(blanks[0] / _HEIGHT) if blanks[0] > 2 * _STEP else 0
    return 0


def _strip(pixels: Pixels, box: Box) -> Pixels:
    """The box's content, level and `_HEIGHT` high."""
    scale = min(3 * _HEIGHT / box.height, 1)
    length, height = max(round(box.length * scale), 1), max(round(box.height * scale), 1)
    level = np.array([[0, 0], [length, 0], [length, height], [0, height]], np.float32)
    # The library takes no picture with a side of 32,768 pixels or more.
    (left, top), (right, bottom) = box.corners.min(axis=0), box.corners.max(axis=0)
    corner = np.clip([int(left) - 2, int(top) - 2], 0, np.subtract(pixels.shape[1::-1], 1))
    around = pixels[corner[1] : max(int(bottom), 0) + 3, corner[0] : max(int(right), 0) + 3]
    transform = cv2.getPerspectiveTransform((box.corners - corner).astype(np.float32), level)
    cut = cv2.warpPerspective(
        around, transform, (length, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    width = max(round(length * _HEIGHT / height / _STEP), 2) * _STEP
    method = cv2.INTER_AREA if height > _HEIGHT else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(cut, (width, _HEIGHT), interpolation=method), np.uint8)


def _named(likelihoods: Floats) -> dict[int, tuple[str, float]]:
    """By step, each letter and its likelihood. The network names one for several steps in a row."""
    best, shares = likelihoods.argmax(axis=1), likelihoods.max(axis=1)
    named = {}
    for run in np.split(np.arange(len(best)), np.flatnonzero(np.diff(best)) + 1):
        if best[step := int(run[shares[run].argmax()])]:
            letter = alphabet()[best[step]]
            # It may spread one letter's likelihood over the steps beside it.
            around = likelihoods[max(step - 1, 0) : step + 2, _in_either_case()[letter.lower()]].sum(axis=1)
            named[step] = letter, float(1 - (1 - around).prod())
    return named


@cache
def _in_either_case() -> dict[str, list[int]]:
    """The search ignores case, so a doubt between `s` and `S` is none."""
    positions = defaultdict(list)
    for position, letter in enumerate(alphabet()):
        positions[letter.lower()].append(position)
    positions["l"].append(alphabet().index("I"))  # Many fonts draw them alike.
    return positions


def _faint_steps(likelihoods: Floats, named: dict[int, tuple[str, float]]) -> list[int]:
    """Where another letter than its neighbours came close to being read."""
    faint = []
    for step in np.flatnonzero((likelihoods.argmax(axis=1) == 0) & (likelihoods[:, 0] < 1 - _FAINT)).tolist():
        beside = {named[at][0] for at in (step - 1, step + 1) if at in named}
        if alphabet()[likelihoods[step, 1:].argmax() + 1] not in {" ", *beside}:
            faint.append(step)
    return faint


def _lost_spaces(likelihoods: Floats, named: dict[int, tuple[str, float]], ink: np.ndarray) -> Iterator[int]:
    """Where two letters stand well apart. A label would otherwise run into the address after it."""
    for left, right in pairwise(named):
        between = slice(left + 1, right)
        are_letters = (pair := named[left][0] + named[right][0]).isalnum() and pair < "\u2000"
        if are_letters and (~ink[between]).any() and likelihoods[between, -1].max() > _FAINT_SPACE:
            yield left + 1


def _strokes(strip: Pixels) -> np.ndarray:
    """By column, how strongly an upright stroke crosses the middle of the line. Dots and borders do not."""
    grey = cv2.blur(cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY), (3, 7)).astype(np.float32)
    edges = np.abs(np.gradient(grey, axis=1))
    is_border = np.minimum(edges[0], edges[-1]) > edges[_HEIGHT // 2] / 2 + 1
    return np.asarray(edges[_HEIGHT * 3 // 8 : _HEIGHT * 5 // 8].max(axis=0) * ~is_border)


def _ink(strip: Pixels) -> np.ndarray:
    by_step = _strokes(strip).reshape(-1, _STEP).max(axis=1)
    return np.asarray(by_step > _FAINTEST_INK * np.percentile(by_step, 90))


def _unexplained(ink: np.ndarray, named: dict[int, tuple[str, float]]) -> np.ndarray:
    """The network passes over letters that it does not know, and is sure of the rest. Their ink is left."""
    left = ink.copy()
    left[[0, -1]] = False  # The edge of a button or a field.
    for step, (text, _) in named.items():
        reach = _REACH_OF_WIDE if text > "\u2000" or text in "@%mwMW" else _REACH
        if text != " ":
            left[max(step - reach, 0) : step + reach + 1] = False
    return left


def _in_long_stretches(steps: np.ndarray) -> int:
    marked = np.flatnonzero(steps)
    stretches = np.split(marked, np.flatnonzero(np.diff(marked) > 2) + 1)
    return sum(len(own) for own in stretches if len(own) >= _UNREAD_STRETCH)
