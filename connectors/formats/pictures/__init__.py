"""Reads the text in pictures. All but `reader.py` and `memo.py` need the extra `images`."""
