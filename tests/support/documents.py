"""The people in the sample documents, and small writers for what no light program writes."""

import lzma
import random
import struct
from pathlib import Path

from PIL import Image

from afterdelete.connectors import Location
from afterdelete.connectors.formats import containers, limits
from afterdelete.connectors.formats.frames import Frame
from afterdelete.connectors.formats.parts import Plain

from support.containers import written
from support.engines import PEOPLE

_END, _FREE, _TABLE = 0xFFFFFFFE, 0xFFFFFFFF, 0xFFFFFFFD
_CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwyABCDEFGHIJMQT", "абцдефгхийклмнопщрстувшыАБЦДЕФГХИЙМЩТ")


def _identifier(number, person):
    chinese = "示例样测验"[number // 5 % 5] + "甲乙丙丁戊己庚辛"[number // 25] + "虚"
    return [
        ("email", person["email"]),
        ("name", person["name"].replace("e", "é").replace("l", "ł")),
        ("name", person["name"].translate(_CYRILLIC)),
        ("name", chinese),
        ("name", person["name"]),
    ][number % 5]


#: Each person's kind of identifier, and its value.
CROWD = [_identifier(number, person) for number, person in enumerate(PEOPLE)]
BLUR = Image.frombytes("RGB", (4, 4), random.Random(1).randbytes(48)).resize((32, 32), Image.BICUBIC)
LOGO = written(lambda buffer: BLUR.save(buffer, "PNG"))


def sample(extension):
    folder = Path(__file__).parent.parent / "connectors/formats/samples"
    return lzma.decompress((folder / f"people.{extension}.xz").read_bytes())


def inner_files(data, monkeypatch):
    """The bytes of all the streams that are opened on the way, whatever then reads them."""
    opened, unwrap = [], containers.parts_of_stream

    def watched(location, chunks, *rest):
        opened.append(content := b"".join(chunks))
        return unwrap(location, [content], *rest)

    monkeypatch.setattr(containers, "parts_of_stream", watched)
    for part, _ in unwrap(Location("f"), [data], Frame(limits.Budget())):
        list(part.chunks if isinstance(part, Plain) else ())
    return opened


def _chained(data, size, space, table):
    """Returns its first sector."""
    first, count = len(table), -(-len(data) // size)
    space += data.ljust(count * size, b"\0")
    table += [*range(first + 1, first + count), _END][:count]
    return first if count else _END


def compound(tree, unused=b""):
    """A compound file of up to 7 MB. A dict in the tree is a storage."""
    large, small, entries = (bytearray(), []), (bytearray(), []), []

    def add(name, content):
        entries.append(entry := {"name": name, "kind": 1, "next": _FREE, "first": _FREE, "at": 0, "size": 0})
        if isinstance(content, bytes):
            at = _chained(content, 64, *small) if len(content) < 4096 else _chained(content, 512, *large)
            entry.update(kind=2, at=at, size=len(content))
            return entry
        last, link = entry, "first"
        for own in content.items():
            last[link], link = len(entries), "next"
            last = add(*own)
        return entry

    add("Root Entry", tree).update(kind=5, at=_chained(small[0], 512, *large), size=len(small[0]))
    _chained(unused, 512, *large)
    small_table = _chained(struct.pack(f"<{len(small[1])}I", *small[1]), 512, *large)
    listing = b"".join(
        struct.pack("<64sHBBI", e["name"].encode("utf-16-le"), 2 * len(e["name"]) + 2, e["kind"], 1, _FREE)
        + struct.pack("<II36xIQ", e["next"], e["first"], e["at"], e["size"])
        for e in entries
    )
    directory, (space, table) = _chained(listing, 512, *large), large
    tables = range(len(table), len(table) + len(table) // 127 + 1)
    table += [_TABLE] * len(tables)
    header = struct.pack("<8s16x5H10x", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", 62, 3, 0xFFFE, 9, 6)
    header += struct.pack(
        "<II4x5I", len(tables), directory, 4096, small_table, -(-len(small[1]) // 128), _END, 0
    )
    header += struct.pack(f"<{len(tables)}I", *tables)
    following = struct.pack(f"<{len(table)}I", *table).ljust(512 * len(tables), b"\xff")
    return header.ljust(512, b"\xff") + space + following


def properties(values, fixed=b""):
    """Of an Outlook message, by their tags. Text is in UTF-16."""
    streams = {
        f"__substg1.0_{tag}": value.encode("utf-16-le") if isinstance(value, str) else value
        for tag, value in values.items()
    }
    return {"__properties_version1.0": bytes(32) + fixed, **streams}


def in_message(attachment):
    attached = properties({"3707001F": "export", "37010102": attachment})
    return compound({**properties({"0037001F": "Export"}), "__attach_version1.0_#00000000": attached})


def package(data):
    """Any file, as Office embeds it."""
    body = b"\2\0export\0C:\\export\0\0\0\3\0\2\0\0\0t\0" + struct.pack("<I", len(data)) + data
    return struct.pack("<I", len(body)) + body


def in_rtf(data):
    embedded = b"\1\5\0\0\2\0\0\0\x08\0\0\0Package\0" + bytes(8) + package(data)
    return rb"{\rtf1 See {\object\objemb{\*\objdata %s}}}" % embedded.hex("\n", 40).encode()


def wmf(*records):
    """Each record is its kind and its bytes."""
    body = b"".join(
        struct.pack("<IH", 3 + (len(data) + 1) // 2, kind) + data + bytes(len(data) % 2)
        for kind, data in [*records, (0, b"")]
    )
    return struct.pack("<3HIHIH", 1, 9, 0x300, 9 + len(body) // 2, 0, 0, 0) + body
