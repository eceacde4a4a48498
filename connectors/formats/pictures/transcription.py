"""Turns the pixels of one page into text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from afterdelete.connectors.formats.pictures.detection import SURELY_TEXT, Box, boxes_in
from afterdelete.connectors.formats.pictures.layout import in_reading_order
from afterdelete.connectors.formats.pictures.memo import Transcript
from afterdelete.connectors.formats.pictures.models import Pixels
from afterdelete.connectors.formats.pictures.recognition import Line, line_in, to_ends_of_words

#: No letter fits into fewer pixels.
_SMALLEST_SIDE = 6
#: A line of lower quality is read upside down too.
_GOOD = 0.95
_LEGIBLE = 0.8
_FEW_LETTERS = 10
_WORD, _DOUBTS_IN_A_WORD = 10, 6


def transcript_of(pixels: Pixels, pulse: Callable[[], None]) -> Transcript:
    boxes = boxes_in(pixels, pulse) if min(pixels.shape[:2]) >= _SMALLEST_SIDE else []
    lines = list(_right_way_up(pixels, [to_ends_of_words(pixels, box, boxes) for box in boxes], pulse))
    text, unsure = bytearray(), []
    for letter in in_reading_order([line for line in lines if not _is_noise(line)]):
        start = len(text)
        text += letter.text.encode()
        if not letter.is_sure:
            unsure.append((start, len(text)))
    return Transcript(text.decode(), unsure, any(map(_is_illegible, lines)))


def _right_way_up(pixels: Pixels, boxes: Sequence[Box], pulse: Callable[[], None]) -> Iterator[Line]:
    """Long lines come first, and show which way the page runs. Some digits read well either way."""
    heading = np.zeros(2)
    for box in sorted(boxes, key=lambda box: -box.length):
        line = line_in(pixels, box.turned() if box.along @ heading < 0 else box)
        if line.quality < _GOOD or not heading.any():
            other = line_in(pixels, line.box.turned())
            line = _better_of(line, other, heading)
        heading += line.box.along * (line.quality >= _LEGIBLE)
        pulse()
        yield line


def _better_of(line: Line, turned: Line, heading: np.ndarray) -> Line:
    if turned.quality <= line.quality + 0.1 * heading.any():
        return line
    # Upside down, a few Hebrew or Thai letters pass for Latin ones.
    usual = heading / np.linalg.norm(heading) if heading.any() else np.array([1, 0])
    is_suspect = turned.size < _FEW_LETTERS and turned.box.along @ usual < -0.7 * turned.box.length
    return replace(turned, confidence=line.confidence or _LEGIBLE / 2) if is_suspect else turned


def _is_noise(line: Line) -> bool:
    """Any round or striped thing is a letter to the model."""
    return not line.confidence or (line.size < 3 and not any(own.is_sure for own in line.letters))


def _has_garbled_word(line: Line) -> bool:
    """As a Cyrillic name is in an English sentence."""
    letters = (letter for letter, _ in groupby(line.letters) if letter.text != " ")
    doubts = [0 if letter.is_sure else 1 if letter.text else 2 for letter in letters]
    return len(doubts) > 0 and bool(np.convolve(doubts, np.ones(_WORD)).max() >= _DOUBTS_IN_A_WORD)


def _is_illegible(line: Line) -> bool:
    is_text = line.box.is_line and line.box.score >= SURELY_TEXT
    is_punctuation = bool(line.letters) and not line.confidence
    is_poor = line.confidence < _LEGIBLE or _has_garbled_word(line)
    return is_text and (line.unread > 0 or (is_poor and not is_punctuation))
