import html
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

DATE = re.compile(r"\d{4}-\d\d-\d\d(T[\d:]+Z)?|\d\d? [A-Z][a-z]+ \d{4}")
#: A block of commands, and the output that the page shows for it, if any.
STEP = re.compile(r"(?s)```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?")


def test_every_link_between_pages_leads_to_a_file_and_a_heading(root):
    broken = []
    for page in [root / "README.md", *root.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor and target.exists() else []
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, name, anchor))
    assert broken == []


def bash(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {"PATH": path, "PYTHONUTF8": "1"}
    return subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, encoding="utf-8"
    )


def words(text):
    """Without what changes from run to run: the dates, and the layout of tables."""
    return DATE.sub("DATE", " ".join(text.replace("─", " ").split()))


def text_of(page):
    return words(html.unescape(re.sub(r"<[^>]*>", " ", re.sub("</?mark>", "", page.read_text()))))


def test_the_example_of_matching_finds_what_the_page_says(root, tmp_path):
    script, shown = STEP.findall((root / "docs/matching.md").read_text())[0]
    result = bash(script, tmp_path)
    assert result.returncode == 1
    assert re.findall(r"(?m)^\w+ +REQ-1: .*", result.stdout) == shown.splitlines()


@pytest.fixture(scope="module")
def walkthrough(root):
    """From its second step on: afterdelete is installed already."""
    return (root / "docs/walkthrough.md").read_text().partition("\n## 2. ")[2]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return tmp_path_factory.mktemp("walkthrough") / "shop"


@pytest.fixture(scope="module")
def steps(walkthrough, shop):
    """Runs each `sh` block in turn, and gives it with the `text` block that follows it and its result."""
    (checkout := shop.with_name("checkout")).mkdir()
    (state := shop.with_name("shell-state")).touch()
    # Each block has a shell of its own, for its exit code, and takes over the state of the one before.
    resume = f""". '{state}'; cd "$PWD"; trap "(export -p; declare -f) > '{state}'" EXIT\n"""
    return [(script, shown, bash(resume + script, checkout)) for script, shown in STEP.findall(walkthrough)]


@pytest.mark.slow
def test_each_command_of_the_walkthrough_exits_and_prints_as_the_page_says(steps, walkthrough):
    assert sum(bool(shown) for _, shown, _ in steps) == walkthrough.count("```text") > 0
    for script, shown, result in steps:
        code = re.search(r"# exits (\d)", script)
        assert result.returncode == (int(code[1]) if code else 0), (script, result.stderr)
        if shown:
            assert words(result.stdout) == words(shown)


@pytest.mark.usefixtures("steps")
@pytest.mark.slow
def test_the_reports_have_the_headings_and_the_reply_that_the_walkthrough_quotes(walkthrough, shop):
    red, green = text_of(shop / "first/report.html"), text_of(shop / "evidence/requests/REQ-1.html")
    for page, part in zip((red, green), walkthrough.split("\n## 10. "), strict=True):
        headings = re.findall(r"\*\*([^*]+)\*\*", part)
        assert headings
        assert [heading for heading in headings if words(heading) not in page] == []
        assert "ann@example.org" not in page
        assert "Ann Example" not in page
    reply = words(" ".join(re.findall(r"(?m)^>(.*)", walkthrough)))
    assert f"in brackets. {reply} Learned from" in green
