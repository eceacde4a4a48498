import pytest

from support.people import EMAIL, ID, NAME

ONE = f'{{"email": "{EMAIL}", "id": "{ID}"}}'


@pytest.mark.parametrize(
    "content",
    [
        ONE,
        f"[{ONE}]",
        f'{{"name": "March", "requests": [{ONE}]}}',
        f'{{"total": 1, "data": {{"items": [{ONE}]}}}}',
        f'{{"erasures": [{ONE}]}}'.encode("utf-16"),
        f'{{"identity": {{"email": {{"label": "Email", "value": "{EMAIL}"}}, "card": "{ID}"}},'
        '"reviewer": {"id": "fid_1", "email": "staff@example.com"}, "policy": {"name": "Erase all"}}',
        f'[{{"identifiers": [{{"type": "email", "value": "{EMAIL}"}},{{"type": "card", "value": "{ID}"}}]}}]',
        f'# March\n[[requests]]\nemail = "{EMAIL}"\nid = ["{ID}"]\nreceived = 2026-03-01T09:00:00Z',
        f'email = "{EMAIL}"\nid = "{ID}"',
    ],
)
def test_the_usual_shapes_are_read(intake, content):
    assert intake.values(content) == [[EMAIL, ID]]


def test_json_lines_are_counted_as_entries(intake):
    content = f'{ONE}\n\n{{"name": "{NAME}", "phone": null}}\n{{"id": 7, "type": "access"}}\n'
    assert intake.values(content) == [[EMAIL, ID], [NAME]]
    assert intake.left_out(content) == [("entry 3", "access request")]


def test_lists_long_numbers_and_repeated_keys_lose_nothing(intake):
    content = '{"requests": [{"id": [12345678901234567891, "007"], "id": 8}], "requests": [{"id": 9}]}'
    assert intake.values(content) == [["12345678901234567891", "007", "8"], ["9"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"[{ONE},\n{ONE[:-3]}", "line 2, column"),
        (f'["{EMAIL}"]', "entry 1: write an object"),
        (f"[{ONE}, {{}}]", "entry 2: the request has no identifier"),
        (f"// March\n[{ONE}]", "line 1, column 1: this is not valid JSON"),
        ("[]", "there is no request"),
        ('{"requests": []}', "there is no request"),
        ('[{"id": 1.2345678901234568e+21}]', "entry 1, `id`: a spreadsheet has rounded"),
        (f'{{"requests": [{ONE}], "later": [{{"name": "{NAME}"}}]}}', "a key beside the list"),
        (f'{{"{NAME}": {{"reason": "moved"}}}}', "no column holds an identifier"),
        (f'[{{"id": 7, "extra": {{"to": "{EMAIL}"}}}}]', "key 2: this column seems to hold identifiers"),
        (f'[[requests]]\n"{EMAIL}" = 1\n"{EMAIL}" = 2\n', "line 3: this is not valid TOML"),
        ('{"a":' * 5000, "nested too deeply"),
    ],
    ids=range(12),
)
def test_a_wrong_document_is_refused(intake, content, message):
    assert message in intake.refusal(content)
