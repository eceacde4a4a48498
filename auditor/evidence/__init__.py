"""Turns what was read and found into findings, gaps and verdicts."""
