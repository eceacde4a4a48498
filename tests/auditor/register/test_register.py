import json
import os
import shutil
import time

import pytest

from afterdelete.auditor.register.file import Register

from support.people import EMAIL, ID, NAME, day, digests, leaked, write_config
from support.stores import notes_store


def entries():
    return Register.at(None, print).read().entries


def test_a_request_goes_from_received_to_erased_and_no_output_or_file_names_the_person(run, tmp_path):
    said = [run("register", "add", "--email", EMAIL, "--name", NAME, "--received", day(-3))]
    said.append(run("register", "list"))
    assert ("received" in said[-1][1], "days left" in said[-1][1]) == (True, True)
    said += [
        run("register", "erased", "REG-1"),
        run("register", "update", "REG-1", "--regime", "CCPA", "--extension"),
    ]
    said.append(run("register", "list"))
    assert said[-1][1].split()[-8:-3] == ["REG-1", "erased", str(day(-3)), str(day(87)), str(day(0))]
    assert {code for code, _ in said} == {0}
    stored = [path.read_text() for path in (tmp_path / "afterdelete-state").iterdir()]
    assert not leaked(*(text for _, text in said), *stored)


def test_adding_a_file_again_completes_its_requests_and_adds_none_twice(run, tmp_path):
    file = tmp_path / "requests.csv"
    file.write_text(f"request_id,email,name\nR1,{EMAIL},\n,bo@example.org,\nal@example.org,al@example.org,\n")
    assert "added: REG-3 (row 4)" in run("register", "add", "--requests", file)[1]
    file.write_text(file.read_text().replace(f"{EMAIL},", f"{EMAIL},{NAME}"))
    assert "1 updated, 2 unchanged" in run("register", "add", "--requests", file)[1]
    assert [(e.id, len(e.identifiers)) for e in entries()] == [("R1", 2), ("REG-2", 1), ("REG-3", 1)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["add", "--request-id", "R1", "--email", "bo@example.org"], "shares no identifier"),
        (["add", "--email", "bo@example.org", "--keep-until", "2001-01-01"], "in the past"),
        (["add"], "Say whom to add"),
        (["erased", EMAIL], "no request with this id"),
        (["erased", "R1", "--on", "01/02/2026"], "takes a date"),
        (["erased", "R1", "--on", day(5)], "in the future"),
        (["returned", "R1", "--on", day(-1)], "in the order"),
        (["update", "R1"], "Say what to change"),
        (["history", "--restart"], "The history is whole"),
        (["list", "--state", "typo"], "no register under --state"),
    ],
)
def test_a_wrong_command_exits_2_and_changes_nothing(site, run, tmp_path, arguments, message):
    before = digests(tmp_path / "afterdelete-state").keys(), entries()
    code, output = run("register", *arguments)
    assert (code, message in output, leaked(output)) == (2, True, [])
    assert (digests(tmp_path / "afterdelete-state").keys(), entries()) == before


@pytest.mark.parametrize(
    ("key", "message"), [("cd" * 32, "is not the key"), ("", "is not set"), ("abc", "64 hex")]
)
@pytest.mark.parametrize(
    "command", [["scan", "--register"], ["register", "add", "--id", ID], ["register", "list"]]
)
def test_a_wrong_key_is_an_error_and_never_a_pass(site, run, tmp_path, monkeypatch, key, message, command):
    before = (tmp_path / "afterdelete-state/register.json").read_bytes()
    monkeypatch.setenv("AFTERDELETE_KEY", key)
    code, output = run(*command)
    assert (code, message in output, (tmp_path / "afterdelete-report").exists()) == (2, True, False)
    assert (tmp_path / "afterdelete-state/register.json").read_bytes() == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "damaged"),
        (lambda text: text[:-20], "damaged"),
        (lambda text: text[:150] + "AB"[text[150] == "A"] + text[151:], "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"format_version": 2}), "later release"),
    ],
)
def test_a_damaged_register_is_an_error_and_is_not_overwritten(site, run, tmp_path, damage, message):
    file = tmp_path / "afterdelete-state/register.json"
    file.write_text(damaged := damage(file.read_text()))
    for command in (["scan", "--register"], ["register", "add", "--id", ID]):
        code, output = run(*command)
        assert (code, message in output, file.read_text()) == (2, True, damaged)


def test_a_person_is_kept_until_their_day_and_then_dropped_for_good(site, run, travel):
    add = ["register", "add", "--request-id", "R2", "--email", "bo@example.org"]
    run(*add, "--keep-until", day(3))
    site.holds("bo@example.org")
    travel(3)
    assert site.scan().verdict == "fail"
    travel(4)
    report = site.scan()
    assert (report.verdict, [entry.where for entry in report.requests_left_out]) == ("pass", ["R2"])
    travel(0)
    assert ("expired: R2" in run(*add)[1], entries()[1].identifiers) == (True, [])


def test_a_register_with_nobody_in_it_is_no_pass(site, run):
    assert run("register", "remove", "R1")[0] == 0
    code, output = run("scan", "--register")
    assert (code, "nobody to look for" in output) == (2, True)


def test_pending_requests_are_left_out_only_when_asked_and_only_until_their_deadline(site, run, travel):
    run("register", "add", "--request-id", "R2", "--email", "bo@example.org", "--received", "today")
    site.holds("bo@example.org")
    assert (site.scan().verdict, site.scan("--skip-pending").verdict) == ("fail", "pass")
    assert "Left out, and not audited: R2" in site.output
    travel(32)
    assert site.scan("--skip-pending").verdict == "fail"


def test_a_returned_persons_new_data_is_no_residue_but_their_old_id_and_old_files_are(site, run, tmp_path):
    site.holds(f"{EMAIL} {NAME}", f"{EMAIL}.txt")
    assert site.scan().verdict == "fail"
    run("register", "returned", "R1")
    assert site.scan().verdict == "pass"
    site.holds(ID, f"{EMAIL}.txt")
    assert [(f.kind, f.location) for f in site.scan().findings] == [("id", "‹email›.txt")]
    site.holds(EMAIL, f"{EMAIL}.txt")
    os.utime(tmp_path / f"files/{EMAIL}.txt", (0, time.time() - 2 * 86_400))
    assert {f.kind for f in site.scan().findings} == {"email"}


def test_a_new_account_does_not_lend_weight_to_a_number_that_equals_the_old_id(run, tmp_path):
    write_config(tmp_path, db=notes_store(tmp_path, f"{EMAIL} ordered 42 cups", id_fields=["notes.id"]))
    run("register", "add", "--email", EMAIL, "--id", "42", "--erased", "today")
    codes = []
    for change in (["returned", "REG-1"], ["update", "REG-1", "--not-returned"]):
        run("register", *change)
        codes.append(run("scan", "--register")[0])
    assert codes == [0, 1]


def test_the_state_may_not_lie_in_an_audited_store(site, run, tmp_path):
    shutil.move(tmp_path / "afterdelete-state", tmp_path / "files/state")
    code, output = run("scan", "--register", "--state", "files/state")
    assert (code, "--state lies inside" in output) == (2, True)
    assert "--state lies inside" in run("register", "add", "--id", ID, "--state", "files/other")[1]


def test_adding_an_old_spreadsheet_again_does_not_undo_a_correction(run, tmp_path):
    (tmp_path / "r.csv").write_text(f"request_id,email,erased\nR1,{EMAIL},{day(-1)}\n")
    for command in (
        ["add", "--requests", "r.csv"],
        ["erased", "R1", "--on", day(-9)],
        ["add", "--requests", "r.csv"],
    ):
        assert run("register", *command)[0] == 0
    assert entries()[0].erased == day(-9)
