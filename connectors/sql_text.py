"""Names and strings as SQL spells them."""


def quoted(*parts: str | None, mark: str = '"') -> str:
    return ".".join(mark + part.replace(mark, 2 * mark) + mark for part in parts if part is not None)


def backquoted(*parts: str | None) -> str:
    """A name for MySQL and MariaDB."""
    return quoted(*parts, mark="`")


def literal(text: str) -> str:
    """Not for MySQL and MariaDB, in whose strings a backslash escapes."""
    return quoted(text, mark="'")


def unquoted(word: str) -> str:
    return word[1:-1].replace(word[-1] * 2, word[-1]) if word and word[0] in "'\"`[" else word
