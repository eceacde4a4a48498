"""Replaces identifiers and credentials with placeholders, in all that leaves an audit.

It is looser than matching on purpose: a look-alike of an identifier gives the identifier away too.
"""

import base64
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from afterdelete.auditor.matching.boundaries import PHONE_WORDS
from afterdelete.auditor.matching.characters import decode, encode
from afterdelete.auditor.matching.escapes import readings
from afterdelete.auditor.matching.forms import UUID
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.matching.name_parts import NameParts
from afterdelete.connectors import Advice, Location
from afterdelete.connectors.patterns import regex

Span = tuple[int, int, str]

_LOCAL = rb"(?:[\w.+'\x80-\xff-]|%[0-9a-f]{2}|\\u[0-9a-f]{4})"
_EMAIL = regex(
    rb"(?<![\w.+\x80-\xff-])"
    + _LOCAL
    + rb"{1,128}(?:@|[(\[]at[)\]]|_at_(?=[\w.-]+\.(?:com|org|net)\b)|%(?:25)*40|\\+u0040|&\#64;|\xef\xbc\xa0)"
    rb"[\w\x80-\xff-]+(?:\.[\w\x80-\xff-]+)*?\.[a-z\x80-\xff]{2,}"
    rb"(?:\.(?!gz\b|xz\b)[a-z]{2}\b|\.(?:com|org|net|example)\b)*",
    re.IGNORECASE,
)
_DIGITS = regex(rb"(?:\+|%2[bB])?\(?\d(?:(?:[ ._()-]|%20){0,3}\d){6,}")
_DATE_OR_ADDRESS = regex(
    UUID.pattern.encode() + rb"|(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?![\d.])"
    rb"|(?<![\d+])20[0-3]\d([._-]?)(?:0[1-9]|1[0-2])\1(?:[0-2]\d|3[01])"
    rb"(?:[ ._T-]?[0-2]\d(?:[._-]?[0-5]\d){1,2})?(?!\d)",
    re.IGNORECASE,
)
#: A time to the millisecond or finer, from its date on.
_FRACTION = regex(
    rb"(?<![\d+])20[0-3]\d([._-]?)(?:0[1-9]|1[0-2])\1(?:[0-2]\d|3[01])[ ._T-]?[0-2]\d(?:[._:-]?[0-5]\d){2}"
    rb"[._-]?(?:\d{3}){1,3}(?![._-]?\d)"
)
#: A Unix time from 2008 to 2033, to the second or finer, or a number that is padded with zeros.
_TIME_OR_COUNTER = regex(rb"1[2-9]\d{8}(?:\d{3}){0,3}|000\d*|00\d{3}")
_COUNTED = regex(
    rb"(?<![a-z])(?:part|chunk|shard|segment|batch|block|page|seq|offset|build|run|job|task|attempt|step|epoch"
    rb"|checkpoint|snapshot|backup|dump|v)[._=-]?\Z",
    re.IGNORECASE,
)
_PHONE_LABEL = regex(rb"(?:%s)[a-z]*\W?_?\Z" % PHONE_WORDS.encode(), re.IGNORECASE)
#: In a return path, and in a guest's login.
_FOLDED_EMAIL = regex(
    rb"SRS[01][=+-][\w=+.-]{1,200}@|(?<![\w.+-])[\w.+-]{1,128}(?:=[\w-]+(?:\.[\w-]+)+@|(?:#|%23)EXT(?:#|%23))",
    re.IGNORECASE,
)
_HASH = regex(rb"[0-9a-f]{32,}", re.IGNORECASE)
_ENCODED = regex(rb"[A-Za-z0-9+/_-]{8,}={0,2}")
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_SHORTEST_SECRET_IN_NAMES = 8
_LONGEST = 400


class Masker:
    def __init__(
        self,
        matcher: Matcher,
        secrets: Iterable[str] = (),
        passages: Callable[[bytes], Iterable[Span]] | None = None,
    ) -> None:
        self.matcher, self._passages = matcher, passages
        self._secrets = [encode(secret) for secret in secrets]
        self._numbers = {encode(i.value) for i in matcher.identifiers if i.is_number}
        self._names: dict[str, str] = {}
        self._advice: dict[Advice, Advice] = {}
        self._name_parts = NameParts(matcher.identifiers)

    def name(self, text: str) -> str:
        """For what a store calls its tables, files and columns."""
        if text not in self._names:
            if len(self._names) > 100_000:
                self._names.clear()
            data = encode(text)
            spans = [*self._named(data), *_shapes(data), *self._encoded(data), *self._parts(data)]
            spans += self._passages(data) if self._passages else ()
            self._names[text] = _shortened(
                _replace(data, [*spans, *self._credentials(data, everywhere=False)])
            )
        return self._names[text]

    def prose(self, text: str) -> str:
        """For sentences. Hiding the 4 of "4 KB" would tell the reader that the subject's id is 4."""
        data = encode(text)
        spans = [
            span
            for span in self._identifiers(data)
            if not (span[1] - span[0] < 4 and re.fullmatch(rb"[ ,]\d+[ ,.]", data[span[0] - 1 : span[1] + 1]))
        ]
        spans += [*_shapes(data), *self._parts(data, is_sentence=True)]
        return _shortened(_replace(data, [*spans, *self._credentials(data, everywhere=True)]))

    def label(self, text: str, secrets: bool = False) -> str:
        """For the user's own words, such as a request id, where a short number is a coincidence."""
        data = encode(text)
        credentials = self._credentials(data, everywhere=True) if secrets else ()
        hidden = [*self._identifiers(data, weak=False), *_emails(data), *self._parts(data, is_sentence=True)]
        return _replace(data, [*hidden, *credentials])

    def remark(self, text: str) -> str:
        """For a reason that the user wrote, which may well say who a namesake is."""
        data = encode(" ".join(text.split()))
        hidden = [*self._identifiers(data, weak=False), *self._words(data), *_shapes(data)]
        return _replace(data, [*hidden, *self._parts(data), *self._credentials(data, everywhere=False)])

    def contact(self, text: str) -> str:
        """For the company and its staff, whose addresses the config gives in order to have them printed."""
        data = encode(" ".join(text.split()))
        return _replace(
            data, [*self._identifiers(data, weak=False), *self._credentials(data, everywhere=False)]
        )

    def location(self, location: Location) -> str:
        version = location.version and self.label(location.version)
        return spelled(Location(self.name(location.place), tuple(map(self.name, location.inner)), version))

    def advice(self, advice: Advice) -> Advice:
        """Its steps name tables and files."""
        if advice not in self._advice:
            steps = tuple(map(self.name, advice.steps))
            self._advice[advice] = Advice(
                self.label(advice.what), self.label(advice.remedy), steps, self.label(advice.warning)
            )
        return self._advice[advice]

    def row_key(self, key: Any) -> str | None:
        """Only integers, UUIDs and ObjectIds are shown. Any other key may be a name."""
        text = decode(key) if isinstance(key, bytes) else str(key)
        is_generated = UUID.fullmatch(text) or re.fullmatch(r"[0-9a-f]{24}", text)
        if is_generated and all(
            c.sought.identifier.key is not None for c in self.matcher.candidates(encode(text))
        ):
            return text  # At most a snapshot's key, by which a remedy has to name its row.
        return self.name(text) if re.fullmatch(r"-?[0-9]{1,20}", text) or is_generated else None

    def _identifiers(self, data: bytes, weak: bool = True) -> Iterator[Span]:
        for candidate in self.matcher.candidates(data):
            identifier = candidate.sought.identifier
            if weak or not identifier.weak:
                yield candidate.start, candidate.end, identifier.kind.reported

    def _parts(self, data: bytes, is_sentence: bool = False) -> Iterator[Span]:
        """They come last, so that a whole identifier in the same place keeps its own placeholder."""
        return ((start, end, "name") for start, end in self._name_parts.spans(data, is_sentence))

    def _words(self, data: bytes) -> Iterator[Span]:
        """Weak identifiers too, but for numbers: the 17 of "Art. 17" is nobody's id."""
        return (span for span in self._identifiers(data) if not data[span[0] : span[1]].isdigit())

    def _named(self, data: bytes) -> Iterator[Span]:
        """Also a short id that touches a word, as in `u42`. But the 17 of a date is no id."""
        rest = _without_dates(data)
        for start, end, kind in self._identifiers(data):
            if not (end - start <= 4 and data[start:end].isdigit() and not rest[start:end].isdigit()):
                yield start, end, kind
        for run in re.finditer(rb"\d{2,}", rest):
            if run[0] in self._numbers:
                yield run.start(), run.end(), "id"

    def _credentials(self, data: bytes, everywhere: bool) -> Iterator[Span]:
        for secret in self._secrets:
            if everywhere or len(secret) >= _SHORTEST_SECRET_IN_NAMES:
                pattern = re.escape(secret) if len(secret) > 5 else rb"(?<!\w)%s(?!\w)" % re.escape(secret)
                yield from ((m.start(), m.end(), "secret") for m in re.finditer(pattern, data))

    def _encoded(self, data: bytes) -> Iterator[Span]:
        """Base64 or hex that holds an identifier, wherever in the token the encoding starts."""
        for token in _ENCODED.finditer(data):
            letters = token[0].rstrip(b"=").translate(_URL_SAFE)
            decoded = [
                base64.b64decode(letters[skip:] + b"AAA"[: -len(letters[skip:]) % 4]) for skip in range(4)
            ]
            for run in re.findall(rb"[0-9a-fA-F]{8,}", letters):
                decoded += [bytes.fromhex(run[s : s + (len(run) - s) // 2 * 2].decode()) for s in (0, 1)]
            plain = b" | ".join(decoded)
            has_email = re.search(rb"[\w.]{2}@[\w-]{2,}\.[a-z]{2}", readings(plain)[0].data)
            if has_email or any(end - start > 5 for start, end, _ in self._identifiers(plain, weak=False)):
                yield token.start(), token.end(), "encoded"


def spelled(location: Location) -> str:
    place = location.place + (f" (version {location.version})" if location.version else "")
    return " › ".join([place or "(whole store)", *location.inner])


def _without_dates(data: bytes) -> bytes:
    """Blanks dates, IP addresses and UUIDs, whose digits are no phone number and no id."""
    return _DATE_OR_ADDRESS.sub(_blank, data)


def _emails(data: bytes) -> Iterator[Span]:
    return ((m.start(), m.end(), "email") for m in _EMAIL.finditer(data))


def _shapes(data: bytes) -> Iterator[Span]:
    """Other people's emails and phones, and hashes, which may be of either."""
    yield from _emails(data)
    yield from ((m.start(), m.end(), "hash") for m in _HASH.finditer(data))
    yield from ((m.start(), m.end(), "email") for m in _FOLDED_EMAIL.finditer(data))
    for number in _DIGITS.finditer(rest := _without_dates(_FRACTION.sub(_blank, data))):
        digits = len(re.sub(rb"%2[0bB]|\D", b"", number[0]))
        if (digits >= 9 or not number[0].isdigit()) and not _is_generated(number[0], rest[: number.start()]):
            yield number.start(), number.end(), "phone"


def _is_generated(number: bytes, before: bytes) -> bool:
    """Whether these digits are times and counters. A subject's own phone is masked before anyone asks."""
    if not re.fullmatch(rb"\d+(?:[._-]\d+)*", number) or _PHONE_LABEL.search(before):
        return False
    groups = re.findall(rb"\d+", number)
    rest = [group for group in groups if not _TIME_OR_COUNTER.fullmatch(group)]
    size = sum(map(len, rest))
    if _TIME_OR_COUNTER.fullmatch(groups[0]) or any(len(group) > 9 and group not in rest for group in groups):
        return size < 9
    return bool(_COUNTED.search(before)) and len(groups) <= 2 and not rest[0].startswith(b"0") and size < 10


def _blank(found: re.Match[bytes]) -> bytes:
    return b"x" * len(found[0])


def _replace(data: bytes, spans: list[Span]) -> str:
    parts, done = [], 0
    for start, end, kind in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= done:
            parts += [_printable(data[done:start]), f"‹{kind}›"]
        done = max(done, end)
    return "".join([*parts, _printable(data[done:])])


def _printable(data: bytes) -> str:
    """Control characters could move a terminal's cursor, and direction marks reorder a page."""
    if (text := decode(data)).isprintable():
        return text
    return "".join("\ufffd" if unicodedata.category(c) in ("Cc", "Cf", "Cs", "Zl", "Zp") else c for c in text)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 101]}…{text[-100:]}"
