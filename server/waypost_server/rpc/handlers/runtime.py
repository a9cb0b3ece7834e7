"""`runtime/*`."""
