"""One conversation, as LangChain's chat history."""

from collections.abc import Sequence

from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import BaseMessage

from afterdelete.memory import forgetting, messages, packing, planning, readings
from afterdelete.memory.access import Access, checked_name
from afterdelete.memory.core import Core
from afterdelete.memory.payloads import as_message
from afterdelete.memory.records import Record


class History(BaseChatMessageHistory):
    """From `User.history`."""

    def __init__(self, core: Core, access: Access, conversation: str, sensitivity: str) -> None:
        core.policy.expiry(sensitivity, 0)
        self._core, self._access, self._sensitivity = core, access, sensitivity
        self._conversation = checked_name(conversation, "A conversation's id")
        self._since = core.clock()

    @property
    def messages(self) -> list[BaseMessage]:  # type: ignore[override]
        """Those that have not expired. Each has its record, owner, conversation and time as metadata."""
        with self._core.change(self._access) as change:
            rows = messages.live_messages(change, self._access.owner, self._conversation)
            change.log("READ", self._access, "history", (row.id for row in rows))
            readings.note(self._core, change, self._access.owner, rows, self._conversation)
        return list(map(as_message, rows))

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        self._add(messages, self._sensitivity, pinned=False)

    def add(
        self, message: BaseMessage, *, sensitivity: str | None = None, pinned: bool = False
    ) -> Record | None:
        """None for an instruction that was just carried out, and for a reply that tells what it removed."""
        return next(iter(self._add([message], sensitivity or self._sensitivity, pinned)), None)

    def _add(self, added: Sequence[BaseMessage], sensitivity: str, pinned: bool) -> list[Record]:
        return messages.add(
            self._core, self._access, self._conversation, self._since, added, sensitivity, pinned
        )

    def context(self, budget: int, query: str | None = None) -> list[BaseMessage]:
        """What to give the model, in at most `budget` tokens. `query` defaults to the user's last message."""
        return packing.context(self._core, self._access, self._conversation, query, budget)

    def clear(self) -> None:
        """Forgets the conversation and all that came of it, without an audit."""
        plan = planning.for_target(self._core, self._access, conversation=self._conversation)
        forgetting.forget(self._core, self._access, plan, compact=False, audit=False)
        self._since = self._core.clock()
