"""In a worker: whether a deletion log's entries say enough, and no more."""

import re

import numpy as np

from afterdelete.auditor.matching.edits import Array
from afterdelete.auditor.rules import values
from afterdelete.auditor.rules.forbidden import forbidden_in
from afterdelete.auditor.rules.kinds import DeletionLog
from afterdelete.auditor.rules.rows import RuleRows
from afterdelete.auditor.search.field_roles import plain

DELETIONS = "recording a deletion"
_DELETES = re.compile(rb"(?<!un)(?:delet|eras|purg|forget|forgotten|remov|destroy)|^d(?:el)?$", re.IGNORECASE)
_NOT_DONE = re.compile(
    rb"request\Z|(?<![a-z])(?:request(?:ed|.?(?:to|for|delet|eras))|fail|den(?:y|ied)|cancel|schedul|pending|soft)",
    re.IGNORECASE,
)
_DIGEST_SIZES = (16, 20, 32, 64)
#: An id, a number, a time or a code.
_TOKEN = re.compile(rb"[\w.:/+=#|-]{0,128}|\d{4}-\d\d-\d\d[ T][\d:.]+ ?(?:Z|UTC|[+-][\d:]+)?")
_EMAIL_OR_PHONE = re.compile(rb"[\w.+-]{1,64}@[\w-]+\.\w|(?<![\w:.])\+\d(?:[ -]?\d){7,14}\b")
#: One word in such a column is content too.
_CONTENT_COLUMN = re.compile(
    r"(?:\w+_)?(?:content|text|body|message|memory|value|document|summary|prompt|email|phone|address)"
    r"|(?:(?:first|last|full|user)_?)?name"
)
_NETWORK_ADDRESS = re.compile(r"(?:\w+_)?(?:ip|remote)_address")


def judge(rule: DeletionLog, rows: RuleRows, chosen: Array) -> Array:
    assert rule.column
    for column in rows.table.names:
        if column.lower() not in (rule.actor.lower(), rule.timestamp.lower()):
            holding = rows.flags(column, lambda cell, column=column: _is_content(rule, column, cell))  # type: ignore[misc]
            rows.breach(chosen & holding, "log_content", column)
    has_action = rows.flags(rule.action, values.is_filled)
    deletions = chosen & rows.flags(rule.action, lambda cell: _is_deletion(rule, cell))
    rows.observed.notes[DELETIONS] += int(deletions.sum())
    references = list(rows.references(rule.column, deletions, reports=False))
    has_ids = np.isin(np.arange(len(rows)), [row for row, _ in references])
    is_whole = rows.flags(rule.actor, values.is_filled) & rows.flags(rule.timestamp, values.is_set) & has_ids
    rows.breach((chosen & ~has_action) | (deletions & ~is_whole), "log_incomplete")
    logged = rows.times(rule.timestamp, deletions, is_needed=False)
    is_due = ~(logged + rule.grace > rows.checklist.now) if rule.grace else deletions
    rows.facts([pair for pair in references if is_due[pair[0]]], since=np.nan_to_num(logged, nan=np.inf))
    return chosen


def _is_deletion(rule: DeletionLog, cell: bytes) -> bool:
    if rule.actions:
        return values.equals(cell, rule.actions)
    return bool(_DELETES.search(cell)) and not _NOT_DONE.search(re.sub(rb"(?<=[a-z])(?=[A-Z])", b"_", cell))


def _is_content(rule: DeletionLog, column: str, cell: bytes) -> bool:
    if not values.is_filled(cell) or (len(cell) in _DIGEST_SIZES and values.is_binary(cell)):
        return False
    if _EMAIL_OR_PHONE.search(cell) or (len(cell) > 8 and not cell.isdigit() and any(forbidden_in(cell))):
        return True
    if column.lower() in map(str.lower, (*rule.free_text, rule.action)):
        return False
    if cell[:1] in b"[{" and isinstance(inner := values.parsed(cell), dict):
        return any(_is_content(rule, f"{column}.{name}", values.written(v)) for name, v in inner.items())
    if (items := values.items_of(cell)) != [cell]:
        return any(_is_content(rule, column, item) for item in items)
    is_named = any(column.lower() == name.lower() for _, name in rule.fields())
    name = plain(column)
    says_so = _CONTENT_COLUMN.fullmatch(name) and not (is_named or _NETWORK_ADDRESS.fullmatch(name))
    return bool(says_so) or not _TOKEN.fullmatch(cell)
