"""BSON, and what MongoDB keeps in it. The `mongodb` store reads its documents with these modules too."""
