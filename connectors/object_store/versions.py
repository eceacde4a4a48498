"""One version of an object, as a listing gives it, and the days that stores count."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from afterdelete.connectors.batches import Depth

#: What S3 calls the version of an object that has none.
NO_ID = "null"


@dataclass(frozen=True)
class ObjectVersion:
    key: str
    id: str | None
    size: int
    made: datetime | None
    is_current: bool = True
    etag: str = ""

    @property
    def day(self) -> date | None:
        return day_of(self.made)

    @property
    def depth(self) -> Depth:
        return Depth.LIVE if self.is_current else Depth.HISTORY

    @property
    def identity(self) -> str:
        """For the cache. Without an id, it is overwritten in place."""
        return "" if self.id in (None, NO_ID) else f"{self.id} {self.size} {self.made} {self.key}"


def day_of(moment: datetime | None) -> date | None:
    return moment and moment.astimezone(UTC).date()


def days_after(day: date, days: int) -> date:
    return day + timedelta(min(days, (date.max - day).days))


def midnight_after(moment: datetime, days: int) -> date:
    """When a lifecycle rule is due: the days are added, and rounded up to the next midnight UTC."""
    return days_after(moment.astimezone(UTC).date(), days + 1)
