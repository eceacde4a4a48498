import pytest

from support.inspecting import MATCHER


@pytest.mark.parametrize(
    "text",
    [
        *(b"first_name", b"billingLastName", b"First%20Name=", b"lname", b'{\\"first\\": ', b"cn: x\\nsn: y"),
        *(b"\\firstname{", b"\\nachname", b"\\u59d3", b"%E5%A7%93", b"pr\\u00e9nom", b"pr\xe9nom"),
    ],
)
@pytest.mark.parametrize("padding", [b"", b"a line\n" * 5000], ids=["short", "long"])
def test_a_label_is_seen_however_it_is_escaped_and_whether_or_not_the_text_was_searched(text, padding):
    data = padding + text
    assert MATCHER.may_have_labels(data)
    MATCHER.search(data)
    assert MATCHER.may_have_labels(data)


def test_prose_about_names_has_no_label():
    assert not MATCHER.may_have_labels(b"The first name that came to mind was the last. Isn: full name.")
