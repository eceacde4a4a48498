"""What one stored file, object or cell may unfold to. docs/formats.md is generated from these."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from afterdelete.connectors.batches import Reason, Unreadable

NESTING = 16
RATIO, RATIO_COUNTS_FROM = 500, 10**9
MEMBERS = 10_000_000
#: Of the members of archives inside archives: so many, and one more for every so many stored bytes.
#: A member counts once for each archive around its own.
INNER_MEMBERS, BYTES_PER_INNER_MEMBER = 10_000, 16
SPOOL_BYTES = 200 * 10**9
#: Of one value, statement, mail or old document, each of which is held in memory.
VALUE_BYTES = 128 * 10**6
#: Of base64 or hex inside other text, if it holds a container, and of compression without a header.
EMBEDDED_BYTES = 16 * 10**6
#: Of an RTF or old Office file: its stretches of text, or its records that are no plain cells.
RECORDS = 2_000_000
#: Of one page of a picture, and the pages or frames of one picture.
PICTURE_PIXELS, PICTURE_PAGES = 120 * 10**6, 1000
#: Of all pictures in one file: so many, and so many more for each stored byte.
PIXELS, PIXELS_PER_BYTE = 10**9, 2000

_MEMBER_COUNTS_AS = 1024
#: In members: opening a file that needs a temporary copy takes about as long as these.
_COPY_COUNTS_AS = 5


class Spent(Unreadable):
    """Ends the whole file, and not only the member in hand."""

    def __init__(self, detail: str) -> None:
        super().__init__(Reason.LIMIT, detail)


def too_large(what: str, size: int) -> Unreadable:
    return Unreadable(Reason.LIMIT, f"It has a {what} past the limit of {size / 1e6:,.0f} MB.")


def check_records(count: int) -> None:
    if count > RECORDS:
        raise Unreadable(Reason.LIMIT, f"It has more records than the limit of {RECORDS:,}.")


def too_many_pixels() -> Unreadable:
    return Unreadable(
        Reason.LIMIT, f"It has a picture past the limit of {PICTURE_PIXELS / 1e6:g} megapixels."
    )


def check_pixels(width: int, height: int) -> None:
    if width * height > PICTURE_PIXELS:
        raise too_many_pixels()


@dataclass
class Budget:
    pulse: Callable[[], None] = lambda: None
    stored: int = 0
    members: int = 0
    spooled: int = 0
    pixels: int = 0
    #: By level, since a tar's bytes come by again as its members'.
    _produced: dict[int, int] = field(default_factory=lambda: defaultdict(int))
    #: Members and temporary copies, by level.
    _opened: dict[int, int] = field(default_factory=lambda: defaultdict(int))

    def produce(self, level: int, size: int) -> None:
        self.pulse()
        self._produced[level] += size
        if level == 0:
            self.stored += size
        elif self._produced[level] > max(RATIO_COUNTS_FROM, self.stored * RATIO):
            raise Spent(f"It expands past the limit of {RATIO} times its size.")

    def counted(self, level: int, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.produce(level, len(chunk))
            yield chunk

    def add_member(self, level: int) -> None:
        self.members += 1
        if self.members > MEMBERS:
            raise Spent(f"It has more members than the limit of {MEMBERS:,}.")
        self.produce(level, _MEMBER_COUNTS_AS)
        self._open(level, 1)

    def add_pixels(self, count: int) -> None:
        self.pulse()
        self.pixels += count
        if self.pixels > PIXELS + self.stored * PIXELS_PER_BYTE:
            raise Unreadable(Reason.LIMIT, "Its pictures have more pixels than the limit for its size.")

    def add_copy(self, level: int) -> None:
        """It counts with its own members, a level further in."""
        self._open(level + 1, _COPY_COUNTS_AS)

    def _open(self, level: int, members: int) -> None:
        """Nesting multiplies members long before their bytes add up to much."""
        self._opened[level] += members
        inner = sum(around * self._opened[own] for around, own in enumerate(sorted(self._opened)))
        if inner > INNER_MEMBERS + self.stored // BYTES_PER_INNER_MEMBER:
            raise Spent("Its nested archives have more members than the limit for its size.")
