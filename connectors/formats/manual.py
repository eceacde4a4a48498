"""The tables of docs/formats.md. `python -m afterdelete.connectors.formats.manual` prints them."""

from collections.abc import Iterable

from afterdelete.connectors.batches import Reason
from afterdelete.connectors.formats import headerless, limits, wire_formats
from afterdelete.connectors.formats.clear_formats import BY_PATH, CLEAR_FORMATS, ClearFormat
from afterdelete.connectors.formats.engines import ENGINES
from afterdelete.connectors.formats.opacity import LARGEST_WALKED
from afterdelete.connectors.formats.signatures import SIGNATURES


def _names(formats: Iterable[ClearFormat]) -> str:
    return "; ".join(each.name for each in formats)


def tables() -> str:
    lines = ["| Format | What is read |", "|---|---|"]
    for signature in (signature for signature in SIGNATURES if signature.reader):
        extra = signature.extra and f" (extra `{signature.extra}`)"
        lines.append(f"| {signature.name}{extra} | {signature.scope} |")
    lines.append(
        "| Lance, known by its paths (extra `lancedb`) | [Rows, transactions and indexes](lancedb.md) |"
    )
    codecs = "; ".join(headerless.CODECS)
    programs = _names(each for each in CLEAR_FORMATS if each.code_size)
    others = _names(each for each in CLEAR_FORMATS if not each.code_size)
    lines.append(f"| Without a header: {codecs} | A whole file, cell, or token in base64 or hex |")
    lines += ["", "| Gap | Formats that are recognised, and not opened |", "|---|---|"]
    for reason in (Reason.UNSUPPORTED, Reason.IMAGE, Reason.ENCRYPTED):
        names = (
            signature.name for signature in SIGNATURES if not signature.reader and signature.reason is reason
        )
        lines.append(f"| `{reason}` | {'; '.join(names)} |")
    lines += [
        "",
        "| Binary, and searched as it is | Formats |",
        "|---|---|",
        f"| Programs and fonts | {programs} |",
        f"| With their text in clear, or with none | {others} |",
        f"| The same, but known only by their paths | {_names(BY_PATH.values())} |",
        f"| If they parse, up to {LARGEST_WALKED / 1e6:g} MB, and the bytes in them are understood | "
        f"{'; '.join(wire_formats.WALKS)} |",
        "",
        "| Engine that a gap names | What to do |",
        "|---|---|",
        *(f"| {engine.name} | {engine.fix} |" for engine in ENGINES),
        "",
        "| Limit, for one file, object or cell | Value |",
        "|---|---|",
        f"| Nesting | {limits.NESTING} deep |",
        f"| Expansion | {limits.RATIO} times its size, once past {limits.RATIO_COUNTS_FROM / 1e9:g} GB |",
        f"| Members | {limits.MEMBERS:,} |",
        f"| Members of archives inside archives | {limits.INNER_MEMBERS:,}, and one more for every "
        f"{limits.BYTES_PER_INNER_MEMBER} stored bytes. Each counts once per archive around its own. |",
        f"| Temporary copies | {limits.SPOOL_BYTES / 1e9:g} GB, or the room in `TMPDIR` |",
        f"| One mail, picture, pickled value, Avro block, or row of a dump or columnar file | "
        f"{limits.VALUE_BYTES / 1e6:g} MB |",
        f"| An RTF, old Office or .msg file, a metafile, or a git delta and its base | "
        f"{limits.VALUE_BYTES / 1e6:g} MB |",
        f"| Stretches of text or records in such a document, besides plain cells | {limits.RECORDS:,} |",
        f"| base64 or hex that holds a container, inside other text | {limits.EMBEDDED_BYTES / 1e6:g} MB |",
        f"| One picture | {limits.PICTURE_PAGES:,} pages or frames, of {limits.PICTURE_PIXELS / 1e6:g} "
        "megapixels each |",
        f"| All its pictures | {limits.PIXELS / 1e6:,.0f} megapixels, and {limits.PIXELS_PER_BYTE:,} pixels "
        "more for each stored byte |",
        f"| Compression without a header | {limits.EMBEDDED_BYTES / 1e6:g} MB unpacked, or it stays closed |",
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(tables(), end="")
