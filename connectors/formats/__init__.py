"""Opens bytes by their content, wherever they came from: a file, an object or a database cell."""
