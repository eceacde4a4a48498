import base64
import gzip
import hashlib
import json
import quopri
import random
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.matcher import Matcher

from support.inspecting import MATCHER, as_file, findings_of, in_cell, in_file, tally_of
from support.people import CHINESE_NAME, EMAIL, ID, NAME, PHONE, filler

TEXT = "\n".join(filler(400))
ARMOURS = [
    base64.b64encode,
    base64.urlsafe_b64encode,
    base64.encodebytes,
    lambda data: base64.encodebytes(data).replace(b"\n", b"\r\n  "),
    lambda data: quote(base64.b64encode(data), safe="").encode(),
    lambda data: data.hex().encode(),
    lambda data: b"\\\\x" + data.hex().encode(),
    lambda data: data.hex("\n", -30).upper().encode(),
]


def kinds(data):
    return {hit.identifier.kind for hit in MATCHER.search(data) if not hit.match.is_lookalike}


@given(
    st.sampled_from(ARMOURS),
    st.sampled_from([EMAIL, NAME.upper(), PHONE, ID, CHINESE_NAME]),
    st.binary(max_size=99),
    st.text("aZ9/", max_size=7),
)
def test_base64_and_hex_are_read_at_any_alignment(armour, value, before, glued):
    assert kinds(glued.encode() + armour(before + f" {value} ".encode()))


@pytest.mark.parametrize("armour", ARMOURS)
@pytest.mark.parametrize("padding", range(3))
def test_a_look_alike_is_none_in_base64_either(armour, padding):
    assert kinds(b"a " + armour(EMAIL.encode()) + b" b") == {"email"}
    for text in ("jo" + "x" * padding + EMAIL, ID + "1" * (padding + 1)):
        assert (
            kinds(b" ".join([armour(b"something else"), armour(text.encode()), armour(b"and some more")]))
            == set()
        )


def test_a_match_in_base64_keeps_its_line_and_is_counted_once():
    line = json.dumps({"body": base64.b64encode(json.dumps({"to": NAME}).encode()).decode()})
    (matches,) = findings_of(
        tally_of(as_file(f"{TEXT}\n{line}\n{TEXT}".encode()), window_bytes=1000)
    ).values()
    assert (matches.failing, matches.lines, matches.hows) == (1, {401}, {"base64_or_hex"})


@pytest.mark.parametrize("start", [b"", b'{"file": "', b"path/to/"])
@pytest.mark.slow
def test_a_container_of_megabytes_in_base64_is_opened(start):
    noise = random.Random(0).randbytes(1_000_000).hex(" ")
    found, gaps = in_file(start + base64.b64encode(gzip.compress(f"{noise} {EMAIL}".encode(), 1)))
    # Letters before it cannot be told from ciphertext that happens to hold a container.
    assert (found, gaps) == ({"f › base64"}, {"high_entropy"} if start.endswith(b"/") else set())


@pytest.mark.parametrize("algorithm", ["md5", "sha1", "sha256"])
def test_a_digest_is_found_as_a_cells_bytes_and_in_base64(algorithm):
    digest = hashlib.new(algorithm, EMAIL.encode()).digest()
    assert in_cell(digest) == in_cell(base64.b64encode(digest)) == ({"t › c"}, set())


@given(
    st.integers(0, 99), st.sampled_from([EMAIL, NAME, CHINESE_NAME]), st.sampled_from(["utf-8", "gb18030"])
)
def test_quoted_printable_is_read_wherever_its_lines_break(offset, value, encoding):
    assert kinds(quopri.encodestring(f"{'x' * offset} {value} and so on".encode(encoding)))


def test_a_number_after_an_equals_sign_is_still_a_number():
    assert [
        hit.identifier.value for hit in Matcher([Identifier(0, Kind.ID, "20")]).search(b"caf=C3=A9 id=20 ")
    ] == ["20"]


@pytest.mark.parametrize(
    ("name", "stored", "encoding", "is_found"),
    [
        ("李示例", "客户,李示例,已注销", "gb18030", True),
        ("李示例", "客户李 示例已注销", "gb18030", True),
        ("李示例", "客户,王示例,已注销", "gb18030", False),
        ("见本 太郎", "見出し,见本太郎", "utf-16-be", True),
        ("試験 十表", "顧客,試験　十表,退会", "cp932", True),
        ("試験 十表", "顧客,試作 十表,退会", "cp932", False),
        (NAME, f"客户 {NAME.upper()}", "gb18030", True),
    ],
)
def test_east_asian_encodings_are_read(name, stored, encoding, is_found):
    hits = Matcher([Identifier(0, Kind.NAME, name)]).search((TEXT + "\n" + stored).encode(encoding))
    assert bool([hit for hit in hits if not hit.match.is_lookalike]) == is_found


def test_bytes_that_straddle_two_characters_spell_no_name():
    assert kinds(b"\xb0" + CHINESE_NAME.encode("gb18030") + b"\xa1") == set()


@pytest.mark.parametrize("armour", ARMOURS)
def test_a_look_alike_in_the_last_token_is_none(armour):
    assert kinds(b"a " + armour(f"to jo{EMAIL} hello".encode())) == set()
