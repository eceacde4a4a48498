import time
from datetime import timedelta
from types import SimpleNamespace

import pytest

from afterdelete.memory import LocalEmbedder, database

from support.memory import opened


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "memory"


@pytest.fixture
def memory(folder):
    with opened(folder) as memory:
        yield memory


@pytest.fixture
def ann(memory):
    return memory.user("ann")


@pytest.fixture
def wait(monkeypatch):
    """Moves the memory's clock on."""
    passed = []
    monkeypatch.setattr(
        database, "time", SimpleNamespace(**vars(time) | {"time": lambda: time.time() + sum(passed)})
    )
    return lambda **span: passed.append(timedelta(**span).total_seconds())


@pytest.fixture(scope="session")
def model():
    """The first run downloads it from the hub."""
    return LocalEmbedder()
