"""A connector that yields the subject and then misbehaves as its config says."""

import os
import sys
import time
from typing import ClassVar

from afterdelete.connectors import Connector, Depth, Location, Options, Reach, Reason, Table, Unit, Unreadable


class UnrulyOptions(Options):
    text: str
    then: str
    units: int = 1
    ready: str = ""


class Unruly(Connector):
    interface_version = 1
    layer = "database"
    options_type = UnrulyOptions
    remedies: ClassVar = {Depth.LIVE: "Delete it."}

    def plan(self):
        yield Reach([Depth.LIVE])
        (self.context.scratch / "copy").write_text(self.options.text)
        for number in range(self.options.units):
            yield Unit(Location(f"t{number}"), size=10**9)

    def read(self, unit):
        print(self.options.text, flush=True)
        print(self.options.text, file=sys.stderr)
        yield Table.from_rows(unit.location, ["body"], [[self.options.text]])
        if self.options.ready:
            with open(self.options.ready, "a") as file:
                print(os.getpid(), file=file)
        if self.options.then == "crash":
            os._exit(9)
        if self.options.then == "raise":
            raise ValueError(self.options.text)
        if self.options.then == "vanish":
            raise Unreadable(Reason.UNREACHABLE, f"Lost while reading {self.options.text}.", retry=True)
        time.sleep(600)
