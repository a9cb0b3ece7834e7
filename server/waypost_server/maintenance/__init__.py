"""Upkeep of the store: deleting what is old, and exporting a task."""
