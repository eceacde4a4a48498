"""Which kind of store a URL or a path means."""

import re

import pytest

from afterdelete.connectors import registry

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


def test_the_auditor_asks_no_store_for_its_kind(root):
    comparison = re.compile(rf"kind\W*(?:==|!=|in|:)\W*(?:{'|'.join(registry.kinds())})\"")
    sources = [file for file in (root / "auditor").rglob("*.py") if "demo" not in file.parts]
    assert [file.name for file in sources if comparison.search(file.read_text())] == []
