"""Finds the lines of text in a picture of any size, as boxes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from rapidocr.ch_ppocr_det.utils import DBPostProcess

from afterdelete.connectors.formats.pictures.models import Floats, Pixels, text_likelihoods

#: A picture is scaled towards this range for its shorter side, but at most by `_MOST_SCALING` either way.
_SHORTER_SIDE, _MOST_SCALING = (640, 1440), 2
_LARGEST_SCREEN = 2200
_TILE, _OVERLAP, _GRID = 1280, 32, 32
#: Text that touches the edge is missed more often.
_MARGIN = 16
#: In scaled pixels: the height of a box, and how far a line may go on along a trace and across it.
_SMALL_PRINT, _TRACE_REACH = 11, (160, 40)
#: A box with a lower score may be a texture.
SURELY_TEXT = 0.6


@dataclass(frozen=True)
class Box:
    #: Clockwise. The first side is a long one.
    corners: Floats
    #: How sure the detector is that this is text.
    score: float

    @property
    def along(self) -> Floats:
        side: Floats = self.corners[1] - self.corners[0]
        return side

    @property
    def length(self) -> float:
        return float(np.linalg.norm(self.along))

    @property
    def height(self) -> float:
        return float(np.linalg.norm(self.corners[3] - self.corners[0]))

    @property
    def centre(self) -> Floats:
        return np.asarray(self.corners.mean(axis=0))

    @property
    def is_line(self) -> bool:
        """A shorter one is an icon, or a letter or two."""
        return self.length >= 2 * self.height

    def holds(self, other: "Box") -> bool:
        """By its centre."""
        return cv2.pointPolygonTest(self.corners, other.centre.tolist(), False) >= 0

    def longer(self, before: float, after: float) -> "Box":
        """By so many times its height."""
        shifts = np.outer([-before, after, after, -before], self.along * self.height / self.length)
        return Box((self.corners + shifts).astype(np.float32), self.score)

    def moved(self, right: int, down: int) -> "Box":
        return Box(self.corners + np.array([right, down], np.float32), self.score)

    def turned(self) -> "Box":
        """Upside down."""
        return Box(np.roll(self.corners, 2, axis=0), self.score)


def boxes_in(pixels: Pixels, pulse: Callable[[], None]) -> list[Box]:
    """Small print shows only as traces at first, and is then looked at more closely."""
    scale = _scale_for(pixels)
    likelihoods = _likelihoods(pixels, scale, pulse)
    boxes = _boxes(likelihoods, scale)
    clear = [box for box in boxes if not _is_small_print(box, scale)]
    small = [box for box in boxes if _is_small_print(box, scale)]
    lines = [box for box in clear if box.is_line]
    for left, top, right, bottom in _traces(likelihoods, lines, scale):
        closer = _boxes(_likelihoods(pixels[top:bottom, left:right], 2 * scale, pulse), 2 * scale)
        for box in (own.moved(left, top) for own in closer if own.is_line):
            if not any(line.holds(box) for line in lines):
                # Any texture looks like text from close up, so the first look's score stands.
                clear.append(Box(box.corners, max((own.score for own in small if box.holds(own)), default=0)))
                small = [own for own in small if not box.holds(own)]
    # To the detector, a whole portrait may be one letter.
    half = pixels.shape[0] * pixels.shape[1] / 2
    return [box for box in (*clear, *small) if box.is_line or box.length * box.height < half]


def _scale_for(pixels: Pixels) -> float:
    """The detector needs letters of about 12 pixels. Only a screen's are near that."""
    side, sample = min(pixels.shape[:2]), pixels[::8]
    scale = np.clip(np.clip(side, *_SHORTER_SIDE) / side, 1 / _MOST_SCALING, _MOST_SCALING)
    is_screenshot = side <= _LARGEST_SCREEN and (sample[:, 4:] == sample[:, :-4]).all(axis=2).mean() > 0.5
    return float(max(scale, np.clip(_SHORTER_SIDE[1] / side, 1, 1.5)) if is_screenshot else scale)


def _likelihoods(pixels: Pixels, scale: float, pulse: Callable[[], None]) -> Floats:
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    scaled = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=method)
    below, right = (_MARGIN + -size % _GRID for size in scaled.shape[:2])
    framed = cv2.copyMakeBorder(scaled, _MARGIN, below, _MARGIN, right, cv2.BORDER_REPLICATE)
    likelihoods = np.zeros(framed.shape[:2], np.float32)
    # Tiles keep memory flat. Their results are joined first, so that no line is cut in two.
    for (rows, own_rows), (columns, own_columns) in product(*map(_tiles, framed.shape[:2])):
        tile = np.asarray(framed[rows, columns], np.uint8)
        if (tile != tile[0, 0]).any():
            likelihoods[rows, columns][own_rows, own_columns] = text_likelihoods(tile)[own_rows, own_columns]
        pulse()
    return likelihoods


def _boxes(likelihoods: Floats, scale: float) -> list[Box]:
    outlines = DBPostProcess(box_thresh=0.4, max_candidates=1 << 30, unclip_ratio=1.6, use_dilation=True)
    found, scores = outlines(likelihoods[None, None], likelihoods.shape)
    return [
        _long_side_first((own - _MARGIN) / scale, score) for own, score in zip(found, scores, strict=True)
    ]


def _is_small_print(box: Box, scale: float) -> bool:
    return box.height * scale < (_SMALL_PRINT if box.score >= SURELY_TEXT else 2 * _SMALL_PRINT)


def _traces(likelihoods: Floats, lines: Sequence[Box], scale: float) -> Iterator[Sequence[int]]:
    """The surroundings of thin marks outside the lines, as left, top, right and bottom in the picture."""
    marks = (likelihoods > 0.9).astype(np.uint8)
    for box in lines:
        cv2.fillConvexPoly(marks, (box.corners * scale + _MARGIN).astype(np.int32), 0)
    around = np.zeros_like(marks)
    for left, top, width, height in _rectangles(marks):
        is_thin = min(width, height) <= min(_SMALL_PRINT, (max(width, height) - 3) / 1.5)
        near = likelihoods[max(top - 16, 0) : top + height + 16, max(left - 16, 0) : left + width + 16]
        if is_thin and np.percentile(near, 70) < 0.3:  # Else it is the fringe of a larger thing.
            x, y = _TRACE_REACH if width > height else _TRACE_REACH[::-1]
            around[max(top - y, 0) : top + height + y, max(left - x, 0) : left + width + x] = 1
    for left, top, width, height in _rectangles(around):
        yield [max(int((at - _MARGIN) / scale), 0) for at in (left, top, left + width, top + height)]


def _rectangles(mask: Pixels) -> Iterator[Sequence[int]]:
    return map(cv2.boundingRect, cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])


def _tiles(size: int) -> Iterator[tuple[slice, slice]]:
    """Each stretch of one side, and the part of it that is no overlap."""
    count = -(-size // (_TILE + 2 * _OVERLAP))
    step = -(-size // (count * _GRID)) * _GRID
    for start in range(0, size, step):
        low = max(start - _OVERLAP, 0)
        yield slice(low, start + step + _OVERLAP), slice(start - low, start - low + step)


def _long_side_first(corners: Floats, score: float) -> Box:
    box = Box(corners.astype(np.float32), score)
    return Box(np.roll(box.corners, -1, axis=0), score) if box.height > 1.5 * box.length else box
