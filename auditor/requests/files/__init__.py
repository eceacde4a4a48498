"""Reads requests files as people and privacy tools write them."""
