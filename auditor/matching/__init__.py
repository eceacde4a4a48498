"""Finds identifiers in bytes, whatever their case, accents, separators and escapes."""
