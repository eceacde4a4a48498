"""Keeps work that began before something was forgotten from writing it back.

Such work ends with the process, so none of this is stored. Use it under the stores' lock.
"""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from afterdelete.memory.access import Access
from afterdelete.memory.errors import Forgotten
from afterdelete.memory.payloads import whole_text
from afterdelete.memory.repeating import Likeness, Wording
from afterdelete.memory.schema import TELLING
from afterdelete.memory.words import digest_of, held_terms, terms_of

_MOST_CONVERSATIONS = 10_000
_MOST_SHOWN = 500


@dataclass(eq=False)
class Write:
    owner: str
    text: str
    topic: str | None
    conversation: str | None
    is_cancelled: bool = False


@dataclass
class Turn:
    """What a model was given for its next reply in one conversation."""

    memories: set[int] = field(default_factory=set)
    messages: set[int] = field(default_factory=set)
    #: Those of them that were forgotten since, each with the likeness from which a reply repeats it.
    _forgotten: list[tuple[Wording, Likeness]] = field(default_factory=list)
    #: The digest of an instruction that was carried out. An application may store it only after its reply.
    _instruction: str | None = None
    #: What that instruction has removed.
    _removed: list[tuple[Wording, Likeness]] = field(default_factory=list)

    def show(self, rows: Iterable[Any]) -> None:
        for row in rows:
            own = self.memories if row.kind == "memory" else self.messages
            own.update(row.sources if row.kind == "summary" else [row.id])
        for own in (self.memories, self.messages):
            own.difference_update(sorted(own)[:-_MOST_SHOWN])
        # The next reply is probably to this reading, in which a word of the forgotten is chance.
        self._forgotten = [(trace, max(least, Likeness.NAME)) for trace, least in self._forgotten]

    def forget(self, owner: str, rows: Iterable[Any]) -> None:
        for row in _telling(rows):
            least = Likeness.NAME if row.kind == "message" else Likeness.WORDS
            self._forgotten.append(
                (Wording.of(whole_text(row)), least if row.owner == owner else Likeness.QUOTE)
            )

    def repeats_the_forgotten(self, said: set[str], asked: set[str]) -> bool:
        return any(trace.likeness(said, asked) >= least for trace, least in self._forgotten)

    def carried_out(self, instruction: str, is_stored: bool, about: str, rows: Iterable[Any]) -> None:
        self._instruction = None if is_stored else digest_of(instruction)
        told = [row for row in _telling(rows) if row.digest != digest_of(instruction)][-_MOST_SHOWN:]
        self._removed = [(Wording.of(about), Likeness.WORDS)]
        self._removed += [(Wording.of(whole_text(row)), Likeness.NAME) for row in told]

    def takes_instruction(self, text: str) -> bool:
        """Call it for each message of the user's."""
        expected, self._instruction = self._instruction, None
        if not (is_expected := expected == digest_of(text)):
            self._removed = []
        return is_expected

    def is_telling_acknowledgement(self, said: set[str]) -> bool:
        """Such as "I have forgotten that you work at Initrode"."""
        return any(trace.likeness(said, set()) >= least for trace, least in self._removed)

    def end(self) -> None:
        self.memories, self.messages, self._forgotten, self._removed = set(), set(), [], []


def _telling(rows: Iterable[Any]) -> list[Any]:
    return [row for row in rows if row.kind == "memory" or (row.kind == "message" and row.source in TELLING)]


class InFlight:
    def __init__(self) -> None:
        self.clock = 0
        self._forgotten_at: dict[int, int] = {}
        self._writes: list[Write] = []
        self._turns: OrderedDict[tuple[str, str], Turn] = OrderedDict()

    def check(self, access: Access, conversation: str | None = None, since: int | None = None) -> None:
        if self._forgotten_at.get(hash((access.owner, None)), 0) > access.granted_at:
            raise Forgotten("This user has been forgotten. To start anew, call `user()` again.")
        if since is not None and self._forgotten_at.get(hash((access.owner, conversation)), 0) > since:
            raise Forgotten("This conversation has been forgotten. To start anew, call `history()` again.")

    def check_conversation(self, owner: str, conversation: str) -> None:
        """For one without messages. Even a new `User` may be a late job's."""
        if hash((owner, conversation)) in self._forgotten_at:
            raise Forgotten("This conversation has been forgotten, and has had no new message since.")

    @contextmanager
    def writing(self, write: Write) -> Iterator[Write]:
        self._writes.append(write)
        try:
            yield write
        finally:
            self._writes.remove(write)

    def forget(
        self, owner: str, rows: Sequence[Any], conversation: str | None, about: str, is_all: bool
    ) -> None:
        self.clock += 1
        if is_all or conversation is not None:
            self._forgotten_at[hash((owner, None if is_all else conversation))] = self.clock
        for key in [key for key in self._turns if is_all and key[0] == owner]:
            del self._turns[key]
        by_id = {row.id: row for row in rows}
        for (reader, _), turn in self._turns.items():
            turn.forget(reader, map(by_id.get, (turn.memories | turn.messages) & by_id.keys()))
        digests, topics = {row.digest for row in rows}, {row.topic for row in rows} - {None}
        for write in (write for write in list(self._writes) if write.owner == owner):
            terms = terms_of(about)
            write.is_cancelled |= (
                digest_of(write.text) in digests
                or write.topic in topics
                or (conversation is not None and write.conversation == conversation)
                or bool(terms and held_terms(terms, f"{write.text} {write.topic or ''}") == terms)
            )

    def turn(self, owner: str, conversation: str) -> Turn:
        turn = self._turns.setdefault((owner, conversation), Turn())
        self._turns.move_to_end((owner, conversation))
        if len(self._turns) > _MOST_CONVERSATIONS:
            self._turns.popitem(last=False)
        return turn
