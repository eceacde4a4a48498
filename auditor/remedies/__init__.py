"""Writes a copy of a Chroma folder or a SQLite file that holds only its live data."""
