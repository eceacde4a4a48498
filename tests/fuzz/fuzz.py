"""Fuzzes one of our parsers with atheris, outside CI: python tests/fuzz/fuzz.py TARGET -max_total_time=180

It needs `pip install atheris`. A failing input is written to the current folder: make it a test.
"""

import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parent.parent))
with atheris.instrument_imports(include=["afterdelete.connectors.formats", "afterdelete.auditor.matching"]):
    from afterdelete.connectors.formats import mail, sql_dump, tar, zip  # noqa: F401

    from support.fuzzing import TARGETS

check, seeds = TARGETS[sys.argv.pop(1)]
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(seeds()):
        Path(corpus, str(number)).write_bytes(seed)
    atheris.Setup([*sys.argv, "-timeout=20", "-max_len=8192", "-print_final_stats=1", corpus], check)
    atheris.Fuzz()
