"""Reads what git keeps, from its files alone. Git itself is never run."""
