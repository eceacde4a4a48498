"""Keeps work that began before something was forgotten from writing it back.

Such work ends with the process, so none of this is stored. Use it under the stores' lock.
"""

from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from afterdelete.memory.access import Access
from afterdelete.memory.errors import Forgotten
from afterdelete.memory.words import digest_of, held_terms, terms_of

_MOST_CONVERSATIONS = 10_000
_MOST_SHOWN = 200


@dataclass(eq=False)
class Write:
    owner: str
    text: str
    topic: str | None
    conversation: str | None
    is_cancelled: bool = False


@dataclass
class _Turn:
    """What a model was given for its next reply in one conversation."""

    #: By record, the terms that a reply might repeat.
    shown: dict[int, set[str]] = field(default_factory=dict)
    forgotten: set[int] = field(default_factory=set)
    #: The digest of an instruction that was carried out. An application may store it only after its reply.
    instruction: str | None = None


class InFlight:
    def __init__(self) -> None:
        self.clock = 0
        self._forgotten_at: dict[int, int] = {}
        self._writes: list[Write] = []
        self._turns: OrderedDict[tuple[str, str], _Turn] = OrderedDict()

    def check(self, access: Access, conversation: str | None = None, since: int | None = None) -> None:
        if self._forgotten_at.get(hash((access.owner, None)), 0) > access.granted_at:
            raise Forgotten("This user has been forgotten. To start anew, call `user()` again.")
        if since is not None and self._forgotten_at.get(hash((access.owner, conversation)), 0) > since:
            raise Forgotten("This conversation has been forgotten. To start anew, call `history()` again.")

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
            for key in [key for key in self._turns if key[0] == owner and (is_all or key[1] == conversation)]:
                del self._turns[key]
        ids = {row.id for row in rows}
        for turn in self._turns.values():
            turn.forgotten |= ids & turn.shown.keys()
        digests, topics = {row.digest for row in rows}, {row.topic for row in rows} - {None}
        for write in (write for write in list(self._writes) if write.owner == owner):
            terms = terms_of(about)
            write.is_cancelled |= (
                digest_of(write.text) in digests
                or write.topic in topics
                or (conversation is not None and write.conversation == conversation)
                or bool(terms and held_terms(terms, f"{write.text} {write.topic or ''}") == terms)
            )

    def _turn(self, owner: str, conversation: str) -> _Turn:
        turn = self._turns.setdefault((owner, conversation), _Turn())
        self._turns.move_to_end((owner, conversation))
        if len(self._turns) > _MOST_CONVERSATIONS:
            self._turns.popitem(last=False)
        return turn

    def show(self, owner: str, conversation: str, rows: Iterable[Any]) -> None:
        shown = self._turn(owner, conversation).shown
        shown |= {row.id: terms_of(row.text) for row in rows if row.id not in shown}
        for record in sorted(shown)[:-_MOST_SHOWN]:
            del shown[record]

    def echoed(self, owner: str, conversation: str, reply: set[str]) -> list[int]:
        """The records whose words the reply repeats."""
        shown = self._turn(owner, conversation).shown
        return [record for record, terms in shown.items() if len(terms & reply) >= _enough(terms)]

    def was_forgotten(self, owner: str, conversation: str, ids: Iterable[int]) -> bool:
        return not self._turn(owner, conversation).forgotten.isdisjoint(ids)

    def end_turn(self, owner: str, conversation: str) -> None:
        turn = self._turn(owner, conversation)
        turn.shown, turn.forgotten = {}, set()

    def expect_instruction(self, owner: str, conversation: str, text: str) -> None:
        self._turn(owner, conversation).instruction = digest_of(text)

    def takes_instruction(self, owner: str, conversation: str, text: str) -> bool:
        turn = self._turn(owner, conversation)
        expected, turn.instruction = turn.instruction, None
        return expected == digest_of(text)


def _enough(terms: Collection[str]) -> int:
    """One word in common is chance, unless there are few."""
    return 1 if len(terms) <= 4 else 2
