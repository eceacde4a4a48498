"""The checks that pass over a whole stream take a short cut for chunks of text."""

import random
from itertools import pairwise

import pytest

from afterdelete.auditor.engine.windows import windows
from afterdelete.connectors.batches import Unreadable
from afterdelete.connectors.formats import entropy, opacity


def verdicts(chunks):
    blocks = opacity.Blocks()
    try:
        for chunk in entropy.watch(iter(chunks)):
            blocks.add(chunk)
    except Unreadable:
        return blocks.are_opaque(), True
    return blocks.are_opaque(), False


def cut(data, pick):
    edges = sorted({0, len(data), *(pick.randrange(len(data)) for _ in range(pick.randrange(8)))})
    return [data[start:end] for start, end in pairwise(edges)]


def test_where_chunks_end_changes_no_verdict():
    seen = set()
    for pick in map(random.Random, range(200)):
        odd = pick.choice([pick.randbytes(pick.choice([20, 3500, 4096])), b"\1\2\3\4\5" * pick.randrange(30)])
        data = odd.join("é line\n".encode() * pick.randrange(1, 4000) for _ in range(2))
        seen.add(expected := verdicts([data[at : at + 1000] for at in range(0, len(data), 1000)]))
        assert verdicts(cut(data, pick)) == expected
    assert seen == {(False, False), (True, False), (True, True)}


@pytest.mark.parametrize("seed", range(20))
def test_windows_hold_the_streams_bytes_wherever_chunks_end(seed):
    pick = random.Random(seed)
    data, own = pick.randbytes(3000), b""
    for window in windows(cut(data, pick), pick.randint(1, 900), pick.randint(1, 50), around=70):
        start, end = window.offset, window.offset + len(window.data)
        assert window.data.join(window.around) == data[max(start - 70, 0) : end + 70]
        assert window.following(500) == data[end : end + 500]
        own += window.data[window.low : window.high]
    assert own == data
