"""`afterdelete check`: rules about retention and hygiene, which name nobody."""
