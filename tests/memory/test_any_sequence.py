"""Random histories of writes, summaries, expiry, forgetting and crashes, beside a plain model."""

import os
import random
from contextlib import suppress
from dataclasses import dataclass, field
from unittest import mock

import pytest
from langchain_core.messages import HumanMessage

from afterdelete.auditor import check
from afterdelete.memory import database, summaries

from support.memory import config_of, in_files, opened, recalled, said, scanned

USERS, CONVERSATIONS, TOPICS = ("user-one", "user-two"), ("a", "b", "c"), (None, "home", "job")
STEPS = 70
SEEDS = range(40 if os.environ.get("HYPOTHESIS_PROFILE") == "long" else 4)


class Crash(BaseException):
    pass


@dataclass(eq=False)
class Item:
    """A message or a memory. Each has a word that nothing else has."""

    word: str
    owner: str
    id: int
    conversation: str | None = None
    source: "Item | None" = None
    topic: str | None = None
    expires: bool = False
    successor: "Item | None" = None


#: In place of a successor that has expired. The value before it does not return.
LAPSED = Item("", "", 0)


@dataclass
class Machine:
    folder: object
    pick: random.Random
    wait: object
    live: list = field(default_factory=list)
    gone: list = field(default_factory=list)

    def open(self):
        # It keeps every word, so that a summary that was not rebuilt gives itself away.
        self.memory = opened(
            self.folder,
            summariser=lambda texts, _: " ".join(w for t in texts for w in t.split() if w[:2] == "zq"),
        )

    def word(self):
        return "zq" + "".join(self.pick.choices("bcdfghjklm", k=10))

    def choose(self, is_message):
        items = [item for item in self.live if bool(item.conversation) == is_message]
        return self.pick.choice(items) if items else None

    def say(self):
        owner, conversation, word = self.pick.choice(USERS), self.pick.choice(CONVERSATIONS), self.word()
        expires = self.pick.random() < 0.25
        history = self.memory.user(owner).history(conversation, "medical" if expires else "normal")
        record = history.add(HumanMessage(f"{word} " + "and so on " * 20))
        self.live.append(Item(word, owner, record.id, conversation, expires=expires))

    def remember(self):
        """It may supersede."""
        if not (source := self.choose(is_message=True)):
            return
        item = Item(self.word(), source.owner, 0, None, source, self.pick.choice(TOPICS), source.expires)
        user = self.memory.user(item.owner)
        item.id = user.remember(item.word, topic=item.topic, derived_from=[source.id]).id
        for old in self.live:
            if item.topic and (old.owner, old.topic, old.successor) == (item.owner, item.topic, None):
                old.successor = item
        self.live.append(item)

    def summarise(self):
        self.memory.user(self.pick.choice(USERS)).history(self.pick.choice(CONVERSATIONS)).context(100, "")

    def expire(self):
        self.wait(minutes=20)
        self.perhaps_crashing(
            [(database.Database, "flush"), (summaries, "rebuild_stale")], self.memory.purge_expired
        )
        self.gone += [item for item in self.live if item.expires]
        self.live = [item for item in self.live if not item.expires]
        for item in (item for item in self.live if item.successor and item.successor.expires):
            item.successor = LAPSED

    def forget(self):
        if not (item := self.choose(is_message=self.pick.random() < 0.6)):
            return
        own = [other for other in self.live if other.owner == item.owner]
        if not item.conversation:
            chain = [item]
            for newer in chain:
                chain += [other for other in own if other.successor is newer]
            target, seeds = {"memory": item.id}, [each.source for each in chain]
        else:
            target, seeds = self.pick.choices(
                [
                    ({"message": item.id}, [item]),
                    (
                        {"conversation": item.conversation},
                        [o for o in own if o.conversation == item.conversation],
                    ),
                    ({"everything": True}, own),
                ],
                [5, 3, 1],
            )[0]
        user = self.memory.user(item.owner)
        steps = [(summaries, "rebuild_stale"), (database.Database, "flush")]
        self.perhaps_crashing(steps, lambda: user.forget(user.plan(**target), audit=False))
        self.remove(seeds)

    def reopen(self):
        self.memory.close()
        self.open()

    def perhaps_crashing(self, steps, act):
        if self.pick.random() > 0.3:
            act()
            return
        with mock.patch.object(*self.pick.choice(steps), side_effect=Crash), suppress(Crash):
            act()
        self.reopen()

    def remove(self, seeds):
        doomed = list(seeds)
        for item in doomed:
            doomed += [o for o in self.live if o.source is item and o not in doomed]
        self.gone += [item for item in self.live if item in doomed]
        self.live = [item for item in self.live if item not in doomed]
        for item in self.live:
            while item.successor in doomed:
                item.successor = item.successor.successor

    def compare(self):
        for owner in USERS:
            user, own = self.memory.user(owner), [item for item in self.live if item.owner == owner]
            memories = [item for item in own if not item.conversation]
            assert [(r.text, r.state == "active") for r in user.memories()] == [
                (m.word, not m.successor) for m in memories
            ]
            for conversation in CONVERSATIONS:
                assert [text.split()[0] for text in said(user, conversation)] == [
                    i.word for i in own if i.conversation == conversation
                ]
            for item in [*self.live[-3:], *self.gone[-3:]]:
                assert (item.word in recalled(user, item.word)) == (item in memories and not item.successor)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_what_was_forgotten_is_gone_at_every_depth_and_nothing_else_is(folder, wait, seed):
    machine = Machine(folder, pick := random.Random(seed), wait)
    machine.open()
    weights = {"say": 9, "remember": 7, "summarise": 3, "expire": 1, "forget": 2, "reopen": 1}
    for step in pick.choices(list(weights), weights.values(), k=STEPS):
        getattr(machine, step)()
        machine.compare()
    machine.say()
    contexts = str([machine.memory.user(u).history(c).context(100, "") for u in USERS for c in CONVERSATIONS])
    machine.memory.compact()
    machine.compare()
    for item in machine.live:
        if not (item.conversation or item.successor):
            assert "similar" in machine.memory.user(item.owner).recall(item.word)[0].reason
    machine.memory.close()

    assert [item.word for item in machine.gone if item.word in contexts or in_files(folder, item.word)] == []
    report = scanned(folder, [item.word for item in (*machine.gone, *machine.live)])
    assert [r.verdict for r in report.requests] == ["pass"] * len(machine.gone) + ["fail"] * len(machine.live)
    assert (bool(machine.gone), report.gaps) == (True, [])
    if seed == 0:
        assert check(config_of(folder)).verdict == "pass"
