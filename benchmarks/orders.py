"""How the built-in classifier reads the model-labelled chat messages of orders.tsv.

They were kept out of its tuning. Whoever tunes on them moves them to its examples.tsv, and writes new ones.
Run from the checkout: .venv/bin/python benchmarks/orders.py
"""

import argparse
import csv
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from afterdelete.memory import Intent
from afterdelete.memory.instructions import classify
from afterdelete.memory.words import terms_of

OF_ORDERS = ("right plan", "right question", "other question", "missed", "wrong plan")
OUTCOMES = (*OF_ORDERS, "left alone", "needless question", "false plan")
#: The targets whose plan is always a question, and the labels that its options cover.
OPTIONS = {
    "unclear": ("last_message", "this_conversation", "last_conversation"),
    "history": ("this_conversation", "everything"),
}


@dataclass(frozen=True)
class Wording:
    language: str
    #: A target, `topic:WORDS`, `unclear` if only a question is right, or `none` if it is no order.
    plan: str
    text: str

    def is_read_as(self, intent: Intent) -> bool:
        target, _, about = self.plan.partition(":")
        return intent.target == target and terms_of(about) <= terms_of(intent.about)

    def outcome(self) -> str:
        intent = classify(self.text)
        if intent is None:
            return "left alone" if self.plan == "none" else "missed"
        asks = not intent.certain or intent.target in OPTIONS
        if self.plan == "none":
            return "needless question" if asks else "false plan"
        if asks:
            is_offered = self.is_read_as(intent) or self.plan in ("unclear", *OPTIONS.get(intent.target, ()))
            return "right question" if is_offered else "other question"
        return "right plan" if self.is_read_as(intent) else "wrong plan"


def read_wordings(path: Path) -> list[Wording]:
    with path.open(encoding="utf-8", newline="") as file:
        return [Wording(**row) for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wordings", nargs="?", type=Path, default=Path(__file__).with_suffix(".tsv"))
    parser.add_argument("--list", action="store_true", help="print each message that was not read right")
    arguments = parser.parse_args()
    outcomes = {each: each.outcome() for each in read_wordings(arguments.wordings)}
    print(f"| Language | {' | '.join(OUTCOMES)} |\n{'|---' * (len(OUTCOMES) + 1)}|")
    for language in (*dict.fromkeys(each.language for each in outcomes), "all"):
        counts = Counter(outcome for each, outcome in outcomes.items() if language in (each.language, "all"))
        print(f"| {language} | {' | '.join(str(counts[outcome]) for outcome in OUTCOMES)} |")
    for each, outcome in outcomes.items():
        if arguments.list and outcome not in ("right plan", "right question", "left alone"):
            print(f"{outcome}: {each.text} ({each.plan}): {classify(each.text)}")


if __name__ == "__main__":
    main()
