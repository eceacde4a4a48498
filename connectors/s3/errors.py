"""Turns boto3's errors into gaps. Its messages quote keys and credentials, so only codes are kept."""

from collections.abc import Iterator
from contextlib import contextmanager

from afterdelete.connectors.batches import Reason, Unreadable

_CREDENTIALS_FIX = "Give the audit valid AWS credentials: a role, a profile or the AWS_* variables."
_BAD_CREDENTIALS = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"}


def error_code(error: Exception) -> str:
    response = getattr(error, "response", None)
    return str(response.get("Error", {}).get("Code", "")) if isinstance(response, dict) else ""


def wrong_answer(detail: str) -> Unreadable:
    """For one that came with the status 200."""
    return Unreadable(
        Reason.DAMAGED, detail, "Check `endpoint_url` and any proxy in between, and scan again."
    )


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
        return Unreadable(Reason.UNREACHABLE, f"The server did not answer, or broke off ({name}).")
    if isinstance(error, exceptions.ParamValidationError):
        return Unreadable(Reason.MISSING, "The bucket's name is not valid.")
    return Unreadable(Reason.ERROR, f"The S3 client raised {name}.")


def _refusal(code: str, status: int, permission: str) -> Unreadable:
    if code == "InvalidObjectState":
        return Unreadable(Reason.ARCHIVED, "The object is in an archive storage class.")
    if code == "NoSuchBucket":
        return Unreadable(Reason.MISSING, "The bucket does not exist.")
    if code in ("NoSuchKey", "NoSuchVersion", "PreconditionFailed"):
        return Unreadable(Reason.CHANGED, "It was replaced or deleted after it was listed.")
    if code in _BAD_CREDENTIALS:
        return Unreadable(Reason.DENIED, f"The credentials were refused ({code}).", _CREDENTIALS_FIX)
    if code.startswith("KMS") or (code == "InvalidRequest" and permission.startswith("s3:GetObject")):
        return Unreadable(Reason.ENCRYPTED, f"The server would not decrypt it ({code}).")
    if status == 403:
        kms = (
            ", and kms:Decrypt if the objects use a KMS key"
            if permission.endswith(("Object", "Version"))
            else ""
        )
        return Unreadable(
            Reason.DENIED, "Access was denied.", f"Allow {permission} for the audit's role{kms}."
        )
    if status in (405, 501):
        return Unreadable(Reason.UNSUPPORTED, "The server does not offer this call.")
    if status >= 500 or status == 429:
        return Unreadable(Reason.UNREACHABLE, f"The server kept failing (HTTP {status}).")
    return Unreadable(Reason.ERROR, f"The server answered HTTP {status} ({code[:60]}).")
