import re

from axe_playwright_python.sync_playwright import Axe
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.reports import html, sections, vocabulary, wording
from afterdelete.reports.model import Coverage, Verdict

from support.people import HOSTILE, audit, day, leaked
from support.reports import opened, text_of
from support.stores import files_store


def files(batch):
    return [batch[1] / "report.html", *sorted((batch[1] / "requests").iterdir())]


def test_no_page_fetches_anything_or_runs_a_name(batch, browser):
    for file in files(batch):
        page, requested = browser.new_page(), []
        page.on("request", lambda request, requested=requested: requested.append(request.url))
        page.goto(file.as_uri())
        assert (page.title().startswith("Erasure audit"), len(requested), page.locator("img").count()) == (
            True,
            1,
            0,
        )
        assert not leaked(file.read_text())


def test_axe_finds_no_violation(batch, browser):
    for file in files(batch):
        violations = Axe().run(opened(browser, file)).response["violations"]
        assert [(v["id"], v["nodes"][0]["html"]) for v in violations] == []


def test_a_requests_page_has_all_that_is_filed_without_javascript(batch, browser):
    text = text_of(browser, batch[1] / "requests/KEPT.html")
    for expected in (
        "1 expiring, 1 retained, 1 accepted gap",
        "示例商店 Ltd",
        "5 days left",
        "Searched for Email address",
        "GDPR Art. 17(3)(b)",
        "until 31 December 2099",
        f"{vocabulary.day(day(30))} Under the declared retention of 30 days",
        "2 read in full, 1 not read in full, 1 excluded",
        "Newsletter service Recipient (GDPR Art. 19)",
        "Records without an identifier were not checked",
        batch[0].config_digest,
        f"afterdelete {batch[0].tool_version}",
        "Signature",
        "which hold your email address: Your invoices.",
    ):
        assert expected in text
    assert not re.search("(?i)complian|certif", text)
    assert f"{HOSTILE} › 备注" in text_of(browser, batch[1] / "requests/FAILS.html", unfolded=True)


def test_a_requests_page_shows_no_other_request(batch):
    report, folder = batch
    for own, name in html.page_names(report.requests).items():
        text = (folder / name).read_text()
        assert [mark in text for mark in ("FAILS", "KEPT", "弱")] == [
            mark in own for mark in ("FAILS", "KEPT", "弱")
        ]
        assert ("备注" in text, "billed_to" in text) == (own == "FAILS", own == "KEPT")


def test_the_grid_sorts_by_deadline_and_each_row_leads_to_its_page(batch, browser):
    page = opened(browser, batch[1] / "report.html")
    orders = []
    for _ in range(3):
        orders.append(page.locator("#grid tbody th").all_inner_texts())
        page.get_by_role("button", name="Reply due").click()
    weak = "../弱 <b>"
    assert orders == [["FAILS", weak, "KEPT"], ["KEPT", "FAILS", weak], ["FAILS", "KEPT", weak]]
    page.locator("#grid").get_by_role("link", name=weak).click()
    assert page.title() == f"Erasure audit of {weak}: incomplete"
    assert "FAILS ✕ Fail" in text_of(browser, batch[1] / "report.html")


def test_the_overview_has_one_line_for_a_place_however_many_requests_it_holds(batch):
    report = batch[0]
    ids = [f"R{number}" for number in range(1000)]
    crowd = {
        "requests": [report.requests[0].model_copy(update={"id": id}) for id in ids],
        "findings": [report.findings[0].model_copy(update={"request": id, "count": 1000}) for id in ids],
    }
    text = html.Pages(report.model_copy(update=crowd)).front()
    assert (text.count('<td class="number">'), "and 997 more" in text, "1,000,000" in text) == (1, True, True)
    assert all(f'href="requests/{id}.html"' in text for id in ids)


def test_a_long_list_is_cut_and_says_so(batch):
    report = batch[0].model_copy(
        update={"requests": batch[0].requests[:1], "findings": batch[0].findings[:1] * 2000}
    )
    assert "The first 200 of 2,000 are shown" in html.Pages(report).front()


def test_a_store_that_could_not_be_listed_is_pictured_as_unread(tmp_path):
    assert audit({"kind": "files", "path": str(tmp_path / "typo")}).stores[0].coverage == Coverage(
        read=0, unread=0, more_unread=True
    )
    assert audit(files_store(tmp_path, {"a": "x"})).stores[0].coverage == Coverage(
        read=1, unread=0, more_unread=False
    )


def test_a_pass_with_matches_to_review_is_not_called_clean(batch):
    section = sections.Section([], sections.whole(batch[0]).having("review"), [])
    assert (section.counts, "review" in wording.headline_of(Verdict.PASS, section)) == (["1 to review"], True)


@given(st.lists(st.text() | st.sampled_from(["a", "A", "con", "NUL", ".", "id"]), unique=True))
def test_any_request_ids_get_safe_and_distinct_file_names(batch, ids):
    names = html.page_names([batch[0].requests[0].model_copy(update={"id": id}) for id in ids]).values()
    assert len({name.lower() for name in names}) == len(ids)
    assert all(
        re.fullmatch(r"requests/(?!con\.|NUL\.)\w[\w.-]{0,90}\.html", name, re.ASCII) for name in names
    )
