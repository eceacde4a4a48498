"""Connects to MongoDB, and words its errors. The server's own messages may quote documents."""

from collections.abc import Iterator
from contextlib import contextmanager

from pymongo import MongoClient, errors

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.formats.mongo.values import Fields
from afterdelete.connectors.mongodb.options import MongoOptions

Client = MongoClient[Fields]

GRANT = "Give the audit's user the role in docs/mongodb.md."
_UNAUTHORIZED, _BAD_LOGIN, _ATLAS_REFUSAL = 13, 18, 8000
#: The cursor expired or was killed, its collection was dropped, or a capped one overtook it.
_CURSOR_LOST = (26, 43, 136, 175, 237)
#: The client would go on asking a server that refuses connections for the whole time-out.
_SELECTION_SECONDS = 5


class Forbidden(Unreadable):
    """The login worked, and its roles do not reach this far."""


@contextmanager
def connected(options: MongoOptions) -> Iterator[Client]:
    wait = options.timeout * 1000
    with explained():
        try:
            client: Client = MongoClient(
                options.url,
                appname="afterdelete",
                # A majority's view may lack recent writes.
                readConcernLevel="local",
                uuidRepresentation="standard",
                datetime_conversion="DATETIME_AUTO",
                unicode_decode_error_handler="replace",
                serverSelectionTimeoutMS=min(wait, _SELECTION_SECONDS * 1000),
                connectTimeoutMS=wait,
                socketTimeoutMS=wait,
            )
        except (ValueError, errors.ConfigurationError) as error:
            detail = "The client cannot use the URL, or cannot look its host up."
            raise Unreadable(Reason.ERROR, detail, "Check `url`, and percent-encode its password.") from error
        with client:
            yield client


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (errors.NetworkTimeout, errors.ExecutionTimeout) as error:
        raise Unreadable(Reason.TIMEOUT, "The server did not answer in time.", retry=True) from error
    except errors.ConnectionFailure as error:
        detail = f"The server did not answer, or broke off ({type(error).__name__})."
        raise Unreadable(Reason.UNREACHABLE, detail, retry=True) from error
    except errors.OperationFailure as error:
        if error.code == _BAD_LOGIN:
            fix = "Check the user, the password and `authSource` in `url`."
            raise Unreadable(Reason.DENIED, "The server refused the login.", fix) from error
        if error.code in (_UNAUTHORIZED, _ATLAS_REFUSAL):
            raise Forbidden(Reason.DENIED, "The audit's user may not read it.", GRANT) from error
        if error.code in _CURSOR_LOST:
            raise Unreadable(Reason.CHANGED, "The server ended the cursor early.", retry=True) from error
        raise Unreadable(Reason.ERROR, f"The server answered with the error code {error.code}.") from error
