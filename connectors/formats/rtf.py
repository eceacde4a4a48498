"""Reads RTF: the body, and all that a word processor keeps beside it.

The libraries for it give only what a page shows, and drop headers, comments, properties and objects.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from afterdelete.connectors.batches import Gap, Location, Reason, Stream
from afterdelete.connectors.formats import bitmaps, limits, tracked_changes
from afterdelete.connectors.formats.compound import embedded, structures
from afterdelete.connectors.formats.parts import Found, Opening, Plain, in_memory, pieces_of
from afterdelete.connectors.formats.tracked_changes import Run
from afterdelete.connectors.formats.windows_text import FONT_CODE_PAGES, codec_of, in_utf8

_TOKEN = re.compile(
    rb"\\(?P<word>[a-zA-Z]{1,32})(?P<number>-?\d{1,10})? ?|(?P<escapes>(?:\\'[0-9a-fA-F]{2})++)"
    rb"|(?P<text>[^\\{}]++)|(?P<brace>[{}])|\\(?P<symbol>.?)",
    re.DOTALL,
)
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{2}")
_DEEPEST = 10_000
_LETTERS = {
    **dict.fromkeys(b"par line row nestrow sect page column".split(), "\n"),
    **dict.fromkeys(b"tab cell nestcell".split(), "\t"),
    **dict.fromkeys(b"emspace enspace qmspace bullet chftn chatn chpgn ~".split(), " "),
    b"\n": "\n",
    b"\r": "\n",
    b"_": "-",
    b"endash": "–",
    b"emdash": "—",
    b"lquote": "‘",
    b"rquote": "’",
    b"ldblquote": "“",
    b"rdblquote": "”",
}
#: Groups that are no part of the text around them, besides those that start with a star.
_ASIDES = re.compile(
    rb"(?:head|foot)er[lrf]?|footnote|annotation|fldinst|info|title|subject|author|operator|keywords|manager"
    rb"|company|category|comment|doccomm|hlinkbase|propname|staticval|(?:font|color)tbl|stylesheet|listtext"
    rb"|pntext|xe|tc|txe|shptxt|sp|sn|sv|object|result|upr"
)
#: Groups whose text is bytes in hex, and what they are called.
_BINARY = {
    b"pict": "picture",
    b"objdata": "object",
    b"datastore": "object",
    b"themedata": "theme",
    b"datafield": "field",
    b"svb": "shape",
}
_CODE_PAGES = {b"mac": 10000, b"pc": 437, b"pca": 850}


@dataclass
class _Destination:
    word: bytes = b""
    runs: list[Run] = field(default_factory=list)
    #: Of a binary one.
    data: list[bytes] = field(default_factory=list)
    words: set[bytes] = field(default_factory=set)


@dataclass
class _Group:
    destination: _Destination
    font: int | None = None
    #: How many letters stand in for a Unicode one, for programs that know none.
    stand_ins: int = 1
    is_inserted: bool = False
    is_deleted: bool = False


def read(opening: Opening) -> Iterator[Found]:
    return in_memory(opening, "RTF", _Document(opening).read)


class _Document:
    def __init__(self, opening: Opening) -> None:
        self._opening, self._body, self._asides = opening, _Destination(), list[Run]()
        self._group, self._around = _Group(self._body), list[_Group]()
        self._code_page, self._default_font, self._fonts = 0, 0, dict[int, int]()
        #: Text that is not decoded yet, since one letter may take several tokens.
        self._bytes, self._units = bytearray(), bytearray()
        self._to_skip = self._binaries = self._texts = 0
        self._gaps: set[tuple[Reason, str]] = set()

    def read(self, data: bytes) -> Iterator[Found]:
        """It goes on past the last brace, which some programs close too early."""
        at, location = 0, self._opening.location
        while token := _TOKEN.match(data, at):
            if at >> 16 != token.end() >> 16:
                self._opening.budget.pulse()
            at = token.end()
            if token["word"] == b"bin":
                self._group.destination.data.append(data[at : (at := at + abs(int(token["number"] or 0)))])
            elif token["brace"] == b"}":
                yield from self._close()
            else:
                self._take(token)
        if self._around:
            self._gaps.add((Reason.DAMAGED, "The RTF ends early."))
        while self._around:
            yield from self._close()
        self._decode()
        # Binary data may have been appended, so it is judged as any text is.
        for plain in tracked_changes.readings(location, self._body.runs):
            yield plain._replace(is_understood=False)
        yield from tracked_changes.readings(location.inside("notes and metadata"), self._asides)
        yield from self._binary(self._body)
        yield from (Gap(location, *gap) for gap in sorted(self._gaps))

    def _take(self, token: re.Match[bytes]) -> None:
        if token["word"]:
            self._word(token["word"], int(token["number"] or 1))
        elif token["text"]:
            self._add(token["text"].translate(None, b"\r\n"))
        elif token["escapes"]:
            self._add(bytes.fromhex(token["escapes"].replace(b"\\'", b"").decode()))
        elif token["brace"]:
            self._open()
        elif token["symbol"] in b"\\{}":
            self._add(token["symbol"])
        else:
            self._word(token["symbol"], 1)

    def _word(self, word: bytes, number: int) -> None:
        group = self._group
        if word == b"u":
            self._decode(unless_units=True)
            self._units += (number % 0x10000).to_bytes(2, "little")
            self._to_skip = group.stand_ins
            return
        self._decode()
        if word in _LETTERS and not self._to_skip:
            self._add_text(_LETTERS[word])
        elif word == b"*" or word in _BINARY or _ASIDES.fullmatch(word):
            self._turn_aside(word)
        else:
            self._set(word, number)
        self._to_skip = 0

    def _set(self, word: bytes, number: int) -> None:
        group = self._group
        if word == b"f":
            group.font = number
        elif word == b"plain":
            group.font, group.is_inserted, group.is_deleted = None, False, False
        elif word == b"revised":
            group.is_inserted = bool(number)
        elif word == b"deleted":
            group.is_deleted = bool(number)
        elif word == b"uc":
            group.stand_ins = min(abs(number), 4)
        elif word == b"deff":
            self._default_font = number
        elif word == b"ansicpg" or word in _CODE_PAGES:
            self._code_page = _CODE_PAGES.get(word, number)
        elif word in (b"fcharset", b"cpg") and group.font is not None:
            self._fonts[group.font] = number if word == b"cpg" else FONT_CODE_PAGES.get(number, 0)
        elif word in (b"dibitmap", b"wbitmap"):
            group.destination.words.add(word)

    def _turn_aside(self, word: bytes) -> None:
        if self._around and self._around[-1].destination is self._group.destination:
            self._group.destination = _Destination()
        if word in _BINARY and self._group.destination is not self._body:
            self._group.destination.word = word

    def _open(self) -> None:
        self._decode()
        if len(self._around) == _DEEPEST:
            raise RecursionError
        self._around.append(self._group)
        self._group, self._to_skip = replace(self._group), 0

    def _close(self) -> Iterator[Found]:
        self._decode()
        closed, self._to_skip = self._group.destination, 0
        self._group = self._around.pop() if self._around else self._group
        if closed is not self._group.destination:
            yield from self._binary(closed)
            self._asides += [*closed.runs, Run("\n")] if closed.runs else []

    def _add(self, data: bytes) -> None:
        skipped = min(self._to_skip, len(data))
        self._to_skip -= skipped
        self._bytes += data[skipped:]

    def _decode(self, unless_units: bool = False) -> None:
        """The two halves of a rare letter come as two units, with only their stand-ins between."""
        if self._units and (self._bytes or not unless_units):
            self._add_text(self._units.decode("utf-16-le", "replace"))
            self._units.clear()
        if self._bytes:
            font = self._default_font if self._group.font is None else self._group.font
            page = self._fonts.get(font) or self._code_page
            if not (self._bytes.isascii() or codec_of(page)):
                self._gaps.add((Reason.UNSUPPORTED, "Some of its text is in a code page of no known number."))
            if not page and _NOT_WESTERN.search(self._bytes):  # It names none, so the search tries them all.
                self._asides.append(Run(self._bytes.decode("utf-8", "surrogateescape") + "\n"))
            self._add_text(in_utf8(bytes(self._bytes), page).decode("utf-8", "surrogateescape"))
            self._bytes.clear()

    def _add_text(self, text: str) -> None:
        self._texts += 1
        limits.check_records(self._texts)
        self._group.destination.runs.append(Run(text, self._group.is_inserted, self._group.is_deleted))

    def _binary(self, own: _Destination) -> Iterator[Found]:
        """Takes the hex out of its text."""
        is_binary = bool(own.word or own.data)
        with suppress(ValueError):
            if own.word:
                own.data.append(bytes.fromhex("".join("".join(run.text for run in own.runs).split())))
                own.runs.clear()
        if own.word and own.runs:
            self._gaps.add((Reason.DAMAGED, "A picture or an object in the RTF is not valid hex."))
        if is_binary and (data := b"".join(own.data)):
            self._binaries += 1
            name = f"{_BINARY.get(own.word, 'data')} {self._binaries}"
            yield from _opened(self._opening.location.inside(name), own, data)


def _opened(location: Location, own: _Destination, data: bytes) -> Iterator[Found]:
    if own.word in (b"objdata", b"datastore"):
        yield from embedded.read_object(location, data)
    elif own.word == b"datafield":
        yield from structures.read(location, data)
    elif b"wbitmap" in own.words:
        yield Plain(location, pieces_of(data), is_excused=True)
        yield Gap(location, Reason.IMAGE, "This format was not opened: a device-dependent bitmap.")
    else:
        yield Stream(location, pieces_of(bitmaps.as_file(data) if b"dibitmap" in own.words else data))
