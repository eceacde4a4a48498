import pytest

from afterdelete.auditor import Report

from support.people import EMAIL, ID, NAME, write_config
from support.stores import files_store


@pytest.fixture(autouse=True)
def register_key(monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", "ab" * 32)


@pytest.fixture
def site(tmp_path, run):
    """One store, and a register with R1, who was erased today."""

    class Site:
        logs = files_store(tmp_path, {"a": "plain"})

        def holds(self, text, name="a"):
            files_store(tmp_path, {name: text})

        def scan(self, *arguments):
            code, self.output = run("scan", "--register", "--workers", 1, *arguments)
            report = Report.model_validate_json((tmp_path / "afterdelete-report/report.json").read_text())
            assert code == report.exit_code, self.output
            return report

    write_config(tmp_path, logs=Site.logs)
    person = ["--email", EMAIL, "--name", NAME, "--id", ID]
    assert run("register", "add", "--request-id", "R1", *person, "--erased", "today")[0] == 0
    return Site()
