import json
import shutil

import jsonschema
import pytest
from playwright.sync_api import sync_playwright

from afterdelete.auditor import Request, scan
from afterdelete.auditor.matching.spelling import Doubt, How
from afterdelete.reports import html, model, wording, writing

from support.people import EMAIL
from support.stores import files_store, sqlite_store

HOSTILE = "<img src=x onerror=document.title=1>{{7*7}}<script>document.title=1<"


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audited")
    stores = {
        "crm": sqlite_store(
            folder / "a.db", f"create table '{HOSTILE}'(备注); insert into '{HOSTILE}' values ('{EMAIL}')"
        ),
        "logs": files_store(
            folder, {f"{HOSTILE}/{'long' * 50}.pdf": "%PDF-1.7", "a": "Renny", "b.tmp": ""}, exclude=["*.tmp"]
        ),
    }
    return scan({"stores": stores}, Request(email=EMAIL, name="Renny"), out=folder / "out"), folder / "out"


def test_the_published_schema_is_the_models_and_a_report_follows_it(audited, root):
    published = json.loads((root / "reports/report.schema.json").read_text())
    assert published == json.loads(model.schema())
    report = json.loads((audited[1] / "report.json").read_text())
    jsonschema.validate(report, published)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report | {"verdict": "fine"}, published)


def test_the_page_shows_the_verdict_first_fetches_nothing_and_keeps_names_as_text(audited):
    browser = (
        shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("Chromium is not installed")
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page(
            viewport={"width": 400, "height": 800}
        )
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto((audited[1] / "report.html").as_uri())
        text = page.inner_text("main")
        assert (page.title(), len(requested), page.locator("img, script").count()) == (
            "Erasure audit: fail",
            1,
            0,
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert " ".join(text.split()).startswith("Fail 1 finding, 1 to review, 1 gap")
    for expected in (
        f"{HOSTILE} › 备注",
        "This format was not opened: PDF.",
        "Excluded by *.tmp",
        "live data only",
    ):
        assert expected in text


def test_a_long_list_is_cut_and_says_so(audited):
    report = audited[0].model_copy(update={"findings": audited[0].findings[:1] * 2000})
    assert "The first 500 of 2,000 are shown" in html.render(report)


def test_a_pass_with_matches_to_review_is_not_called_clean(audited):
    report = audited[0].model_copy(
        update={"verdict": model.Verdict.PASS, "findings": audited[0].findings[1:], "gaps": []}
    )
    assert (wording.whole(report).counts, "review" in wording.headline(report)) == (["1 to review"], True)


def test_every_value_has_its_words():
    assert (set(wording.MATCHES), set(wording.DOUBTS), set(wording.GAPS)) == (
        set(How),
        set(Doubt),
        set(model.GapReason),
    )


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "report.json").write_text("old")
    monkeypatch.setattr(writing.os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        writing.write_atomically(tmp_path / "report.json", "new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("report.json", "old")]


def test_a_report_stored_in_format_1_opens_whole(root):
    text = (root / "tests/reports/stored/report-1.json").read_text(encoding="utf-8")
    report = model.Report.model_validate_json(text)
    assert report.model_dump(mode="json", exclude_unset=True) == json.loads(text)
    assert "customers › email" in html.render(report)
