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
from afterdelete.connectors.interface import ConfigPath, Connector, Context, Options, Planned, Reach, Unit

__all__ = [
    "Advice",
    "Batch",
    "ConfigPath",
    "Connector",
    "Context",
    "Depth",
    "Gap",
    "Lifetime",
    "Limit",
    "Location",
    "Name",
    "Options",
    "Planned",
    "Reach",
    "Reason",
    "Stream",
    "Table",
    "Unit",
    "Unreadable",
]
