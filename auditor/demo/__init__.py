"""An invented company deletes a customer badly, then well, and is audited each time."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

from rich.console import Console

from afterdelete.auditor.audit import Audit, read_config
from afterdelete.auditor.errors import InputError
from afterdelete.auditor.subjects import load_subjects
from afterdelete.reports.model import Report, Verdict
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
    from afterdelete.auditor.demo import company, deletion

    with company.open_for_business(folder) as shop:
        say(console, "\n1. A customer asks to be forgotten. The application does what most do:", "bold")
        for step in deletion.the_usual_way(shop):
            say(console, f"   - {step}")
        first = _audit(console, folder, "1-after-the-usual-delete")
        say(console, "\n2. Now it erases the customer properly:", "bold")
        for step in deletion.properly(shop):
            say(console, f"   - {step}")
        second = _audit(console, folder, "2-after-proper-erasure")
    say(console, "\nOpen the reports:", "bold")
    for path in sorted(folder.glob("*/report.html")):
        say(console, f"   {path}")
    as_told = set(first.layers.values()) == {Verdict.FAIL} and second.verdict is Verdict.PASS
    return 0 if as_told else 3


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


def _audit(console: Console, folder: Path, name: str) -> Report:
    audit = Audit(read_config(folder / "afterdelete.toml"), load_subjects(folder / "requests.csv"))
    report = audit.run(folder / name)
    if audit.signal:
        raise KeyboardInterrupt
    print_report(console, report)
    return report
