"""The one reader of records. For a hit in a text it says which field of which record that is."""
