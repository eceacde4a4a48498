import gzip
import json
import re
import shutil
import subprocess
from email.charset import BASE64, QP, Charset
from email.header import Header
from email.message import EmailMessage
from urllib.parse import quote

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterdelete.auditor.matching.characters import decode
from afterdelete.auditor.matching.identifiers import Identifier, Kind
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.connectors.batches import CELL_SEPARATOR

from support.inspecting import MATCHER, as_file, findings_of, in_file, tally_of
from support.matching import outcome
from support.people import EMAIL, NAME

NAMES = [NAME, "Иван Примерский", "李示例", "Álvaro Niccolà", "Ann O’Test"]


def windows(text):
    return "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in text.encode())


def latin(text):
    return text.encode().decode("latin-1")


def masked(name, text):
    return Masker(Matcher([Identifier(0, Kind.NAME, name)])).name(text)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "garble",
    [
        *(
            windows,
            latin,
            lambda t: windows(windows(t)),
            lambda t: latin(latin(t)),
            lambda t: latin(windows(t)),
        ),
        lambda t: json.dumps(windows(t.upper())),
        lambda t: t.encode().decode("cp1252", "replace"),
        lambda t: t.encode().decode("cp1252", "ignore"),
        lambda t: t.encode().decode("cp1252", "replace").replace("\ufffd", "?"),
    ],
)
def test_mojibake_is_found_and_masked(name, garble):
    assert outcome("name", name, f"é, {garble(f'for {name}, ok')}") == "match"
    assert re.fullmatch(r'"?1/‹name›\W*[¹¾]?\W*/2"?', masked(name, garble(f"1/{name}/2")))
    assert outcome("name", name, garble(f"{name[:-1]}ж ok")) == "none"


def test_mojibake_matches_a_name_that_was_typed_plainly():
    assert outcome("name", "Zoe O'Test", windows("Zoë O’Test")) == "match"


def header(text, charset, coding, width):
    (own := Charset(charset)).header_encoding = coding
    return Header(text, own, maxlinelen=width).encode()


@given(
    st.sampled_from(
        [(NAME, "utf-8"), (NAME, "iso-8859-1"), ("Иван Примеров", "koi8-r"), ("試験 十表", "iso-2022-jp")]
    ),
    st.sampled_from([QP, BASE64]),
    st.integers(40, 78),
    st.integers(0, 40),
    st.sampled_from([str, json.dumps, lambda text: text.replace("\n", "")]),
)
@settings(max_examples=40)
def test_encoded_words_are_read_outside_a_mail_wherever_they_are_split(person, coding, width, offset, store):
    name, charset = person
    text = store(header(f"{'x' * offset} {name} asks", charset, coding, width))
    assert outcome("name", name, text) == "match"
    assert masked(name, text).strip('"') == "‹name›"


def test_encoded_words_may_split_a_character_or_be_cut_short():
    assert outcome("name", NAME, "=?utf-8?Q?Ren=C3?= =?UTF-8?B?qWUgRCdFeGFtcGxlIGFz") == "match"
    assert outcome("name", NAME, "=?x-unknown?Q?Ren=E9e_D=27Example?=") == "match"
    assert outcome("name", NAME, "=?utf-8?Q?Ren=C3=A9e_?=\x1e\x1f=?utf-8?Q?or_D=27Example?=") == "none"


@pytest.mark.parametrize("offset", range(30, 70, 3))
@pytest.mark.parametrize(("kind", "value"), [("name", NAME), ("email", EMAIL)])
def test_a_parameter_in_sections_is_read(offset, kind, value):
    (mail := EmailMessage()).add_header(
        "Content-Disposition", "attachment", filename=f"{'x' * offset} {value} 1.pdf"
    )
    assert (
        outcome(kind, value, mail.as_string())
        == outcome(kind, value, json.dumps(mail.as_string()))
        == "match"
    )


def dump(data, row):
    letters = bytes(byte if 32 <= byte < 127 else 46 for byte in data).decode()
    return "\n".join(row(at, data[at : at + 16], letters[at : at + 16]) for at in range(0, len(data), 16))


def as_od_prints(byte):
    escapes = {code: "\\" + letter for code, letter in zip(b"\0\a\b\t\n\v\f\r", "0abtnvfr", strict=True)}
    return escapes.get(byte, chr(byte) if 32 <= byte < 127 else f"{byte:03o}").rjust(4)


PRINTERS = {
    "node": lambda data: json.dumps({"type": "Buffer", "data": list(data)}, separators=",:"),
    "indented": lambda data: json.dumps({"a": {"data": list(data)}}, indent=4),
    "typed array": lambda data: json.dumps(dict(enumerate(data))),
    "go": lambda data: f"[{' '.join(map(str, data))}]",
    "java": lambda data: str(np.frombuffer(data, np.int8).tolist()),
    "numpy": lambda data: str(np.frombuffer(data, np.uint8)),
    "buffer": lambda data: f"<Buffer {data.hex(' ')}>",
    "go source": lambda data: f"[]byte{{{', '.join(map(hex, data))}}}",
    ".net": lambda data: data.hex("-").upper(),
    "colons": lambda data: data.hex(":"),
    "xxd": lambda data: dump(data, lambda at, row, text: f"{at:08x}: {row.hex(' ', -2):39}  {text}"),
    "hexdump -C": lambda data: dump(
        data, lambda at, row, text: f"{at:08x}  {row[:8].hex(' '):23}  {row[8:].hex(' '):23}  |{text}|"
    ),
    "tabs": lambda data: json.dumps(list(data), indent="\t"),
    "hexdump": lambda data: dump(
        data,
        lambda at, row, _: (
            f"{at:07x} {np.frombuffer(row + bytes(len(row) % 2), '<u2').byteswap().tobytes().hex(' ', -2)}"
        ),
    ),
    "od": lambda data: dump(data, lambda at, row, _: f"{at:07o} {row.hex(' ')}"),
    "od -b": lambda data: dump(data, lambda at, row, _: f"{at:07o}" + "".join(f" {b:03o}" for b in row)),
    "od -c": lambda data: dump(data, lambda at, row, _: f"{at:07o}" + "".join(map(as_od_prints, row))),
    "in a log": lambda data: dump(
        data, lambda at, row, text: f"12:00:01 DEBUG {at:04x}  {row.hex(' '):47}  {text}"
    ),
}


@pytest.mark.parametrize("printer", PRINTERS)
@settings(max_examples=15)
@given(
    st.binary(max_size=40), st.sampled_from([("email", EMAIL), ("name", NAME), ("phone", "+442079460123")])
)
def test_bytes_that_were_printed_as_numbers_are_found_and_masked(printer, before, identifier):
    kind, value = identifier
    text = PRINTERS[printer](before + f" {value.upper()}".encode())
    assert outcome(kind, value, f"got\n{text}\n") == "match"
    assert outcome(kind, value, Masker(MATCHER).label(text)) == "none"


@pytest.mark.parametrize("printer", PRINTERS)
def test_numbers_that_spell_a_look_alike_or_a_weak_id_are_no_match(printer):
    text = PRINTERS[printer](f"write to jo{EMAIL} that is about it".encode())
    assert outcome("email", EMAIL, text) == outcome("id", "about", text) == "none"


@pytest.mark.parametrize("printer", ["node", "java", "buffer", "xxd"])
def test_compressed_bytes_that_were_printed_as_numbers_are_opened(printer):
    text = PRINTERS[printer](gzip.compress(f"{'to ' * 20}{EMAIL}".encode(), mtime=0))
    assert in_file(f"got\n{text}\n".encode()) == ({"f › byte values"}, set())


@pytest.mark.skipif(not shutil.which("od"), reason="needs od")
@pytest.mark.parametrize("options", ["-c", "-b", "-bc", "-An -c", "-An -b", "-Ax -c"])
def test_what_od_prints_is_read(options):
    for name, before in zip(NAMES, range(0, 35, 7), strict=True):
        data = b"\n" * before + name.encode() + b"\n"
        text = subprocess.run(["od", *options.split()], input=data, capture_output=True, env={"LC_ALL": "C"})
        assert outcome("name", name, text.stdout.decode()) == "match"


@pytest.mark.parametrize("encoding", ["iso2022_kr", "johab"])
@settings(max_examples=30)
@given(st.text(st.characters(codec="iso2022_kr", min_codepoint=0xAC00, max_codepoint=0xD7A3), max_size=9))
def test_a_korean_name_is_found_among_any_syllables(encoding, text):
    matcher = Matcher([Identifier(0, Kind.NAME, "남궁예시")])
    for name, is_found in (("남궁예시", True), ("남궁 예시", True), ("남궁예진", False)):
        hits = matcher.search(f"id,{text} {name}님 {text}\n".encode(encoding))
        assert any(not hit.match.is_lookalike for hit in hits) == is_found


def test_a_row_of_a_dump_is_no_whole_text():
    assert outcome("id", "user_42", PRINTERS["od"](b"write to user_421 and to all the others")) == "none"


def test_two_lists_of_numbers_are_not_joined():
    assert outcome("email", EMAIL, json.dumps([list(EMAIL[:9].encode()), list(EMAIL[9:].encode())])) == "none"


@pytest.mark.parametrize("between", [" and ", " 1000 ", " 12 and 34 ", " 7 7 7 7 7 so "])
@pytest.mark.parametrize("printer", [lambda data: " ".join(map(str, data)), lambda data: data.hex(" ")])
def test_a_list_of_numbers_ends_at_a_word_however_short_it_is(printer, between):
    first, second, whole = (printer(text.encode()) for text in (EMAIL[:9], EMAIL[9:], "Li Exa"))
    assert outcome("email", EMAIL, first + between + second) == "none"
    for text in (whole + between + first, first + between.rstrip() + " so " + whole):
        assert outcome("name", "Li Exa", text) == "match"


CODE_PAGES = {
    "Иван Примеров": "cp1251 koi8-r koi8-u iso8859-5 cp866 mac-cyrillic",
    "Łucja Przykładowa": "cp1250 iso8859-2 cp852 cp1257 iso8859-13",
    "Ζωή Δείγματος": "cp1253 iso8859-7",
    "Ayşe Örnekoğlu": "cp1254 iso8859-9 cp857",
    "דנה דוגמאית": "cp1255 iso8859-8 cp862",
    "ليلى المثال": "cp1256 iso8859-6",
    "สมชาย ใจงาม": "cp874 tis-620",
    "Zoé Müller": "cp437 cp850 mac-roman iso8859-15",
    "Eva Žák": "cp1250 cp852",
    "Ł. Test": "cp1250",
    "Ян Ли": "cp1251",
    "Šárka Test": "iso8859-15 iso8859-2",
    "陳範例": "big5 big5hkscs gbk",
    "김예시": "euc-kr",
    "試験 十表": "euc-jp shift-jis iso2022-jp",
}


@pytest.mark.parametrize(
    ("name", "page"), [(name, page) for name, own in CODE_PAGES.items() for page in own.split()]
)
def test_a_name_is_found_and_masked_in_each_code_page_that_spells_it(name, page):
    for stored in (name, name.upper(), ", ".join(name.split()[::-1])):
        assert outcome("name", name, f"{'7;x;' * 200}{stored};8".encode(page)) == "match"
    assert outcome("name", name, f"7;{name[1]}{name[2:]};8".encode(page)) == "none"
    stored = f"1/{name}/2".encode(page)
    assert masked(name, decode(stored)) == masked(name, quote(stored)) == "1/‹name›/2"


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("Nguyễn Thị Mẫu", "Nguyê\u0303n Thi\u0323 Mâ\u0303u".encode("cp1258")),
        ("Ștefan Exemplu", "Ştefan Exemplu".encode("cp1250")),
        ("Ζωή Δείγματος", "ΖΩΗ ΔΕΙΓΜΑΤΟΣ".encode("cp1253")),
        ("Пётр Пробёлов", "Петр Пробелов".encode("cp1251")),
    ],
)
def test_a_name_is_found_as_a_code_pages_users_write_it(name, stored):
    assert outcome("name", name, stored) == "match"


@settings(max_examples=15)
@given(
    st.sampled_from(["gbk", "big5", "utf-16-le"]),
    st.integers(700, 9000),
    st.lists(st.integers(0, 3000), max_size=9),
)
def test_encoded_text_is_found_alike_at_any_window_size(page, window, gaps):
    forms = ["李示例".encode(page), windows(NAME).encode(), PRINTERS["xxd"](EMAIL.encode()).encode()]
    data = b"".join(b"filler\n" * gap + forms[n % 3] + b"\n" for n, gap in enumerate([999, *gaps]))
    findings = findings_of(tally_of(as_file(data), window_bytes=window))
    assert findings == findings_of(tally_of(as_file(data)))
    assert sum(matches.failing for matches in findings.values()) == 1 + len(gaps)


@pytest.mark.parametrize("page", ["utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("name", ["Иван Примерский", "สมชาย ตัวอย่าง", "张三丰", "Łucja Przykład"])
@pytest.mark.parametrize("escaped", [quote, repr, lambda data: json.dumps(data.decode("latin-1"))])
def test_a_wide_encoding_is_found_in_escapes_though_it_has_no_high_byte(escaped, name, page):
    stored = escaped(f"to {name}, again".encode(page))
    assert outcome("name", name, stored.encode()) == "match"
    assert "‹name›" in masked(name, stored)


@pytest.mark.parametrize("page", ["utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("name", ["Иван Примерский", "李示例", "Łucja Przykład"])
@pytest.mark.parametrize("beside", [b"", b"7", b"note", b"parcel 12"])
def test_a_wide_cell_is_read_without_its_neighbours(beside, name, page):
    assert outcome("name", name, CELL_SEPARATOR.join([beside, name.encode(page), beside])) == "match"
