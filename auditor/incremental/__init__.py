"""Spares a scan the backups that an earlier one has read, or that are older than the erasure."""
