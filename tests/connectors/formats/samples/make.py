"""Makes the samples beside it. Each document holds the sweep's 200 invented people, in all kinds of places.

LibreOffice 7.4 converts flat OpenDocument files to .doc, .rtf, .xls and .ppt, msgforge 1.0 writes the .msg,
and git 2.56 the reftable. With those installed, run from the checkout:

    PYTHONPATH=tests .venv/bin/python tests/connectors/formats/samples/make.py
"""

import base64
import lzma
import subprocess
import tempfile
from itertools import cycle
from pathlib import Path

from msgforge import Message

from support.containers import zipped
from support.documents import CROWD, LOGO
from support.people import EMAIL, ID
from support.repositories import commit, git, new_repository

SPACES = {
    **{
        name: f"urn:oasis:names:tc:opendocument:xmlns:{long}:1.0"
        for name, long in {
            **{name: name for name in ("office", "text", "table", "style", "meta", "presentation")},
            "draw": "drawing",
            "fo": "xsl-fo-compatible",
            "svg": "svg-compatible",
        }.items()
    },
    "dc": "http://purl.org/dc/elements/1.1/",
    "xlink": "http://www.w3.org/1999/xlink",
    "of": "urn:oasis:names:tc:opendocument:xmlns:of:1.2",
}
BOX = 'svg:width="9cm" svg:height="2cm" svg:x="1cm" svg:y="1cm"'
PICTURE = (
    f"<draw:frame {BOX}><draw:image><office:binary-data>{base64.b64encode(LOGO).decode()}"
    "</office:binary-data></draw:image></draw:frame>"
)
BY = (
    "<office:change-info><dc:creator>Clerk</dc:creator><dc:date>2020-01-01T00:00:00</dc:date>"
    "</office:change-info>"
)
#: Everyone has one identifier in a file, and is sought by that alone.
VALUES = [value for _, value in CROWD]


def flat(kind, body, properties, styles=""):
    spaces = " ".join(f'xmlns:{name}="{uri}"' for name, uri in SPACES.items())
    meta = "".join(
        f'<meta:user-defined meta:name="own{n}">{value}</meta:user-defined>'
        for n, value in enumerate(properties[2:])
    )
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<office:document {spaces} office:version="1.2" office:mimetype="application/vnd.oasis.opendocument.{kind}">
<office:meta><dc:title>{properties[0]}</dc:title><meta:initial-creator>{properties[1]}</meta:initial-creator>{meta}
</office:meta><office:automatic-styles><style:page-layout style:name="L"/>
<style:style style:name="B" style:family="text"><style:text-properties fo:font-weight="bold"/></style:style>
</office:automatic-styles><office:master-styles>{styles}</office:master-styles>
<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document>"""


def p(text):
    return f"<text:p>{text}</text:p>"


def half_bold(value):
    return p(f'{value[:2]}<text:span text:style-name="B">{value[2:]}</text:span>')


def link(value):
    return p(f'<text:a xlink:type="simple" xlink:href="https://example.com/?to={value}">Write</text:a>')


def comment(value):
    return f"<office:annotation>{p(value)}</office:annotation>"


def box(content):
    return f"<draw:frame {BOX}><draw:text-box>{content}</draw:text-box></draw:frame>"


def spread(places, values):
    return [place(value) for place, value in zip(cycle(places), values)]


def letter():
    changes = []

    def replaced(value):
        old, new = f"old{len(changes)}", f"new{len(changes)}"
        changes.append(
            f'<text:changed-region text:id="{old}"><text:deletion>{BY}{p(value)}</text:deletion>'
            f'</text:changed-region><text:changed-region text:id="{new}"><text:insertion>{BY}'
            "</text:insertion></text:changed-region>"
        )
        return p(
            f'To <text:change text:change-id="{old}"/><text:change-start text:change-id="{new}"/>nobody'
            f'<text:change-end text:change-id="{new}"/>.'
        )

    places = [
        p,
        half_bold,
        link,
        replaced,
        lambda value: p(f"Note{comment(value)}"),
        lambda value: p(box(p(value))),
        lambda value: p(
            f'See<text:note text:note-class="footnote"><text:note-body>{p(value)}</text:note-body>'
            "</text:note>"
        ),
        lambda value: (
            "<table:table><table:table-column table:number-columns-repeated='2'/><table:table-row>"
            f"<table:table-cell>{p(value)}</table:table-cell><table:table-cell>{p('paid')}</table:table-cell>"
            "</table:table-row></table:table>"
        ),
    ]
    body = "".join(spread(places, VALUES[8:])) + p(PICTURE)
    page = (
        f'<style:master-page style:name="Standard" style:page-layout-name="L"><style:header>{p(VALUES[6])}'
        f"</style:header><style:footer>{p(VALUES[7])}</style:footer></style:master-page>"
    )
    return flat(
        "text", f"<text:tracked-changes>{''.join(changes)}</text:tracked-changes>{body}", VALUES[:6], page
    )


def sheets():
    def cell(content, more=""):
        return f'<table:table-cell office:value-type="string" {more}>{content}</table:table-cell>'

    places = [
        lambda value: cell(p(value)),
        lambda value: cell(half_bold(value)),
        lambda value: cell(link(value)),
        lambda value: cell(comment(value) + p("See the note")),
        lambda value: cell(p("Boxed") + box(p(value))),
        lambda value: cell(p(value), f"""table:formula='of:="{value[:2]}"&amp;"{value[2:]}"'"""),
        lambda value: cell(p("no"), f"""table:formula='of:=IF([.A1]="{value}";"yes";"no")'"""),
    ]
    cells = [cell(p("name")), *spread(places, VALUES[6:]), cell(PICTURE)]
    rows = "".join(f"<table:table-row>{each}</table:table-row>" for each in cells)
    return flat("spreadsheet", f'<table:table table:name="people">{rows}</table:table>', VALUES[:6])


def slides():
    def notes(value):
        frame = box(p(value)).replace(BOX, f'presentation:class="notes" {BOX}')
        return f"<presentation:notes>{frame}</presentation:notes>"

    places = [lambda value, kind=kind: box(kind(value)) for kind in (p, half_bold, link)]
    groups = [VALUES[at : at + 25] for at in range(6, len(VALUES), 25)]
    pages = ("".join(spread(places, group[1:])) + PICTURE + notes(group[0]) for group in groups)
    return flat("presentation", "".join(f"<draw:page>{page}</draw:page>" for page in pages), VALUES[:6])


def message():
    addresses = [value for value in VALUES[:40] if "@" in value]
    subject, *rest = [value for value in VALUES if value not in addresses]
    body = "\n".join(f"<p>{value[:2]}<b>{value[2:]}</b></p>" for value in rest[:80])
    mail = Message(subject, html_body=body, sender=addresses[0], to=addresses[1:5], bcc=addresses[5:])
    mail.attach_bytes("export.zip", zipped({"people.txt": "\n".join(rest[80:]).encode()}))
    return mail.attach_bytes("logo.png", LOGO).as_bytes()


def reftable():
    with tempfile.TemporaryDirectory() as name:
        folder = new_repository(Path(name), "--ref-format=reftable")
        commit(folder, {}, message=f"Write to {EMAIL}")
        for branch in (f"a/{ID[:-1]}0", f"a/{ID}", *(f"topic/{number}" for number in range(300))):
            git(folder, "branch", branch)
        git(folder, "pack-refs")
        (table,) = folder.glob(".git/reftable/*.ref")
        return table.read_bytes()


def converted(text, source, target):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, f"people.{source}").write_text(text)
        command = ["soffice", f"-env:UserInstallation=file://{folder}/profile", "--headless", "--convert-to"]
        subprocess.run([*command, target, f"people.{source}"], cwd=folder, check=True, capture_output=True)
        return Path(folder, f"people.{target}").read_bytes()


if __name__ == "__main__":
    for extension, data in {
        "doc": converted(letter(), "fodt", "doc"),
        "rtf": converted(letter(), "fodt", "rtf"),
        "xls": converted(sheets(), "fods", "xls"),
        "ppt": converted(slides(), "fodp", "ppt"),
        "msg": message(),
    }.items():
        Path(__file__).with_name(f"people.{extension}.xz").write_bytes(lzma.compress(data))
    Path(__file__).with_name("reftable.xz").write_bytes(lzma.compress(reftable()))
