"""Works out what a request to forget would remove, and removes nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np
import sqlalchemy as sa

from afterdelete.memory.access import Access
from afterdelete.memory.change import Change
from afterdelete.memory.core import Core
from afterdelete.memory.instructions import Intent
from afterdelete.memory.lineage import everywhere, with_all_that_follows
from afterdelete.memory.payloads import whole_text
from afterdelete.memory.reach import Target, doomed, instruction_of, is_about, of_other_conversations
from afterdelete.memory.records import Record
from afterdelete.memory.schema import records
from afterdelete.memory.vectors import vectors_of
from afterdelete.memory.words import held_terms, names_in, terms_of

#: Of the latest messages. Older ones are found by their words, and through what was derived from them.
_MOST_EMBEDDED = 500
#: How much closer than a recalled memory a record must be to a topic.
_MARGIN = 0.1
_DAYS_AGO = {"today": 0, "yesterday": 1}


@dataclass(frozen=True)
class Plan:
    #: A sentence for the user, with numbers and no content.
    description: str
    #: What would go. Of other users' records that were derived from these, only the number is told.
    records: tuple[Record, ...] = ()
    #: If it is ambiguous: what to ask. Then only one of the `options` can be carried out.
    question: str | None = None
    options: tuple["Plan", ...] = ()
    _target: Target | None = field(default=None, repr=False)


def _own(change: Change, owner: str) -> list[Any]:
    return everywhere(change, lambda c: (c.owner == owner) & (c.state != "stale"))


def _counted(number: int, one: str, many: str) -> list[str]:
    return [f"{number:,} {one if number == 1 else many}"] * bool(number)


def _by_kind(rows: Sequence[Any]) -> list[str]:
    nouns = {"message": "messages", "summary": "summaries", "memory": "memories"}
    return [part for kind in nouns for part in _counted(sum(r.kind == kind for r in rows), kind, nouns[kind])]


def _plan(change: Change, target: Target, what: str) -> Plan:
    rows = [row for row in doomed(change, target) if row.state != "stale"]
    own = [row for row in rows if row.owner == target.owner]
    counts = _by_kind(own) + _counted(
        len(rows) - len(own), "record of another user", "records of other users"
    )
    elsewhere = ", ".join(_by_kind(of_other_conversations(change, target, own)))
    return Plan(
        f"Forget {what}: {', '.join(counts) or 'nothing is stored'}."
        + f" Of these, from other conversations: {elsewhere}." * bool(elsewhere),
        tuple(map(Record.of, own)),
        _target=replace(target, newest=change.db.scalar(sa.select(sa.func.max(records.c.id))) or 0),
    )


def _asking(question: str, options: Iterable[Plan]) -> Plan:
    return Plan("Nothing is forgotten until this is answered.", question=question, options=tuple(options))


def for_target(
    core: Core,
    access: Access,
    message: int | str | None = None,
    conversation: str | None = None,
    memory: int | None = None,
    about: str | None = None,
    everything: bool = False,
) -> Plan:
    if sum(given is not None for given in (message, conversation, memory, about)) + (everything is True) != 1:
        raise ValueError("Give one of `message`, `conversation`, `memory`, `about` and `everything=True`.")
    target = Target(access.owner)
    if about is not None:
        return _about(core, access, replace(target, about=about))
    with core.view(access) as change:
        if everything:
            return _plan(change, replace(target, is_all=True), "everything about you")
        if conversation is not None:
            return _plan(change, replace(target, conversation=conversation), "the conversation")
        kind, wanted = ("memory", memory) if message is None else ("message", message)
        own = [row for row in _own(change, access.owner) if row.kind == kind]
        # A message goes by the id that LangChain shows for it, or by its record's.
        ids = [r.id for r in own if wanted in (r.id, (r.payload or {}).get("id", str(r.id)))]
        if not ids:
            raise KeyError(f"The user has no {kind} with this id.")
        return _plan(change, replace(target, ids=tuple(ids)), f"the {kind}")


def for_instruction(
    core: Core, access: Access, text: str, conversation: str, timezone: tzinfo | None
) -> Plan | None:
    if not (intent := core.classify(text)):
        return None
    if not isinstance(intent, Intent):
        raise ValueError("A classifier returns an `Intent`, or None.")
    target = Target(access.owner, instruction=(conversation, text))
    if intent.target in _DAYS_AGO:
        plan = _for_day(core, access, intent.target, target, timezone)
    elif intent.target == "history":
        plan = _for_history(core, access, target, conversation)
    else:
        plan = _for_intent(core, access, intent, target, conversation)
    return plan if intent.certain or plan.question else _asking("Do you want me to do this?", [plan])


def _for_day(core: Core, access: Access, name: str, target: Target, timezone: tzinfo | None) -> Plan:
    zone, what = timezone or UTC, f"what was said {name}{'' if timezone else ' (UTC)'}"
    with core.view(access) as change:
        day = datetime.fromtimestamp(change.now, zone).date() - timedelta(_DAYS_AGO[name])
        rows = [
            r for r in _own(change, access.owner) if datetime.fromtimestamp(r.created_at, zone).date() == day
        ]
        said = tuple(row.id for row in rows if row.kind == "message")
        options = [_plan(change, replace(target, ids=said), what)]
        # A memory that is named takes its earlier values and its sources along, which may be of other days.
        if noted := {row.id for row in rows if row.kind == "memory"} - {r.id for r in options[0].records}:
            wide = replace(target, ids=(*said, *sorted(noted)))
            options.append(_plan(change, wide, f"{what}, and all that was noted on that day"))
    return options[0] if timezone and not noted else _asking("Is this what you mean?", options)


def _for_history(core: Core, access: Access, target: Target, conversation: str) -> Plan:
    with core.view(access) as change:
        said = tuple(row.id for row in _own(change, access.owner) if row.kind == "message")
        options = [
            _plan(change, replace(target, conversation=conversation), "this conversation"),
            _plan(change, replace(target, ids=said), "the messages of all conversations"),
            _plan(change, replace(target, is_all=True), "everything about you"),
        ]
    return _asking("How much should I forget?", options)


def _for_intent(core: Core, access: Access, intent: Intent, target: Target, conversation: str) -> Plan:
    if intent.target == "topic":
        return _about(core, access, replace(target, about=intent.about))
    with core.view(access) as change:
        if intent.target == "everything":
            return _plan(change, replace(target, is_all=True), "everything about you")
        orders = {row.id for row in with_all_that_follows(change, instruction_of(change, target), True)}
        rows = sorted((r for r in _own(change, access.owner) if r.id not in orders), key=lambda row: -row.id)
        said = [row for row in rows if row.kind == "message"]
        last = next((row for row in said if row.conversation == conversation and row.source == "human"), None)
        # By its id: a pause, or a change of subject, ends no conversation.
        previous = next(
            (row.conversation for row in said or rows if row.conversation not in (None, conversation)), None
        )
        targets = {"last_message": (replace(target, ids=(last.id,)), "your last message")} if last else {}
        targets["this_conversation"] = replace(target, conversation=conversation), "this conversation"
        if previous is not None:
            targets["last_conversation"] = replace(target, conversation=previous), "the last conversation"
        if intent.target in targets:
            return _plan(change, *targets[intent.target])
        lack = "" if intent.target == "unclear" else "I have no such thing stored. "
        return _asking(f"{lack}What should I forget?", (_plan(change, *each) for each in targets.values()))


def _about(core: Core, access: Access, target: Target) -> Plan:
    """What names the topic is certain. What is only close to it in meaning is offered."""
    terms = terms_of(target.about)
    if not terms:
        return _asking("What should I forget?", ())
    with core.view(access) as change:
        orders = {row.id for row in instruction_of(change, target)}
        rows = [row for row in _own(change, access.owner) if row.id not in orders and row.kind != "summary"]
        core.model.check(change)
        known = vectors_of(change, (row.id for row in rows))
    certain = [row for row in rows if is_about(row, terms)]
    unindexed = [
        row for row in rows if row.id not in known and (row.kind == "memory" or row.source == "human")
    ]
    unindexed = unindexed[-_MOST_EMBEDDED:]
    vector, *more = core.model.embed([target.about, *(row.text for row in unindexed)])
    known |= {row.id: own for row, own in zip(unindexed, more, strict=True)}
    closeness = {row.id: float(np.dot(known[row.id], vector)) for row in rows if row.id in known}
    close = sorted(
        (id for id, c in closeness.items() if c >= core.policy.min_similarity + _MARGIN),
        key=lambda id: -closeness[id],
    )
    first = [row.id for row in certain] or close[:1]
    names = {name for row in rows if row.id in first for name in names_in(row.text)}
    wide = {*first, *close, *(row.id for row in rows if names and held_terms(names, whole_text(row)))}
    with core.view(access) as change:
        narrow = _plan(
            change,
            replace(target, ids=tuple(first)),
            "what is about this" if certain else "the closest match",
        )
        if not first:
            return _asking("I found nothing about that. Can you say it in other words?", ())
        options = [narrow]
        if not wide <= {record.id for record in narrow.records}:
            options.append(
                _plan(change, replace(target, ids=tuple(sorted(wide))), "all that may be about this")
            )
    if not certain:
        return _asking("Nothing that I keep has those words. Is this what you mean?", options)
    return (
        _asking("Some more may be about this. Should I forget that too?", options) if options[1:] else narrow
    )
