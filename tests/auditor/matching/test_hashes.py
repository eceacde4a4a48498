import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.matcher import Matcher

MATCHER = Matcher(
    [Identifier(0, Kind.EMAIL, "Ann@Example.org"), Identifier(0, Kind.PHONE, "+44 20 7946 0123")]
)
HASHED = ["ann@example.org", "Ann@Example.org", "+442079460123", "442079460123", "02079460123"]


def digest(algorithm, text):
    return hashlib.new(algorithm, text.encode()).hexdigest().encode()


@given(
    st.sampled_from(["md5", "sha1", "sha256"]),
    st.sampled_from(HASHED),
    st.booleans(),
    st.binary(),
    st.binary(),
)
def test_a_digest_is_found_in_either_case_wherever_it_stands(algorithm, text, upper, before, after):
    value = digest(algorithm, text).upper() if upper else digest(algorithm, text)
    for data in (before + value + b" " + after, before + b" " + value + after):
        assert (value, "hashed") in [
            (data[hit.start : hit.end], hit.match.how) for hit in MATCHER.search(data)
        ]


@pytest.mark.parametrize(
    "data",
    [digest("md5", "joann@example.org"), digest("sha256", HASHED[0])[:63] + b"x", b"0" * 32, b"f" * 500],
)
def test_other_hex_is_no_match(data):
    assert MATCHER.search(data) == []


@pytest.mark.parametrize("before", [b"C:\\u", b"C:\\U", b"\\u005cU", b"\\u005cu005cU", b'\\"'])
def test_a_digest_is_found_where_its_first_digits_read_as_an_escape(before):
    assert [hit.match.how for hit in MATCHER.search(before + digest("md5", HASHED[0]))] == ["hashed"]
