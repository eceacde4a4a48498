import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterdelete.auditor import Request
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.requests.subjects import load_subjects
from afterdelete.connectors.formats.pictures import reader
from afterdelete.connectors.formats.pictures.memo import Transcript

from support.inspecting import as_file, findings_of, tally_of
from support.people import EMAIL, audit, found, gaps
from support.pictures import picture, saved
from support.stores import files_store

ADDRESS = "olwen.marlow@example.org"
NAMES = ["Zoë Vollmer", "李示例", "Nguyễn Thị Mẫu", "Оксана Морозова"]
SOUGHT = Request(request_id="R", email=ADDRESS, name=NAMES, phone="+442079460123", id=["CO8812ZB", "42"])
MATCHER = Matcher(load_subjects(SOUGHT).identifiers)
ANY_PICTURE = saved(picture())


def outcome(marked):
    """Of a picture that is read as this text. Brackets are around what is unsure."""
    text, unsure = b"", []
    for number, part in enumerate(re.split(rb"[][]", marked.encode())):
        unsure += [(len(text), len(text + part))] * (number % 2)
        text += part
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "transcribed", lambda *_: Transcript(text.decode(), unsure, False))
        matches = findings_of(tally_of(as_file(ANY_PICTURE), matcher=MATCHER)).values()
    return "fail" if any(own.failing for own in matches) else "review" if matches else "pass"


@pytest.mark.parametrize(
    "text",
    [
        f"Mail: {ADDRESS}",
        f"Mail:[ ]{ADDRESS}",
        f"M[a]il {ADDRESS} n[o]w",
        "ZOË[ ]VOLLMER",
        ADDRESS.upper(),
        "姓名李示例",
        "020 7946 0123",
    ],
)
def test_a_clean_reading_fails(text):
    assert outcome(text) == "fail"


@pytest.mark.parametrize(
    "text",
    [
        *("0lwen.marlow@example.org", "olwenmarlow@example.org", "olwen.rnarIow@example,org"),
        *("olwen marlow@example.org", "olwen.marlow@\nexample.org", "olwen.marlow[a]example.org"),
        *("olw[c]n.marlow@example.org", "olwen.mar[]ow@example.org", "olwen.marlow@example.or[]"),
        *("Zoe Vollmer", "Zoë Vo11mer", "姓名李示[列]", "Nguyn Th Mu", "OKCAHA MOPO3OBA"),
        *("C08812Z8", "+44 2O 7946 O123", "020 7946 0[7]23"),
    ],
)
def test_a_likely_misreading_asks_for_review(text):
    assert outcome(text) == "review"


@pytest.mark.parametrize(
    "text",
    [
        "o[l]wen.marlow@example.org",
        "Olwen.marlow@example.org",
        f"jo[ ]{ADDRESS}",
        f"[]{ADDRESS}",
        f"{ADDRESS}[]",
        f"{ADDRESS}[ ].uk",
    ],
)
def test_an_unsure_reading_of_the_very_identifier_only_asks_for_review(text):
    assert outcome(text) == "review"


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"j{ADDRESS}",
            f"j.{ADDRESS}",
            f"{ADDRESS}.uk",
            "olwen.marlow2@example.org",
            "olwen.marlow@example.com",
        ),
        *("[a]lwin.marlow@example.org", "Zoë Vollmers", "李示范", "020 7946 0124", "1020 7946 0123", "4Z"),
    ],
)
def test_a_clear_lookalike_is_someone_else(text):
    assert outcome(text) == "pass"


@given(st.integers(0, len(ADDRESS) - 1), st.sampled_from(["", "0", "x", "rn", "é", "#"]))
def test_one_unsure_letter_never_hides_an_address_and_never_fails(at, letter):
    assert outcome(f"Mail: {ADDRESS[:at]}[{letter}]{ADDRESS[at + 1 :]}\n") == "review"


@pytest.mark.slow
def test_a_scan_counts_its_pictures_and_says_how_each_finding_was_read(tmp_path):
    texts = {"clean": EMAIL, "copy": EMAIL, "misread": EMAIL.replace("org", "0rg"), "other": f"jo{EMAIL}"}
    report = audit(
        files_store(tmp_path, {name: saved(picture(text, size=22)) for name, text in texts.items()})
    )
    assert (found(report), found(report, "review"), gaps(report)) == ({"clean", "copy"}, {"misread"}, set())
    assert all("in_a_picture" in finding.matched for finding in report.findings)
    assert report.stores[0].read.pictures == 4
