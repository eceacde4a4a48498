"""What to do about each kind of finding of a rule."""

_REMOVE = "Remove it, also from copies and summaries, and refuse it where records are written."

REMEDIES = {
    "expired": "Delete them, and schedule a job that does. Leaving them out of reads is not deleting them.",
    "soft_deleted": "Delete these records for good, and schedule a job that does so after the grace period.",
    "orphan": "Delete these records, and have them deleted along with their source or owner.",
    "outlived": "Delete or invalidate these records, or rebuild them from the sources that are still live.",
    "no_owner": "Give these records their owner, or delete them. No erasure request can reach them.",
    "no_source": "Record the source whenever one is written. Fill it in for these, or delete them.",
    "leak": "Stop serving these records, and find what filed them under the wrong owner. Someone may have "
    "seen another person's data, which may have to be reported.",
    "log_content": "Blank this column, and log ids in its place. If it holds no personal data, add it to "
    "the rule's `free_text`.",
    "log_incomplete": "Log the action, the actor, the time and the ids of each deletion.",
    "not_deleted": "Delete the records that these entries name, and log a deletion only once it is done.",
    "card": _REMOVE,
    "iban": _REMOVE,
    "national_id": _REMOVE,
    "credential": f"Revoke it first. {_REMOVE}",
    "stale": "Confirm, refresh or invalidate these records.",
    "contradiction": "Keep one current value for each owner and topic, and mark the others as superseded.",
    "slow_invalidation": "Invalidate a record when its source changes, or run that job more often.",
}
