"""One of these signs stands in any unescaped text that has a name in labelled parts.

They are spelled out one by one, since Hyperscan would otherwise stop at every `name` and `last`.
"""

_BEFORE_NAME = "first given fore christian last family sur nach vor ruf familien zu"
_IN_OTHER_LANGUAGES = (
    r"nom.de.famille|apel+ido|cognome|pr(e|é|É|\xe9)nom|prenume|sobrenome|voornaam|achternaam|e[ft]terna[mv]n"
    r"|sukunimi|nazwisko|jmen(i|í)|vezet.{1,6}kn|амилия|姓|BEGIN:VCARD"
)
_ENDS_OF_KEYS = (r"""["']\]? ?[:=>]""", " [:=>]", "[:=>]")

SIGNS = tuple(
    sign.encode()
    for sign in (
        *(f"{word}{joint}name" for word in _BEFORE_NAME.split() for joint in ("", "[_+-]")),
        *(f"[^a-z]{start}name" for start in ("f", "l", "f_", "l_")),
        r"(first|given|christian|last|family) names?( ?[^a-z .,]|,[^ ]|, \w+( \w+)?[,\r\n]|  )",
        *("namefirst", "namelast", "name_first", "name_last"),
        *(
            f"[^a-z]{word}{end}"
            for word in ("first", "given", "last", "family", "sn")
            for end in _ENDS_OF_KEYS
        ),
        _IN_OTHER_LANGUAGES,
        # After a backslash, a label's first letter is taken for an escape.
        r"\x0c(irst|ore|amil|_?name)|\nachname|\rufname|\name_?(first|last)",
    )
)
