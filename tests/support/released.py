"""What the script that writes a release's files shares with the tests that open them. Never change it."""

import hashlib
import json
import re
from pathlib import Path

KEY = "336da89f" * 8


def by_hashed_words(texts):
    """A memory refuses another embedder than its own, so this one depends on no library."""
    vectors = []
    for text in texts:
        digests = [hashlib.sha512(word.encode()).digest() for word in re.findall(r"\w+", text.lower())]
        vectors.append([sum(digest[n] - 127.5 for digest in digests) for n in range(64)])
    return vectors


def finding_ids(folder):
    """Each id in the folder's report, with what it stands for."""
    file = Path(folder, "report.json")
    findings = json.loads(file.read_text())["findings"] if file.exists() else []
    keys = ("request", "store", "location", "depth", "kind")
    return {finding["id"]: " | ".join(finding[key] for key in keys) for finding in findings}
