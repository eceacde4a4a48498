"""Each format's real writer. It takes a list of flat records, and gives text or bytes."""

import csv
import io
import json
import pickle
import pprint
import sqlite3
from contextlib import closing
from urllib.parse import urlencode
from xml.etree import ElementTree

import fastavro
import msgpack
import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import yaml
from boto3.dynamodb.types import TypeSerializer
from psycopg.adapt import PyFormat, Transformer
from psycopg.types.hstore import BaseHstoreDumper

from support.containers import zipped


def delimited(above=(), **dialect):
    def write(records):
        writer = csv.writer(file := io.StringIO(), **dialect)
        writer.writerows([*above, records[0], *(record.values() for record in records)])
        return file.getvalue()

    return write


def lines(write):
    return lambda records: "".join(write(record) + "\n" for record in records)


def frame(method, **options):
    return lambda records: getattr(pandas.DataFrame(records), method)(**options)


def xml(attributes=False, indent=False):
    def write(records):
        root = ElementTree.Element("export")
        for record in records:
            texts = {name: str(value) for name, value in record.items()}
            element = ElementTree.SubElement(root, "row", texts if attributes else {})
            for name, text in () if attributes else texts.items():
                ElementTree.SubElement(element, name).text = text
        if indent:
            ElementTree.indent(root)
        return ElementTree.tostring(root, "unicode")

    return write


def dump(records):
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"create table t(key text, {', '.join(records[0])})")
        marks = ", ".join("?" * (len(records[0]) + 1))
        db.executemany(f"insert into t values ({marks})", [["k", *record.values()] for record in records])
        return "\n".join(db.iterdump()) + "\n"


def avro(records):
    fields = [{"name": name, "type": ["null", "long", "string"]} for name in records[0]]
    fastavro.json_writer(file := io.StringIO(), {"type": "record", "name": "r", "fields": fields}, records)
    return file.getvalue()


def parquet_map(records):
    pairs = [[(name, str(value)) for name, value in record.items()] for record in records]
    table = pyarrow.table({"tags": pyarrow.array(pairs, pyarrow.map_(pyarrow.string(), pyarrow.string()))})
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    return file.getvalue()


def sheet(records):
    book = openpyxl.Workbook()
    for row in [
        ["Export"],
        [],
        ["sku", "total"],
        ["a", 1],
        [],
        [*records[0]],
        *(r.values() for r in records),
    ]:
        book.active.append([*row])
    book.save(file := io.BytesIO())
    return file.getvalue()


def hstore(record):
    return (
        bytes(BaseHstoreDumper(dict).dump({name: str(value) for name, value in record.items()}))
        .decode()
        .replace("\n", "\\n")
    )


def insert(records):
    def literal(value):
        return Transformer().get_dumper(value, PyFormat.TEXT).quote(value).decode()

    rows = ",\n".join(f"({', '.join(map(literal, record.values()))})" for record in records)
    return f"insert into t ({', '.join(records[0])})\nvalues\n{rows};\n"


def attributes(record):
    return json.dumps(
        {"attributes": [{"key": k, "value": {"stringValue": str(v)}} for k, v in record.items()]}
    )


TEXT_WRITERS = {
    "CSV": delimited(),
    "CSV, all quoted": delimited(quoting=csv.QUOTE_ALL, delimiter=";"),
    "CSV under a title": delimited([["Export of the shop"], []], delimiter="\t"),
    "CSV as a second table": delimited([["sku", "total"], ["a", 1], []]),
    "JSON": json.dumps,
    "JSON, indented": lambda records: json.dumps({"data": records}, indent=2, ensure_ascii=False),
    "JSON lines": lines(json.dumps),
    "JSON in a log": lines(lambda record: f"12:30:01 INFO saved {json.dumps(record)} in 3 ms"),
    "DynamoDB": lines(lambda record: json.dumps({"Item": TypeSerializer().serialize(record)["M"]})),
    "Avro's JSON": avro,
    "keys and values": lines(attributes),
    **{f"pandas, {o}": frame("to_json", orient=o) for o in ("columns", "index", "split", "table")},
    "pandas, CSV": frame("to_csv"),
    "HTML": frame("to_html"),
    "XML": xml(),
    "XML, indented": xml(indent=True),
    "XML attributes": xml(attributes=True),
    "YAML": yaml.safe_dump,
    "YAML documents": lambda records: yaml.safe_dump_all(records, explicit_start=True, allow_unicode=True),
    "query strings": lines(lambda record: f'"GET /save?{urlencode(record)} HTTP/1.1" 200'),
    "Python": lines(repr),
    "Python, pretty": lambda records: pprint.pformat(records, width=60),
    "hstore": lines(hstore),
    "SQL dump": dump,
    "INSERT": insert,
}
BINARY_WRITERS = {
    **{f"pickle {protocol}": lambda records, p=protocol: pickle.dumps(records, p) for protocol in (0, 2, 5)},
    "MessagePack": msgpack.packb,
    "Parquet maps": parquet_map,
    "sheet": sheet,
}
#: Each puts a text inside something else.
WRAPPERS = {
    "nothing": str,
    "a JSON string": lambda text: json.dumps({"level": "info", "body": text}),
    "a CSV field": lambda text: delimited()([{"status": "sent", "body": text}]),
    "a YAML value": lambda text: yaml.safe_dump({"body": text}, explicit_start=True, allow_unicode=True),
    "an XML element": lambda text: xml()([{"body": text}]),
    "a zip": lambda text: zipped({"export": text.encode()}),
}
