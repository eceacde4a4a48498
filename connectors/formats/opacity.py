"""Decides whether bytes that no reader opened are understood. If not, a search of them proves nothing."""

import numpy as np

from afterdelete.connectors.formats import control_bytes, headerless, number_arrays, wire_formats
from afterdelete.connectors.formats.clear_formats import recognise_clear
from afterdelete.connectors.formats.signatures import HEAD_BYTES

DETAIL = "It holds binary data of no known format, which may hide a person from the search."
#: Up to here anything may be a key: a compressed point of a 256-bit curve has 33 bytes.
TOO_SHORT = 33
#: Walking is slow.
LARGEST_WALKED = 4 * 10**6
#: RSA's, with a key of 4,096 bits.
_LONGEST_SIGNATURE = 512
_BLOCK = 4096
_DEEPEST = 32


def is_key_sized(size: int | np.ndarray) -> bool | np.ndarray:
    """Longer keys and digests come in whole words, or as a point. Ciphertext is as long as its text."""
    return (size <= TOO_SHORT) | ((size <= headerless.LONGEST_KEY) & (size % 4 == 0)) | (size == 65)


def is_opaque(value: bytes) -> bool:
    return not (
        is_key_sized(len(value))
        or is_plain(value)
        or recognise_clear(value[:HEAD_BYTES])
        or is_wire_format(value)
    )


def is_more_than_noise(token: bytes) -> bool:
    """Of decoded base64 or hex. Any word decodes to something, and session ids and signatures abound."""
    if len(token) > _LONGEST_SIGNATURE and len(set(token)) > 200:
        return True
    # Of random bytes, 39% are printable. This is over six standard deviations more.
    return control_bytes.printable_share(token) > max(0.39 + 3.2 / len(token) ** 0.5, 0.55)


def is_wire_format(value: bytes, depth: int = 0) -> bool:
    """And all the bytes inside it are understood too."""
    for walk in wire_formats.WALKS.values() if len(value) <= LARGEST_WALKED and depth < _DEEPEST else ():
        try:
            fields = list(walk(value))
        except (ValueError, LookupError):
            continue
        return all(_is_clear_field(field, depth + 1) for field in fields)
    return False


def _is_clear_field(field: bytes, depth: int) -> bool:
    if not control_bytes.of(field):
        return True
    if is_key_sized(len(field)):
        return not headerless.decompressed(field)
    return is_wire_format(field, depth) or is_plain(field)


def is_plain(data: bytes) -> bool:
    """Text or numbers, block by block. The last takes the remainder, which alone would say too little."""
    if len(data) < 2 * _BLOCK:
        return control_bytes.is_text(data) or number_arrays.are_numbers(data)
    if not control_bytes.are_in(data):
        return True
    last = (len(data) // _BLOCK - 1) * _BLOCK
    return all(is_plain(data[at : at + _BLOCK if at < last else None]) for at in range(0, last + 1, _BLOCK))


class Blocks:
    """Judges a stream as it goes by. Where its chunks end makes no difference."""

    def __init__(self) -> None:
        self._held, self._size, self._are_plain = b"", 0, True

    def add(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if not self._are_plain:
            return
        if len(chunk) >= 2 * _BLOCK and not (control_bytes.are_in(chunk) or control_bytes.are_in(self._held)):
            self._held = chunk[-(_BLOCK + self._size % _BLOCK) :]
            return
        self._held += chunk
        if (ready := (len(self._held) // _BLOCK - 1) * _BLOCK) > 0:
            self._are_plain, self._held = is_plain(self._held[:ready]), self._held[ready:]

    def are_opaque(self) -> bool:
        return not (is_key_sized(self._size) or (self._are_plain and is_plain(self._held)))
