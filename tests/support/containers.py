"""Wraps bytes in each container and encoding, with the libraries and programs that really write them."""

import base64
import bz2
import gzip
import io
import json
import lzma
import pickle
import quopri
import sqlite3
import tarfile
import zipfile
import zlib
from contextlib import closing
from email.message import EmailMessage

import bson
import cramjam
import fastavro
import lz4.frame
import msgpack
import py7zr
import pyarrow
import pypdfium2
from pyarrow import orc, parquet
from reportlab.pdfgen.canvas import Canvas


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w", method) as archive:
            for name, data in members.items():
                archive.writestr(zipfile.ZipInfo(name), data, method)

    return written(write)


def tarred(members):
    def write(buffer):
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for name, data in members.items():
                info = tarfile.TarInfo(name)
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))

    return written(write)


def seven_zipped(members, **options):
    def write(buffer):
        with py7zr.SevenZipFile(buffer, "w", **options) as archive:
            for name, data in members.items():
                archive.writestr(data, name)

    return written(write)


def in_parquet(table, **options):
    return written(lambda buffer: parquet.write_table(table, buffer, **options))


def in_orc(table):
    sink = pyarrow.BufferOutputStream()
    orc.write_table(table, sink, compression="zlib")
    return sink.getvalue().to_pybytes()


def in_arrow(table, new=pyarrow.ipc.new_file):
    def write(buffer):
        with new(buffer, table.schema, options=pyarrow.ipc.IpcWriteOptions(compression="zstd")) as writer:
            writer.write_table(table)

    return written(write)


def in_avro(field_type, values, codec="deflate"):
    schema = {"type": "record", "name": "users", "fields": [{"name": "value", "type": field_type}]}
    rows = [{"value": value} for value in values]
    return written(lambda buffer: fastavro.writer(buffer, schema, rows, codec, sync_marker=bytes(range(16))))


def in_sqlite(*values):
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("create table notes(id integer primary key, body)")
        db.executemany("insert into notes(body) values (?)", [[value] for value in values])
        db.commit()
        return db.serialize()


def in_mail(attachment):
    message = EmailMessage()
    message["From"], message["Subject"] = "jobs@example.com", "Export"
    message.set_content("It is attached.")
    message.add_attachment(attachment, "application", "octet-stream", filename="export")
    message.set_boundary("next")
    return message.as_bytes()


def pdf_of(draw=lambda page: page.drawString(72, 720, "Invoice"), **options):
    def write(buffer):
        draw(page := Canvas(buffer, pageCompression=1, invariant=1, **options))
        page.save()

    return written(write)


def in_pdf(attachment):
    with closing(pypdfium2.PdfDocument(pdf_of())) as document:
        document.new_attachment("export").set_data(attachment)
        return written(document.save)


def in_mongodump_archive(documents):
    name = {"db": "shop", "collection": "notes"}
    blocks = [[{"version": "0.1"}, name | {"metadata": "{}"}], [name, *documents], [name | {"EOF": True}]]
    return b"\x6d\xe2\x99\x81" + b"".join(b"".join(map(bson.encode, own)) + b"\xff" * 4 for own in blocks)


def _column(data):
    return pyarrow.table({"event": [{"parts": [b"plain"]}, {"parts": [data]}]})


def _halves(compress):
    return lambda data: bytes(compress(data[: len(data) // 2])) + bytes(compress(data[len(data) // 2 :]))


#: By the name of the format's signature. Each takes any bytes.
CONTAINERS = {
    "gzip": _halves(lambda data: gzip.compress(data, mtime=0)),
    "zlib": zlib.compress,
    "bzip2": _halves(bz2.compress),
    "xz or LZMA": _halves(lambda data: lzma.compress(data, preset=0)),
    "zstd": _halves(cramjam.zstd.compress),
    "LZ4": _halves(lz4.frame.compress),
    "framed Snappy": _halves(cramjam.snappy.compress),
    "tar": lambda data: tarred({"first": b"plain", "inner": data}),
    "zip": lambda data: zipped({"first": b"plain", "inner": data}),
    "7z": lambda data: seven_zipped(
        {"first": b"plain", "inner": data}, filters=[{"id": py7zr.FILTER_LZMA2, "preset": 0}]
    ),
    "SQLite": lambda data: in_sqlite("plain", data),
    "Parquet": lambda data: in_parquet(_column(data), compression="zstd"),
    "ORC": lambda data: in_orc(_column(data)),
    "Arrow": lambda data: in_arrow(_column(data)),
    "Avro": lambda data: in_avro({"type": "array", "items": "bytes"}, [[b"plain"], [data]]),
    "pickle": lambda data: pickle.dumps({"payload": [data]}),
    "BSON": lambda data: bson.encode({"_id": 1}) + bson.encode({"_id": 2, "parts": [b"plain", data]}),
    "mongodump archive": lambda data: in_mongodump_archive([{"_id": 1}, {"_id": 2, "body": data}]),
    "MessagePack": lambda data: msgpack.packb(
        {"payload": msgpack.ExtType(5, msgpack.packb(["message", data]))}
    ),
    "PDF": in_pdf,
    "mail or mbox": in_mail,
    "SQL dump": lambda data: b"COPY public.t (id, body) FROM stdin;\n1\t\\\\x%s\n\\.\n" % data.hex().encode(),
}
ENCODINGS = {
    "base64": base64.b64encode,
    "base64 in lines": base64.encodebytes,
    "base64url in JSON": lambda data: json.dumps(
        {"body": base64.urlsafe_b64encode(data).decode().rstrip("=")}
    ).encode(),
    "base64 in lines in JSON": lambda data: (
        json.dumps([base64.encodebytes(data).decode()]).replace("/", "\\/").encode()
    ),
    "hex": lambda data: b"value=0x%s;" % data.hex().upper().encode(),
}
#: For text only.
ESCAPES = {
    "none": str.encode,
    "JSON": lambda text: json.dumps(text).encode(),
    "quoted-printable": lambda text: quopri.encodestring(text.encode()),
    "entities": lambda text: text.encode("ascii", "xmlcharrefreplace"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "GB18030": lambda text: text.encode("gb18030"),
}
