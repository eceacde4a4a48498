import html
import json
import unicodedata
from urllib.parse import quote

from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor.matching.escapes import readings
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.matching.skeleton import Skeleton
from afterdelete.auditor.search.results import Matched
from afterdelete.connectors import Location, Stream, Table

from support import oracle
from support.inspecting import findings_of, tally_of
from support.people import CHINESE_NAME, EMAIL, ID, NAME, PHONE

STRONG = [
    (Kind.EMAIL, EMAIL),
    (Kind.NAME, NAME),
    (Kind.NAME, CHINESE_NAME),
    (Kind.PHONE, PHONE),
    (Kind.ID, ID),
]
IDENTIFIERS = [Identifier(0, *pair) for pair in [*STRONG, (Kind.ID, "42"), (Kind.NAME, "Zoë")]]
MATCHER = Matcher(IDENTIFIERS)

SPELLINGS = [
    str,
    str.upper,
    str.title,
    lambda t: unicodedata.normalize("NFD", t),
    lambda t: t.replace(" ", " \n\t"),
]
ESCAPINGS = [
    lambda t: json.dumps(t),
    lambda t: quote(t, safe=""),
    lambda t: html.escape(t).encode("ascii", "xmlcharrefreplace").decode(),
    lambda t: repr(t.encode())[1:],
]
SCRAPS = [
    *" \n,.-_'\"%&;#+(07xé是",
    "\\",
    "\\n",
    "\\u00",
    "\\ud842",
    "\\udfb7",
    "%2",
    "&amp;",
    "\x1b[31m",
    "\u0301",
    "ß",
    "\0",
]


@st.composite
def written(draw, values):
    text = draw(st.sampled_from(SPELLINGS))(draw(st.sampled_from(values)))
    for escaping in draw(st.lists(st.sampled_from(ESCAPINGS), max_size=2)):
        text = escaping(text)
    return text


anything_written = written([identifier.value for identifier in IDENTIFIERS])
pieces = st.one_of(
    st.sampled_from(SCRAPS).map(str.encode), anything_written.map(str.encode), st.binary(max_size=3)
)
soup = st.lists(pieces, max_size=25).map(b"".join)


@given(soup)
def test_unescaping_agrees_with_plain_substitution(data):
    assert readings(data)[0].data == oracle.unescape(data)


@given(
    st.one_of(
        soup,
        st.binary(),
        st.text(st.characters(max_codepoint=0xFD00)).map(lambda t: t.encode("utf-8", "replace")),
    )
)
def test_the_skeleton_agrees_with_folding_each_character(data):
    assert Skeleton(data).letters == b"".join(plain for plain, _, _ in oracle.letters(data))


@given(soup)
def test_the_matcher_finds_what_the_oracle_finds(data):
    hits = sorted(hit.identifier.value for hit in MATCHER.search(data) if not hit.match.is_lookalike)
    expected = oracle.search(IDENTIFIERS, data)
    if len(readings(data)) == 1:
        assert hits == expected
    else:  # The oracle has no second reading.
        assert all(hits.count(value) >= expected.count(value) for value in expected)


@given(st.data(), st.sampled_from(STRONG), st.text(max_size=20), st.text(max_size=20))
def test_a_planted_identifier_is_found_and_masked_however_it_is_written(data, identifier, before, after):
    planted = data.draw(written([identifier[1]]))
    text = f"{before} : {planted} : {after}".encode()
    low = len(f"{before} : ".encode())
    hits = [h for h in MATCHER.search(text) if h.identifier.value == identifier[1] and not h.match.doubt]
    assert [low <= h.start < h.end <= low + len(planted.encode()) for h in hits if not h.match.touch] == [
        True
    ]
    assert not oracle.search(IDENTIFIERS[:5], Masker(MATCHER).name(text.decode()).encode())


@given(written([f"x{EMAIL}", f"{EMAIL}.uk", f"{ID}0", f"{NAME}s", f"9{PHONE[1:]}1"]))
def test_a_lookalike_is_no_match_however_it_is_written(text):
    assert [hit for hit in MATCHER.search(text.encode()) if not hit.match.is_lookalike] == []


def inspect(batches, **options):
    tally = tally_of(*batches, matcher=MATCHER, id_fields=["*.user_id"], **options)
    return findings_of(tally), dict(tally.gaps), tally.of(Matched).skipped_numbers


padding = st.sampled_from([b"", b"\n", b" " * 4090, b"word " * 900, b"line\n" * 2500, b'{"user_id": ', b"7}"])


@given(
    st.lists(st.one_of(soup, padding), max_size=10).map(b"".join),
    st.integers(1, 9000),
    st.integers(700, 20_000),
)
def test_findings_do_not_depend_on_chunk_or_window_size(data, chunk, window):
    data = b"text " * 900 + data
    chunks = [data[start : start + chunk] for start in range(0, len(data), chunk)]
    assert inspect([Stream(Location("f"), chunks)], window_bytes=window) == inspect(
        [Stream(Location("f"), [data])]
    )


def test_a_match_is_found_once_at_every_offset_of_a_window_edge():
    text = json.dumps(NAME).encode()
    for offset in range(len(text) + 2):
        data = b"\n" * (30_000 - offset) + text + b"\n" * 30_000
        findings, _, _ = inspect([Stream(Location("f"), [data])], window_bytes=30_000)
        assert [(m.failing, m.lines) for m in findings.values()] == [(1, {30_001 - offset})]


@given(st.lists(st.tuples(soup, st.sampled_from([b"42", b"7", b""]), soup), max_size=8), st.integers(1, 4))
def test_findings_do_not_depend_on_how_rows_are_batched(rows, size):
    def batches(count):
        for start in range(0, len(rows), count):
            part = rows[start : start + count]
            yield Table.from_rows(
                Location("t"), ["a", "user_id", "b"], part, keys=range(start, start + count)
            )

    assert inspect(batches(size)) == inspect(batches(99))
