"""Decodes BSON to values that can be written as text, and loses none of what a document holds."""

# Remedy scripts carry this source, so it imports nothing of afterdelete.

import re
from contextlib import suppress
from typing import Any

import bson
from bson.binary import BinaryVectorDtype, UuidRepresentation
from bson.codec_options import CodecOptions, DatetimeConversion, TypeDecoder, TypeRegistry
from bson.errors import BSONError

Fields = dict[str, Any]

#: Each stands in a cell for something that could not be read, and makes its column a gap.
ENCRYPTED, COMPRESSED, UNDECODED = "‹BSON: encrypted›", "‹BSON: compressed›", "‹BSON: undecoded›"
_CIPHERTEXT, _COLUMN, _VECTOR = 6, 7, 9


def compressed(data: bytes) -> str:
    """Of a time series' column. Its long strings are in clear, and the rest are differences."""
    return " ".join([COMPRESSED, *re.findall(r"[^\0-\x1f\ufffd]{8,}", data.decode(errors="replace"))])


class _Binaries(TypeDecoder):
    bson_type = bson.Binary

    def transform_bson(self, value: bson.Binary) -> Any:
        if value.subtype == _VECTOR:
            vector = value.as_vector()
            scale = 1 if vector.dtype is BinaryVectorDtype.FLOAT32 else 256
            return [number / scale for number in vector.data]
        if value.subtype == _COLUMN:
            return compressed(value)
        return ENCRYPTED if value.subtype == _CIPHERTEXT else value


class _References(TypeDecoder):
    bson_type = bson.DBRef

    def transform_bson(self, value: bson.DBRef) -> Any:
        return dict(value.as_doc())


class _Code(TypeDecoder):
    bson_type = bson.Code

    def transform_bson(self, value: bson.Code) -> Any:
        return {"$code": str(value), "$scope": value.scope} if value.scope else value


class _Lossless(Fields):
    """BSON may repeat a field's name, and its strings need not be UTF-8."""

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(f"{name} ({len(self) + 1})" if name in self else name, _as_stored(value))


def _as_stored(value: Any) -> Any:
    if isinstance(value, str) and re.search("[\udc80-\udcff]", value):
        return value.encode("utf-8", "surrogateescape")
    return list(map(_as_stored, value)) if isinstance(value, list) else value


NATIVE: CodecOptions[Fields] = CodecOptions(
    uuid_representation=UuidRepresentation.STANDARD,
    datetime_conversion=DatetimeConversion.DATETIME_AUTO,
    unicode_decode_error_handler="surrogateescape",
)
_PLAIN = NATIVE.with_options(type_registry=TypeRegistry([_Binaries(), _References(), _Code()]))
_LOSSLESS = _PLAIN.with_options(document_class=_Lossless)


def decoded(data: bytes) -> list[Fields]:
    """Documents that follow each other. Raises BSONError."""
    documents = bson.decode_all(data, _PLAIN)
    # Encoding them again shows at little cost whether the slow way is needed.
    with suppress(BSONError, ValueError):
        around = len(bson.encode({"": [None] * len(documents)}))
        if len(bson.encode({"": documents}, codec_options=NATIVE)) - around == len(data):
            return documents
    return bson.decode_all(data, _LOSSLESS)
