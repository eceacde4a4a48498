"""`pytest --quick`: the tests that need no server, browser or model, and are not marked as slow.

It has no assertions for pytest to rewrite: PYTEST_DONT_REWRITE
"""

import os
import runpy
import sys
from pathlib import Path

import pytest
from hypothesis import settings

HEAVY_FIXTURES = {"chroma_port", "chromium", "cluster", "model", "s3"}
HEAVY_FIXTURES |= {"each_mysql", "each_postgres", "mariadb", "mysql", "newest_postgres", "postgres"}
HEAVY_FIXTURES |= {"azurite", "fake_azure", "fake_gcs", "gcs_emulator"}
HEAVY_MARKERS = {"server", "slow"}
_is_quick = False


def skip_if_quick():
    """For whatever starts a server, since a test may ask for one only while it runs."""
    if _is_quick:
        pytest.skip("A quick run starts no server")


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="Leave out servers, browser, models and slow tests."
    )


def pytest_configure(config):
    global _is_quick
    _is_quick = config.getoption("quick")
    if not _is_quick:
        return
    guard = Path(__file__).with_name("no_listening")
    runpy.run_path(guard / "sitecustomize.py")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(guard), os.environ.get("PYTHONPATH")]))
    # So that a machine with the models runs the same tests as one without.
    sys.modules["sentence_transformers"] = None
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_CACHE=os.devnull)
    if "HYPOTHESIS_PROFILE" not in os.environ:
        settings.load_profile("quick")


def _is_heavy(item):
    return HEAVY_FIXTURES & {*item.fixturenames} or HEAVY_MARKERS & {
        mark.name for mark in item.iter_markers()
    }


def pytest_collection_modifyitems(config, items):
    if _is_quick:
        config.hook.pytest_deselected(items=[item for item in items if _is_heavy(item)])
        items[:] = [item for item in items if not _is_heavy(item)]
