import base64
import gzip
import hashlib
import json
import quopri
import random
import uuid
import zlib
from unittest import mock
from urllib.parse import quote

import brotli
import cramjam
import lz4.block
import pytest

from afterdelete.auditor.matching import escapes, skeleton
from afterdelete.auditor.matching.first_pass import Step
from afterdelete.auditor.matching.spelling import How
from afterdelete.connectors import fast_path

from support import twins
from support.twins import sifted

pytestmark = pytest.mark.skipif(not fast_path.kernels, reason="The extension is not built, or is turned off.")

NAME, FILLER = "Renée D'Example", b"the parcel arrived late\n" * 1000


def test_a_search_of_the_marked_spans_finds_all_that_one_of_the_whole_buffer_does():
    hows, blobs = set(), 0
    for seed in range(500):
        data = twins.sparse_soup(random.Random(seed))
        hits, found = twins.compare_searches(data)
        if sifted(data).spans:
            hows, blobs = hows | {hit.match.how for hit in hits}, blobs + len(found)
    assert hows >= {How.EXACT, How.ESCAPED, How.ARMOURED, How.LEGACY, How.HASH}
    assert blobs > 10


@pytest.mark.parametrize(
    "line",
    [
        json.dumps({"text": 'Chloé said "so"\nand left\tfor C:\\home'}).encode(),
        f"GET /search?q={quote('crème brûlée')}&page=x HTTP/1.1".encode(),
        b"<note>fish &amp; chips &#233; &#x2019; &lt;3 &copy; &nothing;</note>",
        b'<p>A <b>bold</b> <a href="/to">link</a><br/></p>',
        b"\x1b[32mINFO\x1b[0m started",
        "今天天气很好，我们去公园。Привет, мир".encode(),
        f"id={uuid.UUID(int=3**70)} sum={hashlib.sha256(b'x').hexdigest()}".encode(),
        b"token=" + base64.urlsafe_b64encode(b'{"sub": "someone else", "role": "admin"}'),
        b"Subject: caf=C3=A9 au l=\r\nait\r\n and more\r\n> quoted",
    ],
)
def test_common_escapes_accents_and_short_tokens_are_settled_inside_the_pass(line):
    assert sifted((line + b"\n") * 50) == (0, 0, [], False)


@pytest.mark.parametrize(
    ("written", "step"),
    [
        (json.dumps(NAME).encode(), Step.TEXT),
        ("Иван Примеров".encode("cp1251"), Step.BYTES),
        (hashlib.md5(b"+442079460123").hexdigest().encode(), Step.BYTES | Step.ARMOUR),
        (base64.b64encode(NAME.encode().hex().encode()), Step.ARMOUR),
        (base64.b64encode(gzip.compress(b"anything at all", mtime=0)), Step.ARMOUR),
        (base64.b64encode(zlib.compress(b"anything at all, twice. " * 2, wbits=-15)), Step.ARMOUR),
        (base64.encodebytes(b"a long text " * 100), Step.ARMOUR),
    ],
)
def test_only_the_surroundings_of_what_may_matter_reach_the_matcher(written, step):
    whole, steps, ((start, end),), _ = sifted(b"%s: %s :%s" % (FILLER, written, FILLER))
    assert (whole, steps) == (0, step)
    assert len(FILLER) - 1000 < start <= len(FILLER) + 2 < len(FILLER) + len(written) < end
    assert end < len(FILLER) + len(written) + 1000


@pytest.mark.parametrize(
    "written",
    [
        b"Ren=E9e D'Example " + FILLER + b"a soft=\nbreak",
        b'{"delta": "Ren"}\n' + b'{"delta": ""}\n' * 200 + b'{"delta": "\\u00e9e D\'Example"}\n',
        b"Ren&eacute;e D'Ex<b>ample " + FILLER + b"</p>",
    ],
)
def test_a_sign_still_bears_on_distant_text(written):
    hits, _ = twins.compare_searches(FILLER + written + FILLER)
    assert NAME in {hit.identifier.value for hit in hits}


@pytest.mark.parametrize("elsewhere", [b"", "é".encode(), b"\\u00e9 \\n", b"\\u00e9", b"%5C"])
@pytest.mark.parametrize(
    "written",
    [
        json.dumps("Иван Примеров".encode("utf-16-le").decode()).encode(),
        quopri.encodestring("Иван Примеров".encode("utf-16-le")) + b" =3D",
        b"%18%04%32%04%30%04%3D%04%20%00%1F%04%40%04%38%04%3C%04%35%04%40%04%3E%04%32%04",
    ],
)
def test_a_reading_that_only_distant_text_calls_for_is_still_made(written, elsewhere):
    hits, _ = twins.compare_searches(FILLER + elsewhere + FILLER + written + FILLER)
    assert {hit.identifier.value for hit in hits} == {"Иван Примеров"}


def test_the_sides_of_a_match_are_read_however_long_their_escapes_are():
    side = quote(quote(quote("\1" + "é" * 100)))
    (hit,), _ = twins.compare_searches(FILLER + f"{side}xrenee.dexample@example.org".encode() + FILLER)
    assert hit.match.how is How.BINARY


def test_a_match_among_decoded_bytes_is_judged_beside_the_same_tokens():
    token = base64.b64encode(b" " + "Łucja Przykład".encode("utf-16-be") + b" ")
    for seed in range(20):
        pick = random.Random(seed)
        others = [base64.b64encode(pick.randbytes(9)).center(400) for _ in range(30)]
        twins.compare_searches(b"".join([FILLER * 3, *others[:15], token, *others[15:], FILLER]))


def test_no_short_token_is_settled_that_python_would_open():
    pick, opened = random.Random(3), 0
    packers = [
        lambda text: zlib.compress(text, pick.randrange(10), wbits=-15),
        lambda text: bytes(cramjam.snappy.compress_raw(text)),
        lambda text: lz4.block.compress(text, store_size=pick.random() < 0.3),
        lambda text: brotli.compress(text, quality=pick.randrange(12), lgwin=pick.randint(10, 24)),
        lambda text: bytes(pick.choice([byte] * 6 + [pick.randrange(256)]) for byte in text),
    ]
    for _ in range(3000):
        words = ["".join(pick.choices(pick.choice(["ab", "parcel", "天气é"]), k=4)) for _ in range(4)]
        text = " ".join(pick.choices(words, k=pick.randint(2, 30))).encode()
        token = base64.b64encode(pick.choice(packers)(text))
        if twins.MATCHER.blobs_in(token):
            opened += 1
            assert sifted(token).whole, token
    assert opened > 1000


def test_an_error_in_a_question_to_python_is_raised():
    with mock.patch.object(skeleton, "_learn", side_effect=KeyError), pytest.raises(KeyError):
        sifted("\U000e01e0".encode())
    with mock.patch.object(escapes, "entity", side_effect=KeyError), pytest.raises(KeyError):
        sifted(b"&copy; &reg; %26para;")
    with mock.patch.object(escapes, "entity", side_effect=KeyError), pytest.raises(KeyError):
        escapes.readings(b"&copy; &reg;")
