import html.entities
import os
import pickle
import random
import re
import subprocess
import sys

import numpy as np
import pytest

from afterdelete.auditor.matching.byte_lists import DECIMAL_TOKENS, HEX_TOKENS
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.literals import Literals
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.matching.series import series_in
from afterdelete.auditor.matching.spelling import How
from afterdelete.auditor.matching.text_readings import Readings
from afterdelete.connectors import fast_path

from support import twins

pytestmark = pytest.mark.skipif(not fast_path.kernels, reason="The extension is not built, or is turned off.")


def test_each_step_gives_what_its_twin_in_python_does():
    results = [twins.compare(twins.soup(random.Random(seed))) for seed in range(300)]
    hits = [hit for steps in results for hit in steps["hits"]]
    assert {hit.identifier.kind for hit in hits} == set(twins.VALUES)
    assert {hit.match.how for hit in hits} >= {
        *(How.EXACT, How.ESCAPED, How.ARMOURED, How.LEGACY, How.HASH, How.BINARY),
        *(How.MAILBOX, How.MOJIBAKE, How.NUMBERS, How.PIECES),
    }
    assert any(steps["blobs"] for steps in results)


def test_entities_are_read_as_in_python():
    codes = [*range(0x300), *range(0x300, 0x110100, 251), 0xD7FF, 0xD800, 0xFDD0, 0xFFFF, 0x1FFFE]
    numbered = (form.format(code) for code in codes for form in ("#{}", "#x{:x}", "#X{:07X}", "#{:07}"))
    names = [*html.entities.html5, *numbered, "#", "#x", "#1a", "", "copyright", "a" * 40]
    data = " ".join(f"&{name.rstrip(';')};" for name in names).encode()
    text = Readings.of(data).full.data
    assert "é".encode() in text
    with twins.in_python():
        assert Readings.of(data).full.data == text


def test_folds_markup_and_colours_are_taken_out_as_in_python():
    parts = [*b"< > </ / <b <br <A <span <text:s <text:bookmark <tspan _ x = [ 1 ; m \\".split(), b"<!-- -->"]
    parts += [b" ", b"\n", b"\r", b"\r\n", b"\t", b"\x1b[", b" " * 98, b"y" * 997, b"<i>" * 1333]
    changed = 0
    for seed in range(4000):
        pick = random.Random(seed)
        data = b"".join(pick.choices(parts + [b">"] * 6, k=pick.randint(1, 14)))
        texts = [own.data for own in Readings.of(data).searched]
        with twins.in_python():
            assert [own.data for own in Readings.of(data).searched] == texts, data
        changed += len(texts) - 1
    assert changed > 500


@pytest.mark.parametrize("rule", [DECIMAL_TOKENS, HEX_TOKENS])
def test_series_of_short_tokens_are_those_that_python_finds(rule):
    tokens = [b"7", b"97", b"110"] * 9 + [b"0x6e", b"e9", b"x1", b"1234", b"12345", b"so", b""]
    gaps = [b" ", b", ", b"-"] * 9 + [b'":', b', "key": ', b',"3":', b"]", b"\xe9", b" " * 64, b" " * 65]
    count = 0
    for seed in range(2000):
        pick = random.Random(seed)
        data = b"".join(pick.choice(tokens) + pick.choice(gaps) for _ in range(pick.randrange(30)))
        at = pick.randint(0, len(data))
        data = b"." * (-at % pick.choice([1, *twins.EDGES])) + data[: pick.choice([None, -1, at])]
        found = np.array(series_in(data, rule)).tolist()
        with twins.in_python():
            assert np.array(series_in(data, rule)).tolist() == found, data
        count += sum(found[2])
    assert count > 500


@pytest.mark.parametrize(
    "written",
    [
        b"Ren\\u00e9e D%27Example",
        "RENÉE D’EXAMPLE".encode(),
        b"Ren=C3=A9e D'Ex=\r\nample",
        b"IFJlbsOpZSBEJ0V4YW1wbGUg",
        b"2052656ec3a9652044274578616d706c6520",
        "Иван Примеров".encode("cp1251"),
    ],
)
def test_a_match_is_found_at_every_offset_around_a_block_edge(written):
    for start in range(4096 - len(written) - 2, 4096 + 2):
        hits = twins.MATCHER.search(b" " * start + written)
        assert [start <= hit.start < hit.end <= start + len(written) for hit in hits] == [True], start


@pytest.mark.parametrize(("count", "shortest"), [*((30, size) for size in range(1, 20)), (25_000, 9)])
def test_every_occurrence_of_every_literal_is_found(count, shortest):
    pick = random.Random(shortest)
    sizes = [shortest] * 5 + ([shortest + 1, shortest + 9, 300] if count < 100 else [])
    literals = [
        bytes(pick.choices(b"ab\0" if shortest % 2 else b"aab\xe9\xe9", k=pick.choice(sizes)))
        for _ in range(count)
    ]
    table = Literals((literal, pick.randint(shortest, len(literal)), n) for n, literal in enumerate(literals))
    for _ in range(20 if count < 100 else 1):
        data = b"".join(own[: pick.choice([None, None, -1])] for own in pick.choices(literals, k=6))
        expected = [
            (start, start + len(literal), number)
            for start in range(len(data))
            for number, literal in enumerate(literals)
            if data.startswith(literal, start)
        ]
        assert table.find(data) == expected


@pytest.mark.parametrize(
    "literal", [b"Zo\x89", b"\x90ve Ex", b"E\0x\0a\0m\0p\0l\0e\0", b"Exampleexample\xe9"]
)
def test_a_literal_with_a_rare_byte_is_found_at_every_offset(literal):
    table = Literals([(literal, len(literal), None)])
    for start in range(3900, 4300):
        assert table.find(b"." * start + literal + b"." * 200) == [(start, start + len(literal), None)]


@pytest.mark.parametrize("shortest", range(2, 20))
def test_literals_with_rare_bytes_are_found_once_however_far_apart(shortest):
    pick, literals = random.Random(shortest), set()
    while len(literals) < 3:
        literal = bytearray(pick.choices(b"ab", k=shortest + pick.choice([0, 0, 5])))
        literal[pick.choice([0, -1, pick.randrange(len(literal))])] = 0xE9
        literals.add(bytes(literal))
    table = Literals((literal, len(literal), literal) for literal in literals)
    for gap in (3, 100, 900):
        parts = (bytes(pick.choices(b"ab", k=pick.randrange(gap))) + own for own in [*literals] * 200)
        data = b"".join(parts)
        expected = [(m.start(), own) for own in literals for m in re.finditer(b"(?=%s)" % own, data)]
        assert sorted((start, own) for start, _, own in table.find(data)) == sorted(expected)


def test_a_matcher_made_on_either_side_works_on_the_other():
    def used():
        matcher = Matcher([Identifier(0, Kind.ID, "cust_8841307")])
        assert matcher.search(b"id=cust_8841307")
        return pickle.dumps(matcher)

    with_extension = used()
    with twins.in_python():
        without = used()
        assert pickle.loads(with_extension).search(b"id=cust_8841307")
    assert pickle.loads(without).search(b"id=cust_8841307")


def test_arguments_that_would_lead_outside_the_data_are_refused():
    kernels, letters = fast_path.kernels, fast_path.byte_set(b"a")

    def numbers(*own):
        return np.array(own, np.int64)

    for name, *arguments in [
        ("count", b"a", b"short"),
        ("ranked", b"a", letters, numbers(1)),
        ("ranked", b"a" * 200, letters, numbers(100, 0)),
        ("edited", b"ab", numbers(1), numbers(2), numbers(0), b""),
        ("edited", b"ab", numbers(-1), numbers(1), numbers(0), b""),
        ("edited", b"ab", numbers(0), numbers(1), numbers(2), b"x"),
        ("edited", b"ab", numbers(0, 0), numbers(1, 1), numbers(0, 0), b""),
        ("literal_table", b"ab", numbers(0, 0, 2), b"\1\1"),
        ("literal_table", b"ab", numbers(0, 3), b"\1"),
        ("runs", b"a", (letters, letters, False, 0, 65)),
        ("series", b"a", letters, letters, 64, 6, False, 64),
        ("decoded", b"ab", numbers(0, 3), True),
        ("folds", b"a", (b"", b"", b"")),
        ("heads", b"a", letters, (b"", b"", 32)),
    ]:
        with pytest.raises(ValueError, match=re.escape(".")):
            getattr(kernels, name)(*arguments)


def test_the_switch_turns_the_extension_off():
    code = "from afterdelete.connectors import fast_path; print(fast_path.kernels)"
    environment = os.environ | {"AFTERDELETE_NO_EXTENSION": "1"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "None\n"
