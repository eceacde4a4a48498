import pickle
import re
import subprocess
import sys

from afterdelete.connectors.patterns import regex

ALL_COMPILE = """
import gc, afterdelete.auditor.api, afterdelete.auditor.requests.files.reader, afterdelete.connectors.folders
from afterdelete.connectors.patterns import regex
deferred = [own for own in gc.get_objects() if type(own) is type(regex(""))]
print(sum("flags" not in vars(own) for own in deferred), len([own.flags for own in deferred]))
"""


def test_a_pattern_works_as_a_compiled_one_also_after_pickling():
    pattern = regex(rb"a(b+)", re.IGNORECASE)
    for own in (pickle.loads(pickle.dumps(pattern)), pattern, pickle.loads(pickle.dumps(pattern))):
        assert own.findall(b"ABb ab") == [b"Bb", b"b"]
        assert (own.pattern, own.groups) == (rb"a(b+)", 1)


def test_every_deferred_pattern_compiles():
    deferred, compiled = map(int, subprocess.check_output([sys.executable, "-c", ALL_COMPILE]).split())
    assert deferred == compiled > 250
