import os
import shutil
import subprocess
import sys
import zipfile

import pytest

SOURCES = ("auditor", "connectors", "memory", "reports")


@pytest.mark.parametrize("compiler", [pytest.param("cc", marks=pytest.mark.slow), "no-such-compiler"])
def test_the_wheel_holds_every_source_file_and_the_extension_if_it_can_be_built(root, tmp_path, compiler):
    for folder in SOURCES:
        built = shutil.ignore_patterns("__pycache__", "*.so")
        shutil.copytree(root / folder, tmp_path / folder, ignore=built)
    expected = {f"afterdelete/{path.relative_to(tmp_path)}" for path in tmp_path.rglob("*") if path.is_file()}
    expected |= {"afterdelete/connectors/fast_path/_kernels.abi3.so"} if compiler == "cc" else set()
    for name in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(root / name, tmp_path)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", tmp_path],
        check=True,
        capture_output=True,
        env=os.environ | {"CC": compiler},
    )
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_help_loads_no_heavy_library():
    code = "import sys, afterdelete.auditor.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "pydantic", "hyperscan", "sqlalchemy", "boto3", "chromadb"}.isdisjoint(loaded)
