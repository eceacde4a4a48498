import shutil
import subprocess
import sys
import zipfile

SOURCES = ("auditor", "connectors", "memory", "reports")


def test_the_wheel_holds_every_source_file_under_afterdelete_only(root, tmp_path):
    for folder in SOURCES:
        shutil.copytree(root / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    expected = {f"afterdelete/{path.relative_to(tmp_path)}" for path in tmp_path.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(root / name, tmp_path)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", tmp_path],
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_help_loads_no_heavy_library():
    code = "import sys, afterdelete.auditor.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "pydantic", "hyperscan", "sqlalchemy", "boto3", "chromadb"}.isdisjoint(loaded)
