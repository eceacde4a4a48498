"""Writes a commented config to start from, with `id_fields` proposed from the schema."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.cli.diagnosis import probed
from afterdelete.auditor.cli.id_proposals import IdProposal, propose_ids
from afterdelete.auditor.config.file import read_config
from afterdelete.auditor.config.secrets import secrets_in
from afterdelete.auditor.config.store_urls import store_tables
from afterdelete.auditor.requests.subjects import Subjects
from afterdelete.connectors import Traits, registry
from afterdelete.reports.drafts import write_atomically

_HEAD = """\
# The stores that afterdelete reads. Paths are relative to this file, and ${NAME} is taken from the
# environment. `afterdelete doctor` checks that each store can be read in full.

# The country of phone numbers that are typed without a country code.
# phone_region = "GB"

# Printed on every page, and in the draft replies.
# controller = { name = "Example Shop Ltd", contact = "privacy@shop.example" }
"""


def write_starter(path: Path, urls: Sequence[str]) -> list[str]:
    """Returns what the user should know."""
    if path.exists():
        raise InputError(f"{path} exists already. Move it away, or choose another name with --out.")
    tables = store_tables(urls)
    with_fields = {name: table for name, table in tables.items() if _traits(table).has_fields}
    proposals, notes = _proposals(with_fields)
    sections = [_HEAD]
    for name, typed in (tables or _examples()).items():
        table = _relative_to(path.absolute().parent, typed) if tables else typed
        if secrets_in(table) - secrets_in({}):
            variable = f"{name.upper()}_URL"
            table = {**table, "url": f"${{{variable}}}"}
            notes.append(
                f"The URL of {name} holds a password, so it was not written. Export it as {variable}."
            )
        sections.append(_section(name, table, proposals.get(name, IdProposal())))
    try:
        write_atomically(path, "\n".join(sections))
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}).") from None
    return notes if tables else ["Its stores are examples: replace them with yours."]


def _traits(table: Mapping[str, str]) -> Traits:
    return registry.load(table["kind"]).traits


def _examples() -> dict[str, dict[str, str]]:
    examples = ((kind, connector.traits.example) for kind, connector in registry.installed())
    return {example[0]: {"kind": kind, **example[1]} for kind, example in examples if example}


def _proposals(tables: Mapping[str, Mapping[str, str]]) -> tuple[dict[str, IdProposal], list[str]]:
    if not tables:
        return {}, []
    readout, report = probed(read_config({"stores": tables}), Subjects(), max_time=60)
    unlisted = [run.name for run in readout.runs if not run.tables]
    notes = [
        f"No id_fields could be proposed for {g.store}: {g.detail}"
        for g in report.gaps
        if g.store in unlisted
    ]
    return {run.name: propose_ids(run.tables.values()) for run in readout.runs}, notes


def _relative_to(folder: Path, table: Mapping[str, str]) -> Mapping[str, str]:
    """A path was typed relative to the working folder, and is read relative to the config."""

    def moved(path: str) -> str:
        return path if os.path.isabs(path) or "${" in path else os.path.relpath(path, folder)

    if "path" in table:
        return {**table, "path": moved(table["path"])}
    if table.get("url", "").startswith("sqlite:///"):
        return {**table, "url": "sqlite:///" + moved(table["url"].removeprefix("sqlite:///"))}
    return table


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _listed(field: str) -> str:
    return f"    {_quoted(field.replace('${', '$${'))},"


def _section(name: str, table: Mapping[str, str], proposal: IdProposal) -> str:
    lines = [f"[stores.{name}]", *(f"{key} = {_quoted(value)}" for key, value in table.items())]
    if proposal.linked:
        lines += [
            "# Where people's ids live. A short id fails the audit here, and is skipped elsewhere.",
            "id_fields = [",
            *map(_listed, proposal.linked),
        ]
        if proposal.named:
            lines += ["    # These have no foreign key. Move any that holds other ids to `not_id_fields`."]
        lines += [*map(_listed, proposal.named), "]"]
        if proposal.other_tables:
            others = ", ".join(map(_quoted, proposal.other_tables))
            lines += [f"# These tables may hold people too, under ids of their own: {others}"]
    elif _traits(table).has_fields:
        lines += ["# Where people's ids live. Without it, a short id can only ask for review."]
        lines += ['# id_fields = ["users.id", "*.user_id"]']
    return "\n".join([*lines, *(f"# {hint}" for hint in _traits(table).hints)]) + "\n"
