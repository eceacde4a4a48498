"""Reads what a SQLite file holds besides its rows."""
