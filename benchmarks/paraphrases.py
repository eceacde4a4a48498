"""Recall and false alarms of paraphrase detection, on the model-labelled pairs of paraphrases.tsv.

The threshold is chosen on the part `choose`, and the figures come from the part `test`.
Run from the checkout: .venv/bin/python benchmarks/paraphrases.py
"""

import argparse
import csv
import math
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from afterdelete.auditor.config.keys import DEFAULT_MODEL, Paraphrases
from afterdelete.auditor.snapshots.paraphrases.model import Model
from afterdelete.auditor.snapshots.paraphrases.statements import statements_of

FALSE_ALARMS = 0.05
NEGATIVES = ("detail", "negation", "unrelated")


@dataclass(frozen=True)
class Pair:
    part: str
    topic: str
    language: str
    sort: str
    name: str
    fact: str
    record: str


def read_pairs(part: str) -> list[Pair]:
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8", newline="") as file:
        return [Pair(**row) for row in csv.DictReader(file, delimiter="\t") if row["part"] == part]


def scores_of(model: Model, pairs: list[Pair]) -> np.ndarray:
    """Of each pair's fact against each pair's record: the closest statements, or -1 if one has none."""
    facts = [statements_of(pair.fact, [pair.name]) for pair in pairs]
    records = [statements_of(pair.record) for pair in pairs]
    texts = sorted({text for side in facts + records for text in side})
    vectors = dict(zip(texts, model.embed(texts), strict=True))
    return np.array(
        [
            [max((vectors[a] @ vectors[b] for a in fact for b in record), default=-1) for record in records]
            for fact in facts
        ]
    )


def choose_threshold(pairs: list[Pair], scores: np.ndarray) -> float:
    """The lowest, in hundredths, that flags no more than the allowed share of the negatives."""
    negatives = scores.diagonal()[[pair.sort in NEGATIVES for pair in pairs]]
    return next((n / 100 for n in range(1, 100) if np.mean(negatives >= n / 100) <= FALSE_ALARMS), 1.0)


def share(flags: np.ndarray) -> str:
    """With Wilson's 95% interval."""
    hits, count, z = int(flags.sum()), len(flags), 1.96
    middle = (hits + z * z / 2) / (count + z * z)
    reach = z * math.sqrt(hits * (count - hits) / count + z * z / 4) / (count + z * z)
    return f"{hits / count:.1%} ({hits}/{count}; {max(middle - reach, 0):.0%}–{middle + reach:.0%})"


def print_figures(pairs: list[Pair], scores: np.ndarray, threshold: float) -> None:
    sort, language, topic = (
        np.array([getattr(pair, key) for pair in pairs]) for key in ("sort", "language", "topic")
    )
    flagged, positive = scores.diagonal() >= threshold, sort == "paraphrase"
    print("\n| Pairs | Recall | False alarms |\n|---|---|---|")
    print(f"| all | {share(flagged[positive])} | {share(flagged[~positive])} |")
    for name in ("en", "zh", "cross"):
        here = language == name
        print(f"| {name} | {share(flagged[here & positive])} | {share(flagged[here & ~positive])} |")
    for name in NEGATIVES:
        print(f"| {name} | | {share(flagged[sort == name])} |")
    # A scan compares every fact with every record, and most of those are about something else.
    strangers = scores[positive[:, None] & (sort != "unrelated") & (topic[:, None] != topic)]
    print(f"\nEvery fact against every record of another topic: {(strangers >= threshold).sum()}", end="")
    print(f" of {len(strangers)} flagged")
    print("\n| Threshold | Recall | Detail | Negation | Unrelated |\n|---|---|---|---|---|")
    for other in sorted({0.6, 0.7, 0.8, 0.9, threshold}):
        shares = (np.mean(scores.diagonal()[sort == name] >= other) for name in ("paraphrase", *NEGATIVES))
        print(f"| {other:.2f} | {' | '.join(f'{value:.0%}' for value in shares)} |")


def print_speed(model: Model, pairs: list[Pair]) -> None:
    """In processor time, which other programs disturb less than the clock's."""
    texts = sorted({text for pair in pairs for text in (pair.fact, pair.record)})
    start = time.process_time()
    statements = [statement for text in texts * 50 for statement in statements_of(text)]
    print(f"\nSplitting: {len(statements) / (time.process_time() - start):,.0f} statements a second")
    start = time.process_time()
    count = len(model.embed(sorted(set(statements))))
    print(f"Embedding: {count / (time.process_time() - start):,.0f} statements a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a name on the hub, or a folder")
    parser.add_argument(
        "--part", choices=("choose", "test"), default="test", help="to report on; compare models on `choose`"
    )
    arguments = parser.parse_args()
    model = Model.load(Paraphrases(model=arguments.model, threshold=1))
    pairs = read_pairs("choose")
    threshold = choose_threshold(pairs, scores_of(model, pairs))
    print(f"{arguments.model}: threshold = {threshold}, chosen on {len(pairs)} pairs")
    pairs = read_pairs(arguments.part)
    print(f"Figures from the {len(pairs)} pairs of `{arguments.part}`, with 95% intervals")
    print_figures(pairs, scores_of(model, pairs), threshold)
    print_speed(model, pairs)


if __name__ == "__main__":
    main()
