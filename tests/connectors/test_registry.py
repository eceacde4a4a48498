"""Which kind of store a URL or a path means."""

import json
import os
import re
import tomllib

import pytest

from afterdelete.connectors import manual, registry

from support.people import EMAIL, command

CLAIMING = """
from afterdelete.connectors import Traits
from afterdelete.connectors.files import Files

class Notes(Files):
    traits = Traits(schemes=("notes", "http", "s3"))
"""


@pytest.mark.parametrize(
    ("url", "kind"),
    [
        ("http://127.0.0.1:1", "chroma"),
        ("S3://b", "s3"),
        ("postgresql+psycopg://h/d", "sql"),
        ("snowflake://h/d", "sql"),
        ("file:///nowhere", "files"),
        ("nowhere", "files"),
    ],
)
def test_a_url_means_the_kind_that_claims_its_scheme(url, kind):
    assert registry.store_for(url)["kind"] == kind


def test_an_outside_connector_gets_its_own_scheme_and_none_of_ours(install_connector, tmp_path):
    (tmp_path / "claiming.py").write_text(CLAIMING)
    install_connector("a_notes", "claiming:Notes", tmp_path)
    kinds = [registry.store_for(f"{scheme}://h")["kind"] for scheme in ("notes", "notes+tls", "http", "s3")]
    assert kinds == ["a_notes", "a_notes", "chroma", "s3"]


def test_an_outside_connector_may_recognise_a_path(install_connector, root):
    install_connector("ini", "afterdelete_ini:Ini", root / "examples/connector")
    assert registry.store_for("a.ini") == {"kind": "ini", "path": "a.ini"}


def test_a_broken_connector_does_not_stop_the_others(install_connector, tmp_path):
    install_connector("broken", "no_such_module:Broken", tmp_path)
    assert registry.store_for(str(tmp_path)) == {"kind": "files", "path": str(tmp_path)}


def test_the_manuals_table_of_stores_is_generated_and_its_extras_exist(root):
    assert manual.table() in (root / "docs/connectors.md").read_text()
    extras = tomllib.loads((root / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    needed = {connector.traits.extra for _, connector in registry.installed()} - {""}
    assert needed <= set(re.findall(r"\w+", *extras["stores"])) & extras.keys()


def test_a_missing_client_is_a_gap_that_names_its_extra(tmp_path):
    (tmp_path / "redis.py").write_text("raise ImportError")
    arguments = ["scan", "--store", "redis://127.0.0.1:1", "--email", EMAIL, "--out", tmp_path / "out"]
    done = command(*arguments, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    (gap,) = json.loads((tmp_path / "out/report.json").read_text())["gaps"]
    assert (done.returncode, gap["reason"], ".[redis]" in gap["fix"]) == (3, "missing_extra", True)


def test_the_auditor_asks_no_store_for_its_kind(root):
    comparison = re.compile(rf"kind\W*(?:==|!=|in|:)\W*(?:{'|'.join(registry.kinds())})\"")
    sources = [file for file in (root / "auditor").rglob("*.py") if "demo" not in file.parts]
    assert [file.name for file in sources if comparison.search(file.read_text())] == []
