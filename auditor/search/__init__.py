"""The scanner for identifiers: from a hit to its record, its owner and its status."""
