import json
import subprocess
import sys

import pytest

PROGRAM = """
import json, os, sys
from afterdelete.auditor.base import forks
forks.cores, parent = lambda: 3, os.getpid()

def work(own):
    if sys.argv[1] == "dying" and os.getpid() != parent:
        os._exit(1)
    return own.start, own.stop, os.getpid() == parent

with forks.forks_allowed(sys.argv[1] != "forbidden"):
    print(json.dumps(forks.in_parts(work, int(sys.argv[2]))))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
@pytest.mark.parametrize(
    ("forks", "count", "parts"),
    [
        ("allowed", 9001, [[0, 3000, True], [3000, 6000, False], [6000, 9001, False]]),
        ("dying", 9001, [[0, 3000, True], [3000, 6000, True], [6000, 9001, True]]),
        ("forbidden", 9001, [[0, 9001, True]]),
        ("allowed", 40, [[0, 40, True]]),
        ("allowed", 0, [[0, 0, True]]),
    ],
)
def test_all_parts_are_worked_out_in_order_wherever_that_can_be_done(forks, count, parts):
    assert json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM, forks, str(count)])) == parts
