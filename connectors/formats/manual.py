"""The tables of docs/formats.md. `python -m afterdelete.connectors.formats.manual` prints them."""

from afterdelete.connectors.batches import Reason
from afterdelete.connectors.formats import limits
from afterdelete.connectors.formats.signatures import SIGNATURES


def tables() -> str:
    lines = ["| Format | What is read |", "|---|---|"]
    for signature in (signature for signature in SIGNATURES if signature.reader):
        lines.append(
            f"| {signature.name}{' (extra `formats`)' * bool(signature.library)} | {signature.scope} |"
        )
    lines += ["", "| Gap | Formats that are recognised, and not opened |", "|---|---|"]
    for reason in (Reason.UNSUPPORTED, Reason.IMAGE, Reason.ENCRYPTED):
        names = (
            signature.name for signature in SIGNATURES if not signature.reader and signature.reason is reason
        )
        lines.append(f"| `{reason}` | {'; '.join(names)} |")
    lines += [
        "",
        "| Limit, for one file, object or cell | Value |",
        "|---|---|",
        f"| Nesting | {limits.NESTING} deep |",
        f"| Expansion | {limits.RATIO} times its size, once past {limits.RATIO_COUNTS_FROM / 1e9:g} GB |",
        f"| Members | {limits.MEMBERS:,} |",
        f"| Members of archives inside archives | {limits.INNER_MEMBERS:,}, and one more for every "
        f"{limits.BYTES_PER_INNER_MEMBER} stored bytes. Each counts once per archive around its own. |",
        f"| Temporary copies | {limits.SPOOL_BYTES / 1e9:g} GB, or the room in `TMPDIR` |",
        f"| One mail, pickled value, Avro block, or row of a dump or columnar file | "
        f"{limits.VALUE_BYTES / 1e6:g} MB |",
        f"| base64 or hex that holds a container, inside other text | {limits.EMBEDDED_BYTES / 1e6:g} MB |",
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(tables(), end="")
