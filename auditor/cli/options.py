"""The options that several commands share, and what turns them into values."""

import re
import sys
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from afterdelete.auditor.base.clock import today
from afterdelete.auditor.base.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

    from afterdelete.auditor.config.file import Config, WrittenConfig
    from afterdelete.auditor.evidence.outputs import Outputs
    from afterdelete.auditor.requests.request import Request
    from afterdelete.reports.model import Report

USAGE_ERROR, INCOMPLETE = 2, 3
DEFAULT_CONFIG, DEFAULT_OUT = Path("afterdelete.toml"), Path("afterdelete-report")
WHERE, WHOM, RESULTS, HOW = "Where to look", "Whom to look for", "Results", "How to run"


def option(panel: str | None, text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


ConfigFile = Annotated[Path | None, option(WHERE, "The stores. Default: afterdelete.toml.", "FILE")]
StoreUrls = Annotated[
    list[str] | None,
    option(WHERE, "A database URL, s3://bucket/prefix, a Chroma folder or URL, or a path.", "URL"),
]
Only = Annotated[list[str] | None, option(WHERE, "Only this store of the config.", "STORE")]
RequestsFile = Annotated[
    Path | None, option(WHOM, "A file of requests: CSV, TSV, xlsx, JSON or TOML.", "FILE")
]
Emails = Annotated[list[str] | None, option(WHOM, "One person's email address.", "EMAIL", "--email")]
Names = Annotated[list[str] | None, option(WHOM, "Their full name.", "NAME", "--name")]
Phones = Annotated[list[str] | None, option(WHOM, "Their phone number.", "NUMBER", "--phone")]
Ids = Annotated[list[str] | None, option(WHOM, "Their id in your systems.", "ID", "--id")]
Texts = Annotated[list[str] | None, option(WHOM, "A fact to be forgotten.", "TEXT", "--text")]
Usernames = Annotated[list[str] | None, option(WHOM, "Their login.", "LOGIN", "--username")]
Ips = Annotated[list[str] | None, option(WHOM, "An IP address of theirs.", "IP", "--ip")]
Ibans = Annotated[list[str] | None, option(WHOM, "Their bank account.", "IBAN", "--iban")]
Addresses = Annotated[list[str] | None, option(WHOM, "Their postal address.", "ADDRESS", "--address")]
RequestId = Annotated[str, option(WHOM, "Their request's id.", "ID")]
Received = Annotated[str | None, option(WHOM, "The day on which their request arrived.", "DATE")]
Erased = Annotated[str | None, option(WHOM, "The day on which they were erased.", "DATE")]
InRegister = Annotated[bool, option(WHOM, "Everyone in the register.", None, "--register")]
SnapshotFile = Annotated[
    Path | None, option(WHOM, "From before the deletion. Finds records without an identifier.", "FILE")
]
StatePlace = Annotated[
    str | None,
    option(WHOM, "The register's folder, or s3://bucket/prefix. Default: afterdelete-state.", "PLACE"),
]
OutFolder = Annotated[Path, option(RESULTS, "The reports' folder. Default: afterdelete-report.", "DIR")]
BaselineFile = Annotated[
    Path | None, option(RESULTS, "An earlier report.json. Only findings beyond it exit 1.", "FILE")
]
RevealFile = Annotated[Path | None, option(RESULTS, "Also write unmasked locations here.", "FILE")]
SigningKey = Annotated[
    Path | None, option(RESULTS, "Sign with this private key. Default: $AFTERDELETE_SIGNING_KEY.", "FILE")
]
MaxTime = Annotated[str | None, option(HOW, "Stop after 90s, 10m or 2h. What is left becomes a gap.", "TIME")]
Workers = Annotated[int | None, option(HOW, "Processes. Default: one per core.", "N")]


def config_of(file: Path | None, urls: list[str] | None = None, only: list[str] | None = None) -> "Config":
    return source_of(file, urls).config(only or [])


def source_of(file: Path | None, urls: list[str] | None) -> "WrittenConfig":
    from afterdelete.auditor.config.file import WrittenConfig
    from afterdelete.auditor.config.store_urls import store_tables

    if urls and file:
        raise InputError("Give either --config or --store, not both.")
    if urls:
        return WrittenConfig({"stores": store_tables(urls)}, "--store", "\n".join(urls))
    if file is None and not DEFAULT_CONFIG.exists():
        raise InputError(
            "There is no afterdelete.toml here. Give --config or --store, or run `afterdelete init`."
        )
    return WrittenConfig.of(file or DEFAULT_CONFIG)


def outputs_of(out: Path, sign: Path | None, reveal: Path | None = None) -> "Outputs":
    from afterdelete.auditor.evidence.outputs import Outputs
    from afterdelete.auditor.evidence.signing_keys import private_key

    return Outputs(out, reveal, private_key(sign))


def person_of(flags: Mapping[str, Any]) -> "Request | None":
    """From a command's parsed flags, which are named after the kinds of identifier."""
    from afterdelete.auditor.requests.request import KINDS, Request

    request_id, received, erased = flags["request_id"], flags.get("received"), flags.get("erased")
    given = {kind.value: flags[kind] for kind in KINDS if flags[kind]}
    if not given and (request_id or received or erased):
        raise InputError(
            "--request-id, --received and --erased go with --email and the like. A file has columns."
        )
    arrived, done = day_of("--received", received), day_of("--erased", erased)
    return Request(request_id=request_id, received=arrived, erased=done, **given) if given else None


def day_of(name: str, text: str | None) -> date | None:
    try:
        return None if text is None else today() if text == "today" else date.fromisoformat(text)
    except ValueError:
        raise InputError(f"{name} takes a date such as 2030-12-31, or `today`.") from None


def seconds_of(name: str, text: str | None, zero: bool = False) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smh]?)", text.strip())
    if not found or not (zero or float(found[1])):
        raise InputError(
            f"{name} takes seconds, or a time such as 90s, 10m or 2h{'' if zero else ', above zero'}."
        )
    return float(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1)


def console() -> "Console":
    from rich.console import Console

    return Console(width=None if sys.stdout.isatty() else 120)


def show(report: "Report", page: str, signed: bool = False) -> int:
    from afterdelete.reports.terminal import print_report, say

    print_report(terminal := console(), report)
    say(terminal, f"Report: {without_emails(page)}{' (signed)' * signed}")
    return report.exit_code


def without_emails(message: str) -> str:
    """An error may quote a path or a store's name that has one."""
    return re.sub(r"[^\s/'\"]+@[^\s/'\":]+", "‹email›", message)


def complain(message: str) -> None:
    message = without_emails(message)
    print("afterdelete:", re.sub(r"[\0-\x1f\x7f]|#(?=#)", " ", message), file=sys.stderr)
