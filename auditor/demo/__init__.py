"""An invented company deletes a customer badly, then well, then restores a backup. Each step is audited."""

import os
import shlex
import shutil
import sys
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path

from rich.console import Console

from afterdelete.auditor.audit import Audit
from afterdelete.auditor.base.clock import today
from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.base.sealing import Key
from afterdelete.auditor.config.file import read_config
from afterdelete.auditor.evidence.outputs import Outputs
from afterdelete.auditor.evidence.signing_keys import make_pair, private_key, public_key
from afterdelete.auditor.register import edits
from afterdelete.auditor.register.file import Register
from afterdelete.auditor.register.scans import RegisterScan
from afterdelete.auditor.requests.subjects import load_subjects
from afterdelete.auditor.snapshots.evidence import search_with
from afterdelete.auditor.state.folder import FolderState
from afterdelete.reports.model import Report, Status, Verdict
from afterdelete.reports.signing import verify
from afterdelete.reports.terminal import print_report, say

_MARKER = ".afterdelete-demo"
_NEEDS = ("chromadb", "flask", "flask_cors", "greenlet", "langchain_community", "moto")


def run_demo(folder: Path) -> int:
    if missing := [module for module in _NEEDS if not find_spec(module)]:
        raise InputError(f'The demo needs {", ".join(missing)}. In the checkout, run: pip install ".[demo]"')
    folder = _fresh(folder)
    _keep_to_this_machine()
    console = Console()
    say(console, "Building a small company: Chroma, SQLite with a LangChain history, and a versioned bucket.")
    from afterdelete.auditor.demo import company

    with company.open_for_business(folder) as shop:
        auditor, reports = _Auditor(console, folder), []
        for number, (story, steps, name) in enumerate(
            [
                (
                    "A customer asks to be forgotten. The application does what most do:",
                    company.the_usual_way,
                    "after-the-usual-delete",
                ),
                ("Now it erases the customer properly:", company.properly, "after-proper-erasure"),
                (
                    "Then a bad deployment damages the database. An engineer:",
                    company.restore,
                    "after-a-restore",
                ),
            ],
            1,
        ):
            say(console)
            say(console, f"{number}. {story}", "bold")
            for step in steps(shop):
                say(console, f"   - {step}")
            reports.append(auditor.audit(folder / f"{number}-{name}"))
    say(console)
    say(console, "Open the reports:", "bold")
    for path in sorted(folder.glob("*/report.html")):
        say(console, f"   {path}")
    say(console, "Check a signature yourself, then change a file and check again:", "bold")
    program = sys.argv[0] if Path(sys.argv[0]).name == "afterdelete" else "afterdelete"
    command = [program, "verify", str(folder / "2-after-proper-erasure"), "--key", str(auditor.public)]
    say(console, f"   {shlex.join(command)}")
    first, second, third = reports
    as_told = (
        set(first.layers.values()) == {Verdict.FAIL}
        and (second.verdict, {f.status for f in second.findings})
        == (Verdict.PASS, {Status.RETAINED, Status.EXPIRING})
        and (third.history and third.history.came_back)
        and auditor.all_verified
    )
    return 0 if as_told else 3


class _Auditor:
    """Does what `register add`, `keygen`, `scan --register --sign` and `verify` do."""

    def __init__(self, console: Console, folder: Path) -> None:
        self._console, self._config = console, read_config(folder / "afterdelete.toml")
        self._register = Register(FolderState(folder / "state"), Key(os.urandom(32)), console.print)
        subjects = load_subjects(folder / "requests.csv").each
        self._register.edit(
            lambda contents: edits.add(contents, subjects, today() + timedelta(1)), create=True
        )
        self._private = folder / "demo.key"
        self.public, self.all_verified = make_pair(self._private), True

    def audit(self, out: Path) -> Report:
        registered = RegisterScan(self._register, self._config)
        audit = Audit(self._config, outputs=Outputs(out, signing_key=private_key(self._private)))
        with audit.running():
            report = audit.publish(search_with(audit, registered.subjects(), None), registered.record)
        if audit.interruption.signal:
            raise KeyboardInterrupt
        print_report(self._console, report)
        check = verify(out, public_key(self.public))
        self.all_verified &= not check.problems
        say(self._console, f"Signature: {', '.join(check.problems) or f'verified, {check.files} files'}.")
        return report


def _fresh(folder: Path) -> Path:
    folder = folder.resolve()
    if (folder / _MARKER).exists():
        shutil.rmtree(folder)
    elif folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise InputError(f"{folder} holds other things. Choose a new folder with --out.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    return folder


def _keep_to_this_machine() -> None:
    for name in [
        name for name in os.environ if name.startswith(("AWS_", "LANGCHAIN_", "LANGSMITH_", "CHROMA_"))
    ]:
        del os.environ[name]
    os.environ.update(
        AWS_ACCESS_KEY_ID="demo-access-key",
        AWS_SECRET_ACCESS_KEY="demo-secret-key",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_EC2_METADATA_DISABLED="true",
        ANONYMIZED_TELEMETRY="False",
        no_proxy="127.0.0.1",
    )
