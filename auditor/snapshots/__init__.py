"""Learns before a deletion what is linked to a person, and looks for it afterwards."""
