import base64
import hashlib
import json
from urllib.parse import quote

import pytest

from afterdelete.auditor import Request
from afterdelete.auditor.matching.masker import Masker
from afterdelete.auditor.matching.matcher import Matcher
from afterdelete.auditor.requests.request import identifiers_of
from afterdelete.auditor.requests.subjects import load_subjects

from support.people import CHINESE_NAME, EMAIL, ID, NAME, PHONE

PERSON = Request(email=EMAIL, name=[NAME, CHINESE_NAME], phone=PHONE, id=[ID, "4", "12"])
MASKER = Masker(Matcher(identifiers_of(PERSON, 0, "")), ["invented-secret", "pw1"])


@pytest.mark.parametrize(
    ("name", "masked"),
    [
        (f"exports/{EMAIL}.csv", "exports/‹email›.csv"),
        (f"a/{quote(EMAIL.upper())}", "a/‹email›"),
        (f"a/{json.dumps(CHINESE_NAME)}", 'a/"‹name›"'),
        ("renee_dexample.pdf", "‹name›.pdf"),
        (f"old{ID}9", "old‹id›9"),
        ("2026-03-12/u12.json", "2026-03-12/u‹id›.json"),
        ("avatars/4.png", "avatars/‹id›.png"),
        ("calls/020-7946-0123.wav", "calls/‹phone›.wav"),
        ("to/someone.else@example.co.uk.eml", "to/‹email›.eml"),
        ("to/someone%40mail.example.com/a", "to/‹email›/a"),
        ("to/someone@mail.corp.example", "to/‹email›"),
        ("calls/+1 (202) 555-0143", "calls/‹phone›"),
        ("to/someone_at_example.org.txt", "to/‹email›.txt"),
        ("calls/2025550143", "calls/‹phone›"),
        ("calls/1772366400-2025550143", "calls/‹phone›"),
        ("backup-2025550143", "backup-‹phone›"),
        ("tel_1772366400", "tel_‹phone›"),
        ("0044-20-7946-0000", "‹phone›"),
        ("part-00000-2079460123", "part-‹phone›"),
        (f"{hashlib.md5(EMAIL.encode()).hexdigest()}.png", "‹hash›.png"),
        (f"u.{base64.urlsafe_b64encode(b'x' + ID.encode()).decode()}.json", "u.‹encoded›.json"),
        (f"u.{ID.encode().hex()}", "u.‹encoded›"),
        ("a\x1b[2J\n\u202eb", "a\ufffd[2J\ufffd\ufffdb"),
        ("k/invented-secret", "k/‹secret›"),
    ],
)
def test_names_are_masked(name, masked):
    assert MASKER.name(name) == masked


@pytest.mark.parametrize(
    "name",
    [
        "db/2026-03-01/dump-20260301T120000.gz",
        "2026-03-01-12-00-59.log",
        "part-00001",
        "part-00000-1772366400123.parquet",
        "events-1772366400.log",
        "1772366400123456789_3.json",
        "00000000000000368769.log",
        "000000010000000000000042",
        "shard-123456789",
        "run_17_1772366400",
        "IMG_20260301_120000123.jpg",
        "app-2026-03-01T12-00-00.123.log",
        "0001_0002_0003.bin",
        "created_at_utc.csv",
        "127.0.0.1:5432",
        "public.customers",
        "7b0e6c1e-5234-4012-9357-331182600001",
    ],
)
def test_dates_and_ordinary_names_stay_readable(name):
    assert MASKER.name(name) == name


def test_a_sentence_keeps_its_numbers_and_loses_even_a_short_password():
    assert MASKER.prose('It holds 4 KB of "t_4" for pw1.') == 'It holds 4 KB of "t_‹id›" for ‹secret›.'


@pytest.mark.parametrize(
    ("key", "shown"),
    [(7, "7"), (b"7", "7"), (4, "‹id›"), (int(PHONE), "‹phone›"), ("ann", None), (1.5, None)],
)
def test_only_integers_and_uuids_are_shown_as_row_keys(key, shown):
    assert MASKER.row_key(key) == shown


def masker_of(**identifiers):
    return Masker(Matcher(identifiers_of(Request(**identifiers), 0, "")))


def test_a_subjects_phone_is_masked_even_where_it_looks_like_a_time():
    masker = masker_of(phone="+49 177 2366400")
    assert masker.name("part-00000-1772366400123") == "part-00000-‹phone›123"


@pytest.mark.parametrize(
    ("name", "masked"),
    [
        *((f"{word}.txt", "‹name›.txt") for word in ["Quillfeather", "mquillfeather", "QUILLFEATHER", "Zoe"]),
        *((f"{word}.txt", "‹name›.txt") for word in ["oldquillfeathers", "M%C3%BCller", "mueller", "MÜLLER"]),
        ("wenna.thistle/cv", "‹name›.‹name›/cv"),
        ("home/wthistle2", "home/‹name›2"),
        ("scanOfMuellerPassport.png", "scanOf‹name›Passport.png"),
        ("给示例的信.txt", "‹name›.txt"),
        *(
            (name, name)
            for name in ["orders.price", "pages/index", "quill.txt", "thistles", "DELETE FROM posts"]
        ),
    ],
)
def test_a_part_of_a_name_is_hidden_unless_it_is_an_ordinary_word(name, masked):
    names = ["Marigold Quillfeather", "Zoë Müller", "Paige Price", "Page Post", CHINESE_NAME]
    assert masker_of(name=names, email="wenna.thistle@example.org").name(name) == masked


def test_a_part_of_a_name_is_hidden_in_sentences_and_in_the_users_own_words():
    masker = masker_of(name="Will Quillfeather")
    for mask in (masker.prose, masker.label, masker.remark):
        assert mask("It will skip Quillfeather.") == "It will skip ‹name›."


@pytest.mark.parametrize(
    ("request_id", "shown"),
    [
        *((text, "row-1") for text in ["wenna.thistle", "Morwenna", "thistlewood-2", "mw.jones", "ann-7"]),
        *((text, text) for text in ["REQ-7", "case-12", "DSAR 2030/4", "annual-3"]),
    ],
)
def test_a_request_id_that_is_made_of_the_persons_name_is_not_shown(request_id, shown):
    person = Request(request_id=request_id, name="Morwenna Ann Thistlewood", email="jones7@example.org")
    subjects = load_subjects(person)
    assert subjects.public_ids(Masker(Matcher(subjects.identifiers))) == [shown]
