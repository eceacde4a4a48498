"""The table of stores in docs/connectors.md. `python -m afterdelete.connectors.manual` prints it."""

from afterdelete.connectors.interface import OTHER_SCHEMES
from afterdelete.connectors.registry import installed


def table() -> str:
    lines = ["| Kind | Store | URLs for `--store` | Extra | Below the live data |", "|---|---|---|---|---|"]
    for kind, traits in ((kind, connector.traits) for kind, connector in installed()):
        schemes = ", ".join("any other" if own == OTHER_SCHEMES else f"`{own}://`" for own in traits.schemes)
        link, extra = f"[`{kind}`]({traits.page or f'{kind}.md'})", traits.extra and f"`{traits.extra}`"
        lines.append(f"| {link} | {traits.title} | {schemes} | {extra} | {traits.below} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(table(), end="")
