"""`afterdelete register` and its commands."""

from collections import Counter
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from afterdelete.auditor.base.clock import today
from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.cli import options as o
from afterdelete.auditor.cli.options import option
from afterdelete.auditor.cli.snapshot import for_register

if TYPE_CHECKING:
    from afterdelete.auditor.config.file import Config
    from afterdelete.auditor.register.entries import RegisterContents, RegisterEntry

app = typer.Typer(
    help="Keep erased people, encrypted with AFTERDELETE_KEY, so that scans can look for them again."
)

_KEPT_DAYS = 730
_MOST_LINES = 20
_Id = Annotated[str, typer.Argument(help="The request's id.", metavar="REQUEST", show_default=False)]
_On = Annotated[str, option(None, "The day. Default: today.", "DATE")]
_State = Annotated[
    str | None, option(None, "A folder, or s3://bucket/prefix. Default: afterdelete-state.", "PLACE")
]
_Config = Annotated[
    Path | None, option(None, "For its `requests` and `controller`. Default: afterdelete.toml.", "FILE")
]
_KeepUntil = Annotated[str | None, option(None, "The last day on which the person is kept.", "DATE")]


@app.command()
def add(
    context: typer.Context,
    requests: o.RequestsFile = None,
    email: o.Emails = None,
    name: o.Names = None,
    phone: o.Phones = None,
    id: o.Ids = None,
    text: o.Texts = None,
    username: o.Usernames = None,
    ip: o.Ips = None,
    iban: o.Ibans = None,
    address: o.Addresses = None,
    request_id: o.RequestId = "",
    received: o.Received = None,
    erased: o.Erased = None,
    keep_until: _KeepUntil = None,
    snapshot: Annotated[
        bool, option(None, "Read the config's stores for those who are not erased yet. Default: yes.")
    ] = True,
    config: Annotated[Path | None, option(None, "Default: afterdelete.toml.", "FILE")] = None,
    state: _State = None,
    max_time: o.MaxTime = None,
    workers: o.Workers = None,
) -> int:
    """Add requests, or complete those that are there. New ones are kept for two years by default."""
    from afterdelete.auditor.config.file import load_settings
    from afterdelete.auditor.matching.masker import Masker
    from afterdelete.auditor.matching.matcher import Matcher
    from afterdelete.auditor.register import edits
    from afterdelete.auditor.register.file import Register
    from afterdelete.auditor.requests.subjects import load_subjects
    from afterdelete.reports.terminal import say

    person = o.person_of(context.params)
    if bool(requests) == bool(person):
        raise InputError(
            "Say whom to add: either --requests FILE, or --email, --name, --phone, --id and the like."
        )
    register = Register.at(state, o.complain)
    last_day = _keep_until(keep_until) or today() + timedelta(_KEPT_DAYS)
    layout, _ = load_settings(config := config or _default_config())
    seconds = o.seconds_of("--max-time", max_time)
    if not isinstance(stores := _stores_if_known(config), str):
        register.state.keep_out_of(stores)
    subjects = load_subjects(person or requests or (), layout)
    masker = Masker(Matcher(subjects.identifiers))
    each = [
        subject if subject.request_id == public else subject._replace(request_id="")
        for subject, public in zip(subjects.each, subjects.public_ids(masker), strict=True)
    ]
    outcomes = register.edit(lambda contents: edits.add(contents, each, last_day), create=True)
    console = o.console()
    for subject, (known_as, outcome) in zip(each, outcomes, strict=True):
        # The only place where a row that had no usable id is tied to its new one.
        if len(each) <= _MOST_LINES or not subject.request_id or outcome == "expired":
            say(console, f"{outcome}: {known_as}" + f" (row {subject.row})" * bool(requests))
    for entry in subjects.left_out:
        say(console, f"left out: {entry.where} ({entry.reason})")
    for line in [
        *(f"ignored column: {masker.name(title)}" for title in subjects.ignored_columns),
        *subjects.assumptions,
    ]:
        say(console, line)
    counts = ", ".join(
        f"{count:,} {outcome}" for outcome, count in Counter(outcome for _, outcome in outcomes).items()
    )
    say(console, f"Register: {counts}. Check them with: afterdelete scan --register")
    ids = {known_as for known_as, _ in outcomes}
    return for_register(register, ids, stores, seconds, workers) if snapshot else 0


@app.command("list")
def list_(config: _Config = None, state: _State = None) -> int:
    """Show each request's stage, dates and last verdict, and no identifier."""
    from afterdelete.auditor.config.file import load_settings
    from afterdelete.auditor.register.file import Register
    from afterdelete.auditor.register.listing import print_register

    print_register(
        o.console(), Register.at(state, o.complain), load_settings(config or _default_config())[1].regime
    )
    return 0


@app.command()
def erased(request: _Id, on: _On = "today", state: _State = None) -> int:
    """Record the erasure. Backups from before it can then count as expiring."""
    from afterdelete.auditor.register.edits import mark_erased

    day = o.day_of("--on", on) or today()
    return _edit(state, request, lambda entry: mark_erased(entry, day))


@app.command()
def returned(request: _Id, on: _On = "today", state: _State = None) -> int:
    """Record that the person signed up again. Their old id and older backups stay watched."""
    from afterdelete.auditor.register.edits import mark_returned

    day = o.day_of("--on", on) or today()
    return _edit(state, request, lambda entry: mark_returned(entry, day))


@app.command()
def update(
    request: _Id,
    received: Annotated[str | None, option(None, "The day on which the request arrived.", "DATE")] = None,
    regime: Annotated[str | None, option(None, "gdpr or ccpa.", "LAW")] = None,
    extension: Annotated[bool | None, option(None, "Whether the deadline was extended.")] = None,
    not_returned: Annotated[bool, option(None, "Take back `returned`.", None, "--not-returned")] = False,
    keep_until: _KeepUntil = None,
    state: _State = None,
) -> int:
    """Correct a request's dates, regime or extension."""
    from afterdelete.auditor.register.edits import check_dates

    if regime and regime.lower() not in ("gdpr", "ccpa"):
        raise InputError("--regime takes gdpr or ccpa.")
    given = {
        "received": o.day_of("--received", received),
        "regime": regime and regime.lower(),
        "extension": extension,
        "keep_until": _keep_until(keep_until),
    }
    changes = {key: value for key, value in given.items() if value is not None}
    if not (changes or not_returned):
        raise InputError("Say what to change. See: afterdelete register update --help")

    def change(entry: "RegisterEntry") -> None:
        for key, value in changes.items():
            setattr(entry, key, value)
        entry.returned = None if not_returned else entry.returned
        check_dates(entry)

    return _edit(state, request, change)


@app.command()
def remove(request: _Id, state: _State = None) -> int:
    """Drop a request now. No scan will look for the person again."""
    from afterdelete.auditor.register.edits import find
    from afterdelete.auditor.register.file import Register

    register = Register.at(state, o.complain)
    find(register.read(), request, expired_too=True)
    register.edit(
        lambda contents: setattr(contents, "entries", [e for e in contents.entries if e.id != request])
    )
    print("Removed.")
    return 0


@app.command()
def history(
    restart: Annotated[
        bool, option(None, "Set a broken history aside, and begin a new one.", None, "--restart")
    ] = False,
    state: _State = None,
) -> int:
    """Check the history's chain, and show its runs."""
    from afterdelete.auditor.register.file import Register
    from afterdelete.auditor.register.listing import print_history

    register = Register.at(state, o.complain)
    if restart:
        print(f"The broken history is now {register.restart_history()}. The next scan begins a new one.")
    else:
        print_history(o.console(), register)
    return 0


def _edit(state: str | None, request: str, change: "Callable[[RegisterEntry], None]") -> int:
    from afterdelete.auditor.register.edits import find
    from afterdelete.auditor.register.file import Register
    from afterdelete.reports.terminal import say

    register = Register.at(state, o.complain)

    def action(contents: "RegisterContents") -> "RegisterEntry":
        change(entry := find(contents, request))
        return entry

    entry = register.edit(action)
    dates = (f"{word} {day}" for word in ("received", "erased", "returned") if (day := getattr(entry, word)))
    say(o.console(), f"{entry.id}: {', '.join([*dates, f'kept until {entry.keep_until}'])}.")
    return 0


def _default_config() -> Path | None:
    return o.DEFAULT_CONFIG if o.DEFAULT_CONFIG.exists() else None


def _stores_if_known(path: Path | None) -> "Config | str":
    """Or why not. Adding needs none of the stores' variables, and the scan checks --state too."""
    try:
        return o.config_of(path) if path else "There is no afterdelete.toml here, and no --config."
    except InputError as error:
        return str(error)


def _keep_until(text: str | None) -> date | None:
    day = o.day_of("--keep-until", text)
    if day and day < today():
        raise InputError(
            "--keep-until is in the past. To drop someone now, use `afterdelete register remove`."
        )
    return day
