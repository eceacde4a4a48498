"""The files of a Lance table. Each is opened alone, so the library follows no path that one names."""
