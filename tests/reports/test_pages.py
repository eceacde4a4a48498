import re

import pypdfium2
from axe_playwright_python.sync_playwright import Axe
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor import Request
from afterdelete.reports import html, reply, sections, vocabulary, wording
from afterdelete.reports.model import Coverage, Verdict

from support.people import HOSTILE, audit, day, leaked
from support.stores import files_store


def files(batch):
    return [batch[1] / "report.html", *sorted((batch[1] / "requests").iterdir())]


def opened(browser, file, **options):
    page = browser.new_page(**options)
    page.goto(file.as_uri())
    return page


def text_of(browser, file):
    return " ".join(opened(browser, file, java_script_enabled=False).inner_text("body").split())


def test_no_page_fetches_anything_runs_a_name_or_overflows_a_phone(batch, browser):
    for file in files(batch):
        page, requested = browser.new_page(viewport={"width": 400, "height": 800}), []
        page.on("request", lambda request, requested=requested: requested.append(request.url))
        page.goto(file.as_uri())
        assert (page.title().startswith("Erasure audit"), len(requested), page.locator("img").count()) == (
            True,
            1,
            0,
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        assert not leaked(file.read_text())


def test_axe_finds_no_violation(batch, browser):
    for file in files(batch):
        violations = Axe().run(opened(browser, file)).response["violations"]
        assert [(v["id"], v["nodes"][0]["html"]) for v in violations] == []


def test_the_first_screen_says_what_is_left_who_owns_it_and_what_to_do(batch, browser):
    page = opened(browser, batch[1] / "requests/FAILS.html", viewport={"width": 1280, "height": 900})
    row = page.locator("tr", has_text="Sales team").first
    assert " ".join(row.inner_text().split()) == (
        f"crm Databases =Sales team ✕ Fail Still holds the email address. In {HOSTILE[:57]}... "
        "Erase it, then audit again."
    )
    assert row.bounding_box()["y"] + row.bounding_box()["height"] < 900


def test_a_requests_page_has_all_that_is_filed_without_javascript(batch, browser):
    text = text_of(browser, batch[1] / "requests/KEPT.html")
    for expected in (
        "Pass 1 expiring, 1 retained, 1 accepted gap",
        "示例商店 Ltd",
        "5 days left",
        "Searched for Email address",
        "GDPR Art. 17(3)(b)",
        "until 31 December 2099",
        f"Due to go by {vocabulary.day(day(30))}, under the declared retention of 30 days",
        "2 read in full, 1 not read in full, 1 excluded",
        "Newsletter service Recipient (GDPR Art. 19)",
        "Records without an identifier were not checked",
        batch[0].config_digest,
        f"afterdelete {batch[0].tool_version}",
        "Signature",
        "We keep: Your invoices.",
    ):
        assert expected in text
    assert not re.search("(?i)complian|certif", text)
    assert f"{HOSTILE} › 备注" in text_of(browser, batch[1] / "requests/FAILS.html")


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


def test_on_a4_nothing_is_cut_off(batch, browser):
    for file in files(batch):
        page = opened(browser, file, viewport={"width": 672, "height": 900})  # 210 mm less the margins.
        page.emulate_media(media="print")
        assert page.evaluate("document.documentElement.scrollWidth") <= 672
        document = pypdfium2.PdfDocument(page.pdf(prefer_css_page_size=True))
        assert {tuple(round(side) for side in sheet.get_size()) for sheet in document} == {(595, 842)}
        assert any("Signature" in sheet.get_textpage().get_text_range() for sheet in document)


def test_the_overview_has_one_line_for_a_place_however_many_requests_it_holds(batch):
    report = batch[0]
    ids = [f"R{number}" for number in range(1000)]
    crowd = {
        "requests": [report.requests[0].model_copy(update={"id": id}) for id in ids],
        "findings": [report.findings[0].model_copy(update={"request": id, "count": 1000}) for id in ids],
    }
    text = html.Pages(report.model_copy(update=crowd)).front()
    assert (text.count("› 备注"), "and 997 more" in text, "1,000,000" in text) == (1, True, True)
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


def test_the_reply_confirms_the_erasure_only_after_a_whole_pass(batch):
    def replies(report):
        return [" ".join(reply.draft(report, *pair)) for pair in sections.by_request(report)]

    fails, kept, weak = replies(batch[0])
    assert ["We carried out the erasure" in text for text in (fails, kept, weak)] == [False, True, False]
    assert ["supervisory authority" in text for text in (kept, weak)] == [False, True]
    for expected in (
        "31 December 2099",
        vocabulary.day(day(30)),
        "Newsletter service",
        "Accepted gaps: 1",
        "excludes parts of logs",
    ):
        assert expected in kept
    assert "cannot yet confirm" in replies(batch[0].model_copy(update={"stores_left_out": ["other"]}))[1]


@given(st.lists(st.text() | st.sampled_from(["a", "A", "con", "NUL", ".", "id"]), unique=True))
def test_any_request_ids_get_safe_and_distinct_file_names(batch, ids):
    names = html.page_names([batch[0].requests[0].model_copy(update={"id": id}) for id in ids]).values()
    assert len({name.lower() for name in names}) == len(ids)
    assert all(
        re.fullmatch(r"requests/(?!con\.|NUL\.)\w[\w.-]{0,90}\.html", name, re.ASCII) for name in names
    )


def test_the_reply_does_not_deny_retained_data_that_matched_only_weakly(tmp_path):
    exemption = {"store": "s", "path": "a", "basis": "Tax", "approver": "CFO", "until": day(1)}
    report = audit(
        files_store(tmp_path, {"a": "4207"}),
        Request(email="bo@example.org", id="4207"),
        {"exemptions": [exemption]},
    )
    text = " ".join(reply.draft(report, *next(sections.by_request(report))))
    assert ("other than the following" in text, "[Confirm before sending: some of that" in text) == (
        True,
        True,
    )
