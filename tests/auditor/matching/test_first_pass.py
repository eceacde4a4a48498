import base64
import gzip
import hashlib
import json
import random
import uuid
import zlib
from unittest import mock
from urllib.parse import quote

import pytest

from afterdelete.auditor.matching import skeleton
from afterdelete.auditor.matching.first_pass import Step
from afterdelete.auditor.matching.spelling import How
from afterdelete.connectors import fast_path

from support import twins

pytestmark = pytest.mark.skipif(not fast_path.kernels, reason="The extension is not built, or is turned off.")

sifted = twins.MATCHER._first_pass.over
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
        b"<note>fish &amp; chips &#233; &#x2019; &lt;3</note>",
        b"\x1b[32mINFO\x1b[0m started",
        "今天天气很好，我们去公园。Привет, мир".encode(),
        f"id={uuid.UUID(int=3**70)} sum={hashlib.sha256(b'x').hexdigest()}".encode(),
        b"token=" + base64.urlsafe_b64encode(b'{"sub": "someone else", "role": "admin"}'),
        b"Subject: caf=C3=A9 au l=\r\nait\r\n and more\r\n> quoted",
    ],
)
def test_common_escapes_accents_and_short_tokens_are_settled_inside_the_pass(line):
    assert sifted((line + b"\n") * 50).steps == 0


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
    steps, ((start, end),), _ = sifted(b"%s: %s :%s" % (FILLER, written, FILLER))
    assert steps == step
    assert len(FILLER) - 1000 < start <= len(FILLER) + 2 < len(FILLER) + len(written) < end
    assert end < len(FILLER) + len(written) + 1000


@pytest.mark.parametrize(
    "written",
    [
        b"Ren=E9e D'Example " + FILLER + b"a soft=\nbreak",
        b'{"delta": "Ren"}\n' + FILLER + b'{"delta": "\\u00e9e D\'Example"}\n',
        b"Ren&eacute;e D'Example",
    ],
)
def test_a_sign_that_bears_on_distant_text_sends_the_whole_buffer(written):
    assert sifted(FILLER + written + FILLER).spans is None
    twins.compare_searches(FILLER + written + FILLER)


def test_the_sides_of_a_match_are_read_however_long_their_escapes_are():
    side = quote(quote(quote("\1" + "é" * 100)))
    (hit,), _ = twins.compare_searches(FILLER + f"{side}xrenee.dexample@example.org".encode() + FILLER)
    assert hit.match.how is How.BINARY


def test_an_error_while_a_character_is_learned_is_raised():
    with mock.patch.object(skeleton, "_learn", side_effect=KeyError), pytest.raises(KeyError):
        sifted("\U000e01e0".encode())
