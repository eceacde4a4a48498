"""Writes a commented config to start from, with `id_fields` proposed from foreign keys."""

import glob
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.cli.diagnosis import probed
from afterdelete.auditor.config.file import read_config
from afterdelete.auditor.config.secrets import secrets_in
from afterdelete.auditor.config.store_urls import store_tables
from afterdelete.auditor.requests.subjects import Subjects
from afterdelete.connectors import Unit
from afterdelete.reports.writing import write_atomically

_PEOPLE = re.compile(
    r"(^|[._])(user|customer|client|member|person|people|account|contact|patient|employee|subscriber)s?$",
    re.IGNORECASE,
)
_HEAD = """\
# The stores that afterdelete reads. Paths are relative to this file, and ${NAME} is taken from the
# environment. `afterdelete doctor` checks that each store can be read in full.

# The country of phone numbers that are typed without a country code.
# phone_region = "GB"

# Printed on every page, and in the draft replies.
# controller = { name = "Example Shop Ltd", contact = "privacy@shop.example" }
"""
_EXAMPLES = {
    "memory": {"kind": "chroma", "path": "chroma/"},
    "app": {"kind": "sql", "url": "${DATABASE_URL}"},
    "backups": {"kind": "s3", "url": "s3://my-backups/db/"},
    "logs": {"kind": "files", "path": "logs/"},
}
_HINTS = {
    "chroma": [
        "A server takes `url` in place of `path`. It cannot list its tenants, so declare them:",
        'tenants = ["default_tenant"]',
        'headers = { Authorization = "Bearer ${CHROMA_TOKEN}" }',
    ],
    "sql": [
        'exclude = ["schema_migrations", "users.avatar"]',
        "max_connections = 2",
        "max_mb_per_second = 50",
    ],
    "s3": [
        "Credentials come from the usual AWS variables, profile or role.",
        'endpoint_url = "http://127.0.0.1:9000"',
        'id_paths = ["avatars/{id}.*"]',
        "How long backups are kept, if no lifecycle rule says so:",
        'retention = "35d"',
    ],
    "files": ['exclude = ["*.lock"]'],
}


def propose_id_fields(tables: Iterable[Unit]) -> list[str]:
    """The key of each table of people, and every column that refers to one."""
    by_name = {unit.location.place.lower(): unit for unit in tables}

    def holds_people(name: str) -> bool:
        columns = by_name[name.lower()].columns if name.lower() in by_name else ()
        return bool(_PEOPLE.search(name)) or any(c.lower() in ("email", "email_address") for c in columns)

    fields = set()
    for unit in by_name.values():
        if _PEOPLE.search(unit.location.place) and "id" in unit.columns:
            fields.add(f"{unit.location.place}.id")
        for column, table, target in unit.foreign_keys:
            if holds_people(table):
                fields |= {f"{unit.location.place}.{column}", f"{table}.{target}"}
    return sorted(map(glob.escape, fields))


def write_starter(path: Path, urls: Sequence[str]) -> list[str]:
    """Returns what the user should know."""
    if path.exists():
        raise InputError(f"{path} exists already. Move it away, or choose another name with --out.")
    tables = store_tables(urls)
    proposals, notes = _proposals({name: table for name, table in tables.items() if table["kind"] == "sql"})
    sections = [_HEAD]
    for name, typed in (tables or _EXAMPLES).items():
        table = _relative_to(path.absolute().parent, typed) if tables else typed
        if secrets_in(table) - secrets_in({}):
            variable = f"{name.upper()}_URL"
            table = {**table, "url": f"${{{variable}}}"}
            notes.append(
                f"The URL of {name} holds a password, so it was not written. Export it as {variable}."
            )
        sections.append(_section(name, table, proposals.get(name, [])))
    try:
        write_atomically(path, "\n".join(sections))
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}).") from None
    return notes if tables else ["Its stores are examples: replace them with yours."]


def _proposals(tables: Mapping[str, Mapping[str, str]]) -> tuple[dict[str, list[str]], list[str]]:
    if not tables:
        return {}, []
    readout, report = probed(read_config({"stores": tables}), Subjects(), max_time=60)
    unlisted = [run.name for run in readout.runs if not run.tables]
    notes = [
        f"No id_fields could be proposed for {g.store}: {g.detail}"
        for g in report.gaps
        if g.store in unlisted
    ]
    return {run.name: propose_id_fields(run.tables.values()) for run in readout.runs}, notes


def _relative_to(folder: Path, table: Mapping[str, str]) -> Mapping[str, str]:
    """A path was typed relative to the working folder, and is read relative to the config."""

    def moved(path: str) -> str:
        return path if os.path.isabs(path) or "${" in path else os.path.relpath(path, folder)

    if "path" in table:
        return {**table, "path": moved(table["path"])}
    if table["url"].startswith("sqlite:///"):
        return {**table, "url": "sqlite:///" + moved(table["url"].removeprefix("sqlite:///"))}
    return table


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _section(name: str, table: Mapping[str, str], id_fields: Sequence[str]) -> str:
    lines = [f"[stores.{name}]", *(f"{key} = {_quoted(value)}" for key, value in table.items())]
    if id_fields:
        lines += [
            "# Where people's ids live, proposed from the foreign keys. A short id fails the audit here and",
            "# is skipped elsewhere, so add the columns that hold one without a foreign key.",
            "id_fields = [",
            *(f"    {_quoted(field.replace('${', '$${'))}," for field in id_fields),
            "]",
        ]
    elif table["kind"] == "sql":
        lines += ["# Where people's ids live. Without it, a short id can only ask for review."]
        lines += ['# id_fields = ["users.id", "*.user_id"]']
    return "\n".join([*lines, *(f"# {hint}" for hint in _HINTS[table["kind"]])]) + "\n"
