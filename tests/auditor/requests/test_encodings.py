import pytest

from support.people import EMAIL, NAME


@pytest.mark.parametrize(
    "encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
)
def test_unicode_is_read_with_or_without_a_mark(intake, encoding):
    content = f"name\n{NAME}\n李示例\n".encode(encoding)
    assert (intake.values(content), intake.load(content).assumptions) == ([[NAME], ["李示例"]], [])


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Hélène D’Exemple", "cp1252"),
        ("Jörg Beispielmaß", "cp1252"),
        ("Łucja Przykładowa", "cp1250"),
        ("Jędrek Testowy", "cp1250"),
        ("Ayşe Örnekçı", "cp1254"),
        ("Анна Примерова", "cp1251"),
        ("Άννα Δείγμα", "cp1253"),
        ("李示例", "gb18030"),
        ("王喆", "gb18030"),
        ("谢伟", "gb18030"),
        ("袁雪", "gb18030"),
        ("陳範例", "big5"),
        ("見本 太郎", "shift_jis"),
        ("見本充", "shift_jis"),
        ("김예시", "euc_kr"),
        ("Renée Exemple", "mac_roman"),
        ("Jana Vzorová", "cp852"),
    ],
)
def test_the_true_spelling_is_searched_for_however_short_the_file(intake, name, encoding):
    content = f"email,name\r\n{EMAIL},{name}\r\n".encode(encoding)
    assert name in intake.values(content)[0]
    assert intake.load(content).assumptions
    assert intake.values(content, encoding=encoding) == [[EMAIL, name]]
    assert not intake.load(content, encoding=encoding).assumptions


@pytest.mark.parametrize("name", ["Ян Ли", "Әлия Үлгі", "Անի Օրինակյան"])
def test_real_utf_8_gets_no_other_spelling(intake, name):
    assert intake.values(f"name\n{name}") == [[name]]


def test_utf_8_is_not_lost_to_an_outdated_config(intake):
    assert NAME in intake.values(f"name\n{NAME}", encoding="cp1252")[0]


def test_a_guess_is_stated(intake):
    (sentence,) = intake.load(f"name\n{NAME}".encode("cp1252")).assumptions
    assert "read as Windows-1252" in sentence


def test_a_header_in_an_old_encoding_is_understood(intake):
    assert "見本太郎" in intake.values("姓,名\n見本,太郎".encode("euc_jp"))[0]


def test_exports_in_two_encodings_may_be_joined(intake):
    first, second = intake.values(f"name\n{NAME}\n".encode("cp1252") + "Łucja Testowa\n".encode())
    assert NAME in first
    assert "Łucja Testowa" in second


def test_utf_8_that_was_once_opened_as_windows_1252_is_mended(intake):
    garbled = NAME.encode().decode("cp1252")
    assert intake.values(f"name\n{garbled}") == [[garbled, NAME]]
    assert intake.values(intake.workbook(["name"], [garbled])) == [[garbled, NAME]]


def test_text_that_fits_no_encoding_is_refused(intake):
    assert "set `encoding`" in intake.refusal(b"name\nA\xd7\xf7\x81\xff\xa4b\xb1\n")
    assert "line 2" in intake.refusal(f"name\n{NAME}".encode("cp1252"), encoding="utf-8")
