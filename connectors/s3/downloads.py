"""An object's bytes, resumed where they break off, and compared with what the store says of them."""

import hashlib
import re
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from typing import Any

from afterdelete.connectors.batches import CHUNK_BYTES, Reason, Unreadable
from afterdelete.connectors.object_store.errors import wrong_answer
from afterdelete.connectors.s3.errors import explained
from afterdelete.connectors.s3.lifecycle import Version

Response = Mapping[str, Any]

_MD5 = re.compile("[0-9a-f]{32}")


def _bare(etag: str) -> str:
    return etag.removeprefix("W/").strip('"').lower()


def difference(listed: Version, response: Response) -> str:
    """In words, why a response's headers are not those of this version. Empty if they are."""
    if response.get("ContentLength", listed.size) != listed.size:
        return "The server answered with another size than it had listed."
    if listed.etag and _bare(response.get("ETag", "")) != _bare(listed.etag):
        return "The server answered with another ETag than it had listed."
    return ""


def _md5_in(response: Response) -> str | None:
    """An ETag is none for an upload in parts, under a KMS or a customer's key, and in a directory bucket."""
    etag = _bare(response.get("ETag", ""))
    is_other = (
        response.get("ServerSideEncryption", "AES256") != "AES256"
        or "SSECustomerAlgorithm" in response
        or response.get("StorageClass") == "EXPRESS_ONEZONE"
    )
    return etag if _MD5.fullmatch(etag) and not is_other else None


def downloaded(
    response: Response, listed: Version | None, again: Callable[..., Response], retries: int, with_md5: bool
) -> Generator[bytes, None, None]:
    """Raises only after the last chunk, since wrong bytes may still hold a person."""
    # The client compares the bytes with a stored checksum of the whole, at a fraction of MD5's cost.
    is_checked = hasattr(response["Body"], "checksum")
    expected_md5 = _md5_in(response) if with_md5 and not is_checked else None
    md5, size = hashlib.md5(usedforsecurity=False), 0
    for chunk in _resumed(response, again, retries):
        size += len(chunk)
        md5.update(chunk if expected_md5 else b"")
        yield chunk
    if listed and (detail := difference(listed, response)):
        raise wrong_answer(detail)
    if listed and size != listed.size:
        raise wrong_answer("The server sent another number of bytes than it had listed.")
    if expected_md5 and md5.hexdigest() != expected_md5:
        fix = "Check any proxy in between. If this server's ETags are no MD5 digests, set md5_etags = false."
        raise Unreadable(Reason.DAMAGED, "The bytes that came do not match the object's ETag.", fix)


def _resumed(first: Response, again: Callable[..., Response], retries: int) -> Generator[bytes, None, None]:
    response, offset, failures = first, 0, 0
    # boto3 compares a stored checksum with the first body only, so the later ones are added to its sum.
    checksum = getattr(first["Body"], "checksum", None)
    while True:
        try:
            with explained("s3:GetObject"):
                if failures:
                    response = again(Range=f"bytes={offset}-", IfMatch=first["ETag"])
                with closing(response["Body"]) as body:
                    if failures and not _continues(first, response, offset):
                        raise wrong_answer("The server did not resume a download where it broke off.")
                    while chunk := body.read(CHUNK_BYTES):
                        offset += len(chunk)
                        if failures and checksum:
                            checksum.update(chunk)
                        yield chunk
            break
        except Unreadable as error:
            failures += 1
            if error.reason is not Reason.UNREACHABLE or failures > retries or "ETag" not in first:
                raise
            time.sleep(0.2)
    if failures and checksum and checksum.b64digest() not in first.values():
        raise wrong_answer("The bytes that came do not match the object's checksum.")


def _continues(first: Response, response: Response, offset: int) -> bool:
    is_there = response.get("ContentRange", "bytes 0-").startswith(f"bytes {offset}-")
    return bool(is_there and response.get("ETag") == first["ETag"])
