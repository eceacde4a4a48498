"""The command line. Each command imports what it needs, so that --help is quick."""

import re
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from afterdelete.auditor.errors import InputError

if TYPE_CHECKING:
    from afterdelete.auditor.config import Config

USAGE_ERROR, INCOMPLETE = 2, 3
_DEFAULT_CONFIG = Path("afterdelete.toml")

app = typer.Typer(
    help="Check that a deleted person is gone from vector stores, SQL databases and S3 backups.",
    epilog="Exit codes: 0 pass, 1 data found, 2 wrong input, 3 incomplete.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _option(panel: str, text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


ConfigFile = Annotated[
    Path | None, _option("Where to look", "The stores. Default: afterdelete.toml.", "FILE")
]
StoreUrls = Annotated[
    list[str] | None,
    _option("Where to look", "A database URL, s3://bucket/prefix, a Chroma folder or URL, or a path.", "URL"),
]
Only = Annotated[list[str] | None, _option("Where to look", "Only this store of the config.", "STORE")]
RequestsFile = Annotated[Path | None, _option("Whom to look for", "A CSV file of requests.", "FILE")]
MaxTime = Annotated[
    str | None, _option("How to run", "Stop after 90s, 10m or 2h. What is left becomes a gap.", "TIME")
]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("afterdelete", version("afterdelete"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


@app.command(rich_help_panel="Audit")
def scan(
    config: ConfigFile = None,
    store: StoreUrls = None,
    only: Only = None,
    requests: RequestsFile = None,
    email: Annotated[
        list[str] | None, _option("Whom to look for", "One person's email address.", "EMAIL")
    ] = None,
    name: Annotated[list[str] | None, _option("Whom to look for", "Their full name.", "NAME")] = None,
    phone: Annotated[list[str] | None, _option("Whom to look for", "Their phone number.", "NUMBER")] = None,
    id: Annotated[list[str] | None, _option("Whom to look for", "Their id in your systems.", "ID")] = None,
    text: Annotated[list[str] | None, _option("Whom to look for", "A fact to be forgotten.", "TEXT")] = None,
    out: Annotated[
        Path, _option("Results", "The reports' folder. Default: afterdelete-report.", "DIR")
    ] = Path("afterdelete-report"),
    reveal: Annotated[Path | None, _option("Results", "Also write unmasked locations here.", "FILE")] = None,
    strict: Annotated[bool, _option("Results", "Fail on matches to review too.", None, "--strict")] = False,
    max_time: MaxTime = None,
    workers: Annotated[int | None, _option("How to run", "Processes. Default: one per core.", "N")] = None,
) -> int:
    """Search the stores for deleted people, and write a verdict per layer."""
    from rich.console import Console

    from afterdelete.auditor.audit import Audit
    from afterdelete.auditor.progress import progress
    from afterdelete.auditor.requests import Request
    from afterdelete.auditor.subjects import load_subjects
    from afterdelete.reports.terminal import print_report, say

    if bool(requests) == any((email, name, phone, id, text)):
        raise InputError(
            "Say whom to look for: either --requests FILE, or --email, --name, --phone, --id, --text."
        )
    person = Request(email=email or (), name=name or (), phone=phone or (), id=id or (), text=text or ())
    audit = Audit(
        _config(config, store, only), load_subjects(requests or person), _seconds(max_time), strict, workers
    )
    with progress(Console(stderr=True)) as watch:
        report = audit.run(out, reveal, watch)
    console = Console(width=None if sys.stdout.isatty() else 120)
    print_report(console, report)
    say(console, f"Report: {audit.masker.label(str(out / 'report.html'))}")
    return report.exit_code


@app.command(rich_help_panel="Get started")
def demo(
    out: Annotated[Path, typer.Option(help="A folder for its stores and reports.", metavar="DIR")] = Path(
        "afterdelete-demo"
    ),
) -> int:
    """Watch an audit fail, then pass, on an invented company. Needs no network."""
    from afterdelete.auditor.demo import run_demo

    return run_demo(out)


@app.command(rich_help_panel="Get started")
def init(
    store: StoreUrls = None,
    out: Annotated[
        Path, typer.Option("--out", "--config", help="The file to write.", metavar="FILE")
    ] = _DEFAULT_CONFIG,
) -> int:
    """Write a commented config, with id_fields proposed from foreign keys."""
    from afterdelete.auditor.starter_config import write_starter
    from afterdelete.reports.terminal import inert

    notes = write_starter(out, store or [])
    check = "afterdelete doctor" + (f" --config {out}" if out != _DEFAULT_CONFIG else "")
    print(f"Wrote {out}.", *map(inert, notes), f"Check it with: {check}", sep="\n")
    return 0


@app.command(rich_help_panel="Get started")
def doctor(
    config: ConfigFile = None,
    store: StoreUrls = None,
    only: Only = None,
    requests: Annotated[
        Path | None, _option("Whom to look for", "Check this file too, and mask its identifiers.", "FILE")
    ] = None,
    max_time: MaxTime = None,
) -> int:
    """Check that each store can be reached and read in full, and how big it is."""
    from rich.console import Console

    from afterdelete.auditor.audit import Audit
    from afterdelete.auditor.doctor import print_diagnosis
    from afterdelete.auditor.progress import progress
    from afterdelete.auditor.subjects import Subjects, load_subjects

    subjects = load_subjects(requests) if requests else Subjects()
    audit = Audit(_config(config, store, only), subjects, _seconds(max_time), probing=True)
    errors = Console(stderr=True)
    with progress(errors) as watch:
        report = audit.run(None, watch=watch if errors.is_terminal else lambda runs: None)
    print_diagnosis(Console(), audit, report)
    return INCOMPLETE if any(gap.accepted is None for gap in report.gaps) else 0


def _config(file: Path | None, urls: list[str] | None, only: list[str] | None) -> "Config":
    from afterdelete.auditor.config import load_config, parse_config
    from afterdelete.auditor.store_urls import store_tables

    if urls and file:
        raise InputError("Give either --config or --store, not both.")
    if urls:
        return parse_config(
            {"stores": store_tables(urls)}, "--store", Path.cwd(), "\n".join(urls), only or []
        )
    if file is None and not _DEFAULT_CONFIG.exists():
        raise InputError(
            "There is no afterdelete.toml here. Give --config or --store, or run `afterdelete init`."
        )
    return load_config(file or _DEFAULT_CONFIG, only or [])


def _seconds(text: str | None) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smh]?)", text.strip())
    if not found or not float(found[1]):
        raise InputError("--max-time takes seconds, or a time such as 90s, 10m or 2h, above zero.")
    return float(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1)


def _usage(error: typer.TyperException) -> str:
    """The parser quotes what it did not understand, which is often half of an unquoted name."""
    message = error.format_message()
    if "extra argument" in message:
        return "There is an argument too many. Put quotes around a value that has spaces."
    if message.startswith("No such command") and not re.match(r"No such command '[a-z]+'", message):
        return "There is no such command."
    if message.startswith("No such option") and not re.match(
        r"No such option:? '?--?[a-z-]+'?\.?( |$)", message
    ):
        return "There is no such option."
    return re.sub(r": '.*' is not", ": this is not", message)


def _exit(code: int, message: str) -> NoReturn:
    message = re.sub(r"[^\s/'\"]+@[^\s/'\":]+", "‹email›", message)  # In a path, or a store's name.
    print("afterdelete:", re.sub(r"[\0-\x1f\x7f]|#(?=#)", " ", message), file=sys.stderr)
    sys.exit(code)


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", dict)(errors="replace")
    try:
        code = app(sys.argv[1:] or ["--help"], prog_name="afterdelete", standalone_mode=False)
    except typer.TyperException as error:
        _exit(USAGE_ERROR, f"{_usage(error)} See: afterdelete --help")
    except InputError as error:
        _exit(USAGE_ERROR, str(error))
    except (KeyboardInterrupt, typer.Abort):
        code = 130
    except OSError as error:
        _exit(INCOMPLETE, f"The system reported: {error.strerror}. Do not rely on a report from this run.")
    except Exception as error:
        # No message and no variables: either may hold an identifier.
        frames = traceback.extract_tb(error.__traceback__)[-3:]
        trail = ", ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
        _exit(INCOMPLETE, f"Internal error: {type(error).__name__} at {trail}. Please report this.")
    if code == 130:  # Typer's answer to Ctrl-C.
        _exit(INCOMPLETE, "Interrupted before anything was read.")
    sys.exit(code if sys.argv[1:] else USAGE_ERROR)
