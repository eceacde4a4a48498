"""The time, in UTC. Every date that an audit compares is one of UTC."""

from datetime import UTC, date, datetime


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def seconds() -> float:
    """Since 1970."""
    return datetime.now(UTC).timestamp()


def today() -> date:
    return now().date()
