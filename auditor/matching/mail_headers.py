"""Decodes what mail headers are encoded with, wherever they have been copied to."""

import binascii
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from afterdelete.auditor.matching.assembly import Chain, Rejoined, excerpts, regions
from afterdelete.connectors.patterns import regex

_WORD = regex(rb"=\?([\w.:-]{1,40})(?:\*[\w-]+)?\?([qb])\?([^?\n]{0,2000})(?:\?=)?", re.IGNORECASE)
_WORDS = regex(rb"%s(?:\s{0,16}%s){0,31}" % (_WORD.pattern, _WORD.pattern), re.IGNORECASE)
#: Between two sections of a long parameter, as in `filename*0="An"; filename*1="n.pdf"`.
_SECTION = regex(rb"""(?:\\?")?;\s{0,16}[\w-]{1,20}\*[1-9]\d?\*?=(?:\\?")?""")
_JIS = regex(rb"\x1b\$[B@][!-~]{2,2000}\x1b\([BJ]")
_REACH = 4096


def decoded(data: bytes, ends: Sequence[int], context: int) -> Iterator[Chain]:
    changes = []
    for region in regions(ends, _REACH, len(data)):
        changes += [Rejoined(*m.span(), _text_of(m[0]), True) for m in _WORDS.finditer(data, *region)]
        changes += [
            Rejoined(*m.span(), _as_utf_8(m[0], b"iso2022_jp"), True) for m in _JIS.finditer(data, *region)
        ]
    return excerpts(data, sorted(changes), context)


def continued(data: bytes, ends: Sequence[int], context: int) -> Iterator[Chain]:
    found = (m for region in regions(ends, 64, len(data)) for m in _SECTION.finditer(data, *region))
    return excerpts(data, (Rejoined(*m.span(), b"") for m in found), context)


def _text_of(words: bytes) -> bytes:
    """Not `email.header`, which gives up on all words if one is cut short, as in a log."""
    return b"".join(
        _as_utf_8(b"".join(_bytes_of(coding, text) for _, coding, text in own), charset)
        for charset, own in groupby(_WORD.findall(words), lambda word: word[0].lower())
    )


def _bytes_of(coding: bytes, text: bytes) -> bytes:
    if coding in b"qQ":
        return binascii.a2b_qp(text, header=True)
    letters = re.split(rb"[^A-Za-z0-9+/]", text)[0]
    return binascii.a2b_base64(letters[: len(letters) - (len(letters) % 4 == 1)] + b"==")


def _as_utf_8(data: bytes, charset: bytes) -> bytes:
    with suppress(LookupError, ValueError):  # If the charset is wrong, the bytes are searched.
        return data.decode(charset.decode()).encode()
    return data
