import json
import tarfile
from datetime import date
from pathlib import Path

import pytest

from support.people import day
from support.released import KEY


@pytest.fixture(scope="session")
def release():
    return Path(__file__).with_name("336da89")


@pytest.fixture
def site(release, tmp_path, monkeypatch, travel):
    """All that the release wrote, on the day after. Its snapshots and register entries expire."""
    for file in release.glob("*.tar.xz"):
        with tarfile.open(file) as archive:
            archive.extractall(tmp_path, filter="data")
    written = json.loads((tmp_path / "report/report.json").read_text())["started_at"]
    travel((date.fromisoformat(written[:10]) - day(-1)).days)
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
    monkeypatch.chdir(tmp_path)
    return tmp_path
