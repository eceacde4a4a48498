"""The subjects' side of a search for paraphrases: their records' statements, and their texts to forget."""

import secrets
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from afterdelete.auditor.base.clock import now, today
from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.keys import Paraphrases
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.requests.subjects import Subjects
from afterdelete.auditor.search.results import Tie
from afterdelete.auditor.snapshots.contents import Facts, RequestSnapshot
from afterdelete.auditor.snapshots.digests import Digester
from afterdelete.auditor.snapshots.index import SnapshotIndex
from afterdelete.auditor.snapshots.paraphrases.model import Model
from afterdelete.auditor.snapshots.paraphrases.statements import statements_of
from afterdelete.auditor.snapshots.pool import selves_of
from afterdelete.auditor.snapshots.reach import Reach
from afterdelete.auditor.snapshots.resemblance import Resemblance, statements_in
from afterdelete.auditor.snapshots.sightings import Item

MOST_FACTS = 2000


def _names(identifiers: Sequence[Identifier]) -> list[str]:
    return [identifier.value for identifier in identifiers if identifier.kind is Kind.NAME]


def add_facts(snapshot: RequestSnapshot, reach: Reach, settings: Paraphrases) -> None:
    steps: dict[str, int] = {}
    for found, step in reach.owned.items():
        for _, statement in (
            () if found.record.is_recovered else statements_in(found.record.fields, _names(reach.identifiers))
        ):
            steps.setdefault(statement, step)
    if len(steps) > MOST_FACTS:
        snapshot.bounds_hit.append(f"The snapshot stopped at {MOST_FACTS:,} facts.")
    kept, model = list(steps)[:MOST_FACTS], Model.load(settings)
    vectors = model.embed(kept).astype("<f2")
    snapshot.facts = Facts(
        model=model.identity,
        dimensions=vectors.shape[1],
        embeddings=vectors.tobytes(),
        steps=[steps[s] for s in kept],
    )


def with_resemblance(index: SnapshotIndex | None, subjects: Subjects, settings: Paraphrases) -> SnapshotIndex:
    index, model = index or SnapshotIndex(Digester(secrets.token_bytes(32)), {}), Model.load(settings)
    snapshots, rows, items = dict(index.snapshots), [model.embed([])], []
    for request, subject in enumerate(subjects.each):
        texts = (identifier.value for identifier in subject.identifiers if identifier.kind is Kind.TEXT)
        statements = [
            statement for text in texts for statement in statements_of(text, _names(subject.identifiers))
        ]
        rows.append(model.embed(statements))
        items += [Item(request, Tie.PARAPHRASE, b"", None)] * len(statements)
        if request not in snapshots:
            selves = sorted(selves_of(subject.identifiers, index.digester))
            snapshots[request] = RequestSnapshot(taken_at=now(), expires=today(), identity=[], selves=selves)
        if facts := snapshots[request].facts:
            if facts.model != model.identity:
                raise InputError(
                    "The snapshot's facts were embedded by another model than paraphrases.model, and cannot "
                    "be compared with its embeddings. Name that model, or take [paraphrases] out."
                )
            rows.append(np.frombuffer(facts.embeddings, "<f2").reshape(-1, facts.dimensions))
            items += [Item(request, Tie.PARAPHRASE, b"", step) for step in facts.steps]
    resemblance = Resemblance(settings, np.vstack(rows, dtype=np.float32), items)
    return replace(index, snapshots=snapshots, resemblance=resemblance)
