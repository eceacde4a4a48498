"""Turns boto3's errors into gaps. Its messages quote keys and credentials, so only codes are kept."""

from collections.abc import Iterator
from contextlib import contextmanager

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.object_store.errors import by_status, gone, no_answer, wrong_answer

_CREDENTIALS_FIX = "Give the audit valid AWS credentials: a role, a profile or the AWS_* variables."
_BAD_CREDENTIALS = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"}


def error_code(error: Exception) -> str:
    response = getattr(error, "response", None)
    return str(response.get("Error", {}).get("Code", "")) if isinstance(response, dict) else ""


@contextmanager
def explained(permission: str) -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except Exception as error:
        raise explain(error, permission) from error


def explain(error: Exception, permission: str) -> Unreadable:
    from botocore import exceptions
    from urllib3.exceptions import HTTPError

    name, code = type(error).__name__, error_code(error)
    if isinstance(error, exceptions.ClientError):
        return _refusal(code, error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0), permission)
    if isinstance(error, exceptions.FlexibleChecksumError):
        return wrong_answer("The bytes that came do not match the object's checksum.")
    if any(word in name for word in ("Credential", "Profile", "Token")):
        return Unreadable(Reason.DENIED, f"No usable credentials ({name}).", _CREDENTIALS_FIX)
    network = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
    if isinstance(error, (*network, HTTPError, OSError)):
        return no_answer(error)
    if isinstance(error, exceptions.ParamValidationError):
        return Unreadable(Reason.MISSING, "The bucket's name is not valid.")
    return Unreadable(Reason.ERROR, f"The S3 client raised {name}.")


def _refusal(code: str, status: int, permission: str) -> Unreadable:
    if code == "InvalidObjectState":
        return Unreadable(Reason.ARCHIVED, "The object is in an archive storage class.")
    if code == "NoSuchBucket":
        return Unreadable(Reason.MISSING, "The bucket does not exist.")
    if code in ("NoSuchKey", "NoSuchVersion", "PreconditionFailed"):
        return gone()
    if code in _BAD_CREDENTIALS:
        return Unreadable(Reason.DENIED, f"The credentials were refused ({code}).", _CREDENTIALS_FIX)
    if code.startswith("KMS") or (code == "InvalidRequest" and permission.startswith("s3:GetObject")):
        return Unreadable(Reason.ENCRYPTED, f"The server would not decrypt it ({code}).")
    kms = ", and kms:Decrypt if the objects use a KMS key" * permission.endswith(("Object", "Version"))
    return by_status(status, code, permission, kms)
