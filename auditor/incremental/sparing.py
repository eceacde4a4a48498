"""In a worker: decides whether a file or object has to be read, and says what stands for it if not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from afterdelete.auditor.incremental.carried import Carried
from afterdelete.auditor.masking import Masker
from afterdelete.auditor.recording import grouped
from afterdelete.auditor.tally import FindingKey, Presumption, Tally
from afterdelete.connectors import Advice, Depth, Stream

_LIMIT = "Backups from before a request's erasure were not read for it: the config sets skip_older_backups."
_WHAT = Advice("It was made before the erasure and was not read, so it is presumed to hold the person.")


@dataclass(frozen=True)
class Sparing:
    masker: Masker
    #: By request. Without any, nothing is spared.
    erased: Sequence[date | None]
    skips_older: bool
    #: By the objects' identities.
    carried: Mapping[str, Carried]

    def spares(self, identity: str, made: date | None, depth: Depth) -> bool:
        _, missing = self._known(identity, depth)
        days = (self.erased[request] for request in missing)
        return bool(self.erased) and all(self.skips_older and made and day and made <= day for day in days)

    def instead_of(self, stream: Stream) -> Tally | None:
        """None if it has to be read."""
        location = stream.location
        if not (location.is_path and self.spares(stream.identity, location.lifetime.made, stream.depth)):
            return None
        carried, missing = self._known(stream.identity, stream.depth)
        tally = carried.as_of(stream.depth, location.lifetime) if carried else Tally()
        if missing and not (stream.piece and stream.piece.lead):
            place = self.masker.location(grouped(location))
            for request in missing:
                key = FindingKey(
                    request,
                    place,
                    stream.depth,
                    Presumption.NOT_READ,
                    lifetime=location.lifetime,
                    advice=_WHAT,
                )
                tally.findings[key].failing += 1
            tally.limits = tally.limits | {_LIMIT}
            tally.files_with_gaps, tally.files_read_in_part = 1, int(bool(carried))
        return tally

    def _known(self, identity: str, depth: Depth) -> tuple[Carried | None, Sequence[int]]:
        carried = self.carried.get(identity)
        if carried and carried.depth in (depth, Depth.LIVE):
            return carried, carried.missing
        return None, range(len(self.erased))
