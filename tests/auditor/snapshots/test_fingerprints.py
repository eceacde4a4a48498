import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor.matching.sieve import Sieve
from afterdelete.auditor.snapshots import passages, vectors
from afterdelete.auditor.snapshots.digests import Digester

from support.snapshots import SECRET, vector

DIGESTER = Digester(b"k" * 32)
BREAKS = st.sampled_from([" ", ", ", "\n", " - ", "\t", ". ", "\u00a0"])


def shared_runs(text, other):
    known = dict(passages.fingerprints(text.encode(), DIGESTER))
    runs = passages.WordRuns(other, DIGESTER)
    chosen = runs.among(Sieve(known)) if known else []
    return [run for run in chosen if runs.digest(run) in known.values()]


@given(st.permutations(sorted(set(SECRET.split()))), st.data(), st.text(), st.booleans())
def test_twelve_words_match_however_they_are_broken_and_eleven_never(words, data, around, is_escaped):
    first = data.draw(st.integers(0, len(words) - 12))
    for length in (11, 12):
        chunk = "".join(word.upper() + data.draw(BREAKS) for word in words[first : first + length])
        other = f"{around} 0 {chunk} 0 {around}"
        written = json.dumps(other) if is_escaped else other
        assert len(shared_runs(" ".join(words), written.encode())) == length - 11


@given(st.binary(max_size=300))
def test_any_bytes_can_be_searched_and_taken_for_a_record(data):
    finder = vectors.VectorFinder([(vectors.fingerprint(vector(1), 0, DIGESTER), 1)], DIGESTER)
    assert (shared_runs(SECRET, data), list(finder.in_buffer(data)), list(finder.in_cells([data]))) == (
        [],
        [],
        [],
    )


def test_numbers_binary_data_and_the_keys_of_json_are_no_passage():
    assert list(passages.fingerprints(vector(1).tobytes(), DIGESTER)) == []
    record = json.dumps({f"some key {n}": n for n in range(30)})
    assert not any(
        list(passages.fingerprints(text.encode(), DIGESTER)) for text in (record, str([*range(99)]))
    )


@given(st.integers(0, 10**6), st.sampled_from([48, 384, 1536]), st.floats(1e-3, 1e3), st.integers(0, 40))
def test_a_vector_is_found_at_any_scale_and_offset_and_no_other_is(seed, dimensions, scale, offset):
    own, other = vector(seed, dimensions), vector(seed + 1, dimensions)
    finder = vectors.VectorFinder([(vectors.fingerprint(own, 0, DIGESTER), "own")], DIGESTER)
    scaled = (own * np.float32(scale)).tobytes()
    found = list(finder.in_buffer(bytes(offset) + scaled + other.tobytes()))
    assert found == [(offset, offset + len(scaled), "own")]
    cells = [
        other.tobytes(),
        own.astype(np.float16).astype(np.float32).tobytes(),
        (own + other / 10).tobytes(),
    ]
    assert list(finder.in_cells(cells)) == [(1, "own")]


def test_fingerprints_depend_on_the_key():
    other = Digester(b"j" * 32)
    own, foreign = (
        {digest for _, digest in passages.fingerprints(SECRET.encode(), d)} for d in (DIGESTER, other)
    )
    assert own
    assert own.isdisjoint(foreign)
    assert len({tuple(vectors.fingerprint(vector(1), 0, d).projections) for d in (DIGESTER, other)}) == 2


@given(st.sets(st.integers(0, 2**32 - 1)), st.lists(st.integers(0, 2**32 - 1)))
def test_the_sieve_agrees_with_a_set(members, others):
    numbers = [*others, *members]
    found = Sieve(members).positions(np.array(numbers, np.uint32)).tolist()
    assert found == [position for position, number in enumerate(numbers) if number in members]
