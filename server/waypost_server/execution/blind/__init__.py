"""Has a second agent write blind tests, while the worker works."""
