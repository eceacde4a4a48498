"""What the register holds, before it is encrypted."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.requests.subjects import Subject, deadline


class RegisterEntry(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True)

    id: str
    #: Counts up, and is never used again.
    number: int
    #: Kind, value and whether it is shared. Emptied after `keep_until`.
    identifiers: list[tuple[Kind, str, bool]] = Field(repr=False)
    keep_until: date
    received: date | None = None
    erased: date | None = None
    returned: date | None = None
    regime: str = ""
    extension: bool = False
    #: By kind, how many runs there had been when such an identifier was last added.
    added_after_run: dict[Kind, int] = {}
    #: As `snapshot_file.packed` gives it, in base64. It goes with the identifiers.
    snapshot: str = Field(default="", repr=False)
    snapshot_after_run: int = 0

    def watched_after_run(self, kind: str) -> int:
        return self.added_after_run.get(Kind(kind), 0) if kind in list(Kind) else self.snapshot_after_run

    @property
    def stage(self) -> str:
        if not self.identifiers:
            return "expired"
        return "returned" if self.returned else "erased" if self.erased else "received"

    def deadline(self, default_regime: str) -> date | None:
        return self.received and deadline(self.received, self.regime or default_regime, self.extension)

    def subject(self, position: int) -> Subject:
        identifiers = [Identifier(position, *identifier) for identifier in self.identifiers]
        particulars = self.received, self.erased, self.regime, self.extension, self.returned
        return Subject(self.id, self.number, identifiers, *particulars)


class RegisterContents(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True)

    format_version: Literal[1] = 1
    entries: list[RegisterEntry] = []
    last_number: int = 0
    #: The history's length and last digest. A chain alone would not show that its end was cut off.
    runs: int = 0
    last_digest: str = ""
    #: The last run whose changes a webhook has accepted.
    announced: int = 0
