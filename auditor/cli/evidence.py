"""The commands for evidence that exists already: `report`, `keygen` and `verify`."""

from pathlib import Path
from typing import Annotated

import typer

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.cli import options as o
from afterdelete.auditor.cli.options import option

_Stored = Annotated[
    Path, typer.Argument(help="A report.json, or its folder.", metavar="REPORT", show_default=False)
]


def report(
    stored: _Stored,
    out: Annotated[
        Path | None, option(None, "The folder to write. Default: the report's own.", "DIR")
    ] = None,
) -> int:
    """Render a stored report.json again, without reading any store."""
    from afterdelete.auditor.config.output_paths import make_folder
    from afterdelete.auditor.evidence.stored_reports import json_file, load_report
    from afterdelete.reports.writing import write_report

    evidence, content = load_report(stored)
    out = out or json_file(stored).parent
    if _signed_folder(out):
        raise InputError(
            "That folder is or lies in a signed one, whose signature would break. Give another with --out."
        )
    if (other := out / "report.json").is_file() and other.read_bytes() != content:
        raise InputError("That folder holds another report, which would be lost. Give another with --out.")
    make_folder("--out", out)
    write_report(evidence, out, stored=content)
    o.show(evidence, str(out / "report.html"))
    return 0


def keygen(
    out: Annotated[Path, option(None, "The private key's file. Default: afterdelete.key.", "FILE")] = Path(
        "afterdelete.key"
    ),
) -> int:
    """Make a key pair for signing reports."""
    from afterdelete.auditor.evidence.signing_keys import make_pair

    public = make_pair(out)
    print(f"Private key: {out}. Keep it secret, and sign with: afterdelete scan --sign {out}")
    print(f"Public key: {public}. Give it to whoever will run: afterdelete verify REPORT --key {public}")
    return 0


def verify(
    stored: _Stored,
    key: Annotated[Path, option(None, "The signer's public key, obtained apart from the report.", "FILE")],
) -> int:
    """Check that a report's folder is as it was signed. Exits 0 if it is, and 1 if not."""
    from afterdelete.auditor.evidence.signing_keys import public_key
    from afterdelete.reports import signing
    from afterdelete.reports.terminal import say
    from afterdelete.reports.vocabulary import counted

    folder = (_signed_folder(stored) or stored.parent) if stored.is_file() else stored
    if not folder.is_dir():
        raise InputError(f"{stored}: there is no such folder.")
    if key.resolve().is_relative_to(folder.resolve()):
        raise InputError(
            "The key lies in the report's folder, where whoever changed the report could have put it."
        )
    result, console = signing.verify(folder, public_key(key)), o.console()
    for problem in result.problems:
        say(console, problem)
    if result.problems:
        say(console, "Not verified. Do not rely on this report.", "bold red")
        return 1
    verdict, time = result.summary.get("verdict"), result.summary.get("started_at")
    say(console, f"Verified: {counted(result.files, 'file')} as signed. Audit of {time}: {verdict}.")
    return 0


def _signed_folder(path: Path) -> Path | None:
    from afterdelete.reports.file_names import ENVELOPE

    return next(
        (folder for folder in (path.resolve(), *path.resolve().parents) if (folder / ENVELOPE).exists()), None
    )
