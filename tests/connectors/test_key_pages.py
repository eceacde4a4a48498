import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.connectors import Unreadable
from afterdelete.connectors.documents import Document
from afterdelete.connectors.key_pages import Page, pages


def server(keys, size, bounds=None, says_the_end=False):
    def fetch(bound):
        (bounds if bounds is not None else []).append(bound)
        rest = [key for key in keys if bound is None or key >= bound]
        documents = [Document(key, {}, str(key).encode()) for key in rest[:size]]
        return Page(documents, len(rest) <= size if says_the_end else None)

    return fetch


def keys_from(fetch):
    return [document.key for documents, _ in pages(fetch, fetch) for document in documents]


KEYS = st.sets(st.integers(-(2**63), 2**64 - 1)) | st.sets(st.integers(-30, 300)) | st.sets(st.text("ab é"))


@given(KEYS.map(sorted), st.integers(3, 12), st.integers(3, 12), st.booleans())
def test_each_record_comes_once_with_its_vector_at_any_size_of_page(keys, size, other_size, says_the_end):
    read = pages(server(keys, size, says_the_end=says_the_end), server(keys, other_size))
    pairs = [pair for some, vectors_of in read for pair in zip(some, vectors_of(some), strict=True)]
    assert [(document.key, vector) for document, vector in pairs] == [(k, str(k).encode()) for k in keys]


@pytest.mark.parametrize("spelling", ["user{}@example.org", "cust_{:05}", "49170{}"])
def test_no_key_is_sent_back(spelling):
    keys, bounds = sorted(spelling.format(n + 1000) for n in range(1234)), []
    assert keys_from(server(keys, 100, bounds)) == keys
    assert len(bounds) > 12
    assert set(bounds).isdisjoint(keys)


def test_records_out_of_order_are_a_gap():
    with pytest.raises(Unreadable, match="unsupported"):
        keys_from(server([1, 3, 2], 10))


def test_a_server_that_has_more_and_does_not_get_on_is_a_gap():
    with pytest.raises(Unreadable, match="changed"):
        keys_from(lambda bound: Page([Document(1, {}), Document(2, {})], is_last=False))
