"""Finds what was said about a subject in other words, by comparing sentence embeddings."""
