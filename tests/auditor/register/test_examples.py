import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from support.people import EMAIL

pytestmark = pytest.mark.slow


def test_the_nightly_script_is_quiet_on_a_pass_and_loud_on_a_return(site, run, root, tmp_path):
    example = root / "examples/schedule"
    text = (
        (example / "afterdelete-nightly")
        .read_text()
        .replace("/opt/afterdelete/bin", str(Path(sys.executable).parent))
    )
    script = text.replace("/etc/afterdelete", str(tmp_path)).replace("/var/lib/afterdelete", str(tmp_path))
    (tmp_path / "environment").write_text(f"AFTERDELETE_KEY={'ab' * 32}\n")
    shutil.move("afterdelete-state", "state")
    run("keygen")

    def night():
        done = subprocess.run(
            ["sh", "-c", script], env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True, cwd="/"
        )
        return done.returncode, done.stdout + done.stderr

    assert night() == (0, "")
    site.holds(EMAIL)
    config = tmp_path / "afterdelete.toml"
    store = next(iter(tomllib.loads(config.read_text())["stores"]))
    config.write_text(config.read_text() + f'\n[[rules]]\nkind = "forbidden"\nstore = "{store}"\n')
    code, output = night()
    assert (code, "came back between two runs, after a pass" in output) == (1, True)
    assert run("verify", max(tmp_path.glob("checks/*")), "--key", "afterdelete.pub")[0] == 0
    assert run("verify", max(tmp_path.glob("reports/*")), "--key", "afterdelete.pub")[0] == 0
    for name in ("afterdelete.cron", "afterdelete.service"):
        assert "/usr/local/bin/afterdelete-nightly\n" in (example / name).read_text()
