"""Random data, and all that the matcher makes of it, for comparing the extension with its twin in Python."""

import base64
import gzip
import hashlib
import html.entities
import json
import quopri
import unicodedata
import uuid
import zlib
from contextlib import contextmanager
from unittest import mock
from urllib.parse import quote

import numpy as np

from afterdelete.auditor.matching import armour
from afterdelete.auditor.matching.first_pass import sift
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.matching.skeleton import Skeleton
from afterdelete.auditor.matching.text_readings import Readings
from afterdelete.connectors import fast_path
from afterdelete.connectors.formats import cells, control_bytes
from afterdelete.connectors.formats.inner_archives import inner_archives

KEY = "0b9f6c1e-52ad-4e77-9c3b-7d41e8a2f605"
VALUES = {
    Kind.EMAIL: ["renee.dexample@example.org", "a+shop@example.org"],
    Kind.NAME: ["Renée D'Example", "李示例", "Иван Примеров", "김보기", "Zoë", "Al Ex", "Łucja Przykład"],
    Kind.PHONE: ["+442079460123"],
    Kind.ID: ["cust_8841307", "42", "a-1", "1234567", KEY],
    Kind.TEXT: ["the quick example of a sentence that goes on " * 7],
}
IDENTIFIERS = [Identifier(0, kind, value) for kind, own in VALUES.items() for value in own]
MATCHER = Matcher(IDENTIFIERS)
#: Those of the vectors, of the words of bits, and of the blocks.
EDGES = (32, 64, 128, 4096, 8192)

_SOME_STARTS = np.arange(1 << 16) % 3 > 0
_CODE_PAGES = ["utf-8"] * 12 + [
    "utf-16-le",
    "utf-16-be",
    "utf-32-le",
    "cp1251",
    "cp1250",
    "gb18030",
    "euc_kr",
]


def _entity(character):
    name = html.entities.codepoint2name.get(ord(character))
    return f"&{name};" if name else f"&#x{ord(character):X};"


_SPELLINGS = [
    *(str, str, str, str.upper, str.title, html.escape, json.dumps, ascii),
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
    lambda text: text.encode().decode("latin-1"),
    lambda text: text.replace("@", "+news@"),
    lambda text: f"<b>{text[:3]}</b>{text[3:]}",
    lambda text: f"{text[:4]}\r\n {text[4:]}",
    lambda text: f"{text[:2]}<SPAN class='{'x' * 900}'>{text[2:].replace(' ', '<br/>')}",
    lambda text: f"<w:t>{text[:3]}</w:t></w:r><w:r><w:t>{text[3:]}</w:t>",
    lambda text: "".join(f'{{"delta": "{text[at : at + 4]}"}}\n' for at in range(0, len(text), 4)),
    lambda text: "".join(_entity(character) for character in text),
    lambda text: f"{text[:3]}\x1b[1;31m{text[3:]}",
    lambda text: json.dumps(text).replace("\\u0", "\\u\r\n 0"),
    lambda text: f"{text[:5]}\\\n  \\{text[5:]}",
    lambda text: (" " * 200).join(text.split()),
    lambda text: hashlib.sha256(text.encode()).hexdigest(),
]
_WRAPPINGS = [
    *(base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes, base64.b16encode, quopri.encodestring),
    lambda data: data.hex().encode(),
    lambda data: quote(data, safe="").encode(),
    lambda data: repr(data).encode(),
    lambda data: b"".join(b"\\%03o" % byte for byte in data),
    lambda data: str(list(data)).encode(),
    lambda data: base64.b64encode(gzip.compress(data, mtime=0)),
    lambda data: base64.b64encode(zlib.compress(data * 3, wbits=-15)),
]
_SCRAPS = [
    *(
        bytes([byte])
        for byte in b" \n\r\t,.-_'\"%&;#+=/\\(07xAfFuU\0\x1f\x7f\x80\xbf\xc2\xe0\xed\xf0\xf4\xff"
    ),
    *(text.encode() for text in "é是ß\u0301\u200b\ufdfa𠮷한，\u07ff\u0800\U0010ffff"),
    *rb"\n \\ \u00 \u1234 \ud842 \udfb7 \U0001f600 \Uffffffff \x4 \303 \0".split(),
    *b"%2 %5C &amp; &#233; &#150; &#1; &#x1F600; &eacute; &nbsp; =3D =C3=A9".split(),
    *b"< > </ <b> </I> <a <br <BR> <em/ <text:s <text:bookmark-1 </text:a> </t> <div> &#00000065;".split(),
    *(b"<!-- -->", b"\n> ", b"\r\n ", b"\\\n", b"\x1b[", b"m", b"<u " + b"y" * 999, b"<br " + b"y" * 99),
    *(b"=\n", b"=\r\n", b"\x1b[31m", b"\x1e\x1f", b"\xed\xa0\x80", b"\xe0\x80\x80", b"\xf4\x90\x80\x80"),
    *(b"\n" + hashlib.md5(b"+442079460123").digest(), uuid.UUID(KEY).bytes, b"PK\3\4\x14\0", b"BZh91AY&SY"),
]
_CLEAN = [
    *(b" %s " % word for word in b"parcel arrived late and wet 2031 McGuffin".split()),
    *(
        b" caf\\u00e9 ",
        " thé 天气 ".encode(),
        b' \\"so\\" ',
        b" 3f9a0c77d1e2b485 ",
        b" SGVsbG8gdGhlcmU ",
        b".\n",
    ),
]


@contextmanager
def in_python():
    with mock.patch.object(fast_path, "kernels", None):
        yield


@contextmanager
def in_portable_c():
    fast_path.kernels.use_vectors(True)
    try:
        yield
    finally:
        fast_path.kernels.use_vectors(False)


def _piece(pick):
    match pick.randrange(8):
        case 0 | 1:
            text = pick.choice(_SPELLINGS)(pick.choice(IDENTIFIERS).value)
            data = b" " + text.encode(pick.choice(_CODE_PAGES), "ignore") + b" "
        case 2:
            data = pick.randbytes(pick.choice([1, 3, 9, 16, 32, 46, 57, 120]))
        case 3:
            return bytes(
                pick.choices(pick.choice([b"0123456789", b"09afAF", b"azAZ+/"]), k=pick.randrange(90))
            )
        case _:
            return b"".join(pick.choices(_SCRAPS, k=pick.randint(1, 6)))
    for wrapping in pick.choices(_WRAPPINGS, k=pick.choice([0, 0, 1, 1, 2])):
        data = wrapping(b"-" * pick.randrange(3) + data)
    return data


def soup(pick):
    """Identifiers in every encoding among scraps of escapes, often across an edge, and often cut off."""
    data = b"".join(_piece(pick) for _ in range(pick.choice([1, 1, 2, 5, 20])))
    data = data[: pick.randrange(len(data) + 1)] if pick.random() < 0.2 else data
    if pick.random() < 0.3:
        return data
    at, filler = pick.choice([len(data), pick.randrange(len(data) + 1)]), pick.choice(b"   \nz7")
    return bytes([filler]) * (-at % pick.choice(EDGES)) + data


def sparse_soup(pick):
    """A few pieces far apart in clean text, so that the first pass has to say where each is."""

    def filler():
        return b"".join(pick.choices(_CLEAN, k=pick.choice([0, 1, 30, 300, 600])))

    return b"".join([filler(), *(_piece(pick) + filler() for _ in range(pick.choice([1, 1, 2, 4])))])


def pattern(pick, depth=0):
    """A regular expression, with all the syntax that the extension knows."""
    atoms = rb"a b B 0 \. \x62 \n \d \w \s . [ab] [^a] [^\n0-9] [a-c-] []a] [\w.] [\0]".split()

    def sequence():
        each = (
            b"(?:%s)" % pattern(pick, depth + 1) if depth < 2 and pick.random() < 0.2 else pick.choice(atoms)
            for _ in range(pick.randint(1, 3))
        )
        repeats = [b""] * 6 + [b"?", b"*", b"+", b"{2}", b"{1,3}", b"{2,}"]
        return pick.choice(atoms) + b"".join(own + pick.choice(repeats) for own in each)

    return b"|".join(sequence() for _ in range(pick.choice([1, 1, 2])))


def sifted(data):
    return sift(data, MATCHER._sought)


def searched(data):
    blobs = []
    return MATCHER.search(data, blobs), blobs, MATCHER.may_have_labels(data), list(MATCHER.candidates(data))


def compare_searches(data):
    """Returns the hits and the blobs, on which Python and the extension agree."""
    with in_python():
        expected = searched(data)
    assert searched(data) == expected, data
    return expected[:2]


def steps_of(data):
    """By name, the result of each step that has a twin, and of the whole search."""
    each, skeleton, blobs = Readings.of(data), Skeleton(data), []
    texts = (each.full, each.cautious, *each.uninterrupted, skeleton.bare)
    steps = {
        "texts": [text.data for text in texts],
        "edits": [
            [(own.starts.tolist(), own.lengths.tolist(), own.widths.tolist()) for own in text.steps]
            for text in texts
        ],
        "views": (skeleton.letters, skeleton.words),
        "lines": fast_path.count_lines(data, 1, len(data) - 1),
        "census": set(fast_path.census(data)),
        "cells": [np.asarray(own).tolist() for own in cells._cells_that_start(data, _SOME_STARTS)],
        "controls": control_bytes.are_in(data),
        "archives": list(inner_archives(data)),
        "hits": MATCHER.search(data, blobs),
        "blobs": blobs,
        "candidates": list(MATCHER.candidates(data)),
    }
    for alphabet in (armour.HEX, armour.BASE64):
        runs = alphabet.runs_in(data, 16)
        steps[f"{alphabet.name} runs"] = [column.tolist() for column in runs]
        if tokens := armour.Tokens(each.full, alphabet.runs_in(each.full.data, 16), alphabet, 16):
            decoded = armour.Decoded(tokens)
            last = decoded.text and decoded.span_of_text(0, len(decoded.text))
            steps[alphabet.name] = decoded.data, decoded.text, last
    return steps


def compare(data):
    """Returns the steps, on which all three agree."""
    with in_python():
        expected = steps_of(data)
    with in_portable_c():
        portable = steps_of(data)
    for steps in (steps_of(data), portable):
        assert steps.keys() == expected.keys(), data
        for name, result in steps.items():
            assert result == expected[name], (name, data)
    return expected
