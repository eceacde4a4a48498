"""Turns stores into units of work, and units into records and gaps. These names are public."""

from afterdelete.connectors.batches import (
    Advice,
    Batch,
    Depth,
    Gap,
    Lifetime,
    Limit,
    Location,
    Name,
    Reason,
    Stream,
    Table,
    Unreadable,
)
from afterdelete.connectors.changes import Action, Change, Script
from afterdelete.connectors.documents import Document, as_tables
from afterdelete.connectors.interface import (
    ConfigPath,
    Connector,
    Context,
    Options,
    Planned,
    Reach,
    Scanned,
    Traits,
    Unit,
)

__all__ = [
    "Action",
    "Advice",
    "Batch",
    "Change",
    "ConfigPath",
    "Connector",
    "Context",
    "Depth",
    "Document",
    "Gap",
    "Lifetime",
    "Limit",
    "Location",
    "Name",
    "Options",
    "Planned",
    "Reach",
    "Reason",
    "Scanned",
    "Script",
    "Stream",
    "Table",
    "Traits",
    "Unit",
    "Unreadable",
    "as_tables",
]
