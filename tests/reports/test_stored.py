"""report.json, and the folder around it."""

import json
import subprocess
import sys

import jsonschema
import pytest

from afterdelete.auditor import Request, scan
from afterdelete.auditor.matching.spelling import Doubt, How
from afterdelete.reports import drafts, model, own_files, vocabulary, writing

from support.people import EMAIL, SUBJECT, audit
from support.stores import files_store

STORED = ["report-1.json", "report-1-with-policy.json"]


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_the_published_schema_is_the_models_and_new_and_old_reports_follow_it(tmp_path, root):
    published = json.loads((root / "reports/report.schema.json").read_text())
    assert published == json.loads(subprocess.check_output([sys.executable, "-m", model.__name__]))
    report = audit(files_store(tmp_path, {"a": EMAIL, "b": "%PDF-1.7"})).model_dump(mode="json")
    for document in (
        report,
        *(json.loads((root / "tests/reports/stored" / name).read_bytes()) for name in STORED),
    ):
        jsonschema.validate(document, published)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report | {"verdict": "fine"}, published)


def test_every_value_has_its_words():
    words = (vocabulary.MATCHES, vocabulary.DOUBTS, vocabulary.GAPS, vocabulary.REFUSALS)
    assert list(map(set, words)) == list(map(set, (How, Doubt, model.GapReason, model.Refusal)))


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "report.json").write_text("old")
    monkeypatch.setattr(drafts.os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        drafts.write_atomically(tmp_path / "report.json", "new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("report.json", "old")]


def test_a_new_run_removes_the_last_ones_pages_and_none_of_the_users(tmp_path):
    store, pages = files_store(tmp_path, {"a": "plain"}), tmp_path / "out/requests"
    audit(store, out=tmp_path / "out")
    (pages / "mine.html").write_text("<p>notes")
    audit(store, Request(request_id="R2", email=EMAIL), out=tmp_path / "out")
    assert sorted(path.name for path in pages.iterdir()) == ["R2.html", "mine.html"]


@pytest.mark.parametrize("mine", [[], ["mine.html"]])
def test_many_pages_replace_the_last_runs_and_its_drafts(tmp_path, monkeypatch, mine):
    for module in (drafts, writing):
        monkeypatch.setattr(module, "FILES_AT_ONCE", 2)
    config, out = {"stores": {"s": files_store(tmp_path, {"a": "plain"})}}, tmp_path / "out"
    scan(config, [Request(request_id=f"A{n}", email=f"a{n}@example.org") for n in range(7)], out=out)
    (killed := out / ".requests.0123abcd").mkdir()
    (killed / "A9.html").write_text("")
    for name in mine:
        (out / "requests" / name).write_text("<p>notes")
    assert own_files.foreign_files(out) == [f"requests/{name}" for name in mine]
    scan(config, [Request(request_id=f"B{n}", email=f"b{n}@example.org") for n in range(7)], out=out)
    assert sorted(path.name for path in out.glob("requests/*")) == [*(f"B{n}.html" for n in range(7)), *mine]
    assert "B6" in (out / "requests/B6.html").read_text()
    assert not list(out.glob(".*"))


def test_a_disk_that_fills_up_among_many_pages_leaves_no_half_one(batch, tmp_path, monkeypatch):
    write, room = drafts.os.write, iter(range(1))

    def filling(descriptor, data):
        if (tmp_path / "tracker.csv").exists() and next(room, None) is None:
            raise OSError(28, "No space left on device")
        return write(descriptor, data[:4000])

    monkeypatch.setattr(writing, "FILES_AT_ONCE", 2)
    monkeypatch.setattr(drafts.os, "write", filling)
    with pytest.raises(OSError, match="No space"):
        writing.write_report(batch[0], tmp_path)
    assert [path.name for path in tmp_path.rglob("*.html")] == ["report.html"]


@pytest.mark.parametrize("name", STORED)
def test_a_stored_report_opens_whole_and_renders_again(root, run, tmp_path, name):
    file = root / "tests/reports/stored" / name
    report = model.Report.model_validate_json(file.read_bytes())
    assert report.model_dump(mode="json", exclude_unset=True) == json.loads(file.read_bytes())
    assert run("report", file, "--out", "again")[0] == 0
    assert (tmp_path / "again/report.json").read_bytes() == file.read_bytes()
    assert "customers › email" in (tmp_path / "again/report.html").read_text()


def test_rendering_on_a_later_day_gives_the_same_files(run, tmp_path, travel):
    config = {"stores": {"s": files_store(tmp_path, {"a": EMAIL})}}
    scan(config, [SUBJECT, Request(email="bo@example.org", received="2026-03-01")], out="first")
    travel(100)
    assert run("report", "first", "--out", "second")[0] == 0
    assert contents(tmp_path / "second") == contents(tmp_path / "first")
    scan(config, SUBJECT, out="second")
    assert "holds another report" in run("report", "first", "--out", "second")[1]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda report: "{", "not JSON"),
        (lambda report: "[]", "no report"),
        (lambda report: json.dumps(report | {"format_version": 2}), "later release"),
        (lambda report: json.dumps(report | {"verdict": "fine"}), "`verdict` is missing or wrong"),
        (lambda report: json.dumps(report | {"verdict": "pass"}), "do not fit"),
        (lambda report: json.dumps(report | {"stores": []}), "do not fit"),
    ],
)
def test_what_is_no_report_is_refused(root, run, tmp_path, edit, message):
    (tmp_path / "x.json").write_text(
        edit(json.loads((root / "tests/reports/stored/report-1.json").read_bytes()))
    )
    code, output = run("report", "x.json")
    assert (code, message in output, len(list(tmp_path.iterdir()))) == (2, True, 1)
