"""What the characters that touch a match say about it. Only a plausible longer value is someone else's."""

import re
from enum import IntEnum

from afterdelete.auditor.matching.boundaries import DOMAIN_ENDINGS
from afterdelete.auditor.matching.characters import fold, is_stray_byte
from afterdelete.auditor.matching.forms import UUID, Form
from afterdelete.auditor.matching.identifiers import Kind
from afterdelete.auditor.matching.skeleton import letters_of

_LONGEST_LOCAL_PART = 64
_LONGEST_NUMBER = 20
_LONG_ID = 16


class Neighbour(IntEnum):
    """Of a match's two sides, the higher one decides."""

    #: With it, the match is another address, name or id.
    LONGER_VALUE = 0
    #: The values may be packed without separators.
    UNKNOWN = 1
    #: A length or a type, which only Windows-1252 would read as a letter.
    BYTE = 2


def on_the_left(form: Form, before: str, written: str) -> Neighbour:
    """The texts are as they were written, since a change of letter case marks a boundary."""
    touching = before[-1]
    if form.kind in (Kind.NAME, Kind.TEXT):
        starts_a_word = written[0].isupper() and written[1:2].islower()
        if written[0].islower() and not written.islower():
            return Neighbour.LONGER_VALUE  # The end of "Joann Smith", and of "Élise Roy".
        if is_stray_byte(touching):
            return Neighbour.BYTE if starts_a_word else Neighbour.UNKNOWN
        return _unknown_if(starts_a_word or touching.isdecimal() != written[0].isdecimal())
    if is_stray_byte(touching):
        return Neighbour.UNKNOWN if re.search(r"[A-Za-z]{2}.\Z", before) else Neighbour.BYTE
    if form.kind is Kind.EMAIL:
        run = re.split(r"[^\w.'+-]", before)[-1]
        follows_an_address = "." in run and before.removesuffix(run).endswith("@")
        is_too_long = len(run + written.partition("@")[0]) > _LONGEST_LOCAL_PART
        is_another_script = letters_of(fold(touching)).isascii() != letters_of(fold(written[0])).isascii()
        return _unknown_if(follows_an_address or is_too_long or is_another_script)
    return _beside_an_id(form, written, written[0], before[::-1])


def on_the_right(form: Form, written: str, after: str) -> Neighbour:
    touching = after[0]
    if form.kind in (Kind.NAME, Kind.TEXT):
        if is_stray_byte(touching):
            return _unknown_if(not after[1:2].islower())
        starts_a_word = written[-1].islower() and touching.isupper()
        return _unknown_if(starts_a_word or touching.isdecimal() != written[-1].isdecimal())
    if is_stray_byte(touching):
        return Neighbour.BYTE
    if form.kind is Kind.EMAIL:
        run = re.split(r"[^\w.+-]", after)[0]
        labels = (written.rpartition(".")[2] + run).lower().split(".")
        has_an_ending = any(s.isalpha() and (len(s) <= 3 or s in DOMAIN_ENDINGS) for s in labels)
        return _unknown_if(after.removeprefix(run).startswith("@") or not has_an_ending)
    return _beside_an_id(form, written, written[-1], after)


def _beside_an_id(form: Form, written: str, edge: str, beside: str) -> Neighbour:
    """Phones too. `beside` runs away from the match."""
    if form.kind in (Kind.USERNAME, Kind.FILE) and len(written) < _LONG_ID:
        return Neighbour.LONGER_VALUE  # `jsmith2` is someone else.
    if UUID.fullmatch(written):
        return Neighbour.UNKNOWN
    if beside[0].isdecimal() and (edge.isdecimal() or form.kind is Kind.PHONE):
        digits = re.split(r"\D", beside)[0]
        return _unknown_if(written.isdecimal() and len(written + digits) > _LONGEST_NUMBER)
    if len(written) >= _LONG_ID:
        return Neighbour.UNKNOWN
    could_be_in_a_digest = re.fullmatch(r"[0-9a-fA-F]+", written)
    return _unknown_if(not could_be_in_a_digest and beside[0].isdecimal() != edge.isdecimal())


def has_own_length(before: str, written: str, after: str) -> bool:
    """In binary data: whether the longer value, and not the match, stands behind a byte that counts it."""
    left, right = (re.split(r"[^A-Za-z0-9.'_+-]", side)[0] for side in (before[::-1], after))
    rest, size = before[: len(before) - len(left)], len((left + written + right).encode(errors="replace"))
    byte = ord(rest[-1]) & 0xFF if rest and (rest[-1].isascii() or is_stray_byte(rest[-1])) else None
    return byte in (size, size * 2, size | 0xA0, size | 0x60)  # Plain, Avro, MessagePack and CBOR.


def _unknown_if(condition: object) -> Neighbour:
    return Neighbour.UNKNOWN if condition else Neighbour.LONGER_VALUE
