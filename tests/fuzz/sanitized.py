"""Fuzzes the C extension under the address and undefined-behaviour sanitizers. It needs gcc, on Linux.

Each input is also compared with what Python makes of it. A failure names the seed that repeats it.
"""

import argparse
import os
import random
import subprocess
import sys
import sysconfig
import tempfile
import time
import uuid
from contextlib import suppress
from importlib import util
from itertools import count
from pathlib import Path

import bson
import numpy as np

from afterdelete.connectors import fast_path
from afterdelete.connectors.formats.mongo.values import NATIVE

TESTS = Path(__file__).parent.parent
FLAGS = "-std=c11 -O1 -g -Wall -Wextra -Werror -shared -fPIC -fsanitize=address,undefined"
FOLDS = [(np.arange(0x110000 * width) % 3).astype(np.uint8) for width in (1, 1, 12)]


def build_and_start():
    with tempfile.TemporaryDirectory() as folder:
        sources, library = TESTS.parent.glob("connectors/fast_path/*.c"), f"{folder}/_kernels.so"
        flags = *FLAGS.split(), "-fno-sanitize-recover=all", f"-I{sysconfig.get_path('include')}"
        subprocess.run(["gcc", *flags, *sources, "-o", library], check=True)
        # The second is for Hyperscan, whose exceptions the sanitizer intercepts.
        first = [
            subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
            for name in ("libasan.so", "libstdc++.so.6")
        ]
        environment = {
            "LD_PRELOAD": " ".join(first),
            "ASAN_OPTIONS": "detect_leaks=0",
            "PYTHONMALLOC": "malloc",
        }
        seed = Path(folder, "seed")
        command = [sys.executable, *sys.argv, "--library", library, "--progress", seed]
        if code := subprocess.run(command, env=os.environ | environment, check=False).returncode:
            sys.exit(f"It ended with {code}, at --seed {seed.read_text() if seed.exists() else 'none'}.")


def some_bson():
    inner = {"a": [1, "é\n", None, 2**40], "b": uuid.UUID(int=7), "c": 2.5, "d": bson.ObjectId(bytes(12))}
    return 3 * bson.encode({"a": True, "b": inner, "c": bson.DatetimeMS(-5), "d": ""}, codec_options=NATIVE)


def mutated(data, pick):
    data = bytearray(data)
    for _ in range(pick.choice([0, 0, 1, 5]) if data else 0):
        at, source = pick.randrange(len(data) + 1), pick.randrange(len(data) + 1)
        data[at : at + pick.randrange(3)] = pick.choice([pick.randbytes(1), data[source : source + 70]])
    return bytes(data)


def call_with_any_arguments(kernels, twins, data, pick):
    """The copies have no byte to spare. Python's `bytes` has one, which would hide a read past the end."""

    def exact(own):
        return np.frombuffer(own, np.uint8).copy()

    def numbers(count, most):
        own = sorted(pick.randrange(most + 1) for _ in range(count))
        return np.array([n if pick.random() < 0.98 else pick.choice([-1, 2**63 - 1]) for n in own], np.int64)

    text, size, few = exact(data), len(data), pick.randrange(5)
    members, others = (exact(pick.choice([pick.randbytes(32), b"\xff" * 32])) for _ in range(2))
    spans = numbers(2 * few, size)
    starts, ends = spans[::2].copy(), spans[1::2].copy()
    cuts = np.unique([0, size, *numbers(few, size)])
    for name, *arguments in [
        *((name, text) for name in ("distinct", "words", "percents", "quoted_printable")),
        *((name, text) for name in ("folded_lines", "colours", "markup")),
        *((name, text, members) for name in ("count", "offsets", "lowered_members")),
        ("entities", text, lambda _: pick.randbytes(pick.choice([0, 1, 2, 4, 6, 40]))),
        ("backslashes", text, few % 2),
        ("cells", text, members, exact(pick.randbytes(1 << 16)), few),
        ("with_pairs", text, members, exact(b"ab")),
        ("folds", text, FOLDS),
        ("ranked", text, members, numbers(few, size // 2)),
        ("edited", text, starts, ends - starts, numbers(few, 4), exact(bytes(4 * few))),
        ("runs", text, (members, others, few % 2, pick.randrange(66), pick.randrange(66))),
        ("series", text, members, others, pick.choice([few, 63, 64]), few, few % 2, pick.randrange(99)),
        ("decoded", text, spans, pick.randrange(2)),
        ("texts", text, members, others),
        ("heads", text, members, (exact(pick.randbytes(100)), b"", pick.randrange(20, 34))),
    ]:
        with suppress(ValueError):
            getattr(kernels, name)(*arguments)
    with suppress(ValueError):
        table = kernels.literal_table(text, cuts, exact(pick.randbytes(len(cuts) - 1)))
        kernels.literals(table, exact(data[pick.randrange(3) : size - pick.randrange(3)]))
    with suppress(ValueError):
        pattern = mutated(twins.pattern(pick), pick).replace(b"{1", b"{")
        kernels.endings(kernels.automaton([(exact(pattern), few)]), text, pick.getrandbits(32))
    twins.sifted(text)


def fuzz(arguments):
    kernels = fast_path.kernels = util.module_from_spec(
        util.spec_from_file_location("_kernels", arguments.library)
    )
    kernels.use_vectors(False)
    sys.path.insert(0, str(TESTS))
    from support import twins

    end = time.monotonic() + arguments.seconds
    for seed in count(arguments.seed):
        arguments.progress.write_text(str(seed))
        pick = random.Random(seed)
        twins.compare(data := mutated(twins.soup(pick), pick))
        twins.compare_searches(mutated(twins.sparse_soup(pick), pick))
        for turn in range(10):
            kernels.use_vectors(turn % 2)
            call_with_any_arguments(
                kernels, twins, mutated(data, pick)[: pick.choice([None, turn, 4096])], pick
            )
            documents = mutated(some_bson(), pick)
            kernels.bson_columns(np.frombuffer(documents[: pick.choice([None, seed % 400])], np.uint8).copy())
        if time.monotonic() > end:
            print(f"{seed + 1 - arguments.seed:,} inputs from seed {arguments.seed} on, and no fault.")
            return


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    for option in ("--library", "--progress"):
        parser.add_argument(option, type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    fuzz(given) if given.library else build_and_start()
