"""The command line. Each command imports what it needs, so that --help is quick."""

import atexit
import gc
import os
import re
import sys
import traceback
from pathlib import Path
from typing import Annotated, NamedTuple, NoReturn

import typer

from afterdelete.auditor.base.errors import InputError, StateError
from afterdelete.auditor.cli import (
    check,
    drill,
    evidence,
    first_steps,
    paperwork,
    register,
    remedy,
    scan,
    scrub,
    snapshot,
)
from afterdelete.auditor.cli.options import INCOMPLETE, USAGE_ERROR, complain

app = typer.Typer(
    help="Check that a deleted person is gone from vector stores, databases and backups.",
    epilog="Exit codes: 0 pass, 1 data found, 2 wrong input, 3 incomplete.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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


app.command(rich_help_panel="Audit")(scan.scan)
app.command(rich_help_panel="Audit")(snapshot.snapshot)
app.command(rich_help_panel="Audit")(drill.drill)
app.command(rich_help_panel="Audit")(check.check)
app.command(rich_help_panel="From red to green")(remedy.remedy)
app.command(rich_help_panel="From red to green")(scrub.scrub)
app.command(rich_help_panel="From red to green")(paperwork.dismiss)
app.command(rich_help_panel="From red to green")(paperwork.accept)
app.command(rich_help_panel="Evidence")(evidence.report)
app.command(rich_help_panel="Evidence")(evidence.keygen)
app.command(rich_help_panel="Evidence")(evidence.verify)
app.command(rich_help_panel="Get started")(first_steps.demo)
app.command(rich_help_panel="Get started")(first_steps.init)
app.command(rich_help_panel="Get started")(first_steps.doctor)
app.command("remnants-sql", rich_help_panel="Get started")(first_steps.remnants_sql)
app.add_typer(register.app, name="register", rich_help_panel="Audit")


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


class Ending(NamedTuple):
    code: int
    #: Why the command did not run to its end.
    message: str = ""
    cause: Exception | None = None


def run(arguments: list[str]) -> Ending:
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", dict)(errors="replace")
    try:
        code = app(arguments or ["--help"], prog_name="afterdelete", standalone_mode=False)
    except typer.TyperException as error:
        return Ending(USAGE_ERROR, f"{_usage(error)} See: afterdelete --help")
    except InputError as error:
        return Ending(USAGE_ERROR, str(error), error)
    except StateError as error:
        return Ending(INCOMPLETE, str(error))
    except (KeyboardInterrupt, typer.Abort):
        code = 130
    except OSError as error:
        return Ending(
            INCOMPLETE, f"The system reported: {error.strerror}. Do not rely on a report from this run."
        )
    except Exception as error:
        # No message and no variables: either may hold an identifier.
        frames = traceback.extract_tb(error.__traceback__)[-3:]
        trail = ", ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
        return Ending(INCOMPLETE, f"Internal error: {type(error).__name__} at {trail}. Please report this.")
    if code == 130:  # Typer's answer to Ctrl-C.
        return Ending(INCOMPLETE, "Interrupted before anything was read.")
    return Ending(code if arguments else USAGE_ERROR)


def main() -> NoReturn:
    gc.set_threshold(500_000)  # A large batch makes millions of objects, and next to no garbage.
    # Else pydantic reads every installed package's entry points, and shows the config to any plug-in.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    ending = run(sys.argv[1:])
    if ending.message:
        complain(ending.message)
    atexit.register(gc.freeze)  # Else Python goes through all objects once more.
    sys.exit(ending.code)
