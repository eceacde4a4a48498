"""What the release wrote opens whole. Its write.py tells what happened to R1, R2 and R3."""

import json
from datetime import date
from pathlib import Path

import pytest

from afterdelete.auditor import Report, check, scan
from afterdelete.memory import Memory

from support.released import by_hashed_words, finding_ids

RUNS = json.loads((Path(__file__).parent / "336da89/runs.json").read_text())
AFTER = "after/afterdelete.toml"
# R1's deleted row, on which R2's was restored.
OVERWRITTEN = {
    id for id, place in RUNS["scan with the snapshot"]["findings"].items() if "users › dead space" in place
}

pytestmark = pytest.mark.usefixtures("site")


def report_in(folder):
    return Report.model_validate_json(Path(folder, "report.json").read_text())


def lost(stored, read, path=""):
    """The places in `stored` that `read` lacks or has otherwise. It may have further keys."""
    if isinstance(stored, dict) and isinstance(read, dict):
        return [place for key in stored for place in lost(stored[key], read.get(key, ...), f"{path}/{key}")]
    if isinstance(stored, list) and isinstance(read, list) and len(stored) == len(read):
        return lost(dict(enumerate(stored)), dict(enumerate(read)), path)
    return [] if stored == read else [path]


@pytest.mark.parametrize("name", RUNS)
def test_a_command_gives_the_exit_code_and_the_finding_ids_that_it_gave(run, name):
    code, printed = run(*RUNS[name]["command"].split(), "--out", "out")
    assert (code, finding_ids("out")) == (RUNS[name]["exit_code"], RUNS[name]["findings"]), printed


def test_the_signature_holds_until_a_file_changes(run, site):
    assert run("verify", "report", "--key", "afterdelete.pub")[0] == 0
    (site / "report/requests/R1.html").write_text("All is well.")
    code, printed = run("verify", "report", "--key", "afterdelete.pub")
    assert (code, "requests/R1.html" in printed) == (1, True)


@pytest.mark.parametrize("folder", ["report", "check-report"])
def test_a_report_is_read_without_loss_and_rendered_again(run, site, folder):
    stored, again = site / folder, site / "again"
    text = (stored / "report.json").read_text()
    assert lost(json.loads(text), report_in(stored).model_dump(mode="json")) == []
    assert run("report", stored, "--out", again)[0] == 0
    assert (again / "report.json").read_text() == text
    lacking = [file.name for file in stored.rglob("*") if not (again / file.relative_to(stored)).exists()]
    assert lacking == ["report.dsse.json"] * (folder == "report")
    page = (again / "report.html").read_text()
    assert [f.location for f in report_in(stored).findings if f.location not in page] == []


def test_the_report_is_a_baseline_that_knows_all_but_what_is_new():
    options = {"snapshot": "before.snapshot", "baseline": "report/report.json"}
    same = scan(AFTER, "requests.csv", **options)
    assert (same.verdict, same.exit_code) == ("fail", 0)
    worse = scan("restored/afterdelete.toml", "requests.csv", **options)
    new = {finding.request for finding in worse.findings if finding.status == "fail" and not finding.known}
    assert (worse.exit_code, new) == (1, {"R2"})


def test_the_snapshot_leads_to_its_rows_keys_passages_and_vectors():
    today, then = scan(AFTER, "requests.csv", snapshot="before.snapshot"), report_in("report")
    assert {(f.kind, f.location, f.count) for f in today.findings if f.chain and f.depth == "live"} == {
        ("linked_row", "orders › user_id", 2),
        ("linked_key", "‹id›.txt › name", 1),
        ("passage", "cache › value", 1),
        ("vector", "memories › vector", 1),
    }
    assert {f.id: f.chain for f in today.findings} == {f.id: f.chain for f in then.findings}
    assert [request.snapshot for request in today.requests] == [request.snapshot for request in then.requests]
    assert today.gaps == []


def test_the_register_keeps_its_people_their_dates_and_their_snapshots(run):
    assert run("scan", "--config", "restored/afterdelete.toml", "--register", "--state", "register")[0] == 1
    report = report_in("afterdelete-report")
    assert [(r.id, r.received, r.erased, r.returned, r.regime, r.extension) for r in report.requests] == [
        ("R1", date(2026, 2, 20), date(2026, 3, 2), None, "gdpr", False),
        ("R2", date(2026, 2, 21), date(2026, 3, 3), None, "ccpa", True),
        ("R3", date(2026, 1, 5), date(2026, 1, 10), date(2026, 2, 1), "gdpr", False),
    ]
    assert {f.id for f in report.findings if f.request == "R1"} == finding_ids("report").keys() - OVERWRITTEN
    assert (report.history.came_back, report.history.new, report.history.fixed) == (["R2"], [], [])


def test_the_history_goes_on(run):
    assert run("scan", "--config", AFTER, "--register", "--state", "register")[0] == 1
    history = report_in("afterdelete-report").history
    assert (history.run, history.came_back, set(history.new)) == (4, [], OVERWRITTEN)
    assert sorted((trace.request, trace.location) for trace in history.fixed) == [
        ("R2", f"users › {column}") for column in ("code", "email", "name")
    ]
    assert {
        who: [(e.run, e.verdict, e.came_back) for e in line] for who, line in history.timelines.items()
    } == {
        "R1": [(1, "fail", False)],
        "R2": [(1, "pass", False), (3, "fail", True), (4, "pass", False)],
        "R3": [(1, "pass", False)],
    }
    assert "The chain is whole: 4 runs" in run("register", "history", "--state", "register")[1]


@pytest.mark.parametrize("kept_in", [{"state": "checks"}, {"out": "check-report"}], ids=["state", "report"])
def test_the_trend_goes_on(kept_in):
    report = check(AFTER, **kept_in)
    assert {rule.name: [(p.figure, p.verdict) for p in rule.trend] for rule in report.rules} == {
        "orders-expire": [(1, "fail"), (1, "fail")],
        "orders-have-a-user": [(0, "pass"), (2, "fail")],
        "erasability-memories-memories": [(1, "pass"), (0.5, "fail")],
        "no-cards": [(1, "fail"), (1, "fail")],
    }


def test_the_checks_report_is_a_baseline():
    report = check(AFTER, baseline="check-report/report.json")
    assert (report.exit_code, [finding.known for finding in report.findings]) == (0, [True] * 4)


def test_the_memory_holds_what_it_held():
    with Memory("memory", embedder=by_hashed_words) as memory:
        assert [entry.action for entry in memory.log()].count("DELETE") == 1
        user = memory.user("ottoline", teams=["kitchen"])
        old, new, held, shared = user.memories()
        assert [(record.text, record.state) for record in (old, new, held, shared)] == [
            ("Works at Initrode", "superseded"),
            ("Works at Globex", "active"),
            ("Prefers thick marmalade", "held"),
            ("The kettle is descaled on Fridays", "active"),
        ]
        assert (old.successor, new.topic, held.expires_at.year) == (new.id, "employer", 3026)
        assert (shared.scope, shared.depends_on) == ("team:kitchen", {"rota": "7"})
        assert [(message.type, message.text) for message in user.history("chat-1").messages] == [
            ("human", "I work at Initrode"),
            ("ai", "Noted."),
        ]
        (source,) = user.history("chat-2").messages
        assert new.derived_from == (source.response_metadata["record"],)
        best = user.recall("Works at")[0]
        assert (best.record.id, "similar" in best.reason) == (new.id, True)
        assert memory.purge_expired() == 1


def test_the_memory_forgets_and_proves_it(site):
    with Memory("memory", embedder=by_hashed_words) as memory:
        user = memory.user("ottoline")
        receipt = user.forget(user.plan(conversation="chat-2"), compact=True)
        assert (receipt.passed, receipt.has_remnants, len(receipt.ids)) == (True, False, 2)
        assert user.recall("Works at")[0].record.text == "Works at Initrode"
        assert memory.user("barnaby").recall("barometers")[0].record.text == "Collects barometers"
    files = [file for file in (site / "memory").rglob("*") if file.is_file()]
    assert [file.name for file in files if b"Globex" in file.read_bytes()] == []
