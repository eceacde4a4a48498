"""JSON and all that is like it: the notations of Python, Ruby and PHP, hstore, logfmt and query strings.

It never fails. What has no name is kept as a value without one, and brackets need not be balanced.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote_plus

from afterdelete.connectors.formats.records.marks import unmarked
from afterdelete.connectors.formats.records.tree import Members, Node
from afterdelete.connectors.patterns import regex

_JSON = json.JSONDecoder(
    object_pairs_hook=Members, parse_int=str, parse_float=str, parse_constant=str, strict=False
)
#: Terminal colours, and the sizes that PHP's `var_dump` puts before a value.
_NOISE = regex(r"\x1b\[[\d;]*m|\b(?:string|array)\(\d+\) |\bobject\([\w\\]+\)#\d+ \(\d+\) ")
_TOKEN = regex(
    r"""(?P<php>\b(?:a:\d+|O:\d+:"[^"\n]*":\d+):\{)
    |(?P<indexed>(?<![\w.-])[\w.-]*+(?:(?:\[|%5B)(?:[\w:"'-]*+)(?:\]|%5D))++(?=\s*+=))
    |(?P<string>(?<==>)"(?:[^"\\]|\\.)*+"|"(?:[^"\\\n]|\\.)*+"|\\++"[^"\n]*+"|(?<!\w)[bu]?'(?:[^'\\\n]|\\.|'')*+'(?!\w))
    |(?P<open>[\[{(])|(?P<close>[\]})])
    |(?P<assign>=>|->|:=|=++|:(?!:)|：|(?i:\bin\b)(?=\s*+\())
    |(?P<end>[,;&?|\n，；]|\\n)
    |(?P<word>(?:[^\s"'`\[\]{}(),;&?|=:<>\\，；：-]|-(?!>)|(?<=\w)'(?=\w)|\\(?![\\"n]))++)""",
    re.VERBOSE,
)
_PHP = regex(
    r"""s:\d+:"(?P<string>.*?)";(?=[sidbNaOrR][:;]|\}|\Z)|[idbrR]:(?P<number>[^;]*);|(?P<null>N;)"""
    r"""|(?P<open>(?:a:\d+|O:\d+:"[^"]*":\d+):\{)|(?P<close>\})""",
    re.DOTALL,
)
_NAME = regex(r"[^\W\d]|[$@#-]")
_MOST_WORDS = 4
_DEEPEST = 100

_Token = tuple[str, Node]


def strict(text: str) -> Node | None:
    with suppress(ValueError, RecursionError):
        return _JSON.decode(text)
    return None


def lenient(text: str) -> Node:
    tokens, stack = [*_tokens(_NOISE.sub("", text)), ("end", "\n"), ("end", "\n")], [Members()]
    #: The name of each open bracket, and last that of the next value.
    names, at = [""], 0
    while at < len(tokens) - 2:
        (kind, value), at = tokens[at], at + 1
        if kind == "open" and len(stack) < _DEEPEST:
            stack.append(Members())
            names.append("")
        elif kind == "close":
            _close(stack, names)
        elif kind == "end":
            goes_on = value == "\n" and (len(stack) > 1 or tokens[at][0] == "open")
            names[-1] = names[-1] if goes_on and tokens[at - 2][0] == "assign" else ""
        elif kind == "assign":
            continue
        elif tokens[at][0] == "assign" and _is_a_name(kind, value, len(stack) > 1):
            names[-1] = _name(value, tokens, at, stack[-1])
        elif kind == "word" and names[-1] and (skipped := _before_bracket(value, tokens, at)) is not None:
            at += skipped
        else:
            if kind == "word" and names[-1]:
                more = _further_words(value, tokens, at)
                value, at = " ".join([value, *more]), at + len(more)
            stack[-1].append((names[-1], value))
            names[-1] = ""
    while len(stack) > 1:
        _close(stack, names)
    return stack[0]


def _close(stack: list[Members], names: list[str]) -> None:
    """Without an open bracket, all so far was the end of something that began before the text."""
    inner = stack.pop()
    names.pop()
    if not stack:
        stack.append(Members())
        names.append("")
    stack[-1].append((names[-1], inner if any(name for name, _ in inner) else [v for _, v in inner]))
    names[-1] = ""


def _is_a_name(kind: str, value: Node, is_in_brackets: bool) -> bool:
    """The 12 of 12:30 is none."""
    return isinstance(value, str) and (kind != "word" or is_in_brackets or bool(_NAME.match(value)))


def _name(name: str, tokens: list[_Token], at: int, members: Members) -> str:
    """As in `First name: Ann`, it may have two words."""
    is_label = tokens[at][1] == ":" and name.lower() in ("name", "id", "number")
    starts_earlier = tokens[at - 3][0] in ("end", "open") and members[-1:] == [("", tokens[at - 2][1])]
    return f"{members.pop()[1]} {name}" if is_label and starts_earlier else name


def _before_bracket(word: str, tokens: list[_Token], at: int) -> int | None:
    """The tokens between a type and its bracket, as in `ObjectId(…)` and after PHP's `Array`."""
    if not word.replace("_", "").replace(".", "").isalpha():
        return None
    for skipped in range(3):
        kind, value = tokens[min(at + skipped, len(tokens) - 1)]
        if kind == "open":
            return skipped if not skipped or "Array" in word or tokens[at][1] == "Object" else None
        if value not in ("\n", "Object"):
            break
    return None


def _further_words(first: str, tokens: list[_Token], at: int) -> list[str]:
    """Those of `name=Mary Ann,`. In `name=Ann logged in`, and after a number, they are a sentence."""
    words: list[str] = []
    while len(words) < _MOST_WORDS and tokens[at + len(words)][0] == "word":
        words.append(tokens[at + len(words)][1])
    if words and tokens[at + len(words)][0] == "assign":
        words.pop()
    bare = [unmarked(word) for word in (first, *words)]
    if any(character.isdecimal() for word in bare for character in word):
        return []
    last = max((n for n, word in enumerate(bare) if word[:1].isupper()), default=0)
    return words[:last]


def _tokens(text: str) -> Iterator[_Token]:
    at = 0
    while found := _TOKEN.search(text, at):
        kind, value, at = found.lastgroup or "", found[0], found.end()
        if kind == "php":
            node, at = _serialised(text, found.start())
            yield "value", node
        elif kind == "indexed":
            yield "string", ".".join(re.findall(r"[\w.-]+", unquote_plus(value)))
        elif value == "\\n":
            yield kind, "\n"
        elif kind == "string":
            yield kind, _unquoted(value)
        elif kind == "word" and text[found.start() - 1 : found.start()] == "=" and " " not in text[: at + 1]:
            yield kind, unquote_plus(value)
        else:
            yield kind, unquote_plus(value) if kind == "word" and re.search(r"%[\dA-F]{2}", value) else value


def _unquoted(string: str) -> str:
    if string.endswith("'"):
        string = '"' + re.sub(r"\\?\"", r'\\"', re.sub(r"[\\']'", "'", string.lstrip("bu")[1:-1])) + '"'
    elif string.startswith("\\"):
        return string.strip('\\"')
    exact = strict(string) if "\\" in string else None
    return exact if isinstance(exact, str) else string[1:-1]


def _serialised(text: str, at: int) -> tuple[Node, int]:
    """PHP's. Its strings' lengths are not used, since marks and escapes change them."""
    stack: list[list[Node]] = [[]]

    def close() -> None:
        items = stack.pop()
        names = (name.rpartition("\0")[2] if isinstance(name, str) else "" for name in items[::2])
        stack[-1].append(Members(zip(names, items[1::2], strict=False)))

    while not stack[0] and len(stack) < _DEEPEST and (found := _PHP.match(text, at)):
        at = found.end()
        if found.lastgroup == "open":
            stack.append([])
        elif found.lastgroup == "close":
            close()
        else:
            stack[-1].append(found["string"] or found["number"] or "")
    while len(stack) > 1:
        close()
    return stack[0][0], at
