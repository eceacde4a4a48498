"""The words for the model's values, which all renderers share."""

from collections.abc import Iterable
from datetime import date

from afterdelete.reports.model import VERSION, GapReason, Refusal

#: Between the parts of a location.
STEP = " › "
LAYERS = {
    "vector": "Vector stores",
    "database": "Databases",
    "search": "Search indexes",
    "backup": "Backups",
    "files": "Files",
}
KINDS = {
    "email": "Email address",
    "name": "Name",
    "phone": "Phone number",
    "id": "Id",
    "text": "Text to forget",
    "username": "Username",
    "ip": "IP address",
    "address": "Postal address",
    "file": "File",
    "linked_row": "Linked row",
    "linked_key": "Key of a record",
    "passage": "Copied text",
    "vector": "Vector",
    "paraphrase": "Possible paraphrase",
    "not_read": "Backup that was not read",
    "expired": "Expired, and still stored",
    "soft_deleted": "Marked as deleted, and still stored",
    "orphan": "Source or owner is gone",
    "outlived": "Source is no longer live",
    "no_owner": "No owner",
    "no_source": "No source",
    "leak": "Source belongs to someone else",
    "log_content": "Content in the log",
    "log_incomplete": "No action, actor, time or ids",
    "not_deleted": "Logged as deleted, and still stored",
    "card": "Card number",
    "iban": "Bank account number",
    "national_id": "National id",
    "credential": "Credential",
    "stale": "Stale",
    "contradiction": "Several current values for a topic",
    "slow_invalidation": "Not invalidated in time",
}
DEPTHS = {
    "live": "Current data, which an ordinary read returns.",
    "history": "An old version, or an entry in a log of changes.",
    "remnant": "Deleted, but still in the store's files.",
}
MATCHES = {
    "exact": "as given",
    "normalised": "in other case or spacing",
    "escaped": "escaped",
    "other_accents": "with accents added or left out",
    "family_name_first": "family name first",
    "split_over_fields": "split over neighbouring fields",
    "other_phone_format": "in another phone format",
    "in_binary_data": "inside binary data",
    "id_path": "in a path that holds ids",
    "hashed": "as a hash",
    "base64_or_hex": "in base64 or hex",
    "other_encoding": "in a legacy code page or UTF-16",
    "same_mailbox": "as another form of the same mailbox",
    "in_pieces": "in pieces over several records",
    "mojibake": "garbled by a wrong character set",
    "mail_header_encoding": "encoded as a mail header",
    "bytes_as_numbers": "as a list of byte values",
    "index_tokens": "as consecutive words in a full-text index",
    "in_a_picture": "in the text of a picture",
    "by_link": "through the links that the snapshot followed",
    "by_key": "a key from one of the person's records",
    "by_fingerprint": "by its fingerprint in the snapshot",
    "by_meaning": "by a language model",
    "learned": "a value that the snapshot learned from the person's own records",
}
#: The kinds that need no identifier, each as the last arrow of its chain.
TIES = {
    "linked_row": "linked row",
    "linked_key": "same key",
    "passage": "same text",
    "vector": "same vector",
    "paraphrase": "similar meaning",
}
#: What those kinds are to the person.
_HOLDINGS = {
    "linked_row": "linked records",
    "linked_key": "linked records",
    "passage": "copied text",
    "vector": "embeddings",
    "paraphrase": "reworded text",
    "file": "files",
    "not_read": "data that was not read",
}
DOUBTS = {
    "weak_identifier": "The identifier is short or shared, and nothing else of the person is in the record.",
    "record_of_someone_else": "The record belongs to someone else.",
    "similar_spelling": "The spelling is close, but not the same.",
    "part_of_longer_value": "It may be part of a longer value.",
    "address_without_its_tag": "The address lacks its +tag or has another, so it may be a relative's.",
    "pieces_may_be_unrelated": "It is put together from records that may not belong together.",
    "database_unknown": "These bytes may belong to another database on the same server.",
    "key_may_be_reused": "The key that it refers to may have been given to someone else since.",
    "bare_digits": "The phone number's digits stand alone, and may be a serial number or a time.",
    "similar_meaning": "It says something similar to a fact about the person, which may be a coincidence.",
    "value_may_be_someone_elses": "The value stood in the person's record, but need not be theirs alone.",
    "file_in_another_folder": "The file has the name of one of the person's, but may be another.",
    "field_not_declared": "Only a field's name ties it to the person. Declare that field in `id_fields` or "
    "`[[links]]`, or rule it out in `not_id_fields`.",
    "may_be_misread": "The picture was not read with certainty. Look at it, to see if this is the person.",
    "keys_contradict": "One key ties it to the person, and another to someone else.",
    "few_values_left": "The row was changed, and what it still holds from before may not tell who it was.",
    "linked_by_an_earlier_config": "The snapshot may have reached it through a line that is no longer in"
    " the config.",
}
REFUSALS = {
    Refusal.EXEMPTION_ENDED: "Its exemption has ended.",
    Refusal.OVERDUE: "It should have gone by now.",
    Refusal.MADE_AFTER_ERASURE: "It was written after the erasure, so something still held the person then.",
    Refusal.ERASURE_DATE_UNKNOWN: "It cannot count as expiring, because the request has no `erased` date.",
    Refusal.BACKUP_DATE_UNKNOWN: "It cannot count as expiring, because the backup's date is unknown.",
    Refusal.EXPIRY_UNKNOWN: "Neither a declared `retention` nor a lifecycle rule says when it goes.",
    Refusal.EXPIRY_SUSPENDED: "It will not expire: its replication is pending or has failed, or it is under "
    "an event hold.",
    Refusal.LEGAL_HOLD: "It will not expire while the hold is on.",
    Refusal.DISMISSAL_ENDED: "Its dismissal has expired.",
    Refusal.DISMISSAL_OUTGROWN: "There is more here than was dismissed.",
}
REGIMES = {"gdpr": "GDPR", "ccpa": "CCPA"}
ROLES = {"system": "Own system", "processor": "Processor", "recipient": "Recipient (GDPR Art. 19)"}
GAPS = {
    GapReason.MISSING: "Not found",
    GapReason.EMPTY: "Nothing to read",
    GapReason.UNREACHABLE: "Unreachable",
    GapReason.DENIED: "Access denied",
    GapReason.UNLISTED: "Listing may be incomplete",
    GapReason.TIMEOUT: "Timed out",
    GapReason.CHANGED: "Changed during the audit",
    GapReason.ARCHIVED: "Archived",
    GapReason.SOFT_DELETED: "Soft-deleted",
    GapReason.UNFINISHED_UPLOAD: "Unfinished upload",
    GapReason.ENCRYPTED: "Encrypted",
    GapReason.DAMAGED: "Damaged",
    GapReason.IMAGE: "Image",
    GapReason.UNSUPPORTED: "Not opened",
    GapReason.HIGH_ENTROPY: "Unreadable data",
    GapReason.OPAQUE: "Not understood",
    GapReason.LIMIT: "Past a limit",
    GapReason.MISSING_EXTRA: "Library not installed",
    GapReason.ERROR: "Error",
    GapReason.DEPTH: "Depth out of reach",
    GapReason.WEAK_IDENTIFIERS: "Identifiers too weak",
    GapReason.TIME_LIMIT: "Out of time",
    GapReason.INTERRUPTED: "Interrupted",
    GapReason.NOT_SEEN: "Not planted",
    GapReason.CONTROL: "Control not found",
    GapReason.COMMAND_FAILED: "Command failed",
    GapReason.SNAPSHOT: "Snapshot incomplete",
    GapReason.NO_VALUE: "Value missing or unreadable",
}
_MONTHS = "January February March April May June July August September October November December"


def day(value: date) -> str:
    """Not `strftime`, whose months follow the machine's language."""
    return f"{value.day} {_MONTHS.split()[value.month - 1]} {value.year}"


def listed(items: Iterable[str]) -> str:
    *first, last = list(items) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def kinds(names: Iterable[str]) -> str:
    chosen = set(names)
    return listed(in_a_sentence(name) for name in KINDS if name in chosen)


def holdings(names: Iterable[str]) -> str:
    """Like `kinds`, in words that can follow "your"."""
    chosen = set(names)
    return listed(
        dict.fromkeys(_HOLDINGS.get(name) or in_a_sentence(name) for name in KINDS if name in chosen)
    )


def name_of(location: str) -> str:
    """The table, collection or file, without its version and the way into it."""
    return VERSION.sub("", location.partition(STEP)[0])


def where(location: str) -> str:
    """Files are counted by folder, as `scans/*`, which for a store's own folder leaves only the star."""
    return "(top folder)" if location == "*" else location


def shortened(text: str, letters: int) -> str:
    return text if len(text) <= letters else f"{text[: letters // 2]}…{text[1 - letters // 2 :]}"


def in_a_sentence(kind: str) -> str:
    return KINDS[kind] if kind == "ip" else KINDS[kind].lower()


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves "IP" as it is."""
    return text[:1].upper() + text[1:]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def size(number: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if number < 1000:
            return f"{number:.{0 if unit == 'bytes' else 1}f} {unit}"
        number /= 1000
    return f"{number:,.1f} TB"
