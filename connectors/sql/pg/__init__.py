"""What PostgreSQL keeps besides its rows: raw pages, statistics, statements and the write-ahead log."""
