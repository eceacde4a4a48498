"""Redis and Valkey: their keys as tables, and their dumps and logs."""
