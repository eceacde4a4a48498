"""Passes on bytes that no reader takes, and says if they hide something."""

from collections.abc import Iterator
from importlib.util import find_spec

from afterdelete.connectors.batches import Gap, Reason, Unreadable
from afterdelete.connectors.formats import entropy
from afterdelete.connectors.formats.parts import Found, Opening, Plain, as_gap
from afterdelete.connectors.formats.signatures import HEAD_BYTES, Signature, has_inner_archive, recognise_end


def read(opening: Opening, signature: Signature | None) -> Iterator[Found]:
    """What stands as plain text in a closed format is still found."""
    chunks = opening.source.rest()
    yield Plain(opening.location, chunks if signature else watched(chunks), has_lines=True)
    if signature:
        yield signature.gap(opening.location)


def read_rest(opening: Opening) -> Iterator[Found]:
    """What a format's reader has left: data after its end, or after damage."""
    yield Plain(opening.location, watched(opening.source.rest()))


def probe(opening: Opening, signature: Signature | None) -> Iterator[Gap]:
    if signature is None:
        try:
            list(watched(iter([opening.source.peek(HEAD_BYTES)])))
        except Unreadable as error:
            yield error.at(opening.location)
    elif not signature.reader:
        yield signature.gap(opening.location)
    elif signature.library and not find_spec(signature.library):
        yield as_gap(ImportError(), opening.location, signature.name)


def watched(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Passes all chunks on, and then raises if that was not all there is to see."""
    tail, has_archive, problem = b"", False, None
    try:
        for chunk in entropy.watch(chunks):
            yield chunk
            has_archive = has_archive or has_inner_archive(tail + chunk[:16]) or has_inner_archive(chunk)
            tail = (tail + chunk[-16:])[-16:]
    except Unreadable as error:
        if error.reason is not Reason.HIGH_ENTROPY:
            raise
        problem = error
    if signature := recognise_end(tail):
        raise Unreadable(signature.reason, signature.detail)
    if problem:
        raise problem
    if has_archive:
        raise Unreadable(Reason.UNSUPPORTED, "It has compressed data in its middle, which was not opened.")
