"""Makes the audits of the test process take their workers from a fork server."""

import os
import subprocess
from types import SimpleNamespace

import pytest

from afterdelete.auditor.engine import processes

from support.fork_server import ForkServer


@pytest.fixture(scope="session", autouse=True)
def fork_server():
    server = ForkServer()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(processes, "CAN_FORK", False)  # This process is not a command's own.
        if hasattr(os, "pidfd_open"):
            patch.setattr(
                processes, "subprocess", SimpleNamespace(**vars(subprocess) | {"Popen": server.popen})
            )
        yield server
    server.close()


@pytest.fixture
def real_workers(monkeypatch):
    """Starts each worker as a new interpreter, as the product does for a program that calls it."""
    monkeypatch.setattr(processes, "subprocess", subprocess)
