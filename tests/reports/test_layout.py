"""Widths, print and the controls, in Chromium."""

import pypdfium2
import pytest
from axe_playwright_python.sync_playwright import Axe

from afterdelete.reports import html, vocabulary, wording
from afterdelete.reports.model import Drill, DrillStore, Loss

from support.people import day
from support.reports import alone, messages, opened, text_of, unfold
from support.rules import checked
from support.stores import sqlite_store

PHONE, LAPTOP = {"width": 390, "height": 844}, {"width": 1366, "height": 657}
#: What sticks out of the screen, or is cut off or scrolls inside its own box.
CUT = """width => [...document.querySelectorAll("body, main *")]
    .filter(e => e.checkVisibility() && !e.closest("svg, .plain thead, .edge, .gauge, .chain li"))
    .filter(e => e.getBoundingClientRect().right > width + 1
        || (e.clientWidth && e.scrollWidth > e.clientWidth + 1))
    .map(e => e.outerHTML.slice(0, 80))"""
ASTRAY = """[...document.querySelectorAll("a[href^='#']")].map(a => a.hash)
    .filter(hash => !document.querySelector(hash))"""


def written(report, file):
    file.write_text(html.Pages(report).front())
    return file


def sheets(page):
    document = pypdfium2.PdfDocument(page.pdf(prefer_css_page_size=True))
    assert {tuple(round(side) for side in sheet.get_size()) for sheet in document} == {(595, 842)}
    return [" ".join(sheet.get_textpage().get_text_range().split()) for sheet in document]


@pytest.fixture(scope="module")
def drill(estate, tmp_path_factory):
    report = alone(estate[0], "LATE")
    counts = {"subject_before": 4, "subject_after": 2, "bystander_before": 4, "bystander_after": 3}
    seen = Drill(
        enforced_depth="live",
        stores=[DrillStore(name=store.name, **counts) for store in report.stores],
        losses=[Loss(store="shop", location="carts › email", kind="email", before=1, after=0)],
    )
    return written(
        report.model_copy(update={"drill": seen}), tmp_path_factory.mktemp("drill") / "report.html"
    )


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    """Three stores that each break three rules."""
    folder = tmp_path_factory.mktemp("check")
    script = (
        "create table support_messages as select '2001-01-01' created_at, '2002-01-01' deleted_at, null owner"
    )
    stores = {name: sqlite_store(folder / f"{name}.db", script) for name in ("chats", "tickets", "memories")}
    kinds = {
        "retention": {"timestamp": "created_at", "ttl": "30d"},
        "soft_delete": {"timestamp": "deleted_at", "grace": "14d"},
        "erasability": {"owner": "owner"},
    }
    rules = {
        f"{store}-{kind}": {"kind": kind, "store": store, "table": "support_messages", **keys}
        for store in stores
        for kind, keys in kinds.items()
    }
    checked(stores, rules, out=folder / "out")
    return folder / "out/report.html"


@pytest.fixture
def every_page(batch, estate, drill, check, browser):
    """Shows each in turn, unfolded, in one tab."""

    def each(viewport):
        page = browser.new_page(viewport=viewport)
        for file in [*batch[1].rglob("*.html"), *estate[1].rglob("*.html"), drill, check]:
            page.goto(file.as_uri())
            yield unfold(page)

    return each


def test_on_a_phone_nothing_is_cut_off_and_each_link_has_its_target(every_page):
    for page in every_page(PHONE):
        assert (page.evaluate(CUT, 390), page.evaluate(ASTRAY)) == ([], []), page.url


def test_on_a_phone_a_rows_cells_are_stacked_under_their_headings(estate, browser):
    page = opened(browser, estate[1] / "requests/LATE.html", viewport=PHONE)
    cells = page.locator("[aria-label='Found in shop'] tbody tr").first.locator("td").all()
    boxes = [cell.bounding_box() for cell in cells]
    assert (len({box["x"] for box in boxes}), len({box["y"] for box in boxes})) == (1, 4)
    labels = [cell.evaluate("cell => getComputedStyle(cell, '::before').content") for cell in cells[2:]]
    assert labels == ['"Holds"', '"Records"']


def test_what_has_to_happen_follows_the_verdict_and_fits_a_laptop_for_three_stores(
    estate, drill, check, browser
):
    for file in (estate[1] / "report.html", estate[1] / "requests/LATE.html", drill, check):
        table = opened(browser, file, viewport=LAPTOP).locator(".verdict + #to-do")
        box = table.bounding_box()
        assert (table.locator("tbody tr").count(), box["y"] + box["height"] <= 657) == (3, True), file


def test_axe_finds_no_violation_in_the_unfolded_pages(estate, drill, browser):
    for file, size in (
        (estate[1] / "report.html", PHONE),
        (estate[1] / "requests/LATE.html", LAPTOP),
        (drill, LAPTOP),
    ):
        violations = Axe().run(opened(browser, file, unfolded=True, viewport=size)).response["violations"]
        assert [(v["id"], v["nodes"][0]["html"]) for v in violations] == []


def test_on_a4_nothing_is_cut_off_and_tables_stay_tables(every_page):
    for page in every_page({"width": 672, "height": 900}):  # 210 mm less the margins.
        page.emulate_media(media="print")
        displays = page.eval_on_selector_all("td", "cells => cells.map(td => getComputedStyle(td).display)")
        assert (page.evaluate(CUT, 672), set(displays)) == ([], {"table-cell"}), page.url


@pytest.mark.parametrize("with_scripts", [True, False])
def test_each_printed_sheet_of_a_long_list_has_its_headings_and_no_filter_applies(
    estate, browser, tmp_path, with_scripts
):
    report = estate[0]
    more = [report.requests[0].model_copy(update={"id": f"Q-{number}"}) for number in range(220)]
    file = written(report.model_copy(update={"requests": report.requests + more}), tmp_path / "report.html")
    page = opened(browser, file, java_script_enabled=with_scripts)
    page.get_by_label("Overdue (1)").check()
    listing = [sheet for sheet in sheets(page) if "days left" in sheet]
    assert len(listing) > 3
    assert [sheet for sheet in listing if "Request Verdict Reply due" not in sheet] == []


def test_the_sheet_that_is_signed_names_the_request_the_date_and_the_verdict(estate, drill, check, browser):
    when = wording.moment(estate[0].started_at)
    for file, expected in (
        (
            estate[1] / "requests/LATE.html",
            f"request LATE, for Example Shop Ltd Audited {when} Verdict Fail. The person's",
        ),
        (estate[1] / "requests/DONE.html", "Verdict Incomplete. The erasure cannot be confirmed"),
        (
            estate[1] / "report.html",
            f"of 3 requests, for Example Shop Ltd Audited {when} Verdict Fail. Data for 2",
        ),
        (drill, "Report Erasure drill"),
        (check, "Report Retention and hygiene check"),
    ):
        printed = sheets(opened(browser, file))
        assert "Signature" in printed[-1]
        assert expected in printed[-1].partition("Sign-off")[2]
        assert "Copy" not in " ".join(printed)


def test_folded_limits_are_printed(estate, browser, tmp_path):
    stores = [
        store.model_copy(update={"limits": [f"Limit `{n}`." for n in range(9)]}) for store in estate[0].stores
    ]
    file = written(estate[0].model_copy(update={"stores": stores}), tmp_path / "report.html")
    assert ("Limit 8." in text_of(browser, file), "Limit 8" in " ".join(sheets(opened(browser, file)))) == (
        False,
        True,
    )


def test_a_batch_counts_names_and_filters_what_is_overdue_without_javascript(estate, browser):
    page = opened(browser, estate[1] / "report.html", java_script_enabled=False)
    assert "1 request overdue: LATE." in page.inner_text(".verdict")
    shown = []
    for label in ("All (3)", "Overdue (1)", "Fail (2)", "Incomplete (1)"):
        page.get_by_label(label).check()
        shown.append(page.locator("#grid tbody th:visible").all_inner_texts())
    assert shown == [["LATE", "SOON", "DONE"], ["LATE"], ["LATE", "SOON"], ["DONE"]]
    page.locator(".verdict").get_by_role("link", name="LATE").click()
    assert "The request is 10 days overdue." in page.inner_text(".verdict")
    page.get_by_role("link", name="All requests").click()
    assert page.inner_text("h1") == "Erasure audit of 3 requests"


@pytest.mark.parametrize("column", ["Verdict", "Files"])
def test_sorting_by_a_verdict_puts_failures_first(batch, browser, column):
    page = opened(browser, batch[1] / "report.html")
    page.get_by_role("button", name="Request").click()
    page.get_by_role("button", name=column).click()
    assert page.locator("#grid tbody th").all_inner_texts() == ["FAILS", "../弱 <b>", "KEPT"]


def copied(page, button):
    button.click()
    page.get_by_role("button", name="Copied").wait_for()
    return page.evaluate("navigator.clipboard.readText()")


def test_a_copied_message_names_all_that_the_page_abridges(estate, browser):
    page = opened(
        browser, estate[1] / "requests/LATE.html", permissions=["clipboard-read", "clipboard-write"]
    )
    row = page.locator("#to-do tr", has_text="Platform engineering")
    assert "and 3 more" in row.inner_text()
    text = copied(page, row.get_by_role("button"))
    assert (text, text.count("requests.log")) == (messages(alone(estate[0], "LATE"))[1].replace("`", ""), 4)


def test_the_reply_is_one_link_from_the_verdict_and_one_click_from_the_clipboard(batch, browser):
    permissions = ["clipboard-read", "clipboard-write"]
    page = opened(browser, batch[1] / "requests/KEPT.html", permissions=permissions, viewport=LAPTOP)
    page.locator(".verdict").get_by_role("link", name="Draft reply").click()
    assert 0 <= page.locator("blockquote").bounding_box()["y"] < 400
    text = copied(page, page.get_by_role("button", name="Copy the reply"))
    assert text.startswith("Subject: Your request to erase your data (reference KEPT)\n\nDear [name],\n\n")
    assert (text.endswith("示例商店 Ltd"), "accepted gap" in text) == (True, False)
    assert "1 accepted gap" in page.inner_text("#reply .alarm")


def test_one_persons_page_has_a_row_for_each_place_and_the_detail_folded(estate, browser):
    file = estate[1] / "requests/LATE.html"
    rows = opened(browser, file).locator(".places tbody tr").all_inner_texts()
    rows = [" ".join(row.split()) for row in rows]
    assert "✕ Fail customers Email address, name and phone number 1" in rows
    assert [row.partition(" Backup")[0] for row in rows if ".csv" in row] == [
        f"✕ Fail shop-{day(-7)}.csv and 6 more files"
    ]
    folded, unfolded = text_of(browser, file), text_of(browser, file, unfolded=True)
    assert f"Reported as erased {vocabulary.day(day(0))} This audit still found data" in folded
    own = alone(estate[0], "LATE").findings
    assert [f.location for f in own if f.location not in unfolded] == []
    assert [
        f.id for f in own if f.dismiss_with and f"afterdelete dismiss {f.id} --reason" not in unfolded
    ] == []
    assert ("›" in folded.partition("Coverage")[0], "`" in unfolded, "[[" in unfolded) == (
        False,
        False,
        False,
    )
