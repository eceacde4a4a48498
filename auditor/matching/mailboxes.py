"""The other ways in which an application writes the same mailbox."""

import re
from collections.abc import Iterator, Sequence

from afterdelete.auditor.matching.assembly import Chain, Rejoined, excerpts, regions
from afterdelete.connectors.patterns import regex

GMAIL = ("gmail.com", "googlemail.com")
#: What a soft delete writes into an address, so that a unique column can take the address again.
_MARKS = (
    "(?:soft[_-]?)?deleted?|removed|archived?|disabled|deactivated|inactive|destroyed|discarded|trashed"
    "|erased|closed|banned|blocked|suspended|cancell?ed|merged|anonymi[sz]ed|obsolete|invalid"
)
# These are also people's names and initials.
_SHORT_MARKS = "del|old|bak|dup"
# A row's id, a time, a part of a UUID, or a random word.
_SERIAL = r"(?:(?=[a-z]*\d)[a-z\d]+|[a-f]{4,}|at|on|user|account|email)"
_SERIALS = rf"(?:[._+:-]+{_SERIAL})"
_STAMP = r"1\d{9}(?:\d{3}|\.\d{1,6})?|20\d{12}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
_MARKED_FRONT = regex(
    rf"(?<![\w.+-])_*(?:(?:{_SERIAL}[._+-]+){{0,6}}(?:{_MARKS})\d*(?:{_SERIALS}{{0,12}}[._+-]+)?"
    rf"|(?:{_SHORT_MARKS})(?:\d*{_SERIALS}{{1,12}}[._+-]+|\d+[._+-]+|[_+-]+)|(?:{_STAMP})[._+-]*)\Z"
)
_MARKED_END = regex(
    rf"(?:{_SERIALS}{{0,6}}(?:[._+-]*(?:{_MARKS})|[._+-]+(?:{_SHORT_MARKS}))(?![a-z])(?!\.[a-z]{{2,3}}\b)"
    rf"|[._+-]*(?:{_MARKS})\.(?:example|local|invalid)|(?:{_STAMP})(?![\w@]))"
)
_BOUNCE = regex(
    rf"(?:[+=]|(?<![a-z])(?:bounces?|returns?|owner|verp|errors?|reply|unsubscribe)[._-]|\+{_SERIAL}{_SERIALS}*-"
    rf"|(?<![a-z\d]){_SERIAL}-)\Z"
)
_HOST = regex(r"(?:[+=-][\w.+=-]*)?@[a-z\d]|#ext#")
_MARKED_HOST = regex(rf"#ext#|@(?:[\w-]+\.)*(?:{_MARKS})\b")

_INSERTED = rb"(?:%s)\d*(?:[._-]+(?=[a-f]*\d)[\da-f]++)*" % _MARKS.encode()
_TAG = regex(rb"\+(?<=[\w\x80-\xff]\+)[\w.+=\x80-\xff-]{0,128}(?:@|#EXT#)", re.IGNORECASE)
_FOLDED_DOMAIN = regex(rb"(?:=[\w-]+(?:\.[\w-]+)+@|_[a-z\d.-]+#EXT#)\Z", re.IGNORECASE)
_INFIX = regex(rb"[._-]+%s(?=@)|(?<=@)%s[._-]+" % (_INSERTED, _INSERTED), re.IGNORECASE)
_SRS = regex(
    rb"SRS(?:0[=+-]|1[=+-][^=@\s]+=[^=@\s]+=[=+-])[^=@\s]+=[^=@\s]+=([\w.-]+)=([^@\s]{1,64})@", re.IGNORECASE
)
TAG_SIGNS = (rb"[\w\x80-\xff]\+[\w.+=\x80-\xff-]*@", rb"#EXT#")
RENAMED_SIGNS = (
    rb"SRS[01][=+-]",
    rb"[._-](?:%s)[\da-f._-]*@" % _MARKS.encode(),
    rb"@(?:%s)" % _MARKS.encode(),
)
_REACH = 200


def untagged(address: str) -> str:
    return re.sub(r"(?<=.)\+[^@]*(?=@)", "", address)


def canonical(address: str) -> set[str]:
    """As a block list or an advertiser writes it before hashing: in lower case, and without dots."""
    local, at, domain = address.lower().rpartition("@")
    domains = GMAIL if domain in GMAIL else (domain,)
    return {name + at + own for name in (local, local.replace(".", "")) for own in domains}


def has_marked_front(before: str) -> bool:
    return bool(_MARKED_FRONT.search(before))


def has_marked_end(after: str) -> bool:
    return bool(_MARKED_END.match(after))


def follows_a_bounce_prefix(before: str) -> bool:
    """As in `list-bounces+` and `return-1207-`. Any other word may be the start of a longer address."""
    return bool(_BOUNCE.search(before))


def is_folded(sign: str, after: str) -> bool | None:
    """Whether an address with `sign` in place of its @ is part of another. None if that is only possible."""
    if not _HOST.match(after):
        return False
    return True if sign in "=%" or _MARKED_HOST.match(after) else None


def without_tags(data: bytes, ends: Sequence[int], context: int) -> Iterator[Chain]:
    """A tag may hold a plus sign, so any of the first few may be where it starts."""
    tags = [tag for region in regions(ends, _REACH, len(data)) for tag in _TAG.finditer(data, *region)]
    cuts: list[list[Rejoined]] = [[] for _ in range(4)]
    for tag in tags:
        folded = _FOLDED_DOMAIN.search(tag[0])
        stops = {len(tag[0]) - 1, *([folded.start()] if folded else [])}
        spans = [(at.start(), stop) for stop in sorted(stops) for at in re.finditer(rb"\+", tag[0][:stop])]
        for own, (start, end) in zip(cuts, spans, strict=False):
            own.append(Rejoined(tag.start() + start, tag.start() + end, b""))
    for own in cuts:
        yield from excerpts(data, own, context)


def restored(data: bytes, ends: Sequence[int], context: int) -> Iterator[Chain]:
    """Without a mark beside the @, and turned round where a forwarder has put the domain first."""
    changes = []
    for region in regions(ends, _REACH, len(data)):
        changes += [Rejoined(*found.span(), b"") for found in _INFIX.finditer(data, *region)]
        changes += [
            Rejoined(found.start(1), found.end(2), b"%s@%s " % (found[2], found[1]), is_decoded=True)
            for found in _SRS.finditer(data, *region)
        ]
    return excerpts(data, sorted(changes), context)
