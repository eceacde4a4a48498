"""Says in one word what a text counts as."""

from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.matcher import Matcher


def outcome(kind, value, text, region=None):
    matcher = Matcher([Identifier(0, Kind(kind), value)], region)
    hits = matcher.search(text.encode() if isinstance(text, str) else text)
    matches = [hit.match for hit in hits if not hit.match.is_lookalike]
    if not matches:
        return "none"
    return "match" if any(not (match.doubt or match.weak) for match in matches) else "review"


def table(kind, value, **texts):
    return [(kind, value, text, expected) for expected, each in texts.items() for text in each]
