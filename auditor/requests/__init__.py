"""Erasure requests, and the subjects that an audit looks for."""
