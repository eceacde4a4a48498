import hashlib
import json
import shutil
from datetime import timedelta

import pytest

from afterdelete.auditor import scan
from afterdelete.auditor.register.comparison import Comparison
from afterdelete.auditor.register.file import Register
from afterdelete.auditor.register.history import Ledger

from support.people import EMAIL, NAME, SUBJECT, day, leaked, write_config
from support.receivers import receiver
from support.stores import notes_store

pytestmark = pytest.mark.slow

PNG = b"\x89PNG\r\n\x1a\n"


def news(report):
    return len(report.history.new), len(report.history.fixed), report.history.came_back


def timeline(report):
    return ["came back" if event.came_back else event.verdict for event in report.history.timelines["R1"]]


def test_the_report_shows_what_is_new_what_was_fixed_and_who_came_back(site, tmp_path):
    seen = []
    for text in (EMAIL, EMAIL, "plain", EMAIL, f"{EMAIL} {NAME}"):
        site.holds(text)
        seen.append(news(report := site.scan()))
    assert seen == [(1, 0, []), (0, 0, []), (0, 1, []), (1, 0, ["R1"]), (1, 0, ["R1"])]
    assert timeline(report) == ["fail", "pass", "came back"]
    assert "came back between two runs, after a pass: R1." in site.output
    assert "came back</b> between two audits on" in (tmp_path / "afterdelete-report/report.html").read_text()
    site.holds("plain")
    assert news(site.scan()) == (0, 2, [])
    assert not leaked((tmp_path / "afterdelete-state/history.jsonl").read_text())


def test_a_gap_fixes_nothing_and_does_not_hide_a_return(site):
    seen = []
    for text in ("plain", PNG, EMAIL, PNG, "plain"):
        site.holds(text)
        seen.append(news(report := site.scan()))
    assert seen[2:] == [(1, 0, ["R1"]), (0, 0, ["R1"]), (0, 1, [])]
    assert timeline(report) == ["pass", "incomplete", "came back", "pass"]


def test_a_run_of_one_store_neither_fixes_nor_passes_the_others(site, tmp_path):
    write_config(tmp_path, logs=site.logs, db=notes_store(tmp_path, "plain"))
    assert timeline(site.scan("--only", "db")) == ["incomplete"]
    site.holds(EMAIL)
    site.scan()
    report = site.scan("--only", "db")
    assert (news(report), timeline(report)) == ((0, 0, []), ["incomplete", "fail"])


def test_a_new_store_or_a_new_identifier_is_no_return(site, run, tmp_path):
    site.holds("old@example.org")
    site.scan()
    write_config(tmp_path, logs=site.logs, db=notes_store(tmp_path, EMAIL))
    assert news(site.scan()) == (1, 0, [])
    write_config(tmp_path, logs=site.logs)
    assert news(site.scan()) == (0, 0, [])
    run("register", "add", "--request-id", "R1", "--email", EMAIL, "--email", "old@example.org")
    assert news(site.scan()) == (1, 0, [])


def test_data_that_loses_its_excuse_is_no_return(site, tmp_path, travel):
    site.holds(EMAIL)
    config = write_config(tmp_path, logs=site.logs)
    plain = config.read_text()
    config.write_text(
        f'{plain}[[exemptions]]\nstore="logs"\npath="a"\nbasis="Tax"\napprover="CFO"\nuntil={day(9)}'
    )
    assert site.scan().verdict == "pass"
    config.write_text(plain)
    assert news(site.scan()) == (1, 0, [])
    config.write_text(plain + 'retention = "1d"')
    assert (site.scan().verdict, news(site.scan())) == ("pass", (0, 0, []))
    travel(2)
    assert news(site.scan()) == (1, 0, [])


def test_a_run_that_was_overtaken_does_not_undo_what_a_later_one_saw(site):
    clean = scan("afterdelete.toml", SUBJECT)
    site.holds(EMAIL)
    failing = scan("afterdelete.toml", SUBJECT)
    (entry,) = Register.at(None, print).read().entries
    for early, late in ((clean, failing), (failing, clean)):
        ledger = Ledger()
        for report, minutes in ((late, -1), (early, -2)):
            timed = report.model_copy(update={"started_at": clean.started_at + timedelta(minutes=minutes)})
            ledger.add(Comparison(ledger, timed, {"R1": entry}, {"logs": ""}).run(""), "")
        assert (ledger.last.number, [event.verdict for event in ledger.timelines[1]]) == (
            2,
            [late.verdict],
        )


def test_an_edited_reordered_shortened_or_deleted_history_is_refused_until_it_is_set_aside(
    site, run, tmp_path
):
    site.holds(EMAIL)
    digests = [site.scan().history.digest for _ in range(3)]
    file = tmp_path / "afterdelete-state/history.jsonl"
    a, b, c = file.read_text().splitlines(keepends=True)
    assert digests[0] == "sha256:" + hashlib.sha256(a.strip().encode()).hexdigest()
    assert digests[2] in run("register", "history")[1]
    for text, cause in (
        (a + b[:99] + "AB"[b[99] == "A"] + b[100:] + c, "line 2 was changed"),
        (a + c, "line 2 does not follow"),
        (b + a + c, "line 1 does not follow"),
        ("", "0 of the 3 runs"),
        (a + b, "2 of the 3 runs"),
    ):
        file.write_text(text)
        for command in (["scan", "--register"], ["register", "history"]):
            code, output = run(*command)
            assert (code, cause in output) == (2, True)
    assert run("register", "history", "--restart")[0] == 0
    assert [path.read_text() for path in file.parent.glob("history-broken-*")] == [a + b]
    assert site.scan().history.run == 1


def test_the_webhook_hears_of_each_change_once_and_an_outage_only_delays_it(site, monkeypatch):
    with receiver() as server:
        monkeypatch.setenv("AFTERDELETE_WEBHOOK", server.url)
        site.scan()
        site.holds(EMAIL)
        for server.status in (500, 302):
            site.scan()
            assert (f"HTTP {server.status}" in site.output, "invented-secret" in site.output) == (True, False)
        server.status = 200
        site.scan()
        site.scan()
    (message,) = server.received
    assert message["changes"] == [
        {"run": 2, "request": "R1", "verdict": "fail", "previous": "pass", "came_back": True}
    ]
    assert ("1 came back" in message["text"], leaked(json.dumps(message))) == (True, [])


@pytest.mark.parametrize(
    "url", ["hooks.example", "ftp://127.0.0.1/x", "http://[", "http://a:invented-pw@127.0.0.1"]
)
def test_a_webhook_that_is_no_plain_http_url_is_refused_unquoted(site, run, url):
    code, output = run("scan", "--register", "--webhook", url)
    assert (code, "The webhook must be" in output, url in output) == (2, True, False)


def test_a_state_stored_in_format_1_opens_whole(run, root, tmp_path):
    shutil.copytree(root / "tests/auditor/register/stored/state-1", tmp_path / "afterdelete-state")
    write_config(tmp_path, db=notes_store(tmp_path, EMAIL) | {"url": "sqlite:///app.db"})
    assert run("scan", "--register")[0] == 1
    report = json.loads((tmp_path / "afterdelete-report/report.json").read_text())
    assert (report["history"]["run"], report["history"]["came_back"]) == (3, ["R1"])
    assert (report["requests"][0]["erased"], report["requests"][0]["identifier_kinds"]) == (
        "2026-03-02",
        ["email", "name"],
    )


def test_excluding_a_place_fixes_nothing_and_reading_it_again_is_no_return(site, tmp_path):
    site.holds(EMAIL, "b")
    seen = []
    for exclude in ([], ["b"], []):
        write_config(tmp_path, logs=site.logs | {"exclude": exclude})
        seen.append(news(site.scan()))
    assert seen == [(1, 0, []), (0, 0, []), (1, 0, [])]


def test_a_rotated_log_is_not_fixed_and_neither_is_a_person_who_signed_up_again(site, run, tmp_path):
    site.holds(EMAIL, "log")
    site.scan()
    (tmp_path / "files/log").rename(tmp_path / "files/log.old")
    assert news(site.scan()) == (1, 0, [])
    run("register", "returned", "R1")
    assert news(site.scan()) == (0, 0, [])
    assert "cannot show that all of their old data is gone" in site.output


def test_a_doubt_that_a_strict_run_fails_is_no_return_and_an_old_identifier_still_is(site, run):
    site.holds(NAME.replace(" ", "_"))
    site.scan()
    assert news(site.scan("--strict")) == (1, 0, [])
    site.scan()
    run("register", "add", "--request-id", "R1", "--email", EMAIL, "--phone", "+12025550143")
    site.holds(EMAIL, "b")
    assert news(site.scan()) == (1, 0, ["R1"])


def test_the_timeline_follows_the_person_and_not_the_id(site, run, tmp_path):
    run("register", "add", "--request-id", "10420001", "--email", "bo@example.org")
    site.scan()
    run("register", "remove", "R1")
    run("register", "add", "--request-id", "R1", "--id", "10420001")
    site.holds("bo@example.org", "notes by Cy Example")
    report = site.scan()
    assert (report.history.came_back, [event.run for event in report.history.timelines["R1"]]) == (
        ["row-2"],
        [2],
    )
    assert "Cy Example" not in (tmp_path / "afterdelete-state/history.jsonl").read_text()
