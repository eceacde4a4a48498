"""What a receipt's audit looks for, besides the passages and vectors that its snapshot knows."""

import re
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from afterdelete.auditor import Request
from afterdelete.memory.payloads import whole_text
from afterdelete.memory.reach import Target
from afterdelete.memory.words import estimate_tokens, terms_of

#: "Yes, thanks" is everywhere.
_FEWEST_TERMS = 2
_LONGEST_TEXT = 40
_EMAIL = re.compile(r"(?<![\w.+-])[A-Za-z0-9][\w.+-]*@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+", re.ASCII)
_PHONE = re.compile(r"(?<![\w.:/-])\+?[0-9](?:[ ()/-]{0,2}[0-9]){8,14}(?![\w:-])")
#: Capitalised words and numbers in a row, inside a sentence: a full name, or a street and its number.
_PROPER = re.compile(r"(?<=[\w,:] )(?:[A-ZÀ-Þ][\w-]+|\d\w*)(?: (?:[A-ZÀ-Þ][\w-]+|\d\w*))+")


def request_for(rows: Sequence[Any], target: Target) -> Request:
    """What is `shared` fails in a field that says whose a record is, and asks for review in anyone's text."""
    own = [row for row in rows if row.owner == target.owner and row.source not in ("ai", "tool", "system")]
    told = "\n".join(whole_text(row) for row in own if row.kind != "summary")
    person = [target.owner] if target.is_all and re.search(r"[^\W_]", target.owner) else []
    emails = sorted({*_EMAIL.findall(told), *filter(_EMAIL.fullmatch, person)})
    phones = sorted({*_PHONE.findall(told)})
    names = sorted({name for name in _PROPER.findall(told) if name.lower() != name}) if target.is_all else []
    # If only threads went, there is no key. An unknown one still has the folder read.
    return Request(
        request_id="forgotten",
        id=[*(row.key for row in rows), *person] or [uuid.uuid4().hex],
        email=emails,
        phone=phones,
        text=sorted({*_phrases(rows), *names}),
        shared=[*person, "email", "phone"],
    )


def _phrases(rows: Sequence[Any]) -> Iterator[str]:
    """Short texts whole, and the first clause of others. The snapshot knows all longer passages."""
    for row in (row for row in rows if row.kind != "summary" and not row.text.startswith("[Withheld.")):
        clauses = [row.text, *re.split(r"[.,;!?]\s|[。，；！？\n]", row.text)]
        fitting = (c.strip() for c in clauses if estimate_tokens(c) <= _LONGEST_TEXT and "\ufffd" not in c)
        yield from [c for c in fitting if len(terms_of(c.replace("_", " "))) >= _FEWEST_TERMS][:1]
