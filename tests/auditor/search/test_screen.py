"""Small files are searched together. Each must give what it gives alone."""

import base64
import gzip
import json
import random

import pytest

from afterdelete.auditor.engine.tally import Tally
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.connectors import Location, Name, Stream
from afterdelete.connectors.formats import raw_bytes

from support.inspecting import findings_of, tally_of
from support.people import EMAIL, ID, NAME, PHONE, audit, filler, found
from support.stores import files_store

GIVEN, FAMILY = NAME.split()
PIECES = [EMAIL[at : at + 4] for at in range(0, len(EMAIL), 4)]


def reply(pieces):
    return "".join(f"data: {json.dumps({'choices': [{'delta': {'content': p}}]})}\n\n" for p in pieces)


FILES = {
    "email.txt": f"first line\nwrite to {EMAIL}",
    "phone.csv": f"id,phone\n1,{PHONE}\n",
    "parts.json": json.dumps({"first_name": GIVEN, "city": "Leeds", "last_name": FAMILY}),
    "half-1.txt": EMAIL[:9],
    "half-2.txt": EMAIL[9:],
    "reply.log": reply(PIECES),
    "other-reply.log": reply(["not", " them", " at", " all"]),
    "packed.txt": "body: " + base64.b64encode(gzip.compress(EMAIL.encode())).decode(),
    "broken.txt": "body: " + base64.b64encode(gzip.compress(random.Random(1).randbytes(200))[:-40]).decode(),
    "wide.txt": EMAIL.encode("utf-16"),
    "old.txt": NAME.encode("cp1252"),
    "noise.bin": random.Random(2).randbytes(300),
    "small.gz": gzip.compress(EMAIL.encode()),
    "empty": "",
    f"{EMAIL}.txt": "nothing",
    f"by-id/{ID}/a": "nothing",
    **{f"clean-{n}.txt": text for n, text in enumerate(filler(6))},
}


def batches(name):
    data, location = FILES[name], Location(name, is_path=True)
    return Name(location), Stream(location, [data if isinstance(data, bytes) else data.encode()])


@pytest.mark.parametrize("seed", range(4))
def test_small_files_give_together_what_they_give_alone(seed, monkeypatch):
    keys = {"id_paths": ["by-id/{id}/"]} if seed % 2 else {}
    names = random.Random(seed).sample(list(FILES), len(FILES))
    together = tally_of(*(batch for name in names for batch in batches(name)), **keys)
    monkeypatch.setattr(raw_bytes, "is_short_text", lambda *_: False)
    alone = Tally()
    for batch in (batch for name in names for batch in batches(name)):
        alone.add(tally_of(batch, **keys))
    assert together == alone
    assert (len(findings_of(together)), together.files_with_gaps) == (10, 2)


def test_a_hundred_clean_files_take_one_search(monkeypatch):
    search, searches = Matcher.search, []
    monkeypatch.setattr(Matcher, "search", lambda *own: searches.append(1) or search(*own))
    files = ((Location(f"{n}.txt", is_path=True), text.encode()) for n, text in enumerate(filler(100)))
    tally = tally_of(*(batch for at, data in files for batch in (Name(at), Stream(at, [data]))))
    assert (tally.total().files, len(searches)) == (100, 1)


@pytest.mark.slow
def test_the_last_small_files_of_a_unit_and_of_a_listing_are_searched(tmp_path):
    store = files_store(tmp_path, {"a": "plain", "b": "plain", "z": EMAIL, f"{EMAIL}/a": "plain"})
    assert {"z", "‹email›/ › name"} <= found(audit(store))
