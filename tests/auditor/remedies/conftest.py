import pytest

from support.snapshots import KEY


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("AFTERDELETE_KEY", KEY)
