import pytest

from afterdelete.auditor import InputError, Request
from afterdelete.reports import wording

from support.people import EMAIL, NAME, audit
from support.stores import files_store, notes_store, sqlite_store


@pytest.fixture
def known(tmp_path):
    store = notes_store(tmp_path, EMAIL, EMAIL)
    audit(store, out=tmp_path / "before")
    return lambda **options: audit(store, baseline=tmp_path / "before/report.json", **options)


def test_known_findings_pass_the_gate_and_the_evidence_still_says_fail(known, tmp_path):
    report = known(out=tmp_path / "out")
    assert (report.exit_code, report.verdict, report.layers) == (0, "fail", {"database": "fail"})
    assert [(f.status, f.known) for f in report.findings] == [("fail", True)]
    assert wording.verdict_line(report).endswith("Against the baseline: 1 known, 0 new. Gate: pass.")
    assert "The person&#39;s data is still stored" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ("delete from notes where id = 1", 0),
        ("insert into notes(body) select body from notes limit 1", 1),
        ("update notes set id = 3 where id = 1", 1),
        ("create table copy as select * from notes", 1),
        (f'insert into notes(body) values ("{NAME}")', 1),
        ("insert into notes(body) values ('%PDF-1.7')", 3),
    ],
)
def test_anything_beyond_the_baseline_counts(known, tmp_path, change, code):
    sqlite_store(tmp_path / "app.db", change)
    assert known().exit_code == code


def test_another_requests_finding_in_the_same_place_is_new(known):
    assert known(requests=Request(request_id="R2", email=EMAIL)).exit_code == 1


def test_what_was_only_to_review_is_new_once_it_fails(tmp_path):
    audit(files_store(tmp_path, {"a": NAME.replace(" ", "_")}), out=tmp_path / "before")
    assert audit(files_store(tmp_path, {"a": NAME}), baseline=tmp_path / "before").exit_code == 1


def test_a_baseline_that_is_missing_or_would_be_overwritten_is_refused(known, tmp_path):
    with pytest.raises(InputError, match="would be overwritten"):
        known(out=tmp_path / "before")
    (tmp_path / "before/report.json").unlink()
    with pytest.raises(InputError, match="cannot be read"):
        known()


def test_a_row_number_is_nobodys_id_so_it_has_no_baseline_and_no_dismissal(tmp_path):
    store = files_store(tmp_path, {"a": f"{EMAIL} bo@example.org"})
    audit(store, Request(email=EMAIL), out=tmp_path / "before")
    report = audit(store, Request(email="bo@example.org"), baseline=tmp_path / "before")
    assert (report.exit_code, report.findings[0].dismiss_with) == (1, None)
    assert "an id of their own" in wording.verdict_line(report)
