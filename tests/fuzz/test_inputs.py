from pathlib import Path

import pytest

from support.fuzzing import TARGETS

FOUND = Path(__file__).parent / "found"


@pytest.mark.parametrize("target", TARGETS)
def test_the_fuzzers_seeds_and_what_it_has_found_are_handled(target):
    check, seeds = TARGETS[target]
    inputs = [*seeds(), *(path.read_bytes() for path in FOUND.glob(f"{target}-*"))]
    assert inputs
    for data in inputs:
        check(data)
