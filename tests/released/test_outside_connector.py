"""The release's example connector, byte for byte, stands for those that users have written."""

import hashlib

import pytest

from support.people import EMAIL, audit, gaps


@pytest.fixture
def audit_ini(release, install_connector, tmp_path):
    # Under a name of its own, since today's example may be imported already.
    source = (release / "connector/afterdelete_ini.py").read_bytes()
    assert hashlib.sha256(source).hexdigest().startswith("e42b863f9fec15a4")
    (tmp_path / "released_ini.py").write_bytes(source)
    install_connector("ini", "released_ini:Ini", tmp_path)

    def audit_ini(text):
        if text is not None:
            (tmp_path / "a.ini").write_text(text)
        return audit({"kind": "ini", "path": str(tmp_path / "a.ini")})

    return audit_ini


def test_it_finds_the_subject_and_gives_its_remedy(audit_ini):
    report = audit_ini(f"[one]\nto = {EMAIL}\n[two]\nto = bo@example.org\n")
    assert [(f.location, f.kind, f.count, f.remedy) for f in report.findings] == [
        ("sections › to", "email", 1, "Remove the section from the file.")
    ]
    assert (report.layers, report.gaps) == ({"files": "fail"}, [])


def test_it_passes_a_clean_store_and_states_its_limit(audit_ini):
    report = audit_ini("[two]\nto = bo@example.org\n")
    assert (report.verdict, report.stores[0].limits) == ("pass", ["Comments in the file were not read."])


@pytest.mark.parametrize(
    ("text", "gap"), [(None, ("(whole store)", "missing")), ("no section", ("sections", "damaged"))]
)
def test_what_it_cannot_read_is_a_gap(audit_ini, text, gap):
    report = audit_ini(text)
    assert (report.verdict, gaps(report)) == ("incomplete", {gap})
