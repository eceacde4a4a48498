"""Recognises formats by their content: those with a reader, and those that hide their text and have none."""

import re
from typing import NamedTuple

from afterdelete.connectors.batches import Gap, Location, Reason
from afterdelete.connectors.formats import armour, compression
from afterdelete.connectors.patterns import regex

HEAD_BYTES = 4096


class Signature(NamedTuple):
    name: str
    #: Matched at the first byte, and long enough that no ordinary text starts with it.
    pattern: bytes
    #: A module of this package, and its function.
    reader: str = ""
    #: What is read, for the manual.
    scope: str = ""
    #: From the `formats` extra, unless `extra` says otherwise.
    library: str = ""
    #: Without a reader, why it is a gap.
    reason: Reason = Reason.UNSUPPORTED
    #: It can be searched as it is, so a cell with it stays in its row.
    is_text: bool = False

    @property
    def extra(self) -> str:
        own = {PICTURE_READER: "images", DUCKDB.reader: "duckdb"}
        return own.get(self.reader, "formats" if self.library else "")

    @property
    def is_compression(self) -> bool:
        return self.reader.startswith("compression.")

    @property
    def detail(self) -> str:
        return f"This format was not opened: {self.name}."

    def gap(self, location: Location) -> Gap:
        return Gap(location, self.reason, self.detail)


def _closed(reason: Reason, patterns: dict[str, bytes]) -> list[Signature]:
    return [Signature(name, pattern, reason=reason) for name, pattern in patterns.items()]


_FRAMES = "All members or frames"
_COLUMNS = "Every column, nested and binary ones too, and the metadata"
_OBJECTS = "Every version of every file, paths, authors, messages and tags, reachable or not"
_RTF = "Text, tracked changes, headers, notes, fields, properties, pictures and embedded files"
SQLITE = Signature(
    "SQLite",
    rb"SQLite format 3\0",
    "sqlite.embedded.read",
    "Every table, dead space and FTS5 indexes. In an archive, with its `-wal` and `-journal`. Chroma's is "
    "read as a store.",
)
SQLITE_LOG = Signature("SQLite log without its database", rb"\x37\x7f\x06[\x82\x83]\0\x2d")
DUCKDB = Signature(
    "DuckDB",
    rb".{8}DUCK..\0\0",
    "duckdb.embedded.read",
    "Every table, and [deleted strings](duckdb.md). In a folder or an archive, with its `.wal`.",
    "duckdb",
)
DUCKDB_LOG = Signature("DuckDB log without its database", rb"d\0be\0[\2\3](?:\xff\xff|f\0)")
_ZLIB = Signature("zlib", b"", "compression.read_zlib", "Also MySQL's `COMPRESS()`")
_ARMOUR = Signature("base64 or hex", b"", "armour.read", "A whole file of it that holds any of these formats")
_MAIL = (
    rb"(?i:(?:From [^\n]*\n)?(?:[\w-]+:[^\n]*\n(?:[ \t][^\n]*\n)*)*?"
    rb"(?:MIME-Version: 1|Content-Transfer-Encoding: |Content-Type: multipart/"
    rb"|(?:From|To|Subject): [^\n]*=\?[\w-]+\?))"
    rb"|(?:From [^\n]*\n)?(?:Received: (?:from|by) |Return-Path: <|Delivered-To: )"
    rb"|From \S+ [^\n]*\d{4}\r?\n[\w-]+: "
)
_SQL = (
    rb"(?:\s|--[^\n]*+\n|/\*[^\n]*+\n|\\restrict [^\n]*+\n)*?"
    rb"(?:-- (?:PostgreSQL database|MySQL dump|MariaDB dump)|PRAGMA foreign_keys"
    rb"|BEGIN TRANSACTION;|SET \w+ = |"
    rb"CREATE TABLE |DROP TABLE |INSERT INTO |COPY [^\n]*? FROM stdin;)"
)
PICTURE_READER = "pictures.reader.read"
_PICTURES = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff[\xdb\xe0-\xef\xfe]",
    "GIF": rb"GIF8[79]a.{0,8}[\0-\x08]",
    "TIFF": rb"II\*\0|MM\0\*",
    "BMP": rb"BM.{4}\0{4}..\0\0[\x0c\x28\x6c\x7c]\0",
    "WebP": rb"RIFF.{4}WEBP",
    "HEIC or AVIF": rb"\0\0\0.ftyp(?:hei[cxms]|mif1|avi[fs])",
}
_BY_START = [
    Signature("gzip", rb"\x1f\x8b\x08", "compression.read_gzip", f"{_FRAMES}, and the original name"),
    Signature("bzip2", rb"BZh[1-9](?:1AY&SY|\x17rE8P)", "compression.read_bzip2", _FRAMES),
    Signature(
        "xz or LZMA",
        rb"\xfd7zXZ\0|\x5d\0\0[\0-\x80][\0-\x04](?:\xff{8}|.{4}\0{5})",
        "compression.read_xz",
        _FRAMES,
    ),
    Signature("zstd", rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", "compression.read_zstd", _FRAMES),
    Signature("LZ4", rb"\x04\x22\x4d\x18", "compression.read_lz4", _FRAMES),
    Signature("framed Snappy", rb"\xff\x06\0\0sNaPpY", "compression.read_snappy", _FRAMES),
    Signature(
        "tar", rb"[^\0].{256}ustar[\0 ]", "tar.read", "Members with their names, links, owners and attributes"
    ),
    Signature(
        "zip",
        rb"PK(?:\x03\x04|\x05\x06|\x07\x08)",
        "zip.read",
        "Members, also unlisted ones, and comments. So also docx, pptx, xlsx, odt, odp and ods.",
    ),
    Signature("7z", rb"7z\xbc\xaf\x27\x1c", "seven_zip.read", "Members with their names", "py7zr"),
    Signature(
        "pg_dump archive",
        rb"PGDMP\x01",
        "pg_dump.read",
        "The custom, directory and tar forms: tables, large objects and definitions",
    ),
    SQLITE,
    DUCKDB,
    Signature("Parquet", rb"PAR1[\0-\x1f]", "columnar.read_parquet", _COLUMNS, "pyarrow"),
    Signature(
        "ORC",
        rb"ORC[\0-\x08\x0b\x0c\x0e-\x1f\x80-\xbf]|ORC..[\0\x01]|ORC\n[\0-\x1f]",
        "columnar.read_orc",
        _COLUMNS,
        "pyarrow",
    ),
    Signature(
        "Arrow", rb"ARROW1\0\0|\xff{4}..\0\0[\x10\x14]\0\0\0", "columnar.read_arrow", _COLUMNS, "pyarrow"
    ),
    Signature(
        "Delta Lake's deletion vectors",
        rb"\x01.{4}\xd1\xd3\x39\x64",
        "deletion_vectors.read",
        "They hold only positions. Their checksums show that nothing was added.",
    ),
    Signature(
        "Hadoop's `.crc` files", rb"crc\0\0\0\x02\0", "raw_bytes.read_checksums", "They hold only checksums."
    ),
    Signature("Avro", rb"Obj\x01", "avro.read", _COLUMNS, "fastavro"),
    Signature(
        "pickle",
        rb"\x80[\2\3][(\]})cXCK]|\x80[\4\5]\x95"
        rb"|\([dl]p[01]\n|ccopy_?reg\n_reconstructor\n|[}\]]q[\0\1][(X}\]Uc]"
        rb"|\x93NUMPY.{4,6}\{'descr': '\|O",
        "serialised.read_pickle",
        "Strings, numbers and bytes, also in NumPy's arrays of objects. Nothing is run.",
    ),
    Signature(
        "PDF",
        rb"\s{0,8}%PDF-[12]\.",
        "pdf.read",
        "Text, notes, forms, metadata, attachments and earlier revisions",
        "pypdfium2",
    ),
    Signature("RTF", rb"(?:\xef\xbb\xbf)?\s{0,8}\{\\rtf[\d\\]", "rtf.read", _RTF),
    Signature(
        "Word, Excel or PowerPoint 97-2003, or Outlook .msg",
        rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        "compound.document.read",
        "Text, tracked changes, sheets, properties, macros, pictures, attachments and unused space",
        "olefile",
    ),
    Signature(
        "Windows metafile",
        rb"(?:\xd7\xcd\xc6\x9a.{18})?[\1\2]\0\x09\0\0[\1\3].{10}\0\0|\x01\0\0\0.{36} EMF",
        "metafiles.read",
        "The text and the bitmaps of WMF and EMF",
    ),
    Signature("git pack", rb"PACK\0\0\0[\2\3]", "git.history.read_pack", _OBJECTS, "dulwich"),
    Signature("git bundle", rb"# v[23] git bundle\n", "git.history.read_bundle", _OBJECTS, "dulwich"),
    Signature(
        "loose git object",
        rb"(?:blob|tree|commit|tag) \d{1,19}\0",
        "git.history.read_object",
        "The same",
        "dulwich",
    ),
    Signature("git index", rb"DIRC\0\0\0[\2-\4]", "git.index.read", "Paths"),
    Signature(
        "git's tables of packs and commits",
        rb"\xfftOc\0{3}\x02|(?:RIDX|MTME)\0{3}\x01|(?:CGPH|MIDX)[\1\2]{2}|BITM\0\x01",
        "git.index.read_table",
        "They hold only ids and numbers. Their checksums show that nothing was added.",
    ),
    Signature(
        "git reflog",
        rb"[0-9a-f]{40,64} [0-9a-f]{40,64} [^\n]*> \d+ [+-]\d{4}[\t\n]",
        "git.refs.read_reflog",
        "Who moved a branch, and why",
        is_text=True,
    ),
    Signature("git reftable", rb"REFT[\1\2]", "git.refs.read_reftable", "Branches, tags and reflogs"),
    Signature(
        "Redis or Valkey dump",
        rb"(?:REDIS0|VALKEY)[0-9]{3}[\xfa-\xff]",
        "redis.files.read_dump",
        "[Every key](redis.md#dumps-and-logs) by field, and a stream's deleted entries",
        "lzf",
    ),
    Signature(
        "Redis or Valkey log",
        rb"(?:#TS:\d+\r\n)?\*\d{1,9}\r\n\$\d\d?\r\n[A-Za-z._-]+\r\n",
        "redis.files.read_log",
        "Every command by field, with what `RESTORE` packed",
        "lzf",
    ),
    Signature("mail or mbox", _MAIL, "mail.read", "Headers, bodies and attachments"),
    Signature(
        "SQL dump",
        _SQL,
        "sql_dump.read",
        "COPY and INSERT rows of pg_dump, mysqldump and SQLite, by table and column",
        is_text=True,
    ),
    SQLITE_LOG,
    DUCKDB_LOG,
    *_closed(
        Reason.UNSUPPORTED,
        {
            "RAR": rb"Rar!\x1a\x07",
            "lzip, LZO or Unix compress": rb"LZIP\x01|\x89LZO\0|\x1f\x9d\x90",
            "legacy LZ4 or Snappy": rb"\x02\x21\x4c\x18|\x82SNAPPY\0",
            "Feather 1": rb"FEA1\0",
            "Outlook mailbox": rb"!BDN.{4}SM",
            "audio or video": rb"ID3[\x02-\x04]\0|OggS\0|fLaC\0|RIFF.{4}(?:WAVE|AVI )|\x1a\x45\xdf\xa3",
        },
    ),
    *(
        Signature(name, pattern, PICTURE_READER, "[The text](pictures.md) of every page, and the metadata")
        for name, pattern in _PICTURES.items()
    ),
    Signature("MP4 or QuickTime video", rb"\0\0\0.ftyp", reason=Reason.IMAGE),
    *_closed(
        Reason.ENCRYPTED,
        {
            "age": rb"age-encryption\.org/v1\n|-----BEGIN AGE ENCRYPTED",
            "OpenPGP": rb"-----BEGIN PGP MESSAGE|[\x8c\xc3][\x0d\x2e]\x04[\x02-\x0a]\x03"
            rb"|(?:[\x84\xc1][\x4e-\xff]|\x85[\1\2].|\xc1\xc0.)\x03.{8}[\x01\x10\x12]",
            "OpenSSL": rb"Salted__|U2FsdGVkX1",
            "Fernet": rb"gAAAAA[\w-]{90}|\x80\0{4}[\x50-\x8f].{67}(?:.{16})*\Z",
            "encrypted Parquet": rb"PARE[\0-\x1f]",
        },
    ),
    Signature(
        "mongodump archive",
        rb"\x6d\xe2\x99\x81",
        "mongo.dumps.read_archive",
        "[Every collection](mongodb.md#dumps) by field, definitions, GridFS files and the oplog",
        "bson",
    ),
    Signature(
        "BSON",
        rb"...[\0\1][\1-\x13][$A-Z_a-z][ -~]{0,99}\0",
        "mongo.dumps.read_bson",
        "The same, in a file of mongodump's folder",
        "bson",
        is_text=True,
    ),
    Signature(
        "MessagePack",
        rb"[\x81-\x8f\x91-\x9f][\0-\x08\x80-\xdf]|[\x91-\x9f][\x09-\x7f][\xa0-\xdf]|[\xdc-\xdf]\0"
        rb"|\xdc[\0-\xff]{2}[\x80-\xbf\xdc-\xdf]|\xde[\0-\xff]{2}[\xa1-\xbf]|[\xc7-\xc9][\0-\xff][\0-\x09]",
        "serialised.read_msgpack",
        "Also LangGraph's checkpoints",
        is_text=True,
    ),
]
_BY_END = _closed(
    Reason.UNSUPPORTED,
    {
        "Lance under another name": rb"\0.\0LANC",
        "LevelDB or RocksDB table": rb"\x57\xfb\x80\x8b\x24\x75\x47\xdb|\xf7\xcf\xf4\x85\xb7\x41\xe2\x88",
    },
)
SIGNATURES = [*_BY_START, _ZLIB, _ARMOUR, *_BY_END]

# The empty group says which one matched. Around a pattern, it would keep `re` from skipping by first bytes.
_ANY = regex(b"|".join(b"(?:%s)()" % signature.pattern for signature in _BY_START), re.DOTALL)
_ANY_END = regex(b"|".join(rb"(?:%s)\Z()" % signature.pattern for signature in _BY_END), re.DOTALL)

#: Two to four first bytes of the formats whose start need not hold a control character.
TEXT_LIKE_STARTS = (
    *(b"\x78\x5e", b"\x78\x9c", b"\x78\xda", b"\xff\xfe", b"\xfe\xff", b"\xff\xd8", b"\x28\xb5"),
    *(b"BZh", b"%PDF", b"{\\rt", b"REDI", b"VALK", b"!BDN", b"RIFF", b"age-", b"----", b"Salt", b"U2Fs"),
    *(b"gAAA", b"X-", b"MIME", b"From", b"Rece", b"Retu", b"Deli", b"Date", b"Subj", b"Mess"),
    *(b"Cont", b"To: ", b"(dp", b"(lp", b"ccop", b"\xef\xbb\xbf{"),
)

#: The first two bytes of the formats that can be smaller than 512 bytes.
FIRST_BYTES = (
    *(b"\x1f\x8b", b"BZ", b"\xfd7", b"\x5d\0", b"\x28\xb5", b"\x04\x22", b"\xff\x06", b"PK"),
    *(b"7z", b"PG", b"PA", b"OR", b"AR", b"\xff\xff", b"Ob", b"%P"),
    *(b"\x89P", b"\xff\xd8", b"GI", b"RI", b"ag", b"Sa", b"\xff\xfe", b"\xfe\xff"),
    *(b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda", b"\x80\2", b"\x80\3", b"\x80\4", b"\x80\5"),
    *(b"RE", b"Ra", b"Fr", b"To", b"Su", b"Co", b"MI", b"Da"),
    *(b"(d", b"(l", b"}q", b"]q", b"\x80\0", b"\x85\1", b"\x85\2", b"\x84\x5e"),
    *(b"\x8c\x0d", b"\xc3\x0d", b"\xc3\x2e", b"\xc1\x5e", b"\xc1\xc0", b"{\\", b"# "),
)


def recognise(head: bytes) -> Signature | None:
    if (found := _ANY.match(head)) and found.lastindex:
        return _BY_START[found.lastindex - 1]
    if compression.zlib_start(head) is not None:
        return _ZLIB
    inner = recognise(decoded) if (decoded := armour.decoded_head(head)) else None
    return _ARMOUR if inner and not inner.is_text else None


def recognise_end(tail: bytes) -> Signature | None:
    found = _ANY_END.search(tail)
    return _BY_END[found.lastindex - 1] if found and found.lastindex else None
