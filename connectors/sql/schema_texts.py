"""The texts in a server's catalogue: names, comments, settings and definitions, and how to change each."""

import re
from dataclasses import replace

from afterdelete.connectors.batches import Advice, Location, Salvage, Table, as_cells

NEW_NAME = "‹a new name›"
#: Stands for the audit's user name, which is half of a credential.
OWN_LOGIN = "‹the audit's login›"
OWN_LOGIN_LIMIT = "The name of the audit's own login was not searched."

_KEPT = r"""'[^']*'|"[^"]*"|--.*|\#.*|/\*(?s:.*?)\*/|(?i:id[`"]? *(?:=|<>|!=|IN \(|= ANY \(ARRAY\[)[\d, ]+)"""
#: A short number that is no part of a word, a phone number or a street address.
_ALONE = r"(?<![\w@+.-])(?<!\d[ )])(?<!\d\) )\d{1,6}(?![\w@-]|[ .)]{1,2}\d| [A-Z][a-z])"
_SIZE = re.compile(f"({_KEPT})|{_ALONE}")


def schema_text(place: str, aspect: str, text: str, advice: Advice, is_shared: bool = False) -> Table:
    """`is_shared`: it is the whole server's, and nothing ties it to the audited database."""
    location = Location(place, advice=advice)
    return Table(location, [aspect], [as_cells([text])], salvage=Salvage(may_be_foreign=is_shared))


def without_sizes(code: str) -> str:
    """The 20 of `varchar(20)` and the 1 of `LIMIT 1` are nobody's id. Strings, remarks and `id = 7` stay."""
    return _SIZE.sub(lambda found: found[1] or "", code)


def comment_removal(step: str, warning: str = "") -> Advice:
    remedy = "Remove the comment, or write it again without the person."
    return Advice("A comment in the schema.", remedy, (step,), warning, is_routine=True)


def renaming(kind: str, *steps: str) -> Advice:
    return Advice(
        f"The name of this {kind}.",
        f"Rename the {kind}, or drop it if it served only the person.",
        steps,
        "Whatever refers to it by name has to be changed too.",
    )


def login_renaming(kind: str, *steps: str) -> Advice:
    warning = "Whoever logs in under the old name is locked out."
    return replace(renaming(kind, *steps), warning=warning)


def redefinition(kind: str, *steps: str) -> Advice:
    remedy = f"Define the {kind} again without the person, or drop it. Change the migration that made it too."
    return Advice(f"A value that is written into this {kind}.", remedy, steps)
