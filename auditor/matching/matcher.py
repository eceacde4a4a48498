"""Finds every identifier of every request in a buffer, in one pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, repeat, starmap
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from afterdelete.auditor.matching.armour import BASE64, HEX, Decoded, Tokens
from afterdelete.auditor.matching.byte_lists import containers_in
from afterdelete.auditor.matching.confirmation import Match, confirm
from afterdelete.auditor.matching.edits import Rewritten
from afterdelete.auditor.matching.escapes import readings
from afterdelete.auditor.matching.first_pass import Excerpt, Step, sift
from afterdelete.auditor.matching.forms import Form
from afterdelete.auditor.matching.hashes import SHORTEST_DIGEST
from afterdelete.auditor.matching.identifiers import Identifier
from afterdelete.auditor.matching.rewritings import (
    JOININGS,
    REWRITINGS,
    SIGNS,
    Rewrite,
    Rewriting,
    Seen,
    look_at,
    may_start_in_a_cut_line,
    rewritten,
)
from afterdelete.auditor.matching.runs import Runs
from afterdelete.auditor.matching.skeleton import Skeleton
from afterdelete.auditor.matching.sought import LONGEST_NUMBER, Sought, forms_by_literal
from afterdelete.auditor.matching.spelling import How
from afterdelete.auditor.matching.text_readings import Readings
from afterdelete.connectors.batches import CELL_SEPARATOR
from afterdelete.connectors.fast_path import census
from afterdelete.connectors.formats.inner_archives import has_inner_archive, inner_archives
from afterdelete.connectors.patterns import regex

if TYPE_CHECKING:
    from afterdelete.auditor.matching.index_tokens import TokenSequences

_MOST_LAYERS = 4
#: Masking so many requests' ids is worth the signs' compiling, which the workers then inherit.
_MANY_IDENTIFIERS = 10_000
#: Source code quotes a format's first bytes. It holds no data, unless another literal is joined to it.
_SHORT_LITERAL = regex(rb"""(["'])(?:\\x\w\w|\\[0-7]{1,3}|\\.|[^\\\n]){1,18}?\1(?![\s+\\]*b?\1)""")
_END_OF_PIECE = regex(rb'[\n"]')
_END_OF_RECORD = regex(rb"\n|" + CELL_SEPARATOR)


class _Owner(NamedTuple):
    identifier: Identifier
    form: Form
    #: What `confirm` has said of it in the text at hand.
    known: dict[bytes, Match]


@dataclass
class _Buffer:
    """What is worked out about it is kept, for others who ask about the same one."""

    data: bytes
    has_labels: bool | None = None

    @cached_property
    def readings(self) -> Readings:
        return Readings.of(self.data)

    @cached_property
    def seen(self) -> Seen:
        return look_at(self.readings.full.data)

    @property
    def may_have_labels(self) -> bool:
        return self.seen.has_labels if self.has_labels is None else self.has_labels


class Hit(NamedTuple):
    identifier: Identifier
    start: int
    end: int
    match: Match
    #: Its pieces lie in several records.
    is_spread: bool = False


#: The order of hits.
SPAN = attrgetter("start", "end")


class Candidate(NamedTuple):
    """A stretch with an identifier's letters: `start:end` of the buffer, `at` of its unescaped `text`."""

    sought: _Owner
    start: int
    end: int
    text: bytes
    at: tuple[int, int]


#: Quicker than the constructors, for the loops that every match passes.
_hit, _candidate = partial(tuple.__new__, Hit), partial(tuple.__new__, Candidate)


class Blob(NamedTuple):
    """Bytes that stand at `start:end` of the buffer, in base64 or hex."""

    start: int
    end: int
    encoding: str
    data: bytes


class Matcher:
    """Picklable, so that workers need not compile it again. Use one from one thread at a time."""

    def __init__(
        self,
        identifiers: Sequence[Identifier],
        phone_region: str | None = None,
        keys: Sequence[Identifier] = (),
    ) -> None:
        self.identifiers, self.phone_region = identifiers, phone_region
        self._sought = Sought(identifiers, keys, phone_region)
        self._forms: dict[Identifier, dict[bytes, list[Form]]] = {}
        self._latest = _Buffer(b"")
        self._by_tokenizer: dict[str, TokenSequences] = {}
        if len(identifiers) > _MANY_IDENTIFIERS:
            SIGNS.compile()
        longest_value = max((len(identifier.value) for identifier in identifiers), default=0)
        #: The most bytes that one match may cover, escapes and runs of white space included.
        self.longest = max(4096, 24 * longest_value)
        #: How much of the text around a rewritten stretch a match, and the look at its sides, may need.
        self._context = 320 + 4 * longest_value

    def search(
        self,
        data: bytes,
        blobs: list[Blob] | None = None,
        undecoded: bool = False,
        around: tuple[bytes, bytes] = (b"", b""),
    ) -> list[Hit]:
        """Matches and look-alikes, in order of position. `blobs` gets the containers in base64 or hex.

        `undecoded` says that it is all binary data, even where it reads as text. `around` is what comes
        before and after it, where a text in pieces may go on. A match in pieces ends with its first.
        """
        hits = self._where_needed(data, [] if blobs is None else blobs, undecoded, around)
        return best_of([_in_first_piece(hit, data) if hit.is_spread else hit for hit in hits])

    def whole_hits(self, data: bytes) -> Iterator[Hit]:
        """As `search`, but in no order, and a match in pieces ends with its last."""
        return self._where_needed(data, [])

    def may_have_pieces(self, data: bytes) -> bool:
        has_records = any(byte in census(data) for byte in b"{=")
        return has_records and any(own in JOININGS for own in look_at(data).ends)

    def may_have_labels(self, data: bytes) -> bool:
        """Those of a name's parts. It costs nothing if the buffer was searched last."""
        is_latest = self._latest.data is data
        if is_latest and self._latest.may_have_labels:
            return True
        # A sign may need a byte before its label.
        return look_at(readings(b" " + (data[:64] if is_latest else data))[0].data).has_labels

    def search_tokens(self, data: bytes, tokenizer: str) -> list[Hit]:
        from afterdelete.auditor.matching.index_tokens import TokenSequences

        if tokenizer not in self._by_tokenizer:
            self._by_tokenizer[tokenizer] = TokenSequences(self.identifiers, tokenizer)
        best = {(hit.identifier, hit.start): hit for hit in self.search(data)}
        for hit in starmap(Hit, self._by_tokenizer[tokenizer].find(data)):
            rival = best.get((hit.identifier, hit.start))
            if not rival or rival.match.doubt or rival.match.is_lookalike:
                best[hit.identifier, hit.start] = hit
        return sorted(best.values(), key=SPAN)

    def skeletons_of(self, data: bytes) -> list[tuple[Rewritten, Skeleton]]:
        """For another search of the same buffer. They cost nothing if it was searched last."""
        each = self._latest.readings if self._latest.data is data else Readings.of(data)
        return [(reading, each.skeleton(reading.data)) for reading in (each.full, *each.uninterrupted)]

    def blobs_in(self, data: bytes) -> list[Blob]:
        blobs: list[Blob] = []
        list(self._in_armour(Readings.of(data), None, blobs, 0))
        return blobs

    def candidates(self, data: bytes, layer: int = 0) -> Iterator[Candidate]:
        """Wherever an identifier's letters can be read, whether or not they match."""
        if not any(sift(data, self._sought)[:2]):
            return
        yield from self._in_readings(each := Readings.of(data))
        for reading, is_binary in ((Rewritten(data), True), *each.as_bytes(data)):
            for passage in self._sought.legacy.passages(reading.data, is_binary):
                for found in self._in_readings(Readings.of(passage.text)):
                    start, end = reading.span(*passage.origin(found.start, found.end))
                    yield found._replace(start=start, end=end)
        rewrites = rewritten(data, each.searched, self._context)
        for own in rewrites if layer < _MOST_LAYERS else ():
            for found in self.candidates(own.assembly.data, layer + 1):
                if (placed := own.assembly.place(found.start, found.end)) and (span := own.span(placed)):
                    yield found._replace(start=span[0], end=span[1])

    def _in_readings(self, each: Readings) -> Iterator[Candidate]:
        yield from self._candidates(each, each.full, with_words=True)
        if each.cautious is not each.full:  # It adds only what begins inside a doubtful escape.
            found = self._candidates(each, each.cautious)
            yield from (c for c in found if c.text[c.at[0] - 1 : c.at[0]] in (b"\\", b"%"))
        for reading in each.uninterrupted:
            yield from (c for c in self._candidates(each, reading) if c.end - c.start != c.at[1] - c.at[0])

    def _candidates(
        self, each: Readings, reading: Rewritten, with_words: bool = False
    ) -> Iterator[Candidate]:
        skeleton = each.skeleton(reading.data)
        views = (
            [(self._sought.letters, skeleton.letters, skeleton.spans_of_letters)]
            if self._sought.letters
            else []
        )
        if self._sought.words and with_words:
            views.append((self._sought.words, skeleton.words, skeleton.spans_of_words))
        for literals, view, to_text in views:
            if not len((found := literals.spans(view))[0]):
                continue
            spans, numbers = to_text(found[0], found[1]), found[2].tolist()
            owners = {number: self._owners_of(*literals.entry(number)) for number in set(numbers)}
            each_ones = list(map(owners.__getitem__, numbers))
            counts = np.fromiter(map(len, each_ones), np.int64)
            starts, ends, *at = (own.repeat(counts).tolist() for own in (*reading.origin(*spans), *spans))
            fields = chain.from_iterable(each_ones), starts, ends, repeat(reading.data), zip(*at, strict=True)
            yield from map(_candidate, zip(*fields, strict=False))

    def _owners_of(self, literal: bytes, identifier: Identifier) -> list[_Owner]:
        if identifier not in self._forms:
            self._forms[identifier] = forms_by_literal(identifier, self.phone_region)
        return [_Owner(identifier, form, {}) for form in self._forms[identifier][literal]]

    def _where_needed(
        self,
        data: bytes,
        blobs: list[Blob],
        undecoded: bool = False,
        around: tuple[bytes, bytes] = (b"", b""),
    ) -> Iterator[Hit]:
        whole, steps, spans, has_labels = sift(data, self._sought)
        self._latest = _Buffer(data, has_labels)
        if may_start_in_a_cut_line(around[0]):
            whole |= Step.REWRITINGS
        if whole:
            yield from self._hits(self._latest, blobs, 0, undecoded, around, steps=whole)
        if spans:
            excerpt, own = Excerpt(data, spans), list[Blob]()
            for hit in self._hits(_Buffer(excerpt.data), own, 0, undecoded, steps=steps):
                if span := excerpt.origin(hit.start, hit.end):
                    yield Hit(hit.identifier, *span, hit.match, hit.is_spread)
            blobs += (Blob(*span, *blob[2:]) for blob in own if (span := excerpt.origin(*blob[:2])))

    def _hits(
        self,
        buffer: _Buffer,
        blobs: list[Blob],
        layer: int,
        undecoded: bool = False,
        around: tuple[bytes, bytes] = (b"", b""),
        rewritings: Sequence[Rewriting] = REWRITINGS,
        steps: Step = Step.ALL,
    ) -> Iterator[Hit]:
        """All that this reads must have its like in first_pass.c, which says where it is needed."""
        data, each = buffer.data, buffer.readings
        if Step.TEXT in steps:
            yield from self._in_text(each, undecoded)
        if Step.REWRITINGS in steps and layer < _MOST_LAYERS and rewritings:
            for own in rewritten(data, each.searched, self._context, around, rewritings, buffer.seen):
                yield from self._in_rewritten(own, blobs, layer, undecoded)
        digits = None
        if Step.BYTES in steps:
            digits = HEX.runs_in(each.cautious.data, self._sought.shortest_number)
            yield from self._in_bytes(data, digits if _show_all_digests(digits, each.cautious) else None)
            for reading, is_binary in each.as_bytes(data):
                found = self._in_bytes(reading.data) if is_binary else self._in_passages(reading.data, False)
                yield from (_moved(hit, reading.span) for hit in found)
            blobs += _escaped_containers(data, each.full)
        if Step.ARMOUR in steps:
            yield from self._in_armour(each, digits, blobs, layer)

    def _in_rewritten(self, own: Rewrite, blobs: list[Blob], layer: int, undecoded: bool) -> Iterator[Hit]:
        how, assembly = own.rewriting.how, own.assembly
        if how is How.NUMBERS:
            blobs += (Blob(*own.origin(*span), "byte values", data) for span, data in containers_in(assembly))
        for hit in self._hits(
            _Buffer(assembly.data), [], layer + 1, undecoded, rewritings=own.rewriting.further
        ):
            # Any list of numbers spells something short, and one that counts upwards spells digits.
            is_noise = how is How.NUMBERS and (hit.match.weak or (hit.match.touch and hit.match.doubt))
            if is_noise or (how is How.MAILBOX and "@" not in hit.identifier.value):
                continue
            if (placed := assembly.place(hit.start, hit.end)) and (span := own.span(placed)):
                match = hit.match.decoded(how) if placed.is_certain else hit.match.by_chance()
                if match:
                    yield Hit(hit.identifier, *span, match, hit.is_spread or how is How.PIECES)

    def _in_armour(self, each: Readings, digits: Runs | None, blobs: list[Blob], layer: int) -> Iterator[Hit]:
        """`digits` are the runs of hex in the cautious reading, if they are known."""
        # Hex meets `\x5a6f`, which is no escape, and base64 `%2B` and `\n`, which are.
        ways = (each.cautious, HEX, digits), (each.full, BASE64, None)
        for reading, alphabet, known in ways if layer < _MOST_LAYERS else ():
            runs = known or alphabet.runs_in(reading.data, self._sought.shortest_number)
            if len(runs.starts) and (tokens := Tokens(reading, runs, alphabet, self._sought.shortest_number)):
                yield from self._in_decoded(Decoded(tokens), blobs, layer)

    def _in_decoded(self, decoded: Decoded, blobs: list[Blob], layer: int) -> Iterator[Hit]:
        name, origin, inner = decoded.tokens.alphabet.name, decoded.tokens.origin, list[Blob]()
        hits = list(self._in_bytes(decoded.data))
        if len(decoded.text) > 5:
            hits += [
                _moved(hit, decoded.span_of_text)
                for hit in self._hits(_Buffer(decoded.text), inner, layer + 1)
            ]
        own = list(decoded.blobs())
        for blob in inner:
            start, end = decoded.span_of_text(blob.start, blob.end)
            # What shows through a container is found whole when that is opened.
            if not any(first <= start < last for first, last in own):
                blobs.append(Blob(*origin(start, end), name, blob.data))
        blobs += (Blob(*origin(start, end), name, decoded.data[start:end]) for start, end in own)
        for hit in hits:
            match = hit.match
            if not match.weak:  # Most of what is decoded is noise, in which something short turns up.
                yield _moved(hit._replace(match=match.decoded(How.ARMOURED)), origin)

    def _in_bytes(self, data: bytes, digits: Runs | None = None) -> Iterator[Hit]:
        for start, end, identifier in self._sought.packed.find(data):
            yield Hit(identifier, start, end, Match(How.BINARY, weak=identifier.weak))
        for start, end, identifier, doubt in self._sought.digests.find(data, digits):
            yield Hit(identifier, start, end, Match(How.HASH, doubt, identifier.weak))
        yield from self._in_passages(data, True)

    def _in_passages(self, data: bytes, is_binary: bool) -> Iterator[Hit]:
        for passage in self._sought.legacy.passages(data, is_binary):
            for hit in self._in_text(Readings.of(passage.text)):
                if not hit.match.is_lookalike and (span := passage.span(hit.identifier, hit.start, hit.end)):
                    yield Hit(hit.identifier, *span, hit.match._replace(how=How.LEGACY, touch=None))

    def _in_text(self, each: Readings, undecoded: bool = False) -> Iterator[Hit]:
        for (identifier, form, known), start, end, text, (first, last) in self._in_readings(each):
            match = known.get(text[first - 1 : last + 1])
            if end - start <= self.longest and (
                match := match or confirm(identifier, form, text, first, last, undecoded, known)
            ):
                if end - start != last - first and match.how in (How.EXACT, How.NORMALISED):
                    match = match._replace(how=How.ESCAPED)
                yield _hit((identifier, start, end, match, False))


def _show_all_digests(digits: Runs, reading: Rewritten) -> bool:
    """Whether a reading's runs of hex will do for the original. Each step cuts one escape off a run."""
    taken = sum(int(step.lengths.max()) for step in reading.steps)
    left, longest = SHORTEST_DIGEST - taken, (digits.ends - digits.starts).max(initial=0)
    return not taken or left > max(longest, LONGEST_NUMBER)


def _escaped_containers(data: bytes, unescaped: Rewritten) -> Iterator[Blob]:
    """As in a logged `b'\\x1f\\x8b…'`, to the end of its line or cell. A gap if unescaping spoils it."""
    if not unescaped.steps or not has_inner_archive(unescaped.data):
        return
    done = 0
    for first, last in sorted(inner_archives(unescaped.data)):
        start, end = unescaped.span(first, last)
        is_quoted = _SHORT_LITERAL.match(data, max(start - 1, 0))
        if start >= done and end - start > last - first and not is_quoted:
            done = found.start() if (found := _END_OF_RECORD.search(data, end)) else len(data)
            yield Blob(start, done, "escaped bytes", readings(data[start:done])[0].data)


def _moved(hit: Hit, origin: Callable[[int, int], tuple[int, int]]) -> Hit:
    return Hit(hit.identifier, *origin(hit.start, hit.end), hit.match, hit.is_spread)


def _in_first_piece(hit: Hit, data: bytes) -> Hit:
    stop = _END_OF_PIECE.search(data, hit.start + 1, hit.end)
    return Hit(hit.identifier, hit.start, stop.start() if stop else min(hit.end, len(data)), hit.match)


def best_of(hits: Sequence[Hit]) -> list[Hit]:
    """One for each identifier and end, in order of position."""
    if len({hit.end for hit in hits}) == len(hits):
        return sorted(hits, key=SPAN)
    best: dict[tuple[Identifier, int], Hit] = {}
    for hit in hits:
        rival = best.setdefault((hit.identifier, hit.end), hit)
        if rival is not hit and _rank(hit) < _rank(rival):
            best[hit.identifier, hit.end] = hit
    return sorted(best.values(), key=SPAN)


def _rank(hit: Hit) -> tuple[bool, bool, bool, bool, int, str]:
    match = hit.match
    return match.is_lookalike, bool(match.doubt), bool(match.touch), match.weak, hit.start, match.how
