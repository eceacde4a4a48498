"""A slow, plain matcher: no anchors, no arrays, no offsets to map back."""

import html
import re

from afterdelete.auditor.matching.characters import bare, decode, encode, fold
from afterdelete.auditor.matching.confirmation import confirm
from afterdelete.auditor.matching.forms import forms_of

_BACKSLASH = re.compile(
    rb"\\(?:u([dD][89abAB][0-9a-fA-F]{2})\\+u([dD][c-fC-F][0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})"
    rb"|x([0-9a-fA-F]{2})|([0-3][0-7]{2})|([nrtbf0])|(?=[!-/:-@\[-`{-~]))"
)
_CONTROLS = dict(zip(b"nrtbf0", b"\n\r\t\f\f\0", strict=True))


def _backslash(match):
    high, low, short, long, hexadecimal, octal, letter = match.groups()
    if high:
        return bytes.fromhex((high + low).decode()).decode("utf-16-be").encode()
    if short or long:
        code = int(short or long, 16)
        return chr(0xFFFD if code > 0x10FFFF or 0xD800 <= code < 0xE000 else code).encode()
    if hexadecimal or octal:
        return bytes([int(hexadecimal, 16) if hexadecimal else int(octal, 8)])
    return bytes([_CONTROLS[letter[0]]]) if letter else b""


def _entity(match):
    text = html.unescape(match[0].decode())
    return text.encode() if len(text) == 1 else match[0]


def unescape(data):
    for _ in range(3):
        data = re.sub(rb"%([0-9a-fA-F]{2})", lambda m: bytes.fromhex(m[1].decode()), data)
        data = _BACKSLASH.sub(_backslash, data)
        data = re.sub(rb"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,24});", _entity, data)
        data = re.sub(rb"\x1b\[[0-9;]{0,32}[mK]", b"\x1b", data)
    return data


def letters(data):
    """Each character's bare letters, with its byte offsets."""
    offset = 0
    for character in decode(data):
        size = len(encode(character))
        if plain := "".join(map(bare, fold(character))).replace(" ", ""):
            yield encode(plain), offset, offset + size
        offset += size


def search(identifiers, data):
    """The identifier of every match, found by trying each start for each form."""
    text = unescape(data)
    each = list(letters(text))
    found = set()
    for identifier in identifiers:
        for form in forms_of(identifier, None):
            for first, (_, start, _) in enumerate(each):
                spelled = b""
                for plain, _, end in each[first:]:
                    spelled += plain
                    if spelled == form.letters:
                        match = confirm(identifier, form, text, start, end)
                        if match and not match.is_lookalike:
                            found.add((identifier.value, end))
                    if not form.letters.startswith(spelled):
                        break
    return sorted(value for value, _ in found)
