"""SQLite's files, both a store's own and those found in a backup: their rows, and what lies below them."""
