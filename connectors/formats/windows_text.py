"""Windows numbers its code pages, and RTF, Outlook and metafiles go by those numbers."""

import codecs

#: Those that Python does not know as `cp` and the number.
_CODECS = {
    0: "cp1252",
    10000: "mac-roman",
    10001: "shift_jis",
    10002: "big5",
    10003: "euc_kr",
    10006: "mac-greek",
    10007: "mac-cyrillic",
    10008: "gb2312",
    10029: "mac-latin2",
    10081: "mac-turkish",
    20127: "ascii",
    20866: "koi8-r",
    21866: "koi8-u",
    51932: "euc_jp",
    51949: "euc_kr",
    52936: "hz",
    54936: "gb18030",
    65000: "utf-7",
    **dict.fromkeys((50220, 50221, 50222), "iso2022_jp_ext"),
    **{28590 + part: f"iso8859-{part}" for part in (*range(1, 10), 13, 15)},
}
#: By a font's character set. Any other has its document's code page.
FONT_CODE_PAGES = {
    77: 10000,
    78: 10001,
    79: 10003,
    80: 10008,
    81: 10002,
    85: 10006,
    86: 10081,
    88: 10029,
    89: 10007,
    128: 932,
    129: 949,
    130: 1361,
    134: 936,
    136: 950,
    161: 1253,
    162: 1254,
    163: 1258,
    177: 1255,
    178: 1256,
    186: 1257,
    204: 1251,
    222: 874,
    238: 1250,
    254: 437,
    255: 850,
}


def codec_of(code_page: int) -> str | None:
    try:
        return codecs.lookup(_CODECS.get(code_page, f"cp{code_page}")).name
    except LookupError:
        return None


def in_utf8(data: bytes, code_page: int) -> bytes:
    """What is not valid in it stays as it is, for the search to try other code pages."""
    return data.decode(codec_of(code_page) or "ascii", "surrogateescape").encode("utf-8", "surrogateescape")


def from_utf16(data: bytes) -> str:
    return data.decode("utf-16-le", "replace")
