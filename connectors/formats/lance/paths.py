"""Lance's files have no mark at their start, so they go by their places in the table's folder."""

from afterdelete.connectors.patterns import regex

DATA = regex(r"data/[^/]+\.lance")
DELETIONS = regex(r"_deletions/\d+-\d+-\d+\.(?:arrow|bin)")
MANIFEST = regex(r"_versions/(\d+)\.manifest")
LOG = regex(r"_versions/d?\d+\.manifest(?:-[\w-]+)?|_transactions/[\w-]+\.txn|_latest\.manifest")
INDEX = regex(r"_indices/([\w-]+)/[^/]+\.(?:lance|idx)")
#: The names that Lance makes up for its files, and its settings, types and versions.
OWN_WORDS = regex(
    r"(?:data/)?[0-9a-f-]{32,50}\.lance|(?:_indices/[\w-]+/)?(?:part_\d+_[a-z]+\.lance|[a-z_]+\.(?:lance|idx))"
    r"|(?:_[a-z]+/)?d?\d+(?:-[0-9a-f-]+)?\.(?:manifest|txn|arrow|bin)"
    r"|lance[\w.:-]*: [\w.-]*|(?:fixed_size_\w+|decimal|dict):[\w:]+"
)
_ANY = regex(rf"(?s)(.*/|)({'|'.join(own.pattern for own in (DATA, DELETIONS, LOG, INDEX))})|.*\.lance")


def split(path: str) -> tuple[str, str] | None:
    """The table's folder and the rest. Both are empty for a file of columns that lies elsewhere."""
    found = path.endswith((".lance", ".arrow", ".bin", ".txn", ".idx")) or ".manifest" in path
    own = _ANY.fullmatch(path) if found else None
    return (own[1] or "", own[2] or "") if own else None
