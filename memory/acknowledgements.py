"""Keeps an order to forget, and the reply to it, from writing back what it has just removed."""

from typing import Any

from afterdelete.memory import tombstones
from afterdelete.memory.change import Change
from afterdelete.memory.core import Core
from afterdelete.memory.repeating import Likeness, Wording
from afterdelete.memory.schema import tombstones as table
from afterdelete.memory.words import digest_of


class PendingOrders:
    """Those that were carried out in a conversation, and have had no answer yet."""

    def __init__(self, core: Core, change: Change, owner: str, conversation: str) -> None:
        self._core, self._change, here = core, change, change.alias(owner, conversation)
        self._stones = [stone for stone in tombstones.since(change, 0, owner) if stone.ordered_in == here]
        self._unstored = [stone for stone in self._stones if stone.awaits_order]

    def is_the_order(self, text: str) -> bool:
        """Call it for each message of the user's. An application may store the order only with its reply."""
        if not any(self._has_words(stone, text) for stone in self._unstored):
            self.end()
            return False
        self._change.update((stone.id for stone in self._unstored), table, awaits_order=False)
        self._unstored = []
        return True

    def _has_words(self, stone: Any, text: str) -> bool:
        order = self._core.recent.orders.get(stone.id)
        return order.instruction == digest_of(text) if order else bool(self._core.classify(text))

    def may_be_told_by(self, said: set[str]) -> bool:
        """As by "I have forgotten that you work at Initrode"."""
        for stone in self._stones:
            if not (order := self._core.recent.orders.get(stone.id)):
                return True
            sought = [(order.about, Likeness.WORDS), *((text, Likeness.NAME) for text in order.removed)]
            if any(Wording.of(text).likeness(said, set()) >= least for text, least in sought):
                return True
        return False

    def end(self) -> None:
        if self._stones:
            self._change.update((stone.id for stone in self._stones), table, ordered_in=None)
        self._stones, self._unstored = [], []
