"""Names and strings as PostgreSQL's SQL spells them."""


def quoted(*parts: str | None) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts if part is not None)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def in_text(sql: str) -> str:
    """SQLAlchemy's `text` would take a colon in a name for a parameter."""
    return sql.replace(":", "\\:")
