"""`runtime/*`: facts, contracts, modes and children."""
