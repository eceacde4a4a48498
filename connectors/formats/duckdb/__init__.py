"""A DuckDB file: its rows through DuckDB itself, and from its bytes the strings that it no longer shows."""
