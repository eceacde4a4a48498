import gzip
import io
import random
import struct
import sys
import zlib

import compressed_rtf
import olefile
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from afterdelete.auditor import Request
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.requests.subjects import load_subjects
from afterdelete.connectors.formats import limits

from support.containers import written, zipped
from support.documents import (
    BLUR,
    CROWD,
    LOGO,
    compound,
    in_message,
    in_rtf,
    inner_files,
    package,
    properties,
    sample,
    wmf,
)
from support.fuzzing import opens
from support.inspecting import as_file, findings_of, in_cell, in_file, tally_of
from support.people import CHINESE_NAME, EMAIL, NAME, PHONE

NOTHING = (set(), set())
SAMPLES = ["doc", "rtf", "xls", "ppt", "msg"]
HIDDEN = gzip.compress(EMAIL.encode())
NOISE = random.Random(1).randbytes(5000)
BITMAP = written(lambda buffer: BLUR.save(buffer, "DIB"))


def failing(data, people):
    requests = [Request(request_id=f"R{n}", **{kind: value}) for n, (kind, value) in enumerate(people)]
    tally = tally_of(as_file(data), matcher=Matcher(load_subjects(requests).identifiers))
    return {key for key, matches in findings_of(tally).items() if matches.failing}


def streams_of(data):
    with olefile.OleFileIO(data) as file:
        return {path[0]: file.openstream(path).read() for path in file.listdir() if len(path) == 1}


@pytest.mark.slow
@pytest.mark.parametrize("extension", SAMPLES)
def test_the_sweep_finds_all_200_people_and_no_look_alike(extension):
    assert len({key.request for key in failing(sample(extension), CROWD)}) == 200
    shorter = [
        (kind, value[1:] if kind == "email" else value[:-1]) for kind, value in CROWD if len(value) > 3
    ]
    assert failing(sample(extension), shorter) == set()


@pytest.mark.slow
@pytest.mark.parametrize("extension", SAMPLES)
def test_a_document_of_other_people_is_read_and_hands_on_its_picture(extension, monkeypatch):
    places, reasons = in_file(sample(extension))
    assert (places, reasons - {"image"}) == NOTHING
    pictures = [own for own in inner_files(sample(extension), monkeypatch) if own.startswith(LOGO[:8])]
    assert Image.open(io.BytesIO(pictures[0])).convert("RGB").tobytes() == BLUR.tobytes()


@pytest.mark.slow
@pytest.mark.parametrize("extension", ["doc", "rtf"])
def test_what_a_tracked_change_replaced_is_history(extension):
    places = {(key.location, key.depth) for key in failing(sample(extension), [CROWD[35]])}
    assert places == {("f › tracked changes", "history")}


@pytest.mark.parametrize("extension", SAMPLES)
def test_a_document_that_is_cut_short_is_a_gap(extension):
    assert "damaged" in in_file(sample(extension)[: len(sample(extension)) * 7 // 10])[1]


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 2)
@given(
    st.sampled_from(["doc", "rtf", "msg"]),
    st.floats(0, 1, exclude_max=True),
    st.binary(min_size=1, max_size=4),
)
def test_damage_anywhere_is_no_mistake_of_ours(extension, where, noise):
    at = int(where * len(data := sample(extension)))
    opens(data[:at] + noise + data[at + len(noise) :])


@pytest.mark.parametrize(
    "text",
    [
        rb"Ren\'e9e D\rquote Example",
        rb"R{\b en}\u233?e\~D'Ex\-am" + b"\r\n" + rb"ple",
        rb"\uc2 Ren\u233\'65\'3fe D'Example",
        rb"\uc0\u26446 \u31034 \u20363 ",
        rb"{\fonttbl{\f1\fcharset134 Song;}}{\f1\'c0\'ee}{\f1\b\'ca\'be\'c0\'fd}",
        rb"\ansicpg936 \'c0\'ee\'ca\'be\'c0\'fd",
        rb"\'c0\'ee\'ca\'be\'c0\'fd",
        rb"\ansicpg1252 " + NAME.encode(),
        rb"\ansicpg1252 " + CHINESE_NAME.encode(),
        rb"Ren\'e9e {\field{\*\fldinst MERGEFIELD Last}{\fldrslt D'Example}}",
        rb"Ren\'e9e{\footnote A note} D'Exam{\*\bkmkstart a}ple",
        rb"a\cell %s\cell b" % EMAIL.encode(),
        rb"{\info{\title a}{\author %s}{\company b}}" % EMAIL.encode(),
        rb"{\*\future Ren\u233?e D'Example}",
        rb"{\deleted %s}{\revised other}" % EMAIL.encode(),
        rb"{\revised\deleted %s}{\revised other}" % EMAIL.encode(),
        rb"{\pict\bin%d %s}" % (len(HIDDEN), HIDDEN),
        rb"closed early} Ren\u233?e D'Example{",
    ],
)
def test_rtf_is_read_however_it_spells_a_person_and_wherever(text):
    for look in (in_file, in_cell):
        places, reasons = look(rb"{\rtf1\ansi %s}" % text)
        assert (bool(places), reasons) == (True, set())


@given(st.sampled_from([EMAIL, NAME, PHONE, CHINESE_NAME]), st.randoms(use_true_random=False))
def test_no_formatting_hides_a_person_in_rtf(value, pick):
    forms = [r"\u%d?", r"{\i\u%d\'3f}", r"{\uc0\u%d}", r"\fs20\u%d?{\*\bkmkend a}", "\\u%d ?\r\n"]
    letters = (
        own if own.isascii() and pick.random() < 0.5 else pick.choice(forms) % ord(own) for own in value
    )
    assert in_file(rb"{\rtf1 Dear %s,}" % "".join(letters).encode()) == ({"f"}, set())


@pytest.mark.parametrize(
    ("text", "reasons"),
    [
        (rb"jo{\b %s}" % EMAIL.encode(), set()),
        (rb"\ansicpg4711 \'c0", {"unsupported"}),
        (rb"{\pict\pngblip 89x}", {"damaged"}),
        (rb"{\pict\wbitmap0 00ff}", {"image"}),
        (rb"{\*\future\bin300 %s}" % NOISE[:300], {"opaque"}),
        (b"}" + NOISE[:300].translate(None, b"{}\\") + b"{", {"opaque"}),
        (b"{" * 20_000, {"damaged"}),
    ],
    ids=range(7),
)
def test_what_is_not_understood_in_rtf_is_a_gap(text, reasons):
    assert in_file(rb"{\rtf1\ansi %s}" % text) == (set(), reasons)


def in_slide_object(data):
    content = struct.pack("<I", len(data)) + zlib.compress(data)
    return compound({"PowerPoint Document": struct.pack("<HHI", 0x10, 0x1011, len(content)) + content})


@pytest.mark.parametrize(
    "wrap",
    [
        in_rtf,
        in_message,
        in_slide_object,
        lambda data: compound({"ObjectPool": {"_1": {"\1Ole10Native": package(data)}}}),
        lambda data: compound({"MBD01": {"Package": data}}),
    ],
)
def test_an_embedded_file_is_opened(wrap):
    assert [len(each) for each in in_file(wrap(HIDDEN))] == [1, 0]
    assert in_file(wrap(gzip.compress(b"jo" + EMAIL.encode()))) == NOTHING
    assert in_file(wrap(NOISE[:301])) == (set(), {"opaque"})
    assert in_file(wrap(b"OggS\0" + NOISE)) == (set(), {"unsupported"})


def workbook(*rows):
    sheet = (book := xlwt.Workbook()).add_sheet("users")
    for number, row in enumerate(rows):
        for column, value in enumerate(row):
            sheet.write(number, column, value)
    return written(book.save)


def test_a_sheet_names_its_columns_and_gives_its_numbers():
    data = workbook(["id", "phone", "first name", "last name"], [1, int(PHONE), *NAME.split()])
    places, reasons = in_file(data)
    assert (len(places), "f › users › phone" in places, reasons) == (2, True, set())
    assert "f › MBD01 › users › phone" in in_file(compound({"MBD01": streams_of(data)}))[0]


def test_a_string_that_no_cell_uses_is_found_where_two_records_share_it():
    data = streams_of(workbook(["x" * 8201 + f" {EMAIL}"], ["kept"]))["Workbook"]
    cell = data.index(b"\xfd\0\x0a\0") + 10
    assert EMAIL.encode() not in data
    orphaned = compound({"Workbook": data[:cell] + b"\1" + data[cell + 1 :]})
    assert in_file(orphaned) == ({"f › notes and metadata"}, set())


def test_the_copies_that_a_pivot_table_and_a_link_keep_are_read():
    number = struct.pack("<d", int(PHONE))
    for record in (struct.pack("<HH", 0xC9, 8) + number, struct.pack("<HH4xB", 0x5A, 13, 1) + number):
        assert [len(each) for each in in_file(compound({"_SX_DB_CUR": {"0001": record}}))] == [1, 0]


def test_a_drawing_that_goes_on_after_a_text_box_is_read():
    archive = zipped({"a": EMAIL})
    parts = [(0x1B6, struct.pack("<10xH", 1)), (0x3C, b"\0a"), (0x3C, archive[:40]), (0x3C, archive[40:])]
    records = b"".join(struct.pack("<HH", kind, len(data)) + data for kind, data in parts)
    assert in_file(compound({"_SX_DB_CUR": {"0001": records}})) == (
        {"f › _SX_DB_CUR › 0001 › archive 1 › a"},
        set(),
    )


def test_a_macros_source_is_decompressed():
    text = b"Attribute a@example.org:  " + EMAIL[:-12].encode()
    letters = b"".join(b"\0" + text[at : at + 8] for at in range(0, 40, 8))
    chunk = letters + b"\1" + struct.pack("<H", (40 - 11 - 1) << 10 | 12 - 3)
    module = bytes(20) + b"\1" + struct.pack("<H", 0xB000 | len(chunk) - 1) + chunk
    assert in_file(compound({"VBA": {"Module1": module}})) == ({"f › VBA › Module1"}, set())


@pytest.mark.parametrize(
    ("values", "fixed", "place"),
    [
        ({"10090102": compressed_rtf.compress(rb"{\rtf1 Ren\'e9e D'Example}")}, b"", "body"),
        ({"10090102": compressed_rtf.compress(rb"{\rtf1 %s}" % EMAIL.encode(), False)}, b"", "body"),
        ({"10090102": compressed_rtf.compress(rb"{\rtf1 a}") + b" " + EMAIL.encode()}, b"", "body"),
        ({"10130102": CHINESE_NAME.encode("hz")}, struct.pack("<I4xI4x", 0x3FDE0003, 52936), "body"),
        ({"1000001E": CHINESE_NAME.encode("gbk")}, b"", "body"),
        ({"8001101F-00000000": NAME}, b"", "headers"),
        ({"0C1D0102": f"SMTP:{EMAIL.upper()}\0".encode()}, b"", "headers"),
        ({"80020102": zipped({"a": EMAIL})}, b"", "property 8002 › a"),
    ],
)
def test_a_messages_bodies_and_properties_are_read(values, fixed, place):
    assert in_file(compound(properties(values, fixed))) == ({f"f › {place}"}, set())


def test_a_message_in_a_message_goes_by_its_attachments_name():
    inner = {**properties({}), "__recip_version1.0_#00000000": properties({"39FE001F": EMAIL})}
    attached = {**properties({"3001001F": "Fwd"}), "__substg1.0_3701000D": inner}
    data = compound({**properties({}), "__attach_version1.0_#00000000": attached})
    assert in_file(data) == ({"f › Fwd › headers"}, set())


@pytest.mark.parametrize(
    ("streams", "reason"),
    [
        ({"EncryptedPackage": NOISE, "\6DataSpaces": {"Version": NOISE[:99]}}, "encrypted"),
        ({"WordDocument": struct.pack("<HH6xH", 0xA5EC, 0xC1, 0x100) + NOISE}, "encrypted"),
        ({"Workbook": struct.pack("<HH", 0x2F, 6) + NOISE}, "encrypted"),
        ({"PowerPoint Document": NOISE, "Current User": bytes(12) + b"\xdf\xc4\xd1\xf3"}, "encrypted"),
        (properties({"001A001F": "IPM.Note.SMIME"}), "encrypted"),
        ({"WordDocument": struct.pack("<HH6xH", 0xA5DC, 0x68, 0)}, "unsupported"),
        (properties({"10090102": NOISE[:99]}), "damaged"),
        (properties({"80020102": NOISE}), "high_entropy"),
        ({"VisioDocument": NOISE[:99]}, "opaque"),
        ({"\3ObjInfo": NOISE}, "high_entropy"),
    ],
    ids=range(10),
)
def test_a_part_that_is_not_understood_is_a_gap(streams, reason):
    assert in_file(compound(streams)) == (set(), {reason})


def test_what_a_file_no_longer_uses_is_a_remnant():
    (key,) = findings_of(tally_of(as_file(compound({"a": b"a"}, unused=NAME.encode("utf-16-le")))))
    assert (key.location, key.depth) == ("f › unused space", "remnant")


@given(st.integers(0, 120), st.integers(1, 120), st.sampled_from([b"", b"\0\0", b"\7\3"]))
def test_a_length_that_reads_as_a_letter_hides_nobody(more, following, before):
    texts = (EMAIL + " " * more, " " * more + EMAIL, "x" * following)
    strings = [struct.pack("<H", len(text)) + text.encode("utf-16-le") for text in texts]
    for own in (strings[0], strings[1] + strings[2], strings[2] + strings[0]):
        assert findings_of(tally_of(as_file(compound({"\3a": before + own + bytes(2)}))))


def test_a_chain_of_sectors_that_loops_is_a_gap():
    data = bytearray(compound({"a": b"a" * 5000}))
    data[-512:-508] = bytes(4)
    assert in_file(bytes(data))[1] == {"damaged"}


def test_a_document_past_the_limit_is_a_gap(monkeypatch):
    monkeypatch.setattr(limits, "VALUE_BYTES", 5000)
    assert "limit" in in_file(sample("doc"))[1] & in_file(sample("rtf"))[1]


@pytest.mark.parametrize(("library", "extension"), [("olefile", "doc"), ("xlrd", "xls")])
def test_without_its_library_a_document_is_a_gap_that_names_the_extra(monkeypatch, library, extension):
    monkeypatch.setitem(sys.modules, library, None)
    assert "missing_extra" in in_file(sample(extension))[1]


def text_at(height, text):
    return 0xA32, struct.pack("<hhHH", height, 0, len(text), 0) + text.encode("cp1252")


def emf(*records):
    whole = [(1, bytes(32) + b" EMF" + bytes(44)), *records, (14, bytes(12))]
    return b"".join(struct.pack("<II", kind, 8 + len(data)) + data for kind, data in whole)


def wide_text(text, options=0):
    return 84, struct.pack("<36xIII", len(text), 56, options) + text.encode("utf-16-le")


def test_a_metafiles_text_is_read_in_pieces_and_in_cells():
    assert in_file(wmf(text_at(1, EMAIL[:7]), text_at(1, EMAIL[7:]), text_at(2, "b"))) == ({"f"}, set())
    assert in_file(emf(wide_text("a"), wide_text(EMAIL), wide_text("b"))) == ({"f"}, set())
    assert in_file(wmf(text_at(1, "jo" + EMAIL))) == NOTHING


def test_a_metafile_whose_shapes_may_be_letters_is_a_gap():
    for data in (
        wmf((0x324, bytes(400))),
        emf(wide_text("a", 0x10)),
        emf((70, bytes(4) + b"EMF+\1\x40\0\0")),
    ):
        assert in_file(data) == (set(), {"image"})


@pytest.mark.parametrize(
    "data",
    [
        wmf((0xF43, bytes(22) + BITMAP)),
        emf((81, struct.pack("<40xIIII", 64, 40, 104, len(BITMAP) - 40) + BITMAP)),
        rb"{\rtf1{\pict\dibitmap0 %s}}" % BITMAP.hex().encode(),
        compound({"\2OlePres000": bytes(40) + BITMAP}),
        compound({"Ctls": b"a" + written(lambda buffer: BLUR.save(buffer, "PNG")) + b"b"}),
    ],
    ids=range(5),
)
def test_a_bitmap_is_handed_on_as_a_file(data, monkeypatch):
    assert Image.open(io.BytesIO(inner_files(data, monkeypatch)[-1])).tobytes() == BLUR.tobytes()
