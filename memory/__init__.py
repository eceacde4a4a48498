"""An agent memory that can forget, and proves it. These names are the public API."""

try:
    from afterdelete.memory.embedding import LocalEmbedder
    from afterdelete.memory.errors import EmbedderChanged, Forgotten, Refused, StoreError
    from afterdelete.memory.history import History
    from afterdelete.memory.instructions import Intent
    from afterdelete.memory.planning import Plan
    from afterdelete.memory.policy import Policy
    from afterdelete.memory.receipts import Receipt
    from afterdelete.memory.records import LogEntry, Recalled, Record
    from afterdelete.memory.store import Memory
    from afterdelete.memory.user import User
    from afterdelete.memory.web import router
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'afterdelete.memory needs {error.name}. In the checkout, run: pip install ".[memory]"'
    ) from error

__all__ = [
    "EmbedderChanged",
    "Forgotten",
    "History",
    "Intent",
    "LocalEmbedder",
    "LogEntry",
    "Memory",
    "Plan",
    "Policy",
    "Recalled",
    "Receipt",
    "Record",
    "Refused",
    "StoreError",
    "User",
    "router",
]
