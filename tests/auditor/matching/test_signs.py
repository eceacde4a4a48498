import random
import re
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from afterdelete.auditor.matching import first_pass, rewritings, signs
from afterdelete.auditor.matching.signs import Group, Signs
from afterdelete.connectors import fast_path

from support import twins

needs_extension = pytest.mark.skipif(not fast_path.kernels, reason="The extension is not built, or is off.")


def by_hyperscan(own, text):
    with twins.in_python():
        own.compile()
        return own.find(text)


def test_without_the_extension_signs_are_the_same_before_and_after_they_are_compiled():
    groups, texts = rewritings.SIGNS._groups, [twins.soup(random.Random(seed)) for seed in range(300)]
    expected = [by_hyperscan(rewritings.SIGNS, text) for text in texts]
    with twins.in_python(), mock.patch.object(signs, "Database") as database:
        assert not Signs(groups).find(b"plain text")
        database.assert_not_called()
        database.return_value = rewritings.SIGNS._database
        assert [Signs(groups).find(text) for text in texts] == expected
    assert any(expected)


@needs_extension
@pytest.mark.parametrize("own", [rewritings.SIGNS, first_pass._SIGNS])
def test_the_automaton_finds_our_signs_where_hyperscan_does(own):
    pick = random.Random(1)
    texts = [b"".join(twins.soup(pick) for _ in range(pick.choice([1, 40]))) for _ in range(60)]
    found = [own.find(text) for text in texts]
    assert found == [by_hyperscan(own, text) for text in texts]
    assert len(set().union(*found)) >= 4


@needs_extension
def test_the_automaton_finds_any_patterns_where_hyperscan_does():
    for seed in range(150):
        pick = random.Random(seed)
        own = Signs(
            [Group([twins.pattern(pick)], pick.random() < 0.2, pick.random() < 0.5) for _ in range(3)]
        )
        for size in (pick.randrange(40), 1920 + pick.randrange(3), 19840 + pick.randrange(4000)):
            text = bytes(pick.choices(b"aabB0. \n\v\0_]-\xe9", k=size))
            found, expected = own.find(text), by_hyperscan(own, text)
            assert found.keys() == expected.keys(), seed
            for number, ends in found.items():
                assert set(ends) >= set(expected[number]), seed
                # Hyperscan misses a few, so `re` is asked about those.
                for end in set(ends) - set(expected[number]):
                    starts = range(end - 100, end)
                    assert any(own._expressions[number].fullmatch(text, start, end) for start in starts), seed


@needs_extension
def test_a_sign_is_found_across_every_edge_of_the_lanes():
    own = Signs([Group([rb"a\s*bc"])])
    for start in (*range(1970, 2000), *range(19830, 19850), *range(20020, 20040)):
        for sign in (b"abc", b"a" + b" " * 5000 + b"bc"):
            assert own.find((b"." * start + sign).ljust(22_000, b".")) == {0: [start + len(sign)]}


@needs_extension
def test_nothing_is_lost_when_a_text_needs_more_states_than_are_kept():
    text = bytes(random.Random(2).choices(b"abc", [9, 9, 1], k=100_000))
    expected = [found.end(1) for found in re.finditer(rb"(?=(a[ab]{16}c))", text)]
    assert Signs([Group([rb"a[ab]{16}c"])]).find(text) == {0: expected}


@needs_extension
@pytest.mark.parametrize("pattern", rb"a( a) [a \ \b ^a a$ a*? (?=a) a{2,1} a{x} [z-a] \xg0 \01".split())
def test_syntax_that_the_automaton_does_not_know_is_refused(pattern):
    with pytest.raises(ValueError, match="syntax"):
        fast_path.kernels.automaton([(pattern, 0)])


def test_threads_can_search_at_once():
    own, texts = Signs([Group([rb"a[ab]{9}c"])]), []
    texts += (bytes(random.Random(seed).choices(b"abc", k=100_000)) for seed in range(8))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(own.find, texts)) == list(map(own.find, texts))
