"""Migrates a folder of format 1, which kept its vectors in Chroma and could hold half-forgotten records."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from afterdelete.memory.access import SYSTEM
from afterdelete.memory.change import Change
from afterdelete.memory.embedding import Floats
from afterdelete.memory.schema import BOTH, records, settings

CHROMA, _COLLECTION = "chroma", "afterdelete-memory"
#: What a crash in a compaction has left.
_COPIES = ("chroma.new", "chroma.old", ".afterdelete-scrub-*")


def upgrade(change: Change) -> None:
    """The rows. Their vectors follow in further transactions."""
    for table in BOTH:
        hidden = table.delete().where(table.c.state == "forgotten").returning(table.c.id)
        change.log("DELETE", SYSTEM, "forget resumed", change.db.scalars(hidden).all())
    change.db.execute(records.update().where(records.c.state == "superseded").values(resumes="active"))
    change.db.execute(settings.delete().where(settings.c.name.in_(["was_closed", "vectors_are_scrubbed"])))
    change.set(model="of format 1", must_embed=True)
    change.request_compaction()


@contextmanager
def old_vectors(folder: Path) -> Iterator[Callable[[Sequence[str]], dict[str, Floats]]]:
    """By key. Chroma only saves time: whatever it cannot give, for any reason, is embedded again."""
    collection = None

    def of(keys: Sequence[str]) -> dict[str, Floats]:
        with suppress(Exception):
            if collection:
                page = collection.get(list(keys), include=["embeddings"])
                return dict(zip(page["ids"], page["embeddings"], strict=True))
        return {}

    with ExitStack() as stack:
        with suppress(Exception):
            if (folder / CHROMA).exists():
                import chromadb

                client = chromadb.PersistentClient(
                    folder / CHROMA, chromadb.Settings(anonymized_telemetry=False)
                )
                stack.callback(client.close)
                collection = client.get_collection(_COLLECTION, embedding_function=None)
        yield of


def remove_chroma(folder: Path) -> None:
    """It loses its name first, so that a crash leaves no half of it to be opened."""
    for _ in range(2):
        for copy in [copy for pattern in _COPIES for copy in folder.glob(pattern)]:
            shutil.rmtree(copy)
        with suppress(FileNotFoundError):
            (folder / CHROMA).rename(folder / "chroma.old")
