"""SARIF, JUnit XML and Markdown."""

import json
import re

import cmarkgfm
from hypothesis import given
from hypothesis import strategies as st
from junitparser import JUnitXml
from sarif_pydantic import Sarif

from afterdelete.auditor import scan
from afterdelete.reports import junit, markdown, sarif
from afterdelete.reports.problems import problems_of

from support.people import EMAIL, SUBJECT, audit, leaked
from support.stores import files_store

MARKUP = [
    "`",
    "``",
    "|",
    "\n",
    "\\",
    "*",
    "_",
    "[a](http://x.example)",
    "<img src=x>",
    "@team",
    "#1",
    " ",
    "\0",
    "a",
    "# ",
    "www.x.example",
    "<!--",
    "~~",
    "{0}",
]


def alerts_in(folder):
    text = (folder / "report.sarif").read_text()
    Sarif.model_validate_json(text)
    return json.loads(text)["runs"][0]


def test_sarif_points_at_the_stores_line_in_the_config_and_keeps_its_fingerprints(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "my conf").mkdir()
    config = tmp_path / "my conf/a.toml"
    text = '[stores.typo]\nkind="files"\npath="x"\n\n'
    text += '[ stores."app logs" ] # ours\nkind="files"\npath="../files"\n'
    seen = []
    for above, content in (("", EMAIL), ("# moved\n", f"more\n{EMAIL}\n{EMAIL}")):
        config.write_text(above + text)
        files_store(tmp_path, {"a": content, "b": content})
        scan(config, SUBJECT, out=tmp_path / "out")
        seen.append((run := alerts_in(tmp_path / "out"))["results"])
    places = [result["locations"][0]["physicalLocation"] for result in seen[1]]
    assert [(p["artifactLocation"]["uri"], p["region"]["startLine"]) for p in places] == [
        ("my%20conf/a.toml", n) for n in (6, 6, 2)
    ]
    assert [(r["ruleId"], r["level"]) for r in seen[1]] == [("residue", "error")] * 2 + [("gap", "warning")]
    first, second = (
        [r["partialFingerprints"]["primaryLocationLineHash"] for r in results] for results in seen
    )
    assert (first, len(set(first))) == (second, 3)
    assert {r["ruleId"] for r in seen[1]} <= {
        rule["id"] for rule in run["tool"]["driver"]["rules"] if rule["help"]["text"]
    }


def test_sarif_and_markdown_stay_within_githubs_limits_and_say_so(batch):
    report, problems = batch[0], problems_of(batch[0])
    many = [problem._replace(location="长" * 2000) for problem in problems for _ in range(25)]
    text = markdown.render(report, many * 2)
    assert (len(text) < 65_000, len(text.encode()) < 1 << 20, "cut short" in text) == (True, True, True)
    run = json.loads(sarif.render(report, problems[:1] * 25_007))["runs"][0]
    assert len(run["results"]) == 25_000
    assert run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"].startswith("7 more")


def test_in_junit_residue_is_a_failure_a_gap_an_error_and_the_rest_is_not_green(batch, tmp_path):
    results = JUnitXml.fromfile(str(batch[1] / "report.junit.xml"))
    outcomes = {suite.name: [type(case.result[0]).__name__ for case in suite] for suite in results}
    assert outcomes["database.crm"] == ["Failure", "Error", "Skipped"]
    assert (results.failures, results.errors, results.skipped, results.tests) == (2, 3, 4, 9)
    audit(files_store(tmp_path, {"a": "plain"}), out=tmp_path / "out")
    assert [
        case.is_passed
        for suite in JUnitXml.fromfile(str(tmp_path / "out/report.junit.xml"))
        for case in suite
    ] == [True]


def test_no_format_holds_an_identifier_and_the_summary_has_verdicts_and_limits(batch):
    texts = [(batch[1] / name).read_text() for name in ("report.md", "report.sarif", "report.junit.xml")]
    assert not leaked(*texts)
    for expected in (
        "afterdelete: fail, 2 findings",
        "| `backup` | ⚠️ incomplete |",
        "Newsletter service",
        "without an identifier",
    ):
        assert expected in texts[0]
    assert {result["ruleId"] for result in alerts_in(batch[1])["results"]} == {"residue", "gap", "review"}


@given(st.lists(st.sampled_from(MARKUP), max_size=8).map("".join) | st.text())
def test_a_scanned_name_is_text_in_every_format(batch, name):
    def rendered(text):
        report = batch[0].model_copy(update={"ignored_columns": [text], "stores_left_out": [text]})
        problems = [
            p._replace(location=text, remedy=f"Do {text}", what=text) for p in problems_of(report)[:1]
        ]
        assert len(list(JUnitXml.fromstring(junit.render(report, problems).encode()))) == 3
        message = json.loads(sarif.render(report, problems))["runs"][0]["results"][0]["message"]["text"]
        assert not re.search(r"[\[\]{}]", re.sub(r"\\.|\{\{|\}\}", "", message))
        page = cmarkgfm.github_flavored_markdown_to_html(
            markdown.render(report, problems), 1 << 17
        )  # Raw HTML on.
        outside_code = re.sub("<code>[^<]*</code>", "", page)
        return re.findall(r"<[^>]*>|[@#`]", outside_code)

    assert rendered(name) == rendered("plain")
