import random

import phonenumbers

from afterdelete.auditor.matching import forms


def test_an_international_number_is_read_as_the_library_reads_it(monkeypatch):
    pick, parse, asked = random.Random(0), phonenumbers.parse, []
    monkeypatch.setattr(phonenumbers, "parse", lambda *own: asked.append(1) or parse(*own))
    for code in [*phonenumbers.COUNTRY_CODE_TO_REGION_CODE, 0, 999, 28] * 30:
        text = f"+{code}" + "".join(pick.choices("0123456789 ", k=pick.randint(3, 16)))
        region = pick.choice([None, "DE", "US"])
        try:
            expected = parse(text, region)
        except phonenumbers.NumberParseException:
            expected = None
        assert forms._parsed(text, region) == expected, text
    assert len(asked) < 3500
