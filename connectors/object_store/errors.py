"""The gaps that any store of objects can have. Clients quote keys and credentials, so no message is kept."""

from collections.abc import Iterator
from contextlib import contextmanager

from afterdelete.connectors.batches import Gap, Location, Reason, Unreadable


def wrong_answer(detail: str) -> Unreadable:
    """For one that came with the status 200."""
    return Unreadable(
        Reason.DAMAGED, detail, "Check `endpoint_url` and any proxy in between, and scan again."
    )


def gone() -> Unreadable:
    return Unreadable(Reason.CHANGED, "It was replaced or deleted after it was listed.")


def no_answer(error: Exception) -> Unreadable:
    return Unreadable(
        Reason.UNREACHABLE, f"The server did not answer, or broke off ({type(error).__name__})."
    )


def by_status(status: int, code: str, permission: str, besides: str = "") -> Unreadable:
    """`code` is the store's own for the error, and `besides` what else the role may lack."""
    if status == 403:
        return Unreadable(
            Reason.DENIED, "Access was denied.", f"Allow {permission} for the audit's role{besides}."
        )
    if status in (405, 501):
        return Unreadable(Reason.UNSUPPORTED, "The server does not offer this call.")
    if status >= 500 or status == 429:
        return Unreadable(Reason.UNREACHABLE, f"The server kept failing (HTTP {status}).")
    return Unreadable(Reason.ERROR, f"The server answered HTTP {status} ({code[:60]}).")


@contextmanager
def as_gaps(location: Location) -> Iterator[list[Gap]]:
    """Lets the unit go on after one object's error, unless the store itself is gone."""
    gaps: list[Gap] = []
    try:
        yield gaps
    except Unreadable as error:
        if error.reason is Reason.UNREACHABLE:
            raise
        gaps.append(error.at(location))


def unlisted(what: str, error: Unreadable, fix: str = "") -> Gap:
    return Gap(Location(), error.reason, f"{what} could not be listed. {error.detail}", error.fix or fix)
