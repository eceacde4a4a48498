"""Takes the person's other identifiers from their own records, and never someone else's."""
