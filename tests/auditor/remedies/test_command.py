"""Where `afterdelete remedy` may write, and what it does with stores that have no script of ours."""

import json
import shutil
from pathlib import Path

import pytest

from support.people import EMAIL, NAME
from support.remedies import Remedy, run_python
from support.stores import files_store, sqlite_store


@pytest.mark.parametrize(
    ("out", "said"),
    [
        ("files/fix", "inside a files store"),
        ("shared/fix", "gets shared"),
        ("afterdelete-report", "gets shared"),
    ],
)
def test_scripts_lie_in_no_store_and_in_no_reports_folder(run, out, said):
    files_store(Path.cwd(), {"a.log": EMAIL})
    Path("shared").mkdir()
    Path("shared/report.json").write_text("{}")

    code, printed = run("remedy", "--store", "files", "--email", EMAIL, "--out", out)

    assert (code, said in printed, Path(out).exists()) == (2, True, False)


@pytest.mark.slow
def test_an_earlier_runs_files_are_removed_and_no_others(run):
    remedy = Remedy(run, {"logs": files_store(Path.cwd(), {"a.log": EMAIL})})
    run_python(*remedy.write())
    Path("scripts/own.sql").write_text("select 1;")

    assert [file.name for file in remedy.write()] == ["own.sql"]
    assert "Nothing fails" in remedy.said


@pytest.mark.slow
def test_a_report_is_not_written_beside_the_scripts(run):
    remedy = Remedy(run, {"logs": files_store(Path.cwd(), {"a.log": EMAIL})})
    remedy.write()

    code, said = run("scan", "--email", EMAIL, "--out", "scripts")

    assert (code, "remedy" in said) == (2, True)


@pytest.mark.slow
def test_a_gap_is_said(run):
    remedy = Remedy(run, {"logs": {"kind": "files", "path": "nowhere"}})

    assert (remedy.write(), "Gaps, of which the scripts know nothing: 1" in remedy.said) == ([], True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "has_script"), [("examples/connector", True), ("tests/released/336da89/connector", False)]
)
def test_an_outside_connector_writes_a_script_or_gets_a_list(
    run, install_connector, root, folder, has_script
):
    shutil.copy(root / folder / "afterdelete_ini.py", f"ini_{has_script}.py")
    install_connector("ini", f"ini_{has_script}:Ini", Path.cwd())
    Path("a.ini").write_text(f"[one]\nemail = {EMAIL}\n[two]\nemail = omar@example.com\nnote = ask {EMAIL}\n")
    remedy = Remedy(run, {"settings": {"kind": "ini", "path": "a.ini"}})

    scripts = remedy.write()

    assert (len(scripts), len(remedy.listed("by-hand.csv"))) == ((1, 0) if has_script else (0, 2))
    for script in scripts:
        run_python(script)
        assert (remedy.left(), "omar@example.com" in Path("a.ini").read_text()) == (set(), True)


@pytest.mark.slow
def test_reveal_gives_every_row_its_status(run):
    rows = """create table posts(id integer primary key, user_id, body);
        insert into posts values (1, 7, 'by Renée D''Example'), (2, 8, 'about Renée D''Example')"""
    Remedy(run, {"db": sqlite_store("shop.db", rows, id_fields=["*.user_id"])}, {"name": NAME, "id": "7"})

    run("scan", "--requests", "requests.json", "--reveal", "exact.json")

    (found,) = (f for f in json.loads(Path("exact.json").read_text())["findings"] if f["kind"] == "name")
    assert [(place["record"], place["status"]) for place in found["places"]] == [
        ("row 1", "fail"),
        ("row 2", "review"),
    ]
    steps = [f["steps"] for f in json.loads(Path("afterdelete-report/report.json").read_text())["findings"]]
    assert [step[0].startswith("afterdelete remedy") for step in steps] == [True, True]
