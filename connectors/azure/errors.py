"""Turns the Azure client's errors into gaps. Its messages quote SAS tokens, so only codes are kept."""

import re

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.object_store.errors import by_status, gone, no_answer, wrong_answer
from afterdelete.connectors.object_store.listed import CUSTOMER_KEY, Obstacle

TO_READ = "blobs/read (the role Storage Blob Data Reader, or a SAS token with rl)"
TO_READ_TAGS = "blobs/tags/read (or t in a SAS token)"
ARCHIVED: Obstacle = (
    Reason.ARCHIVED,
    "The blob is in the archive tier.",
    "Rehydrate the blobs (az storage blob set-tier), then run the audit again.",
)
_CREDENTIALS_FIX = (
    "Give the audit a valid SAS token, account key or connection string as `credential`, or an identity that "
    "Azure's default credential finds."
)


def explain(error: Exception, permission: str) -> Unreadable:
    from azure.core import exceptions

    from afterdelete.connectors.azure.script_functions import OtherAccount

    name = type(error).__name__
    if isinstance(error, OtherAccount):
        return Unreadable(Reason.DENIED, str(error), _CREDENTIALS_FIX)
    if isinstance(error, exceptions.HttpResponseError) and (status := error.status_code or 0) >= 300:
        code = getattr(error, "error_code", None) or ""
        return _refusal(status, re.sub(r"\W", "", getattr(code, "value", code)), permission)
    if isinstance(error, exceptions.ClientAuthenticationError):
        return Unreadable(Reason.DENIED, f"No usable credentials ({name}).", _CREDENTIALS_FIX)
    if isinstance(error, exceptions.DecodeError | exceptions.DeserializationError):
        return wrong_answer("The server's answer was not understood.")
    if isinstance(error, exceptions.AzureError | OSError):
        return no_answer(error)
    fix = "Check `credential` and `endpoint_url`, and any proxy in between."
    return Unreadable(Reason.ERROR, f"The Azure client raised {name}.", fix)


def _refusal(status: int, code: str, permission: str) -> Unreadable:
    if code in ("BlobArchived", "BlobBeingRehydrated"):
        return Unreadable(*ARCHIVED)
    if code == "BlobUsesCustomerSpecifiedEncryption":
        return Unreadable(*CUSTOMER_KEY)
    if code.startswith(("KeyVault", "EncryptionScope")):
        return Unreadable(Reason.ENCRYPTED, f"The server would not decrypt it ({code}).")
    if code == "BlobNotFound" or status in (412, 416):
        return gone()
    if status == 404:
        return Unreadable(Reason.MISSING, "The container or the account does not exist.")
    if status == 401 or code == "AuthenticationFailed":
        return Unreadable(Reason.DENIED, "The credentials were refused, or have expired.", _CREDENTIALS_FIX)
    if re.search("QueryParameter|Not(Yet)?Supported", code):
        return Unreadable(
            Reason.UNSUPPORTED, f"The account does not offer this ({code}).", "Accept this gap if so."
        )
    return by_status(status, code, permission, ", and let this machine through the account's firewall")
