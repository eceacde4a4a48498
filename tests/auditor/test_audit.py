"""Verdicts and evidence, through the public API."""

import json
import tomllib
from datetime import date

import pytest

from afterdelete.auditor import InputError, Report, Request, scan
from afterdelete.auditor.evidence.gaps import FIXES
from afterdelete.connectors import Reason
from afterdelete.reports.model import GapReason

from support.people import EMAIL, ID, NAME, SUBJECT, audit, found, gaps, leaked
from support.stores import files_store, notes_store, sqlite_store

PNG = b"\x89PNG\r\n\x1a\n"


def test_each_request_gets_a_verdict_per_layer_and_residue_outranks_a_gap(tmp_path):
    stores = {
        "db": notes_store(tmp_path, EMAIL),
        "logs": files_store(tmp_path, {"a": "plain"}),
        "typo": {"kind": "chroma", "path": str(tmp_path / "nowhere")},
    }
    report = scan({"stores": stores}, [SUBJECT, Request(email="absent@example.org")], out=tmp_path / "out")
    assert (report.verdict, report.exit_code) == ("fail", 1)
    assert [(r.id, r.verdict, r.layers) for r in report.requests] == [
        ("R1", "fail", {"database": "fail", "files": "pass", "vector": "incomplete"}),
        ("row-2", "incomplete", {"database": "pass", "files": "pass", "vector": "incomplete"}),
    ]
    assert Report.model_validate_json((tmp_path / "out/report.json").read_text()) == report
    assert sorted(path.name for path in (tmp_path / "out/requests").iterdir()) == ["R1.html", "row-2.html"]


def test_a_match_to_review_passes_unless_strict(tmp_path):
    store, request = notes_store(tmp_path, "Dear Renny"), Request(email=EMAIL, name="Renny")
    report = audit(store, request)
    assert (report.verdict, found(report, "review")) == ("pass", {"notes › body"})
    assert audit(store, request, strict=True).verdict == "fail"


def test_a_request_with_only_weak_identifiers_is_incomplete_until_ids_have_a_place(tmp_path):
    store = notes_store(tmp_path, "plain")
    requests = [Request(id="42"), Request(name="Renny"), SUBJECT]
    assert [r.verdict for r in audit(store, requests).requests] == ["incomplete", "incomplete", "pass"]
    report = audit(store | {"id_fields": ["notes.id"]}, requests)
    assert [r.verdict for r in report.requests] == ["pass", "incomplete", "pass"]


def test_one_stores_id_fields_do_not_vouch_for_a_number_in_another(tmp_path):
    database = notes_store(tmp_path, id_fields=["notes.id"])
    for text, verdict in (("user 42", "incomplete"), ("user 43", "pass")):
        stores = {"db": database, "logs": files_store(tmp_path, {"a": text})}
        assert scan({"stores": stores}, Request(id="42")).layers == {"database": "pass", "files": verdict}


def test_a_misspelt_id_field_cannot_hide_an_id(tmp_path):
    store = sqlite_store(
        tmp_path / "a.db", "create table users(id); create table orders as select 42 user_id"
    )
    for fields, typo in ((["users.id", "orders.userid"], "orders.userid"), (["*.userid"], "*.userid")):
        assert gaps(audit(store | {"id_fields": fields}, Request(id="42"))) == {(typo, "missing")}


def test_a_findings_id_is_stable_and_holds_nothing_of_the_identifier(tmp_path):
    store = notes_store(tmp_path, EMAIL, EMAIL, "other@example.org")
    first, second = (
        audit(store, Request(request_id="R", email=e)).findings[0] for e in (EMAIL, "other@example.org")
    )
    assert (first.id, first.row_keys, second.row_keys) == (second.id, ["1", "2"], ["3"])


def test_the_printed_lines_accept_a_gap_until_it_grows_or_expires(tmp_path):
    store = files_store(tmp_path, {"scans/a.png": PNG})
    (entry,) = tomllib.loads(audit(store).gaps[0].accept_with)["accepted_gaps"]
    with pytest.raises(InputError, match="reason"):
        audit(store, config={"accepted_gaps": [entry]})
    entry["reason"] = "Product photos"
    report = audit(store, config={"accepted_gaps": [entry]})
    assert (report.verdict, report.gaps[0].accepted) == ("pass", "Product photos")
    for change in ({"expires": date(2020, 1, 1)}, {"gap": "archived"}, {"location": "other/*"}):
        assert audit(store, config={"accepted_gaps": [entry | change]}).verdict == "incomplete"
    files_store(tmp_path, {"scans/b.png": PNG})
    assert audit(store, config={"accepted_gaps": [entry]}).verdict == "incomplete"


def test_identifiers_in_the_config_and_in_gaps_are_masked(tmp_path):
    (tmp_path / ID).mkdir()
    store = files_store(tmp_path / ID, {f"{NAME}/{EMAIL}.png": PNG, f"skip-{ID}": ""}, exclude=[f"skip-{ID}"])
    accepted = [{"store": ID, "location": "*", "gap": "image", "reason": f"asked by {EMAIL}"}]
    scan({"stores": {ID: store}, "accepted_gaps": accepted}, SUBJECT, out=tmp_path / "out")
    assert not leaked(*(path.read_text() for path in (tmp_path / "out").rglob("*.*")))


def test_the_configs_digest_ignores_passwords_but_not_settings():
    def digest(password, retries=0):
        return audit(
            {"kind": "sql", "url": f"nosuchdb://u:{password}@127.0.0.1/d", "retries": retries}
        ).config_digest

    assert digest("invented-1") == digest("invented-2") != digest("invented-1", retries=1)


def test_reveal_writes_exact_locations_for_its_owner_only(tmp_path):
    store = files_store(tmp_path, {f"{ID}.log": f"\n{EMAIL}"})
    report = audit(store, reveal=tmp_path / "exact.json")
    revealed = {f["id"]: f["places"] for f in json.loads((tmp_path / "exact.json").read_text())["findings"]}
    assert revealed[report.findings[0].id] == [
        {"location": f"{ID}.log", "record": "line 2", "status": "fail"}
    ]
    assert (tmp_path / "exact.json").stat().st_mode & 0o777 == 0o600


def test_outputs_go_neither_into_a_store_nor_identifiers_into_the_report_folder(tmp_path):
    store = files_store(tmp_path, {"a": "plain"})
    for options in ({"out": tmp_path / "files/out"}, {"out": tmp_path / "o", "reveal": tmp_path / "o/exact"}):
        with pytest.raises(InputError):
            audit(store, **options)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a", "files"]
    assert audit(store | {"exclude": ["out"]}, out=tmp_path / "files/out").verdict == "pass"


def test_every_reason_has_a_place_in_the_report_and_a_fix():
    assert set(Reason) <= set(GapReason) == set(FIXES)
