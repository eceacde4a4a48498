from afterdelete.auditor.base import code_version


def test_every_source_of_the_auditor_and_the_connectors_counts(root):
    patterns = ("auditor/**/*.py", "connectors/**/*.py", "connectors/fast_path/*.[ch]")
    ours = [file for pattern in patterns for file in root.glob(pattern)]
    assert sorted(file.read_bytes() for file in code_version.sources()) == sorted(
        file.read_bytes() for file in ours
    )


def test_a_changed_source_changes_the_version(tmp_path, monkeypatch):
    file, versions = tmp_path / "reader.py", set()
    monkeypatch.setattr(code_version, "sources", lambda: [file])
    for text in ("one = 1", "one = 2"):
        file.write_text(text)
        versions.add(code_version.code_version.__wrapped__())
    assert len(versions) == 2
