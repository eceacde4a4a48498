"""afterdelete.toml: its keys, its variables and its secrets."""
