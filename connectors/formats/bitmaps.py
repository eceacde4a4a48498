"""Windows keeps a bitmap inside other files without the header that would make it a BMP file."""

import struct

_FILE_HEADER = struct.Struct("<2sI4xI")
_CORE_HEADER, _INFO_HEADER = 12, 40
_UNCOMPRESSED, _MASKED, _JPEG, _PNG = 0, 3, 4, 5


def layout(data: bytes, at: int = 0) -> tuple[int, int]:
    """The size of the header with its colours, and that of the pixels."""
    (header,) = struct.unpack_from("<I", data, at)
    if header == _CORE_HEADER:
        width, height, bits = struct.unpack_from("<4xHH2xH", data, at)
        method, size, palette = _UNCOMPRESSED, 0, 3 << bits if bits <= 8 else 0
    else:
        width, height, bits, method, size, colours = struct.unpack_from("<4xii2xHII8xI", data, at)
        palette = 4 * (colours or (1 << bits if 0 < bits <= 8 else 0))
        palette += 12 * (method == _MASKED and header == _INFO_HEADER)
    if method in (_UNCOMPRESSED, _MASKED):
        size = (abs(width) * bits + 31) // 32 * 4 * abs(height)
    return header + palette, size


def as_file(bitmap: bytes) -> bytes:
    start = layout(bitmap)[0]
    if bitmap[0] != _CORE_HEADER and bitmap[16] in (_JPEG, _PNG):
        return bitmap[start:]
    size = _FILE_HEADER.size
    return _FILE_HEADER.pack(b"BM", size + len(bitmap), size + start) + bitmap
