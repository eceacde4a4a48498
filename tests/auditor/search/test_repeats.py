"""Records that are only counted must give what judging each of them gives."""

import csv
import io
import json
import random
from functools import cache

import pytest

from afterdelete.auditor import Request
from afterdelete.auditor.config.file import read_config
from afterdelete.auditor.requests.subjects import load_subjects
from afterdelete.auditor.search import records
from afterdelete.auditor.search.results import Matched
from afterdelete.auditor.search.scanner import IdentifierScanner, SearchBrief
from afterdelete.connectors import Location, Stream, Table

from support.people import EMAIL, ID, NAME, PHONE

OTHER = "tess.sample@example.com"
REQUESTS = [Request(email=EMAIL, name=NAME, phone=PHONE, id=[ID, "42"]), Request(email=OTHER)]
TITLES = ["id", "user_id", "email", "name", "note"]
CERTAIN = [EMAIL, EMAIL.upper(), OTHER, ID, f"to {EMAIL}, {EMAIL} and {OTHER}", f'"{EMAIL}"', f"jo{EMAIL}"]
DOUBTFUL = [NAME, PHONE, PHONE[3:], "42", *NAME.split(), json.dumps({"user_id": 42, "name": NAME})]
BYSTANDERS = ["", "7", "8", "ann@example.net", "bob@example.net", "a, b"]


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows([TITLES, *rows])
    return Stream(Location("t.csv", is_path=True), [text.getvalue().encode()])


def as_lines(rows):
    text = "".join(json.dumps(dict(zip(TITLES, row, strict=True))) + "\n" for row in rows)
    return Stream(Location("t.jsonl", is_path=True), [text.encode()])


def as_table(rows):
    return Table.from_rows(Location("t"), TITLES, rows, keys=[row[0] for row in rows])


@cache
def _masker():
    return SearchBrief(identifiers=load_subjects(REQUESTS).identifiers).masker([])


def found(batch, keys=None, exemptions=(), window_bytes=8000):
    store = {"kind": "files", "path": ".", **(keys or {})}
    config = read_config({"stores": {"s": store}, "exemptions": exemptions})
    brief = SearchBrief.of(load_subjects(REQUESTS), config)
    scanner = brief.scanner(config.stores[0], _masker(), lambda size: None, False)
    scanner.window_bytes = window_bytes
    scanner.take(batch)
    scanner.catch_up()
    return scanner.tally.of(Matched)


@pytest.mark.parametrize("layout", [as_table, as_csv, as_lines])
@pytest.mark.parametrize("seed", range(6))
def test_counting_repeats_changes_no_finding(layout, seed, monkeypatch):
    pick = random.Random(seed)
    values = [*CERTAIN, *BYSTANDERS, *DOUBTFUL * (seed % 2), *["two\nlines"] * (seed == 4)]
    sorts = [pick.choices(values, k=4) for _ in range(3)]
    rows = [[n, *pick.choice(sorts)] for n in range(100, 260)]
    for row in pick.sample(rows, 10):
        row[pick.randrange(1, 5)] = pick.choice(values)
    keys = {"id_fields": ["user_id"]} if seed % 4 == 1 else {}
    kept = {"store": "s", "table": "t", "columns": ["email"], "basis": "tax law", "approver": "the officer"}
    exemptions = [kept | {"until": "2099-01-01"}] * (seed % 3 == 2)
    counted = found(layout(rows), keys, exemptions)
    monkeypatch.setattr(IdentifierScanner, "judges_each", True)
    assert counted.findings
    assert counted == found(layout(rows), keys, exemptions)


@pytest.mark.parametrize(
    ("layout", "name"), [(as_table, ""), (as_table, NAME), (as_csv, ""), (as_csv, NAME), (as_lines, "")]
)
def test_of_hundreds_of_alike_records_few_are_judged(layout, name, monkeypatch):
    judge, judged = records.judge, []
    monkeypatch.setattr(records, "judge", lambda *own: judged.append(1) or judge(*own))
    rows = [[n, "", EMAIL, name, f"opened page {n}"] for n in range(100, 400)]
    matched = found(layout(rows), window_bytes=1 << 20)
    assert {matches.failing for matches in matched.findings.values()} == {300}
    assert len(judged) < 50
