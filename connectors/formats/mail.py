"""Reads a mail, or an mbox of them, with its headers decoded and its attachments opened."""

import re
from collections.abc import Iterator
from contextlib import suppress
from email import errors, message_from_bytes
from email.header import decode_header, make_header
from email.message import Message

from afterdelete.connectors.batches import Gap, Location, Reason, Stream
from afterdelete.connectors.formats.parts import Found, Opening, Plain, pieces_of
from afterdelete.connectors.formats.source import Source

_NEXT_MAIL = re.compile(rb"\n\r?\n(?=From [^\n]*\n[\w-]+:)")
_DAMAGE = (errors.CloseBoundaryNotFoundDefect, errors.InvalidBase64LengthDefect)


def read(opening: Opening) -> Iterator[Found]:
    source, number = opening.source, 0
    is_mbox = source.peek(5) == b"From "
    while source.peek(1):
        number += 1
        location = opening.location.inside(f"mail {number}") if is_mbox else opening.location
        data = _next_mail(source, is_mbox)
        try:
            found = list(_parts(message_from_bytes(data), location))
        except (ValueError, LookupError, RecursionError, errors.MessageError):
            found = [
                Gap(location, Reason.DAMAGED, "It is not valid as mail."),
                Plain(location, pieces_of(data)),
            ]
        yield from found


def _next_mail(source: Source, is_mbox: bool) -> bytes:
    size = 1 << 14
    while True:
        ahead = source.peek(size)
        if (end := _NEXT_MAIL.search(ahead) if is_mbox else None) or len(ahead) < size:
            return source.read(end.end() if end else size)
        size *= 2


def _parts(mail: Message, location: Location) -> Iterator[Found]:
    for part in mail.walk():
        name = _decoded(part.get_filename() or "")
        headers = [f"{key}: {_decoded(value)}" for key, value in part.raw_items()]
        skipped = [getattr(defect, "line", None) for defect in part.defects]
        texts = [part.get_unixfrom(), *headers, name, part.preamble, part.epilogue, *skipped]
        yield Plain(
            location.inside("headers"), ["\n".join(filter(None, texts)).encode("utf-8", "surrogateescape")]
        )
        place = location.inside(name or "body")
        if isinstance(content := None if part.is_multipart() else part.get_payload(decode=True), bytes):
            if part.get_content_maintype() == "text":
                with suppress(LookupError, ValueError):  # If the charset is wrong, the bytes are searched.
                    content = content.decode(part.get_content_charset() or "utf-8").encode()
            yield Stream(place, pieces_of(content))
            if b"-----BEGIN PGP MESSAGE" in content[1:] or part.get_content_subtype().endswith("pkcs7-mime"):
                yield Gap(place, Reason.ENCRYPTED, "The mail is in PGP or S/MIME.")
        if any(isinstance(defect, _DAMAGE) for defect in part.defects):
            yield Gap(place, Reason.DAMAGED, "The mail is corrupt, or ends early.")


def _decoded(value: str) -> str:
    with suppress(LookupError, ValueError, errors.HeaderParseError):
        return str(make_header(decode_header(value))) if "=?" in value and value.isascii() else value
    return value
