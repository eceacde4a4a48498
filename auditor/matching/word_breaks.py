"""Further readings of a buffer, without what can stand inside a word: quoted-printable, folds and markup."""

from collections.abc import Iterator

import numpy as np

from afterdelete.auditor.matching.databases import occurs
from afterdelete.auditor.matching.edits import Edits, Rewritten
from afterdelete.connectors import fast_path
from afterdelete.connectors.fast_path import census
from afterdelete.connectors.patterns import regex

#: `qty=20` looks like quoted-printable too, so one of these has to be there.
IS_QUOTED = (
    rb"=(?:\r?\n|[C-F][0-9A-F](?:=[89AB][0-9A-F]|[a-z ])|(?:40|20|27)[A-Za-z]|3D|[89A-F][0-9A-F]=[0-9A-F]{2})"
)
_QUOTED = regex(rb"=(?:\r?\n|([0-9A-F]{2}))")
#: Of iCalendar and vCard, of YAML, and of a quoted reply. Choices that start with a literal are found sooner.
_FOLD = regex(rb"\r\n (?=\S)|\\\n {0,99}\\?|\r\n(>)[> ]{0,20}|\n(>)[> ]{0,20}")
MAY_BE_FOLDED = rb"\r\n |\\\n|\n>"
# These come after a `<`.
_LOOKS = rb"a|b|i|u|em|strong|span|font|mark|small|sub|sup|wbr|tspan"
_INLINE = rb"(?i:/?(?:%s|text:span|text:a|text:bookmark[\w-]*+)(?:[\s/][^<>]{0,999}+)?>)" % _LOOKS
_SPACE = rb"(?:br|text:s|text:tab|text:line-break)(?:[\s/][^<>]{0,99}+)?>"
# From the end of one run of an Office paragraph to the start of the next one's text.
_BETWEEN_RUNS = (
    rb"/(?:[wa]:)?(?:t|delText)>(?:\s*+<(?!/?(?:[wa]:)?(?:p|si|is|t|delText|rPh)[\s/>])[^<>]{1,999}+>){1,60}+"
    rb"\s*+<(?:[wa]:)?(?:t|delText)(?:\s[^<>]{0,99}+)?>"
)
_TAG = rb"<(?:%s|%s|%s|!-- -->)" % (_BETWEEN_RUNS, _INLINE, _SPACE)
_MARKUP = regex(rb"%s(?:%s)*+" % (_TAG, _TAG))
#: Every such tag starts in one of these ways, and few in an export do.
_MAY_BE_MARKUP = rb"(?i)</?(?:%s|br)[\s/>]|</?text:|</(?:[wa]:)?(?:t|delText)>|<!-- -->" % _LOOKS
_HAS_SPACE = regex(rb"<%s|<[wa]:(?:tab|br)\b" % _SPACE)
_LONGEST_MARKUP = 4000


def without_interruptions(text: Rewritten) -> Iterator[Rewritten]:
    if b"=" in census(text.data) and occurs(IS_QUOTED, text.data):
        yield (text := text.edited(_quoted_printable(text.data)))
    may_be_folded = any(byte in census(text.data) for byte in b"\r\\>") and occurs(MAY_BE_FOLDED, text.data)
    if may_be_folded and (edits := _folded_lines(text.data)):
        yield (text := text.edited(edits))
    if b"<" in census(text.data) and (edits := _markup(text.data)):
        yield text.edited(edits)


def _folded_lines(data: bytes) -> Edits | None:
    if kernels := fast_path.kernels:
        return Edits.of_records(kernels.folded_lines(data))
    return _edits([(m.start(), len(m[0]), b" " if m.lastindex else b"") for m in _FOLD.finditer(data)])


def _markup(data: bytes) -> Edits | None:
    if kernels := fast_path.kernels:
        records, ends_of_runs = kernels.markup(data)
        if not ends_of_runs:
            return Edits.of_records(records)
    if not (occurs(b"</|<br", data) and occurs(_MAY_BE_MARKUP, data)):
        return None
    each = (m for m in _MARKUP.finditer(data) if len(m[0]) <= _LONGEST_MARKUP)
    return _edits([(m.start(), len(m[0]), b" " if _HAS_SPACE.search(m[0]) else b"") for m in each])


def _quoted_printable(data: bytes) -> Edits | None:
    if kernels := fast_path.kernels:
        return Edits.of_records(kernels.quoted_printable(data))
    each = _QUOTED.finditer(data)
    return _edits([(m.start(), len(m[0]), bytes.fromhex((m[1] or b"").decode())) for m in each])


def _edits(found: list[tuple[int, int, bytes]]) -> Edits | None:
    if not found:
        return None
    starts, lengths, texts = zip(*found, strict=True)
    output = np.array(texts, "S1").view(np.uint8).reshape(-1, 1)
    return Edits(np.array(starts), np.array(lengths), output, np.array(list(map(len, texts))))
